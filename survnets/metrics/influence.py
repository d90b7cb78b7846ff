"""Each row's influence on the scores of ``score_table``."""

import numpy as np
from numba import njit

from survnets.curves import Curves
from survnets.metrics.censoring import cases_of, curves_of, forecast, scored_outcome
from survnets.metrics.concordance import Moments
from survnets.metrics.grid import TimeGrid
from survnets.metrics.uncertainty import EstimatedCensoring
from survnets.outcome import Bools, Floats, Ints, Outcome


def score_influences(
    y: Outcome, curves: Curves, grid: TimeGrid, *, cause: int | None = None
) -> dict[tuple[str, float | None], Floats]:
    """(rows,) for each metric and time, which is None but for AUC and Brier; NaN if undefined.

    The censoring weights count as estimated, except in Uno's C, which they hardly move.
    """
    y = scored_outcome(y, curves, "score_influences")
    censoring, is_case, own = EstimatedCensoring(y), cases_of(y, cause), curves_of(curves, cause)
    event_time, times = np.where(is_case, y["time"], np.inf), grid.times
    cases, rivals = Moments.unweighted(y, is_case)
    risk, timed_pairs, start = np.zeros(len(y)), np.zeros((2, len(y))), 0
    stops = np.searchsorted(y["time"][cases.rows], times, side="right")
    for stop, survival in zip(stops, own.survival_columns(times), strict=True):
        timed_pairs += _pairs_of_rows(cases.between(start, stop), rivals, -survival)
        risk, start = risk - survival, stop

    def brier(at: float, survival: Floats) -> Floats:
        return censoring.mean(np.square(survival - (event_time > at)), at)[1]

    uno_sides = Moments.weighted(y, is_case, grid.horizon, censoring)
    uno_pairs = [_pairs_of_rows(*sides, risk) for sides in uno_sides]
    given_entry, shares = forecast(y, curves, cause), np.ones(len(times)) / (len(times) - 1)
    shares[[0, -1]] /= 2
    steps = zip(shares, times, given_entry.survival_columns(times), strict=True)
    influences: dict[tuple[str, float | None], Floats] = {
        ("harrell_c", None): _of_ratio(_pairs_of_rows(cases, rivals, risk)),
        ("uno_c", None): _of_ratio(np.sum(uno_pairs, axis=0)),
        ("antolini_c", None): _of_ratio(timed_pairs),
        ("ibs", None): sum((share * brier(at, own) for share, at, own in steps), np.zeros(len(y))),
    }
    quoted = (grid.quoted, own.survival(grid.quoted).T, given_entry.survival(grid.quoted).T)
    for at, survival, conditional in zip(*quoted, strict=True):
        direct = _auc_influence(event_time <= at, -survival, censoring.weights(at))
        influences["auc", at] = censoring.influence(direct, at)
        influences["brier", at] = brier(at, conditional)
    return influences


def harrell_influence(y: Outcome, risk: Floats, *, cause: int | None = None) -> Floats:
    """(rows,): its sum of squares is the variance that R's ``concordance`` gives."""
    return _of_ratio(_pairs_of_rows(*Moments.unweighted(y, cases_of(y, cause)), risk))


def _auc_influence(is_case: Bools, risk: Floats, weights: Floats) -> Floats:
    levels = np.unique(risk, return_inverse=True)[1]
    cases, controls = (np.bincount(levels, weights * side) for side in (is_case, ~is_case))
    if not cases.sum() * controls.sum() > 0:
        return np.full(len(risk), np.nan)
    beats = (controls.cumsum() - controls / 2) / controls.sum()
    is_beaten = 1 - (cases.cumsum() - cases / 2) / cases.sum()
    auc = cases @ beats / cases.sum()
    sides = (beats[levels] - auc) / cases.sum(), (is_beaten[levels] - auc) / controls.sum()
    return weights * np.where(is_case, *sides)


def _of_ratio(pairs: Floats) -> Floats:
    concordant, comparable = pairs
    total = comparable.sum()  # it counts each pair for both of its rows
    if not total > 1e-9:
        return np.full(len(comparable), np.nan)
    return 2 * (concordant - comparable * concordant.sum() / total) / total


def _pairs_of_rows(cases: Moments, rivals: Moments, risk: Floats) -> Floats:
    """(2, rows): the concordant and the total weight of the pairs that each row is in."""
    pairs = np.zeros((2, len(risk)))
    if len(cases.rows) and len(rivals.rows):
        rivals = rivals.between(int(np.searchsorted(rivals.keys, cases.keys[0], side="right")))
        levels = np.unique(risk[cases.rows])
        ranks = np.searchsorted(levels, risk, "left") + np.searchsorted(levels, risk, "right")
        _meet(*cases, *rivals, ranks, pairs)
        # The same pairs as the cases see them: backward in time, and with the ranks turned over.
        _meet(*_backward(rivals), *_backward(cases), 2 * len(levels) - ranks, pairs)
    return pairs


def _backward(moments: Moments) -> Moments:
    rows, keys, weights = moments
    return Moments(rows[::-1].copy(), ~keys[::-1], weights[::-1].copy())


@njit(cache=True, nogil=True)
def _meet(
    early_rows: Ints,
    early_keys: Ints,
    early_weights: Floats,
    rows: Ints,
    keys: Ints,
    weights: Floats,
    ranks: Ints,
    pairs: Floats,
) -> None:
    """Add to each row the weight of the earlier ones that outrank it, and that of them all."""
    n_ranks = ranks.max() + 1
    tree, at_rank = np.zeros(n_ranks + 1), np.zeros(n_ranks)
    early, total = 0, 0.0
    for late in range(len(rows)):
        while early < len(early_rows) and early_keys[early] < keys[late]:
            rank = ranks[early_rows[early]]
            total += early_weights[early]
            at_rank[rank] += early_weights[early]
            node = n_ranks - rank
            while node <= n_ranks:
                tree[node] += early_weights[early]
                node += node & -node
            early += 1
        rank = ranks[rows[late]]
        higher, node = at_rank[rank] / 2, n_ranks - rank - 1
        while node > 0:
            higher += tree[node]
            node -= node & -node
        pairs[0, rows[late]] += weights[late] * higher
        pairs[1, rows[late]] += weights[late] * total
