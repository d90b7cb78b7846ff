"""Accelerated-failure-time regression."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from survnets.analyses import parametric
from survnets.analyses.base import Analysis, Confidence
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.fitting import fit
from survnets.distributions.ranking import quiet_fit
from survnets.distributions.results import Fit, likelihood_ratio
from survnets.io.columns import numbers
from survnets.report.cox_figures import forest_figure
from survnets.report.distribution_figures import averaged_figure, time_grid
from survnets.settings import Names

# Pairs in which the first is the second with one parameter fixed, inside its range.
_NESTED = [
    *(("exponential", outer) for outer in ("weibull", "gamma", "gompertz")),
    ("rayleigh", "weibull"),
    *((inner, "gengamma") for inner in ("weibull", "lognormal", "gamma")),
    ("loglogistic", "genloglogistic"),
    ("genloglogistic", "genf"),
]


class AftAnalysis(Analysis):
    """``formula`` gives the covariates of the location, by default all features.

    ``covariates`` gives formulas for other parameters, as in ``{shape: arm}``, in the families that
    have them. ``weights`` names a column of case weights.
    """

    families: Names = ("exponential", "weibull", "lognormal", "loglogistic", "gengamma")
    formula: str | None = None
    covariates: Mapping[str, str] | None = None
    weights: str | None = None
    confidence: Confidence = 0.95

    def run(self, sample: Sample) -> Findings:
        return sample.findings(self._findings)

    def _findings(self, part: Sample) -> Findings:
        X = parametric.table_for(part, self.formula, self.covariates or {}, self.weights)
        own_covariates = parametric.covariates_by_family(self.families, self.covariates or {})
        weights = None if self.weights is None else numbers(part.column(self.weights))
        options: dict[str, Any] = {"confidence": self.confidence, "random_state": self.random_state}
        fits = parametric.fit_each(
            self.families,
            lambda name: fit(
                name,
                part.y,
                X,
                formula=self.formula,
                covariates=own_covariates[name],
                weights=weights,
                **options,
            ),
        )
        name, best = next(iter(fits.items()))
        tables = {
            "comparison": parametric.comparison(fits),
            "best_model": parametric.estimates({name: best}),
            "coefficients": parametric.estimates(fits),
        }
        grid, title = time_grid(best.y, 100), part.heading
        survival = {name: parametric.mean_survival(own, X, grid) for name, own in fits.items()}
        observed = (
            None if weights is not None else parametric.observed_curve(best.y, self.confidence)
        )
        figures = {
            "mean_survival": averaged_figure(survival, grid, observed, part.time_label, title)
        }
        if best.predictors.has_covariates:
            tables["p_values"] = _p_values(fits)
        if len(slopes := _location_slopes(best)):
            heading = f"{title}: {name}" if title else name
            figures["time_ratios"] = forest_figure(slopes, "time_ratio", self.confidence, heading)
        if len(tests := self._tests(fits)):
            tables["likelihood_ratio_tests"] = tests
        notes = [
            f"Intervals are {100 * self.confidence:g}%. A ratio above 1 means longer times. "
            "coefficients.csv has every family."
        ]
        metrics = {f"aic_{name.replace('+', '_')}": own.aic for name, own in fits.items()}
        return Findings(tables, figures, notes, metrics, unprinted=("coefficients",))

    def _tests(self, fits: Mapping[str, Fit]) -> pd.DataFrame:
        """Each family against itself without covariates, and against the families within it."""
        fits = {name: own for name, own in fits.items() if own.converged}
        pairs = [
            (
                name,
                "no covariates",
                own,
                quiet_fit(own.distribution, own.y, self.random_state, own.weights),
            )
            for name, own in fits.items()
            if own.predictors.has_covariates
        ]
        if not self.covariates:
            pairs += [(b, a, fits[b], fits[a]) for a, b in _NESTED if a in fits and b in fits]
        rows = [
            {"family": name, "against": against, **vars(likelihood_ratio(smaller, larger))}
            for name, against, larger, smaller in pairs
            if smaller is not None and smaller.n_parameters < larger.n_parameters
        ]
        return pd.DataFrame(rows)


def _p_values(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each slope, and a column for each family."""
    columns = {name: own.summary().get("p_value", pd.Series()) for name, own in fits.items()}
    return pd.concat(columns, axis=1).dropna(how="all").rename_axis("term").reset_index()


def _location_slopes(result: Fit) -> pd.DataFrame:
    owners = pd.Index(result.predictors.owners)
    is_location = owners.isin(result.distribution.positions("location"))
    slopes = result.summary()[is_location & owners.duplicated()].drop(columns=["lower", "upper"])
    names = {"ratio": "time_ratio", "ratio_lower": "lower", "ratio_upper": "upper"}
    return slopes.rename(columns=names)
