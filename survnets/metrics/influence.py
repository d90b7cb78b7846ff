"""Each row's influence on the scores of ``score_table``."""

import numpy as np

from survnets.curves import Curves
from survnets.metrics.checks import cases_of, curves_of, forecast, scored_outcome
from survnets.metrics.grid import TimeGrid
from survnets.metrics.kinds import CensoringModel, weights_with_influences
from survnets.metrics.pairs import TimedRows, ranks_among, weigh_earlier
from survnets.outcome import Bools, Floats, Outcome


def score_influences(
    y: Outcome,
    curves: Curves,
    grid: TimeGrid,
    *,
    cause: int | None = None,
    censoring_from: CensoringModel | None = None,
) -> dict[tuple[str, float | None], Floats]:
    """Each row's influence on each score, by metric and time; NaN where a score is undefined.

    The time is None except for AUC and Brier. The censoring weights count as estimated, except in
    Uno's C, which they hardly move, and where a model gives them.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        curves: A predicted curve for each row.
        grid: The times at which they are scored.
        cause: The cause to score, where several compete.
        censoring_from: A model of these rows' censoring; by default one Kaplan-Meier curve.
    """
    y = scored_outcome(y, curves, "score_influences")
    censoring = weights_with_influences(y, censoring_from)
    is_case = cases_of(y, cause)
    ranked = curves_of(curves, cause)
    event_time = np.where(is_case, y["time"], np.inf)
    times = grid.times
    cases, rivals = TimedRows.unweighted(y, is_case)
    risk = np.zeros(len(y))
    timed_pairs = np.zeros((2, len(y)))
    start = 0
    stops = np.searchsorted(y["time"][cases.rows], times, side="right")
    for stop, survival in zip(stops, ranked.survival_columns(times), strict=True):
        timed_pairs += _pairs_of_rows(cases.between(start, stop), rivals, -survival)
        risk, start = risk - survival, stop

    def brier(at: float, survival: Floats) -> Floats:
        return censoring.mean(np.square(survival - (event_time > at)), at)[1]

    uno_sides = TimedRows.weighted(y, is_case, grid.horizon, censoring)
    uno_pairs = [_pairs_of_rows(*sides, risk) for sides in uno_sides]
    given_entry = forecast(y, curves, cause)
    shares = np.ones(len(times)) / (len(times) - 1)
    shares[[0, -1]] /= 2
    steps = zip(shares, times, given_entry.survival_columns(times), strict=True)
    influences: dict[tuple[str, float | None], Floats] = {
        ("harrell_c", None): _of_ratio(_pairs_of_rows(cases, rivals, risk)),
        ("uno_c", None): _of_ratio(np.sum(uno_pairs, axis=0)),
        ("antolini_c", None): _of_ratio(timed_pairs),
        ("ibs", None): sum(
            (share * brier(at, free) for share, at, free in steps), np.zeros(len(y))
        ),
    }
    quoted = (grid.quoted, ranked.survival(grid.quoted).T, given_entry.survival(grid.quoted).T)
    for at, survival, conditional in zip(*quoted, strict=True):
        direct = _auc_influence(event_time <= at, -survival, censoring.weights(at))
        influences["auc", at] = censoring.influence(direct, at)
        influences["brier", at] = brier(at, conditional)
    return influences


def harrell_influence(y: Outcome, risk: Floats, *, cause: int | None = None) -> Floats:
    """Each row's influence on Harrell's C. The sum of squares is R's variance of it."""
    return _of_ratio(_pairs_of_rows(*TimedRows.unweighted(y, cases_of(y, cause)), risk))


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


def _pairs_of_rows(cases: TimedRows, rivals: TimedRows, risk: Floats) -> Floats:
    """The concordant and the total weight of the pairs that each row is in, as (2, rows)."""
    pairs = np.zeros((2, len(risk)))
    if len(cases.rows) and len(rivals.rows):
        rivals = rivals.after(cases.keys[0])
        levels = np.unique(risk[cases.rows])
        ranks = ranks_among(levels, risk)
        # The cases see the same pairs backward in time, and with the ranks turned over.
        for early, late, rank in (
            (cases, rivals, ranks),
            (_backward(rivals), _backward(cases), 2 * len(levels) - ranks),
        ):
            if len(early.rows):
                met = weigh_earlier(early, rank[early.rows], late, rank[late.rows])
                pairs += [np.bincount(late.rows, weights, len(risk)) for weights in met]
    return pairs


def _backward(timed: TimedRows) -> TimedRows:
    return TimedRows(timed.rows[::-1].copy(), ~timed.keys[::-1], timed.weights[::-1].copy())
