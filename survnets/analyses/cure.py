"""Mixture cure models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survnets.analyses import parametric
from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.cure import CuredFraction
from survnets.distributions.fitting import fit
from survnets.distributions.predictors import NO_COVARIATES
from survnets.distributions.results import Fit
from survnets.distributions.wrappers import Cure
from survnets.errors import listing, noting, warn
from survnets.report.distribution_figures import averaged_figure, profile_figure, time_grid
from survnets.settings import Names


class CureAnalysis(Analysis):
    """``S = c + (1 - c) Su``, where ``Su`` is each of the ``families``.

    ``formula`` gives the covariates of the location of ``Su``, and ``cure_formula`` those of
    ``logit(c)``. By default neither has any; "." is all features.
    """

    families: Names = (
        *("rayleigh", "weibull", "lognormal", "loglogistic"),
        *("gamma", "gengamma", "genloglogistic", "genf"),
    )
    formula: str = NO_COVARIATES
    cure_formula: str = NO_COVARIATES
    confidence: Confidence = 0.95

    def run(self, sample: Sample) -> Findings:
        return sample.findings(self._findings)

    def _findings(self, part: Sample) -> Findings:
        X = parametric.table_for(part, self.formula, {"cure": self.cure_formula})
        notes: list[str] = []
        with noting(notes):
            fits = parametric.fit_each(
                self.families,
                lambda name: fit(
                    Cure(name),
                    part.y,
                    X,
                    formula=self.formula,
                    covariates={"cure": self.cure_formula},
                    confidence=self.confidence,
                    random_state=self.random_state,
                ),
            )
        # The tables say what each fit says of its parameters, so one summary stands for them all.
        told = {note for own in fits.values() if own.converged for note in own.notes}
        for note in [*(note for note in notes if note not in told), *_verdict(fits)]:
            warn(note)

        name, best = next(iter(fits.items()))
        comparison = parametric.comparison(
            fits,
            cured=lambda own: _cure(own).estimate,
            lower=lambda own: _cure(own).interval[0],
            upper=lambda own: _cure(own).interval[1],
        )
        is_open = comparison["cured"].isna() & (comparison["note"] == "")
        comparison.loc[is_open, "note"] = "not identified"
        profiles = {name: _cure(own).table for name, own in fits.items()}
        tables = {
            "comparison": comparison,
            "best_model": parametric.estimates({name: best}),
            "coefficients": parametric.estimates(fits),
            "profiles": pd.concat(profiles, names=["family"]).reset_index(0),
        }
        grid, title = time_grid(best.y, 100), part.heading
        survival = {name: parametric.mean_survival(own, X, grid) for name, own in fits.items()}
        observed = parametric.observed_curve(best.y, self.confidence)
        figures = {
            "mean_survival": averaged_figure(survival, grid, observed, part.time_label, title),
            "profiles": profile_figure(fits, title),
        }
        where = ", at the average covariates" * (self.cure_formula != NO_COVARIATES)
        convention = (
            f"The comparison gives each cured fraction with its {100 * self.confidence:g}% "
            f"profile-likelihood interval{where}. coefficients.csv has every family."
        )
        metrics = {"best_aic": best.aic, "cured_fraction": _cure(best).estimate}
        finite = {key: value for key, value in metrics.items() if np.isfinite(value)}
        return Findings(tables, figures, [convention], finite, ("coefficients", "profiles"))


def _cure(result: Fit) -> CuredFraction:
    assert result.cure is not None
    return result.cure


def _verdict(fits: Mapping[str, Fit]) -> list[str]:
    firm = [name for name, own in fits.items() if _cure(own).is_identified]
    if not (loose := [name for name in fits if name not in firm]):
        return []
    highest = min(_cure(fits[name]).interval[1] for name in loose)
    verdict = (
        f"The data do not identify the cured fraction under {listing(loose)}: any value from 0 to "
        f"{highest:.2g} fits, and the other parameters depend on that value."
    )
    rest = f" The estimate under {listing(firm)} rests on the assumed shape of the tail."
    return [verdict + rest * bool(firm)]
