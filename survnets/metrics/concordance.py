"""Concordance indices in n log n.

A pair is comparable if one row has its event while the other is still followed. Two events at one
time are not compared, and an event precedes a censoring at its own time. Tied predictions score
one half. Without a comparable pair, the index is NaN.
"""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.metrics.censoring import Censoring, checked_risk, scored_outcome
from survnets.outcome import Bools, Floats, Ints, Outcome


def harrell_c(y: Outcome, risk: ArrayLike) -> float:
    """The share of comparable pairs in which the earlier event has the higher ``risk``."""
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "harrell_c")
    return _concordance(y, risk, y["event"].astype(float))


def uno_c(
    y: Outcome, risk: ArrayLike, horizon: float, censoring_from: Outcome | None = None
) -> float:
    """Harrell's C over the events up to and including ``horizon``, weighted by 1 / G(t-)^2.

    G is estimated on ``censoring_from``, by default on ``y``.
    """
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "uno_c")
    return _concordance(y, risk, Censoring(y, censoring_from).event_weights(horizon) ** 2)


def antolini_c(y: Outcome, curves: Curves, times: ArrayLike | None = None) -> float:
    """The share of comparable pairs in which the event's row has the lower survival at its time.

    Given ``times``, curves are read at the first of them that is not before the event, and later
    events do not count. That costs rows x times, where the exact index costs rows x event times.
    """
    y = scored_outcome(y, curves, "antolini_c")
    order = _time_order(y)
    time, event, curves = y["time"][order], y["event"][order], curves[order]
    grid = np.unique(time[event] if times is None else np.asarray(times, dtype=float))
    stops = np.searchsorted(time, grid, side="right")
    totals, start = np.zeros(2), 0
    for stop, survival in zip(stops, curves.survival_columns(grid), strict=True):
        weights = np.zeros(len(y) - start)
        weights[: stop - start] = event[start:stop]
        totals += _weigh_pairs(time[start:], event[start:], -survival[start:], weights)
        start = stop
    return _ratio(*totals)


def _time_order(y: Outcome) -> Ints:
    # The bits of a positive float sort as its value does; the added bit puts events first.
    bits = np.abs(y["time"]).view(np.uint64)
    return np.argsort(bits << np.uint64(1) | ~y["event"])


def _concordance(y: Outcome, risk: Floats, weights: Floats) -> float:
    order = _time_order(y)
    return _ratio(*_weigh_pairs(y["time"][order], y["event"][order], risk[order], weights[order]))


def _ratio(concordant: float, comparable: float) -> float:
    return float(concordant / comparable) if comparable else np.nan


def _weigh_pairs(time: Floats, event: Bools, risk: Floats, weights: Floats) -> tuple[float, float]:
    """The concordant and the total weight of the pairs among rows in time order."""
    levels = np.unique(risk[weights > 0])
    return _sweep(time, event, risk, weights, levels, np.searchsorted(levels, risk))


@njit(cache=True, nogil=True)
def _sweep(
    time: Floats, event: Bools, risk: Floats, weights: Floats, levels: Floats, ranks: Ints
) -> tuple[float, float]:
    """Compare each row with the events before it, which a Fenwick tree holds by level of risk."""
    tree, at_level = np.zeros(len(levels) + 1), np.zeros(len(levels))
    concordant = comparable = earlier = 0.0
    entered = 0
    for row in range(len(time)):
        while entered < row and (time[entered] < time[row] or not event[row]):
            if weights[entered] > 0:
                earlier += weights[entered]
                at_level[ranks[entered]] += weights[entered]
                node = len(levels) - ranks[entered]
                while node < len(tree):
                    tree[node] += weights[entered]
                    node += node & -node
            entered += 1
        node = len(levels) - ranks[row]
        if node > 0 and levels[ranks[row]] == risk[row]:
            concordant += at_level[ranks[row]] / 2
            node -= 1
        while node > 0:
            concordant += tree[node]
            node -= node & -node
        comparable += earlier
    return concordant, comparable
