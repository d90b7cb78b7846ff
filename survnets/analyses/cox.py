"""Cox regression, with accelerated-failure-time models beside it on request."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.analyses.base import Confidence, GroupAnalysis, WeightedAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample, formula_strata
from survnets.errors import SurvnetsError
from survnets.report.cox_figures import forest_figure, residual_figure
from survnets.report.spline_figures import spline_figure
from survnets.report.survival_figures import p_text
from survnets.settings import Names
from survnets.stats.cox_regression import CoxRegression, cox
from survnets.stats.partial_likelihood import Ties
from survnets.stats.proportional_hazards import TimeScale


class CoxAnalysis(GroupAnalysis, WeightedAnalysis):
    """Hazard ratios, their tests, and the test of proportional hazards.

    Errors are robust by default where ``data.id`` repeats too, unless the rows are visits.

    Args:
        formula: The predictors; by default all features.
        ties: The rule for tied events.
        time_scale: That of the test of proportional hazards.
        aft_families: Accelerated-failure-time models whose p-values stand beside Cox's.
        confidence: The level of the intervals.
    """

    formula: str | None = None
    ties: Ties = "efron"
    time_scale: TimeScale = "km"
    aft_families: Names = ()
    confidence: Confidence = 0.95

    needs_independent_rows = False
    shared_tables = (
        "fit",
        "hazard_ratios",
        "tests",
        "term_tests",
        "proportional_hazards",
        "p_values",
    )
    shared_figures = ("hazard_ratios",)

    def groupings(self, columns: Sequence[str]) -> list[str]:
        """List the formula's strata."""
        return formula_strata(self.formula, columns)

    def run_group(self, sample: Sample) -> Findings:
        """Fit the model, and test it."""
        X = sample.predictors(self.formula, [self.weights])
        # A patient's visits lead to one outcome, so they count once in the likelihood.
        may_depend = sample.ids is not None and sample.intervals is None
        fit = cox(
            X,
            sample.y,
            self.formula,
            ties=self.ties,
            weights=sample.weights(self.weights),
            groups=sample.clusters(self.is_robust or may_depend),
            robust=self.robust,
            confidence=self.confidence,
        )
        counts = {"n": len(fit.y), "left_out": (~fit.used).sum(), "events": fit.y["event"].sum()}
        scores = {"loglik": fit.loglik, "aic": fit.aic, "concordance": fit.concordance}
        tables = {
            "fit": sample.with_patients(pd.DataFrame([counts | scores]), [fit.used]),
            "hazard_ratios": fit.summary().reset_index(),
            "tests": fit.tests().reset_index(),
        }
        if len(set(fit.design.terms)) < len(fit.design.names):
            tables["term_tests"] = fit.term_tests().reset_index()
        captions, title = fit.design.captions, sample.heading
        figures = {}
        if not fit.design.is_spline.all():
            ratios = _forest_rows(fit)
            figures["hazard_ratios"] = forest_figure(ratios, fit.ratio_name, self.confidence, title)
        if fit.design.is_spline.any():
            tables["knots"] = _knots(fit)
            tables["splines"] = fit.spline_ratios(X)
            figures["splines"] = spline_figure(tables["splines"], self.confidence, title)
        if fit.estimated.any():
            test = fit.proportional_hazards(self.time_scale)
            tables["proportional_hazards"] = test.summary().reset_index()
            test = fit.proportional_hazards(self.time_scale, by_term=False)
            figures["proportional_hazards"] = residual_figure(
                test, captions, sample.time_label, self.confidence, title
            )
        if self.aft_families:
            tables["p_values"] = self._p_values(fit, X, sample)
        notes = self._conventions(fit, sample)
        return Findings(tables, figures, notes, scores, unprinted=("splines",))

    def _p_values(self, cox_fit: CoxRegression, X: pd.DataFrame, sample: Sample) -> pd.DataFrame:
        """Wald tests of the same terms on the same rows, in Cox's model and in each family."""
        from survnets.distributions.fitting import fit  # torch loads only here

        if cox_fit.design.strata_columns or cox_fit.clusters is not None:
            raise SurvnetsError(
                "aft_families have no strata and no robust errors, so their p-values would not "
                "compare with Cox's. Leave them out, or drop strata() and set robust=false."
            )
        table = cox_fit.summary()[["p_value"]].rename(columns={"p_value": "cox"})
        weights = sample.weights(self.weights)
        for family in self.aft_families:
            aft = fit(family, sample.y, X, formula=self.formula, weights=weights, robust=False)
            (location,) = aft.distribution.positions("location")
            is_location = np.equal(aft.predictors.owners, location)
            table[family] = aft.summary()["p_value"].to_numpy()[is_location][1:]
        return table.reset_index()

    def _conventions(self, fit: CoxRegression, sample: Sample) -> list[str]:
        notes = [
            f"Intervals are {100 * self.confidence:g}%, and ties follow {self.ties.title()}'s rule."
        ]
        if baselines := fit.baseline_levels:
            where = f" where {sample.heading}" if sample.by else ""
            notes.append(f"Baseline levels{where}: {', '.join(baselines)}.")
        if fit.clusters is not None:
            over = f", over the groups of {sample.source.id}" if sample.source.id else ""
            rest = (
                "If a weight counts identical patients, set robust=false."
                if fit.has_sampling_weights
                else "The likelihood-ratio and plain score tests take the rows as independent."
            )
            notes.append(f"Standard errors and Wald tests are robust{over}. {rest}")
        return notes


def _forest_rows(fit: CoxRegression) -> pd.DataFrame:
    """The summary under its captions, in which a spline is one row with its joint test."""
    rows = fit.summary()
    p_values = fit.term_tests()["p_value"].dropna()
    terms = pd.Index(fit.design.terms)
    is_spline = fit.design.is_spline
    rows.index = np.where(is_spline, terms, list(fit.design.captions.values()))
    for term in terms[is_spline].intersection(p_values.index):
        rows.loc[term, "note"] = f"a curve, {p_text(p_values[term])}"
    return rows[~(is_spline & terms.duplicated())]


def _knots(fit: CoxRegression) -> pd.DataFrame:
    rows = [
        {"term": variable.label, "knots": " ".join(f"{knot:.8g}" for knot in variable.knots)}
        for variable in fit.design.variables
        if variable.knots
    ]
    return pd.DataFrame(rows)
