"""Gray's test of equal cumulative incidence among groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survnets.alignment import require_same_index
from survnets.outcome import Bools, Floats, Ints, Outcome, RiskSets, as_outcome, events_of
from survnets.stats.incidence_curve import cause_names, ratio_or_zero, tied_variance
from survnets.stats.inference import ChiSquare, with_ties_restored
from survnets.stats.rank_tests import compared_groups


@dataclass(frozen=True, eq=False)
class GrayTest:
    """Gray's test among the ``groups``: one of the ``tests`` for each of the ``causes``."""

    groups: list[str]
    causes: list[Any]
    tests: list[ChiSquare]

    @property
    def statistic(self) -> Floats:
        """Each cause's chi-square."""
        return np.array([test.statistic for test in self.tests])

    @property
    def p_value(self) -> Floats:
        """Each cause's p-value."""
        return np.array([test.p_value for test in self.tests])

    def summary(self) -> pd.DataFrame:
        """A row for each cause, with its chi-square, degrees of freedom and p-value."""
        rows = [test.row() for test in self.tests]
        return pd.DataFrame(rows, pd.Index(self.causes, name="cause"))


def gray_test(
    y: Any,
    groups: Any,
    *,
    causes: Sequence[str] | None = None,
    rho: float = 0.0,
    strata: Any = None,
) -> GrayTest:
    """Test whether two or more groups differ in each cause's incidence.

    Args:
        y: The outcome, with competing causes.
        groups: Each row's group.
        causes: The causes' names, in the order of their codes.
        rho: An event time weighs ``(1 - F(t-)) ** rho``, with F the stratum's pooled incidence.
        strata: Each row's stratum. Groups are compared within each.
    """
    require_same_index(y=y, groups=groups, strata=strata)
    y = with_ties_restored(as_outcome(y, "Gray's test", ("cause",)))
    codes, names, layers = compared_groups(groups, strata, len(y), "Gray's test")
    titles, tests = cause_names(y, causes), []
    for cause in range(1, len(titles) + 1):
        is_case = events_of(y, cause)
        parts = [_stratum_sums(y[r], is_case[r], codes[r], len(names), rho) for r in layers]
        tests.append(ChiSquare.of(*(np.sum(part, axis=0) for part in zip(*parts, strict=True))))
    return GrayTest(names, titles, tests)


def _stratum_sums(
    y: Outcome, is_case: Bools, codes: Ints, n_groups: int, rho: float
) -> tuple[Floats, Floats]:
    """Each group's score, and the scores' covariance. Arrays are (groups, event times)."""
    sets = RiskSets.of(y)
    members = 1.0 * (codes == np.arange(n_groups)[:, None])
    at_risk = np.array([sets.at_risk(member) for member in members])
    compared = (at_risk > 0).sum(axis=0) > 1
    cases, other = (
        np.array([sets.events(member * flags) for member in members])[:, compared]
        for flags in (is_case, ~is_case)
    )
    at_risk, events = at_risk[:, compared], cases.sum(axis=0)
    free = np.cumprod(1 - ratio_or_zero(cases + other, at_risk), axis=1)
    free_before = _just_before(free, 1)
    uncensored = ratio_or_zero(at_risk, free_before)  # had no event removed anyone
    exposed = uncensored * (
        1 - _just_before(np.cumsum(ratio_or_zero(cases, uncensored), axis=1), 0)
    )
    total = uncensored.sum(axis=0)
    spared = 1 - np.cumsum(events / total)  # one minus the pooled incidence
    weight = _just_before(spared, 1) ** rho
    score = (cases - events * exposed / exposed.sum(axis=0)) @ weight

    # A group's events move the scores at once, and later by way of the rows that stay exposed.
    covariance, hazard = np.zeros((n_groups, n_groups)), events / total / _just_before(spared, 1)
    for group in range(n_groups):
        at_once = weight * uncensored[group] * (np.eye(n_groups)[:, [group]] - uncensored / total)
        steps = at_once * hazard
        later = steps.sum(axis=1, keepdims=True) - np.cumsum(steps, axis=1)
        lasting = ratio_or_zero(spared, free[group])
        pooled = tied_variance(events, total * free_before[group]) * total * free_before[group]
        for effect, variance in (
            (at_once + (1 - lasting) * later, ratio_or_zero(pooled, at_risk[group])),
            (lasting * later, tied_variance(other[group], at_risk[group])),
        ):
            covariance += (effect * variance * free_before[group] ** 2) @ effect.T
    return score, covariance


def _just_before(values: Floats, start: float) -> Floats:
    return np.insert(values, 0, start, axis=-1)[..., :-1]
