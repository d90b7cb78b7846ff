import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import cumulative_dynamic_auc

from survnets import SurvnetsError, make_outcome, metrics, simulate
from survnets.curves import TabulatedCurves
from survnets.metrics import TimeGrid
from tests.support import FIXTURES, hard_input, reference, tied_outcome

EXPECTED = {name: entry["values"] for name, entry in reference("metrics").items()}
TEST, TRAIN = (
    pd.read_csv(FIXTURES / "reference" / f"metrics_{part}.csv") for part in ("prediction", "train")
)
Y, Y_TRAIN = (make_outcome(table["time"], table["event"]) for table in (TEST, TRAIN))
CURVES = TabulatedCurves(np.arange(31.0), 1 - TEST.filter(like="s_").to_numpy()[:, None])


def test_concordances_match_their_references():
    found = {
        "harrell_r": metrics.harrell_c(Y, TEST["risk"]),
        "uno_r": metrics.uno_c(Y, TEST["risk"], 20),
        "antolini_half_ties": metrics.antolini_c(Y, CURVES),
    }
    assert found == pytest.approx({name: EXPECTED[name]["value"] for name in found}, abs=1e-9)


@pytest.mark.parametrize(("name", "source"), [("test", None), ("train", Y_TRAIN)])
def test_brier_matches_its_reference(name, source):
    expected = EXPECTED[f"brier_left_limit_{name}_censoring"]
    arguments = (Y, CURVES, expected["times"], source)
    assert metrics.brier_score(*arguments) == pytest.approx(expected["value"], abs=1e-9)
    assert metrics.integrated_brier_score(*arguments) == pytest.approx(expected["ibs"], abs=1e-9)


def share_of_pairs(y, counted, mine, theirs):
    time, event = y["time"], y["event"]
    pairs = counted[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    return ((mine > theirs) + (mine == theirs) / 2)[pairs].mean()


@pytest.mark.parametrize("seed", range(5))
def test_harrell_equals_a_count_of_pairs(seed):
    y, risk = tied_outcome(80, seed), np.random.default_rng(seed + 9).integers(6, size=80)
    expected = share_of_pairs(y, y["event"], risk[:, None], risk)
    assert metrics.harrell_c(y, risk) == pytest.approx(expected)


def test_antolini_on_a_grid_equals_a_count_of_pairs():
    grid = np.array([4, 9, 10, 20])
    cell = np.searchsorted(grid, Y["time"])
    others = -CURVES.survival(grid)[:, np.minimum(cell, 3)].T
    expected = share_of_pairs(Y, Y["event"] & (cell < 4), np.diag(others)[:, None], others)
    assert metrics.antolini_c(Y, CURVES, grid) == pytest.approx(expected)


def test_auc_equals_scikit_survivals_on_untied_times():
    data, times = simulate(300), [5, 15, 30]
    expected = cumulative_dynamic_auc(data.y, data.y, 1 - data.curves.survival(times), times)[0]
    assert metrics.time_dependent_auc(data.y, data.curves, times) == pytest.approx(expected)


def test_tied_and_flipped_scores():
    X, y = hard_input("tied_scores")
    expected = {"risk": 0.636272, "risk_flipped": 0.363728, "risk_two_values": 0.582461}
    assert {name: metrics.harrell_c(y, X[name]) for name in expected} == pytest.approx(
        expected, 1e-5
    )
    assert metrics.harrell_c(y, X["risk_constant"]) == 0.5
    assert metrics.uno_c(y, X["risk_constant"], 20) == pytest.approx(0.5)


def test_a_study_that_closes_is_scored_before_its_end():
    X, y = hard_input("censoring_reaches_zero")
    assert metrics.uno_c(y, X["marker"], 20) == pytest.approx(0.692552, 1e-5)
    assert metrics.time_dependent_auc(y, X["marker"], 12) == pytest.approx(0.677410, 1e-5)
    assert TimeGrid.of(y).horizon < 24
    with pytest.raises(SurvnetsError, match="Score at times before 24"):
        metrics.brier_score(y, simulate(len(y)).curves, [12, 24])


def test_the_grid_lies_within_every_fold():
    y = make_outcome(np.arange(1, 101), np.ones(100))
    assert TimeGrid.of(y, [np.arange(40), np.arange(40, 100)]).horizon == 39
    with pytest.raises(SurvnetsError, match="below 40"):
        TimeGrid.of(y, [np.arange(40)], quoted=[12, 40])


def test_fields_that_a_metric_cannot_respect_are_refused():
    with pytest.raises(SurvnetsError, match="interval censoring"):
        metrics.harrell_c(make_outcome([1, 2], [1, 1], upper=[3, 4]), [1, 2])


def test_a_missing_risk_is_refused():
    with pytest.raises(SurvnetsError, match="none may be missing"):
        metrics.time_dependent_auc(Y, TEST["risk"].mask(TEST.index == 3), [12])
