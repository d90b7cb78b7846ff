"""What the analyses that fit distributions share."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.distributions.fitting import NoMaximumError
from survnets.distributions.results import Fit
from survnets.errors import SurvnetsError, warn
from survnets.outcome import Floats, Outcome, has
from survnets.report.distribution_figures import averaged_figure, time_grid
from survnets.stats.survival_curve import SurvivalCurve, kaplan_meier

_MOST_AVERAGED_ROWS = 1000


def fit_each(names: Sequence[str], fit: Callable[[str], Fit]) -> dict[str, Fit]:
    """Call ``fit`` with each name, and sort the fits by rising AIC.

    A family without a maximum is left out with a warning, unless all are.
    """
    fits, failures = {}, []
    for name in names:
        try:
            fits[name] = fit(name)
        except NoMaximumError as error:
            failures.append(str(error))
    if not fits:
        raise SurvnetsError(" ".join(failures) or "Name at least one family.")
    for failure in failures:
        warn(failure)
    return dict(sorted(fits.items(), key=lambda item: (not item[1].converged, item[1].aic)))


def comparison(fits: Mapping[str, Fit], sample: Sample) -> pd.DataFrame:
    """Make a table with a row for each fit."""
    rows = [
        {
            "family": name,
            "n": len(fit.y),
            "events": fit.y["event"].sum(),
            "n_parameters": fit.n_parameters,
            "loglik": fit.loglik,
            "aic": fit.aic,
            "bic": fit.bic,
            "note": "" if fit.converged else "not converged",
        }
        for name, fit in fits.items()
    ]
    return sample.with_patients(pd.DataFrame(rows), [fit.is_used for fit in fits.values()])


def aic_metrics(fits: Mapping[str, Fit]) -> dict[str, float]:
    """Give each fit's AIC, under a name that MLflow takes."""
    return {f"aic_{name.replace('+', '_')}": fit.aic for name, fit in fits.items()}


def estimates(fits: Mapping[str, Fit], label: str = "family") -> pd.DataFrame:
    """Stack the fits' parameters, with each fit's name in the column ``label``."""
    table = pd.concat({name: fit.summary() for name, fit in fits.items()}, names=[label])
    table["note"] = table.pop("note")
    return table.reset_index()


def observed_curve(
    y: Outcome, confidence: float, weights: Floats | None = None, robust: bool = False
) -> SurvivalCurve | None:
    """Estimate Kaplan-Meier, unless interval censoring rules it out."""
    if has(y, "upper"):
        return None
    return kaplan_meier(y, weights=weights, robust=robust, confidence=confidence)


def beside_kaplan_meier(fits: Mapping[str, Fit], observed: SurvivalCurve) -> pd.DataFrame:
    """Tabulate Kaplan-Meier with its band, and each fit's survival, at each event time."""
    table = observed.table()[["time", "at_risk", "survival", "lower", "upper"]]
    fitted = {name: fit.curves().survival(observed.times)[0] for name, fit in fits.items()}
    return table.rename(columns={"survival": "kaplan_meier"}).assign(**fitted)


def regression_findings(
    fits: Mapping[str, Fit], X: pd.DataFrame, observed: SurvivalCurve | None, sample: Sample
) -> Findings:
    """Tabulate the coefficients, and draw each fit's survival averaged over the rows of ``X``.

    ``fits`` come best first. Of many rows, a random thousand are averaged.
    """
    best = next(iter(fits))
    grid, survival = time_grid(fits[best].y, 100), {}
    for name, fit in fits.items():
        if not fit.predictors.has_covariates:
            survival[name] = fit.curves().survival(grid)[0]
            continue
        rows = np.random.default_rng(0).permutation(len(fit.y))[:_MOST_AVERAGED_ROWS]
        by_row = fit.curves(X[fit.is_used].iloc[rows]).survival(grid)
        survival[name] = np.average(by_row, 0, None if fit.weights is None else fit.weights[rows])
    tables = {"best_model": estimates({best: fits[best]}), "coefficients": estimates(fits)}
    figure = averaged_figure(survival, grid, observed, sample.time_label, sample.heading)
    return Findings(tables, {"mean_survival": figure}, unprinted=("coefficients",))


def table_for(
    sample: Sample, formulas: Sequence[str | None], reserved: str | None = None
) -> pd.DataFrame:
    """Read the columns that any of the formulas uses. The ``reserved`` column is no feature."""
    tables = [sample.predictors(formula, [reserved]) for formula in formulas]
    columns = {name: table[name] for table in tables for name in table}
    return pd.DataFrame(columns, sample.cells.index)
