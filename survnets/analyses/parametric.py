"""What the analyses that fit distributions share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survnets.analyses.sample import Sample
from survnets.distributions.fitting import NoMaximumError
from survnets.distributions.predictors import parameter_keys
from survnets.distributions.results import Fit
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError, unknown, warn
from survnets.outcome import Floats, Outcome, has
from survnets.stats.survival_curve import SurvivalCurve, kaplan_meier

_MOST_AVERAGED_ROWS = 1000


def fit_each(names: Sequence[str], fit: Callable[[str], Fit]) -> dict[str, Fit]:
    """By rising AIC. A family without a maximum is left out with a warning, unless all are."""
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


def comparison(fits: Mapping[str, Fit], **further: Callable[[Fit], Any]) -> pd.DataFrame:
    """A row for each fit."""
    rows = [
        {
            "family": name,
            "n": len(fit.y),
            "events": fit.y["event"].sum(),
            "n_parameters": fit.n_parameters,
            "loglik": fit.loglik,
            "aic": fit.aic,
            "bic": fit.bic,
            **{column: value_of(fit) for column, value_of in further.items()},
            "note": "" if fit.converged else "not converged",
        }
        for name, fit in fits.items()
    ]
    return pd.DataFrame(rows)


def estimates(fits: Mapping[str, Fit], label: str = "family") -> pd.DataFrame:
    table = pd.concat({name: fit.summary() for name, fit in fits.items()}, names=[label])
    table["note"] = table.pop("note")
    return table.reset_index()


def observed_curve(y: Outcome, confidence: float) -> SurvivalCurve | None:
    """Kaplan-Meier, which interval censoring does not allow."""
    return None if has(y, "upper") else kaplan_meier(y, confidence=confidence)


def beside_kaplan_meier(fits: Mapping[str, Fit], observed: SurvivalCurve) -> pd.DataFrame:
    """At each event time, Kaplan-Meier with its band, and each fit's survival."""
    table = observed.table()[["time", "at_risk", "survival", "lower", "upper"]]
    fitted = {name: fit.curves().survival(observed.times)[0] for name, fit in fits.items()}
    return table.rename(columns={"survival": "kaplan_meier"}).assign(**fitted)


def mean_survival(fit: Fit, X: pd.DataFrame, grid: Floats) -> Floats:
    """Over the fitted rows; of many, over a random thousand."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(fit.is_used))[:_MOST_AVERAGED_ROWS]
    curves = fit.curves(X.iloc[rows] if fit.predictors.has_covariates else None)
    return curves.survival(grid).mean(axis=0)


def table_for(
    part: Sample, formula: str | None, covariates: Mapping[str, str], reserved: str | None = None
) -> pd.DataFrame:
    """The columns that any of the formulas uses."""
    tables = [part.predictors(own, [reserved]) for own in (formula, *covariates.values())]
    return pd.DataFrame({name: own[name] for own in tables for name in own}, part.cells.index)


def covariates_by_family(
    families: Sequence[str], covariates: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """Each family gets the formulas of the parameters that it has."""
    known = {family: parameter_keys(named(family)) for family in families}
    every = dict.fromkeys(key for keys in known.values() for key in keys)
    for key in covariates:
        if key not in every:
            raise unknown("parameter", key, every)
    return {
        family: {key: own for key, own in covariates.items() if key in keys}
        for family, keys in known.items()
    }
