"""Accelerated-failure-time regression."""

from collections.abc import Mapping

import pandas as pd

from survnets.analyses import parametric
from survnets.analyses.base import Confidence, GroupAnalysis, WeightedAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.fitting import fit
from survnets.distributions.predictors import parameter_keys
from survnets.distributions.ranking import quiet_fit
from survnets.distributions.results import Fit, likelihood_ratio
from survnets.distributions.wrappers import named
from survnets.errors import unknown
from survnets.report.cox_figures import forest_figure
from survnets.settings import Names

# Each family, and those that it becomes when one parameter is fixed inside its range.
_NESTED = {
    "weibull": ("exponential", "rayleigh"),
    "gamma": ("exponential",),
    "gompertz": ("exponential",),
    "gengamma": ("weibull", "lognormal", "gamma"),
    "genloglogistic": ("loglogistic",),
    "genf": ("genloglogistic",),
}
_ROBUST = (
    "Errors are robust, so there are no likelihood-ratio tests, and the AIC is only a rough guide. "
    "If a weight counts identical patients, set robust=false."
)


class AftAnalysis(GroupAnalysis, WeightedAnalysis):
    """Regression of log time under several families, compared by AIC and likelihood ratios.

    Args:
        families: The distributions to fit.
        formula: The covariates of the location; by default all features.
        covariates: Formulas for other parameters, as in ``{shape: arm}``, in the families that
            have them.
        confidence: The level of the intervals.
    """

    families: Names = ("exponential", "weibull", "lognormal", "loglogistic", "gengamma")
    formula: str | None = None
    covariates: Mapping[str, str] | None = None
    confidence: Confidence = 0.95

    shared_tables = (
        "comparison",
        "best_model",
        "coefficients",
        "p_values",
        "likelihood_ratio_tests",
    )
    shared_figures = ("mean_survival", "time_ratios")

    def run_group(self, sample: Sample) -> Findings:
        """Fit each family, and compare the fits."""
        covariates = self.covariates or {}
        weights = sample.weights(self.weights)
        X = parametric.table_for(sample, [self.formula, *covariates.values()], self.weights)
        keys = {family: parameter_keys(named(family)) for family in self.families}
        known = dict.fromkeys(key for family in keys for key in keys[family])
        if strays := [key for key in covariates if key not in known]:
            raise unknown("parameter", strays[0], known)
        fits = parametric.fit_each(
            self.families,
            lambda name: fit(
                name,
                sample.y,
                X,
                formula=self.formula,
                covariates={key: covariates[key] for key in covariates if key in keys[name]},
                weights=weights,
                groups=sample.clusters(self.is_robust),
                robust=self.is_robust,
                confidence=self.confidence,
                random_state=self.random_state,
            ),
        )
        name, best = next(iter(fits.items()))
        observed = parametric.observed_curve(best.y, self.confidence, best.weights, self.is_robust)
        findings = Findings({"comparison": parametric.comparison(fits, sample)})
        findings |= parametric.regression_findings(fits, X, observed, sample)
        tables, figures = {}, {}
        if best.predictors.has_covariates:
            tables["p_values"] = _p_values(fits)
        if len(slopes := _location_slopes(best)):
            title = f"{sample.heading}: {name}" if sample.by else name
            figures["time_ratios"] = forest_figure(slopes, "time_ratio", self.confidence, title)
        if not self.is_robust and len(tests := self._tests(fits)):
            tables["likelihood_ratio_tests"] = tests
        note = (
            f"Intervals are {100 * self.confidence:g}%. A ratio above 1 means longer times. "
            "coefficients.csv has every family."
        )
        notes = [note, _ROBUST] if self.is_robust else [note]
        return findings | Findings(tables, figures, notes, parametric.aic_metrics(fits))

    def _tests(self, fits: Mapping[str, Fit]) -> pd.DataFrame:
        """Each family against itself without covariates, and against the families within it."""
        fits = {name: result for name, result in fits.items() if result.converged}
        smaller_fits = {}
        for name, full in fits.items():
            if full.predictors.has_covariates:
                plain = quiet_fit(full.distribution, full.y, self.random_state, full.weights)
                smaller_fits[name, "no covariates"] = plain
        for name, inner in _NESTED.items():
            if name in fits and not self.covariates:
                smaller_fits |= {(name, against): fits.get(against) for against in inner}
        rows = [
            {"family": name, "against": against, **vars(likelihood_ratio(smaller, fits[name]))}
            for (name, against), smaller in smaller_fits.items()
            if smaller is not None and smaller.n_parameters < fits[name].n_parameters
        ]
        return pd.DataFrame(rows)


def _p_values(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each slope, and a column for each family."""
    columns = {name: result.summary().get("p_value", pd.Series()) for name, result in fits.items()}
    return pd.concat(columns, axis=1).dropna(how="all").rename_axis("term").reset_index()


def _location_slopes(result: Fit) -> pd.DataFrame:
    owners = pd.Index(result.predictors.owners)
    is_location = owners.isin(result.distribution.positions("location"))
    is_shown = is_location & owners.duplicated() & ~result.predictors.is_spline
    slopes = result.summary()[is_shown].drop(columns=["lower", "upper"])
    names = {"ratio": "time_ratio", "ratio_lower": "lower", "ratio_upper": "upper"}
    return slopes.rename(columns=names)
