"""Mixture cure models."""

import numpy as np

from survnets.analyses import parametric
from survnets.analyses.base import Confidence, GroupAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.cured_fraction import CuredFraction
from survnets.distributions.fitting import fit
from survnets.distributions.predictors import NO_COVARIATES
from survnets.distributions.wrappers import Cure
from survnets.errors import listing, noting, warn
from survnets.report.distribution_figures import profile_figure
from survnets.report.tables import stacked
from survnets.settings import Names

_FAMILIES = (
    "rayleigh",
    "weibull",
    "lognormal",
    "loglogistic",
    "gamma",
    "gengamma",
    "genloglogistic",
    "genf",
)


class CureAnalysis(GroupAnalysis):
    """Mixture cure models ``S = c + (1 - c) Su``, with a profile likelihood of the fraction c.

    Args:
        families: The distributions to try as ``Su``.
        formula: The covariates of the location of ``Su``; by default none, and "." is all features.
        cure_formula: Likewise, those of ``logit(c)``.
        confidence: The level of the intervals.
    """

    families: Names = _FAMILIES
    formula: str = NO_COVARIATES
    cure_formula: str = NO_COVARIATES
    confidence: Confidence = 0.95

    shared_tables = ("comparison", "best_model", "coefficients", "profiles")
    shared_figures = ("mean_survival", "profiles")

    def run_group(self, sample: Sample) -> Findings:
        """Fit each family, and profile its cured fraction."""
        X = parametric.table_for(sample, [self.formula, self.cure_formula])
        notes: list[str] = []
        with noting(notes):
            fits = parametric.fit_each(
                self.families,
                lambda name: fit(
                    Cure(name),
                    sample.y,
                    X,
                    formula=self.formula,
                    covariates={"cure": self.cure_formula},
                    confidence=self.confidence,
                    random_state=self.random_state,
                ),
            )
        cures = {name: result.cure for name, result in fits.items() if result.cure is not None}
        # The tables say what each fit says of its parameters, so one summary stands for them all.
        told = {note for result in fits.values() if result.converged for note in result.notes}
        for note in notes:
            if note not in told:
                warn(note)
        _warn_if_unidentified(cures)

        table = parametric.comparison(fits, sample)
        remarks = table.pop("note")
        table[["cured", "lower", "upper"]] = [[c.estimate, *c.interval] for c in cures.values()]
        table["note"] = remarks.mask(table["cured"].isna() & (remarks == ""), "not identified")
        name, best = next(iter(fits.items()))
        observed = parametric.observed_curve(best.y, self.confidence)
        findings = Findings({"comparison": table})
        findings |= parametric.regression_findings(fits, X, observed, sample)

        profiles = stacked({name: cure.table for name, cure in cures.items()}, "family")
        where = "" if self.cure_formula == NO_COVARIATES else ", at the average covariates"
        convention = (
            f"The comparison gives each cured fraction with its {100 * self.confidence:g}% "
            f"profile-likelihood interval{where}. coefficients.csv has every family."
        )
        metrics = {"best_aic": best.aic, "cured_fraction": cures[name].estimate}
        return findings | Findings(
            tables={"profiles": profiles},
            figures={"profiles": profile_figure(fits, sample.heading)},
            notes=[convention],
            metrics={key: value for key, value in metrics.items() if np.isfinite(value)},
            unprinted=("profiles",),
        )


def _warn_if_unidentified(cures: dict[str, CuredFraction]) -> None:
    if loose := [name for name, cure in cures.items() if not cure.is_identified]:
        highest = min(cures[name].interval[1] for name in loose)
        text = (
            f"The data do not identify the cured fraction under {listing(loose)}: any value from 0 "
            f"to {highest:.2g} fits, and the other parameters depend on that value."
        )
        if firm := [name for name in cures if name not in loose]:
            text += f" The estimate under {listing(firm)} rests on the assumed shape of the tail."
        warn(text)
