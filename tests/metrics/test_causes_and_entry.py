import numpy as np
import pytest

from survnets import SurvnetsError, make_outcome, metrics, simulate
from survnets.curves import StepCurves, TabulatedCurves
from survnets.outcome import one_cause

TIMES = [10, 20, 30]


def tied(seed, n_causes=2, is_delayed=True, n_rows=90):
    rng = np.random.default_rng(seed)
    time, cause = rng.integers(1, 10, n_rows), rng.integers(n_causes + 1, size=n_rows)
    entry = rng.integers(time) * (rng.random(n_rows) < 0.5) if is_delayed else None
    return make_outcome(time, cause > 0, entry=entry, cause=cause), rng.integers(6, size=n_rows)


def entry_of(y):
    return y["entry"] if "entry" in y.dtype.names else np.full(len(y), -1)


def uncensored(y, since, until):
    """The product over the times in (since, until)."""
    product = 1.0
    for at in np.unique(y["time"][(since < y["time"]) & (y["time"] < until)]):
        censored = ((y["time"] == at) & ~y["event"]).sum()
        product *= 1 - censored / (censored + ((entry_of(y) < at) & (y["time"] > at)).sum())
    return product


def concordance_by_loops(y, mine, theirs, horizon=np.inf, is_weighted=False):
    time, entry, totals = y["time"], entry_of(y), np.zeros(2)
    for i in np.flatnonzero((y["cause"] == 1) & (time <= horizon)):
        for j in np.flatnonzero(entry < time[i]):
            is_followed = time[j] > time[i] or (time[j] == time[i] and not y["event"][j])
            if is_followed or y["cause"][j] > 1:
                seen = uncensored(y, entry[i], time[i]) * uncensored(
                    y, entry[j], time[[i, j]].min()
                )
                agreement = (np.sign(mine(i) - theirs(i, j)) + 1) / 2
                totals += np.array([agreement, 1]) / (seen if is_weighted else 1)
    return totals[0] / totals[1]


@pytest.mark.parametrize("is_delayed", [False, True])
@pytest.mark.parametrize("n_causes", [1, 2, 3])
def test_concordances_equal_a_count_of_pairs(n_causes, is_delayed):
    y, risk = tied(n_causes, n_causes, is_delayed)
    by_risk = (risk.__getitem__, lambda _, j: risk[j])
    assert metrics.harrell_c(y, risk, cause=1) == pytest.approx(concordance_by_loops(y, *by_risk))
    expected = concordance_by_loops(y, *by_risk, horizon=7, is_weighted=True)
    assert metrics.uno_c(y, risk, 7, cause=1) == pytest.approx(expected)

    table = np.random.default_rng(0).random((len(y), n_causes, 10)).cumsum(2) / 40
    at_event = table[:, 0, y["time"].astype(int)]
    expected = concordance_by_loops(y, lambda i: at_event[i, i], lambda i, j: at_event[j, i])
    curves = TabulatedCurves(np.arange(10.0), table)
    assert metrics.antolini_c(y, curves, cause=1) == pytest.approx(expected)


@pytest.mark.parametrize("is_delayed", [False, True])
def test_brier_and_auc_equal_loops(is_delayed):
    (y, risk), at = tied(5, is_delayed=is_delayed), 6
    table = np.random.default_rng(0).random((len(y), 2, 10)).cumsum(2) / 25
    table[..., 0] = 0
    curves, entry = TabulatedCurves(np.arange(10.0), table), entry_of(y)
    weights = np.array(
        [
            (start < at and (event or time > at)) / uncensored(y, start, min(time, at + 0.5))
            for start, time, event in zip(entry, y["time"], y["event"], strict=True)
        ]
    )
    is_case = (y["cause"] == 2) & (y["time"] <= at)
    before = table[np.arange(len(y)), :, np.maximum(entry, 0).astype(int)]
    predicted = (table[:, 1, at] - before[:, 1]) / (1 - before.sum(1))
    expected = np.average((predicted - is_case) ** 2, weights=weights)
    assert metrics.brier_score(y, curves, at, cause=2)[0] == pytest.approx(expected)

    pairs = np.outer(weights * is_case, weights * ~is_case)
    expected = np.average((np.sign(risk[:, None] - risk) + 1) / 2, weights=pairs)
    assert metrics.time_dependent_auc(y, risk, at, cause=2)[0] == pytest.approx(expected)


@pytest.mark.slow
def test_censored_scores_estimate_the_uncensored_ones():
    whole, censored = (simulate(30_000, n_causes=2, censoring=share) for share in (0, 0.4))
    for metric in (metrics.brier_score, metrics.time_dependent_auc):
        expected = metric(whole.y, whole.curves, TIMES, cause=2)
        assert metric(censored.y, censored.curves, TIMES, cause=2) == pytest.approx(expected, 0.02)


def test_under_late_entry_the_truth_beats_a_curve_that_ignores_it():
    data = simulate(20_000, late_entry=0.9)
    unaware = make_outcome(data.y["time"], data.y["event"])
    right, biased = (StepCurves.of(y, len(y)) for y in (data.y, unaware))
    scores = [
        metrics.integrated_brier_score(data.y, c, TIMES) for c in (data.curves, right, biased)
    ]
    assert scores == sorted(scores)
    ignoring = [metrics.integrated_brier_score(unaware, c, TIMES) for c in (right, biased)]
    assert ignoring[1] < ignoring[0]


def test_a_gap_in_the_risk_set_leaves_later_rows_their_weight():
    y = make_outcome([1, 4, 5, 6], [0, 1, 0, 0], entry=[0, 2, 2, 2])
    half = StepCurves(np.array([3.0]), np.array([0.5]), 4)
    assert metrics.brier_score(y, half, 4.5) == pytest.approx([0.25])


def test_the_grid_starts_once_every_test_set_has_someone():
    y = make_outcome(np.arange(1, 41), np.ones(40), entry=np.arange(40) * (np.arange(40) >= 20))
    assert metrics.TimeGrid.of(y, [np.arange(0, 40, 2), np.arange(21, 40, 2)]).start > 21


def test_a_cause_must_be_named():
    data = simulate(50, n_causes=2)
    with pytest.raises(SurvnetsError, match="name the cause"):
        metrics.harrell_c(data.y, data.X["x0"])
    with pytest.raises(SurvnetsError, match="several causes"):
        metrics.brier_score(one_cause(data.y, 1), data.curves, 10)
    with pytest.raises(SurvnetsError, match="no cause 3"):
        metrics.brier_score(data.y, data.curves, 10, cause=3)


def test_the_grid_starts_after_a_stretch_in_which_nobody_is_known():
    # The first two to enter are censored by time 3, and the next enters at 6.
    time, entry = [2, 3, 8, 9, 10, 12], [0, 1, 6, 6, 7, 7]
    y = make_outcome(time, [0, 0, 1, 0, 1, 0], entry=entry)
    grid = metrics.TimeGrid.of(y)
    assert grid.start == pytest.approx(6.05)  # a hundredth of the way to the horizon of 11
    assert np.isfinite(metrics.integrated_brier_score(y, StepCurves.of(y, 6), grid.times))
    # An event stays known, so it leaves no such stretch.
    y = make_outcome(time, [1, 0, 1, 0, 1, 0], entry=entry)
    assert metrics.TimeGrid.of(y).start == pytest.approx(2.25)  # the 5th percentile
