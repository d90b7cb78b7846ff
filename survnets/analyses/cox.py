"""Cox regression, with accelerated-failure-time models beside it on request."""

from typing import Any

import pandas as pd

from survnets.analyses.base import Analysis, Confidence, Findings, Names, Sample
from survnets.data.columns import numbers
from survnets.report.cox_figures import forest_figure, residual_figure
from survnets.stats.cox_regression import CoxRegression, cox
from survnets.stats.partial_likelihood import Ties
from survnets.stats.proportional_hazards import TimeScale


class CoxAnalysis(Analysis):
    """``formula`` is by default all features, and ``weights`` names a column of case weights.

    ``time_scale`` is that of the proportional-hazards test. ``aft`` names families whose p-values
    stand beside Cox's.
    """

    formula: str | None = None
    ties: Ties = "efron"
    weights: str | None = None
    robust: bool | None = None
    time_scale: TimeScale = "km"
    aft: Names = ()
    confidence: Confidence = 0.95

    def run(self, sample: Sample) -> Findings:
        notes: list[str] = []
        parts: dict[str, dict[str, pd.DataFrame]] = {}
        figures, metrics = {}, {}
        for label, (fit, tables) in sample.each_group(self._fit, notes).items():
            for name, table in tables.items():
                parts.setdefault(name, {})[label] = table
            title = sample.title(label)
            figures[sample.named("hazard_ratios", label)] = forest_figure(
                fit.summary(), self.confidence, title
            )
            if fit.estimated.any():
                test = fit.proportional_hazards(self.time_scale, by_term=False)
                figures[sample.named("proportional_hazards", label)] = residual_figure(
                    test, sample.source.time, self.confidence, title
                )
            for name in ("loglik", "aic", "concordance"):
                metrics[sample.named(name, label)] = getattr(fit, name)
            notes += [note for note in self._conventions(fit, sample) if note not in notes]
        stacked = {name: sample.stacked(own) for name, own in parts.items()}
        if not stacked["hazard_ratios"]["note"].any():
            del stacked["hazard_ratios"]["note"]
        return Findings(stacked, figures, notes, metrics)

    def _fit(self, sample: Sample) -> tuple[CoxRegression, dict[str, pd.DataFrame]]:
        X = sample.predictors(self.formula, [self.weights])
        options: dict[str, Any] = {
            "weights": None if self.weights is None else numbers(sample.column(self.weights)),
            "groups": None if sample.source.id is None else sample.source.read_ids(sample.cells),
            "robust": self.robust,
        }
        fit = cox(X, sample.y, self.formula, ties=self.ties, confidence=self.confidence, **options)
        counts = {"n": len(fit.y), "left_out": (~fit.used).sum(), "events": fit.y["event"].sum()}
        scores = {"loglik": fit.loglik, "aic": fit.aic, "concordance": fit.concordance}
        tables = {
            "fit": pd.DataFrame([counts | scores]),
            "hazard_ratios": fit.summary().reset_index(),
            "tests": fit.tests().reset_index(),
            "term_tests": fit.term_tests().reset_index(),
        }
        if fit.estimated.any():
            test = fit.proportional_hazards(self.time_scale)
            tables["proportional_hazards"] = test.summary().reset_index()
        return fit, tables

    def _conventions(self, fit: CoxRegression, sample: Sample) -> list[str]:
        baselines = [
            f"{variable.column} {variable.levels[0]}"
            for variable in fit.design.variables
            if variable.levels and variable.function != "strata"
        ]
        notes = [
            f"Intervals are {100 * self.confidence:g}%, and ties follow {self.ties.title()}'s rule."
        ]
        if baselines:
            notes.append(f"Baseline levels: {', '.join(baselines)}.")
        if fit.clusters is not None:
            over = f", over the groups of {sample.source.id}" if sample.source.id else ""
            notes.append(
                f"Standard errors and Wald tests are robust{over}. The other tests take the rows "
                "as independent, and weights as counts."
            )
        return notes
