"""Concordance indices in n log n.

A pair is comparable if one row has the event while the other is followed: after its entry and up
to its time, or for ever once it has had a competing event (Wolbers et al. 2014). Two events at one
time are not compared, and an event precedes a censoring at its own time. Tied predictions score
one half. Without a comparable pair, the index is NaN.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.metrics.censoring import Censoring, cases_of, checked_risk, curves_of, scored_outcome
from survnets.outcome import Bools, Floats, Ints, Outcome, has


def harrell_c(y: Outcome, risk: ArrayLike, *, cause: int | None = None) -> float:
    """The share of comparable pairs in which the event's row has the higher ``risk``."""
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "harrell_c")
    is_case = cases_of(y, cause)
    return _ratio(*weigh_pairs(*Moments.unweighted(y, is_case), risk))


def uno_c(
    y: Outcome,
    risk: ArrayLike,
    horizon: float,
    censoring_from: Outcome | None = None,
    *,
    cause: int | None = None,
) -> float:
    """Harrell's C over the events up to and including ``horizon``, weighted by 1 / G(t-)^2.

    G is estimated on ``censoring_from``, by default on ``y``. It is taken at its own time for a row
    with an earlier competing event, and counts from each row's entry.
    """
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "uno_c")
    order = np.argsort(y["time"])  # so that look-ups stay in the cache
    y, risk = y.take(order), risk[order]
    sides = Moments.weighted(y, cases_of(y, cause), horizon, Censoring(y, censoring_from))
    return _ratio(*np.sum([weigh_pairs(*own, risk) for own in sides], axis=0))


def antolini_c(
    y: Outcome, curves: Curves, times: ArrayLike | None = None, *, cause: int | None = None
) -> float:
    """The share of comparable pairs in which the event's row has the higher incidence at its time.

    Given ``times``, curves are read at the first of them that is not before the event, and later
    events do not count. That costs rows x times, where the exact index costs rows x event times.
    """
    y = scored_outcome(y, curves, "antolini_c")
    order = np.argsort(y["time"])  # so that look-ups stay in the cache
    y, curves = y[order], curves_of(curves, cause)[order]
    cases, rivals = Moments.unweighted(y, cases_of(y, cause))
    time = y["time"][cases.rows]
    grid = np.unique(time if times is None else np.asarray(times, dtype=float))
    totals, start = np.zeros(2), 0
    stops = np.searchsorted(time, grid, side="right")
    for stop, survival in zip(stops, curves.survival_columns(grid), strict=True):
        totals += weigh_pairs(cases.between(start, stop), rivals, -survival)
        start = stop
    return _ratio(*totals)


class Moments(NamedTuple):
    """Weighted ``rows`` in the order of their ``keys``. A rival meets the cases of lower keys."""

    rows: Ints
    keys: Ints
    weights: Floats

    @classmethod
    def of(cls, rows: Ints, time: Floats, is_after: Bools | bool, weights: Floats) -> Self:
        """``is_after`` puts a row after the events at its own time."""
        # The bits of a positive float sort as its value does.
        keys = np.abs(time).view(np.uint64) << np.uint64(1) | np.asarray(is_after, np.uint64)
        return cls._sorted(rows, keys, weights)

    @classmethod
    def spans(cls, rows: Ints, y: Outcome, until: Floats, is_after: Bools, weights: Floats) -> Self:
        """Rivals. A negative weight at entry takes back the cases that came before it."""
        ends = cls.of(rows, until, is_after, weights)
        return ends + cls.of(rows, y["entry"], True, -weights) if has(y, "entry") else ends

    @classmethod
    def unweighted(cls, y: Outcome, is_case: Bools) -> tuple[Self, Self]:
        """The cases, and their rivals."""
        rows, ones = np.arange(len(y)), np.ones(len(y))
        until = np.where(y["event"] & ~is_case, np.inf, y["time"])
        cases = cls.of(rows[is_case], until[is_case], False, ones[is_case])
        return cases, cls.spans(rows, y, until, ~is_case, ones)

    @classmethod
    def weighted(
        cls, y: Outcome, is_case: Bools, horizon: float, censoring: Censoring
    ) -> list[tuple[Self, Self]]:
        """Uno's cases with the rivals still followed, and with those that met another cause."""
        own, is_early = censoring.event_weights, y["time"] <= horizon
        if not np.isfinite(own[is_early]).all():
            censoring.weights(horizon)  # it refuses a time beyond follow-up
        cases, gone = (np.flatnonzero(side & is_early) for side in (is_case, y["event"] & ~is_case))
        time = y["time"][cases]
        followed = cls.spans(np.arange(len(y)), y, y["time"], ~y["event"], censoring.at_entry)
        sides = [(cls.of(cases, time, False, own[cases] / censoring.at(time, True)), followed)]
        if len(gone):
            never = cls.of(gone, np.full(len(gone), np.inf), True, own[gone])
            since = cls.of(gone, y["time"][gone], False, -own[gone])
            sides.append((cls.of(cases, time, False, own[cases]), never + since))
        return sides

    @classmethod
    def _sorted(cls, rows: Ints, keys: Ints, weights: Floats) -> Self:
        order = np.argsort(keys)
        return cls(rows[order], keys[order], weights[order])

    def __add__(self, other: Self) -> Self:  # type: ignore[override]
        parts: Any = map(np.concatenate, zip(self, other, strict=True))
        return self._sorted(*parts)

    def between(self, start: int, stop: int | None = None) -> Self:
        return type(self)(self.rows[start:stop], self.keys[start:stop], self.weights[start:stop])


def weigh_pairs(cases: Moments, rivals: Moments, risk: Floats) -> Floats:
    """The concordant and the total weight of the pairs; each weighs its two rows' product."""
    if not len(cases.rows):
        return np.zeros(2)
    rivals = rivals.between(int(np.searchsorted(rivals.keys, cases.keys[0], side="right")))
    levels, ranks = np.unique(risk[cases.rows], return_inverse=True)
    theirs = risk[rivals.rows]
    sides = (cases.keys, cases.weights, ranks, rivals.keys, rivals.weights, theirs)
    return np.array(_sweep(*sides, levels, np.searchsorted(levels, theirs)))


def _ratio(concordant: float, comparable: float) -> float:
    return float(concordant / comparable) if comparable > 1e-9 else np.nan


@njit(cache=True, nogil=True)
def _sweep(
    case_keys: Ints,
    case_weights: Floats,
    case_ranks: Ints,
    keys: Ints,
    weights: Floats,
    risk: Floats,
    levels: Floats,
    ranks: Ints,
) -> tuple[float, float]:
    """Compare each rival with the cases before it, which a Fenwick tree holds by level of risk."""
    tree, at_level = np.zeros(len(levels) + 1), np.zeros(len(levels))
    concordant = comparable = earlier = 0.0
    case = 0
    for rival in range(len(keys)):
        while case < len(case_keys) and case_keys[case] < keys[rival]:
            earlier += case_weights[case]
            at_level[case_ranks[case]] += case_weights[case]
            node = len(levels) - case_ranks[case]
            while node < len(tree):
                tree[node] += case_weights[case]
                node += node & -node
            case += 1
        higher, node = 0.0, len(levels) - ranks[rival]
        if node > 0 and levels[ranks[rival]] == risk[rival]:
            higher += at_level[ranks[rival]] / 2
            node -= 1
        while node > 0:
            higher += tree[node]
            node -= node & -node
        concordant += weights[rival] * higher
        comparable += weights[rival] * earlier
    return concordant, comparable
