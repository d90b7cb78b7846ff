"""Many distributions fitted to one sample, and ranked."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survnets.distributions.base import Distribution
from survnets.distributions.borrowed import ENTRIES, Borrowed
from survnets.distributions.families import Family
from survnets.distributions.fitting import OUTCOME_FIELDS, NoMaximumError, fit
from survnets.distributions.goodness import TESTS, goodness_of_fit
from survnets.distributions.observations import is_right_censored, without_zeros
from survnets.distributions.results import Fit
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError, SurvnetsWarning, unknown
from survnets.outcome import Floats, Outcome, as_outcome

_SHIFTED = ("lognormal", "weibull", "gamma", "loglogistic")


def catalogue() -> list[str]:
    """Our families, four of them also with a threshold, and SciPy's."""
    return [*Family.by_family_name, *(f"shifted_{name}" for name in _SHIFTED), *ENTRIES]


def from_catalogue(name: str | Distribution) -> Distribution:
    """As ``named``, with SciPy's distributions too."""
    if isinstance(name, str) and name in ENTRIES:
        return Borrowed(name)
    try:
        return named(name)
    except SurvnetsError:
        raise unknown("distribution", str(name), catalogue()) from None


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking of distributions. ``fits`` holds those that have a maximum, by rising AIC."""

    fits: dict[str, Fit]
    table: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """A row for each distribution, with its scores and its rank by each."""
        return self.table.copy()


def rank(
    y: Any,
    distributions: Sequence[str | Distribution] | None = None,
    *,
    n_bootstrap: int = 99,
    confidence: float = 0.95,
    random_state: int = 0,
) -> Ranking:
    """Fit many distributions to one sample, and rank them by AIC and by each test of fit.

    Args:
        y: The outcome. The tests need right censoring alone, without delayed entry.
        distributions: Distributions or their names; by default the whole ``catalogue``.
        n_bootstrap: How many samples give the tests' p-values.
        confidence: The level of the fits' intervals.
        random_state: The seed of the starting values and of the bootstrap.
    """
    y = without_zeros(as_outcome(y, "A parametric fit", OUTCOME_FIELDS))[0]
    candidates = [from_catalogue(name) for name in distributions or catalogue()]
    fits, rows, n_event_times = {}, {}, len(np.unique(y[y["event"]]))
    for distribution in candidates:
        name, size = distribution.name, len(distribution.parameters)
        rows[name] = {"n_parameters": size, "note": "no maximum"}
        if size > n_event_times:
            rows[name]["note"] = "too few event times"
        elif result := quiet_fit(distribution, y, random_state):
            fits[name] = replace(result, confidence=confidence)
            rows[name] |= _scores(result, n_bootstrap, random_state)
    if not fits:
        raise SurvnetsError("None of these distributions has a maximum here. Try simpler ones.")
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("distribution")
    table = table.sort_values("aic", kind="stable")
    for score in table.columns.intersection(["aic", *TESTS]):
        table[f"{score}_rank"] = table[score].rank(method="min").astype("Int64")
    table = table.astype(dict.fromkeys(table.columns.intersection(["n_bootstrap"]), "Int64"))
    table["note"] = table.pop("note")
    return Ranking({name: fits[name] for name in table.index if name in fits}, table)


def quiet_fit(
    distribution: Distribution, y: Outcome, random_state: int = 0, weights: Floats | None = None
) -> Fit | None:
    """A fit that gives no warning, but keeps its ``notes``; None if it finds no maximum.

    Any ``weights`` are counts.
    """
    with warnings.catch_warnings(action="ignore", category=SurvnetsWarning):
        try:
            result = fit(distribution, y, weights=weights, robust=False, random_state=random_state)
        except NoMaximumError:
            return None
    return result if result.converged else None


def _scores(result: Fit, n_bootstrap: int, random_state: int) -> dict[str, Any]:
    scores: dict[str, Any] = {"loglik": result.loglik, "aic": result.aic, "bic": result.bic}
    if is_right_censored(result.y):
        tests = goodness_of_fit(result, n_bootstrap, random_state)
        for name, statistic, p_value in zip(TESTS, tests.statistics, tests.p_values, strict=True):
            scores |= {name: statistic, f"{name}_p": p_value}
        scores["n_bootstrap"] = tests.n_samples
    return scores | {"note": "at a boundary" if np.any(np.array(result.flaws) != "") else ""}
