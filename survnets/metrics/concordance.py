"""Concordance indices.

A pair is comparable if one row has the event while the other is followed: after its entry and up
to its time, or for ever once it has had a competing event (Wolbers et al. 2014). Two events at one
time are not compared, and an event precedes a censoring at its own time. Tied predictions score
one half. Without a comparable pair, the index is NaN.
"""

import numpy as np
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.metrics.checks import cases_of, checked_risk, curves_of, scored_outcome
from survnets.metrics.kinds import CensoringModel, CensoringSource, censoring_weights
from survnets.metrics.pairs import TimedRows, weigh_pairs
from survnets.outcome import Floats, Outcome


def harrell_c(y: Outcome, risk: ArrayLike, *, cause: int | None = None) -> float:
    """The share of comparable pairs in which the event's row has the higher risk.

    A pair is comparable if one row has the event while the other is followed. Tied risks score one
    half. Without a comparable pair it is NaN.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        risk: A score for each row. Higher is worse.
        cause: The cause to score, where several compete.

    Example:
        >>> harrell_c(make_outcome(time=[2, 5, 7], event=[1, 1, 0]), risk=[0.9, 0.1, 0.5])
        0.6666666666666666
    """
    require_same_index(y=y, risk=risk)
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "harrell_c")
    cases, rivals = TimedRows.unweighted(y, cases_of(y, cause))
    return _ratio(weigh_pairs(cases, rivals, risk))


def uno_c(
    y: Outcome,
    risk: ArrayLike,
    horizon: float,
    censoring_from: CensoringSource = None,
    *,
    cause: int | None = None,
) -> float:
    """Harrell's C with each pair weighted by 1 / G(t-)^2, where G is the curve of censoring.

    G counts from each row's entry. For a row with an earlier competing event, it is taken then.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        risk: A score for each row. Higher is worse.
        horizon: Only the events up to and including this time count.
        censoring_from: The outcomes on which censoring is estimated, by default ``y``; or a
            ``CensoringModel`` of these rows.
        cause: The cause to score, where several compete.
    """
    require_same_index(y=y, risk=risk)
    risk = checked_risk(risk)
    y = scored_outcome(y, risk, "uno_c")
    order = np.argsort(y["time"])  # so that look-ups stay in the cache
    y, risk = y.take(order), risk[order]
    if isinstance(censoring_from, CensoringModel) and len(censoring_from.kinds) == len(y):
        censoring_from = censoring_from[order]
    sides = TimedRows.weighted(y, cases_of(y, cause), horizon, censoring_weights(y, censoring_from))
    return _ratio(np.sum([weigh_pairs(cases, rivals, risk) for cases, rivals in sides], axis=0))


def antolini_c(
    y: Outcome, curves: Curves, times: ArrayLike | None = None, *, cause: int | None = None
) -> float:
    """The share of comparable pairs in which the event's row has the higher incidence at its time.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        curves: A predicted curve for each row.
        times: If given, curves are read at the first of them that is not before the event, and
            later events do not count. That costs rows x times, in place of rows x event times.
        cause: The cause to score, where several compete.
    """
    y = scored_outcome(y, curves, "antolini_c")
    order = np.argsort(y["time"])  # so that look-ups stay in the cache
    y, curves = y[order], curves_of(curves, cause)[order]
    cases, rivals = TimedRows.unweighted(y, cases_of(y, cause))
    time = y["time"][cases.rows]
    grid = np.unique(time if times is None else np.asarray(times, dtype=float))
    totals, start = np.zeros(2), 0
    stops = np.searchsorted(time, grid, side="right")
    for stop, survival in zip(stops, curves.survival_columns(grid), strict=True):
        totals += weigh_pairs(cases.between(start, stop), rivals, -survival)
        start = stop
    return _ratio(totals)


def _ratio(pairs: Floats) -> float:
    concordant, comparable = pairs
    return float(concordant / comparable) if comparable > 1e-9 else np.nan
