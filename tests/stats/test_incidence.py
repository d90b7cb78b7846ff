import numpy as np
import pytest

from survnets import SurvnetsError, make_outcome, stats
from tests.stats.r_calls import assert_close, competing_risks_of
from tests.support import reference, tied_outcome

STUDIES, CASES = reference("competing_risks"), reference("incidence")


def outcome(time, cause, **fields):
    return make_outcome(time, np.greater(cause, 0), cause=cause, **fields)


@pytest.mark.parametrize("variance", ["jackknife", "aalen"])
@pytest.mark.parametrize("name", STUDIES)
def test_incidence_matches_r(name, variance):
    (table, y), values = competing_risks_of(STUDIES[name]), STUDIES[name]["values"]
    for group, expected in {"all": values["all"], **values["by_group"]}.items():
        part = y if group == "all" else y[table[values["group"]] == group]
        curve, times = stats.cumulative_incidence(part, variance=variance), values["times"]
        assert_close(curve.event_free.survival(times), expected["event_free"], 1e-9)
        assert_close(curve.incidence(times), expected["cif"], 1e-9)
        assert_close(curve.se(times), expected[f"se_{variance}"], 1e-9)


@pytest.mark.parametrize("band", ["log", "log-log"])
@pytest.mark.filterwarnings("ignore:So few have entered")
def test_delayed_entry_and_limits_match_r(band):
    case = CASES[f"entry_{band}"]
    curve = stats.cumulative_incidence(competing_risks_of(case)[1], band=band)
    table = curve.table(case["values"]["times"])
    for ours, theirs in {
        "incidence": "cif",
        "se": "se",
        "lower": "lower",
        "upper": "upper",
    }.items():
        # R leaves out the limits of an incidence of 0.
        expected = np.nan_to_num(np.array(case["values"][theirs], float).ravel())
        assert_close(table[ours], expected, 1e-9)


def test_a_case_on_paper():
    # At 1, one of 6 has cause 1. At 2, one of 5 has each cause. At 4, the last row has cause 2.
    y = outcome([2, 4, 1, 2, 3, 2], [2, 2, 1, 1, 0, 0])
    curve = stats.cumulative_incidence(y, causes=["relapse", "death", "second cancer"])
    expected = np.array([[0, 1, 2, 2, 2], [0, 0, 1, 1, 4], [0, 0, 0, 0, 0]]) / 6
    assert curve.incidence([0, 1, 2, 3, 9]) == pytest.approx(expected)
    # Nobody is censored before 2, so the variance is binomial.
    assert curve.se(2)[:, 0] ** 2 == pytest.approx([2 * 4 / 6**3, 5 / 6**3, 0])
    assert curve.summary()["events"].to_dict() == {"relapse": 2, "death": 2, "second cancer": 0}
    assert curve.summary().loc["second cancer", "incidence":].tolist() == [0, 0, 0, 0]


def weighted_incidence(y, weights, cause, until):
    free, incidence = 1, 0
    for time in np.unique(y["time"][y["event"] & (y["time"] <= until)]):
        at_risk = weights[(y["entry"] < time) & (y["time"] >= time)].sum()
        hazard = weights * (y["time"] == time) / at_risk
        incidence += free * hazard[y["cause"] == cause].sum()
        free *= 1 - hazard[y["event"]].sum()
    return incidence


@pytest.mark.filterwarnings("ignore:Survival falls to 0")
@pytest.mark.parametrize("seed", range(6))
def test_the_jackknife_is_the_derivative_by_each_weight(seed):
    rng = np.random.default_rng(seed)
    time = rng.integers(1, 8, 15)
    y = outcome(time, rng.integers(0, 4, 15), entry=rng.integers(0, time))
    for row in stats.cumulative_incidence(y).table().itertuples():
        nudged = [
            weighted_incidence(y, 1 + 1e-9j * part, row.cause, row.time) for part in np.eye(15)
        ]
        assert row.se**2 == pytest.approx(np.sum((1e9 * np.imag(nudged)) ** 2), abs=1e-12)


def test_one_cause_is_one_minus_kaplan_meier():
    y = tied_outcome(60, seed=1)
    ours, km = stats.cumulative_incidence(y).table(), stats.kaplan_meier(y).table()
    assert ours["incidence"].values == pytest.approx(1 - km["survival"].values)
    assert ours["se"].values == pytest.approx(km["se"].values)


def test_a_certain_event_has_no_interval():
    last = stats.cumulative_incidence(outcome(range(1, 50), [1] * 49)).summary()
    assert last.loc[1, ["incidence", "lower", "upper"]].tolist() == [1, 1, 1]


def test_without_events_there_is_no_incidence_and_no_test():
    y = outcome([1, 2, 3], [0, 0, 0])
    assert stats.cumulative_incidence(y).summary().loc[1, "incidence":].tolist() == [0, 0, 0, 0]
    assert np.isnan(stats.gray_test(y, ["a", "b", "a"]).p_value).all()


@pytest.mark.parametrize("name", STUDIES)
def test_gray_test_matches_r(name):
    (table, y), values = competing_risks_of(STUDIES[name]), STUDIES[name]["values"]
    test = stats.gray_test(y, table[values["group"]])
    assert_close(test.statistic, values["gray_test"]["statistic"], 1e-9)
    assert_close(test.p_value, values["gray_test"]["p"], 1e-9)


@pytest.mark.parametrize(
    ("name", "group", "strata", "rho"),
    [
        ("three_groups", "edema", None, 0),
        ("stratified", "edema", "sex", 1),
        ("heavy_ties", "era", "sex", 0),
    ],
)
def test_gray_test_of_several_groups_matches_r(name, group, strata, rho):
    (table, y), expected = competing_risks_of(case := CASES[f"gray_{name}"]), case["values"]
    summary = stats.gray_test(y, table[group], strata=table.get(strata), rho=rho).summary()
    assert_close(summary["chi_square"], expected["statistic"], 1e-9)
    assert summary["df"].tolist() == expected["df"]


def test_mistakes_are_named():
    y = outcome([1, 2, 3], [1, 2, 0], entry=[0, 1, 1])
    with pytest.raises(SurvnetsError, match="Gray's test cannot handle delayed entry"):
        stats.gray_test(y, ["a", "b", "a"])
    with pytest.raises(SurvnetsError, match="needs two groups"):
        stats.gray_test(outcome([1, 2], [1, 2]), ["a", "a"])
    with pytest.raises(SurvnetsError, match="a name for each"):
        stats.cumulative_incidence(y, causes=["relapse"])
    with pytest.raises(SurvnetsError, match="Did you mean 'aalen'"):
        stats.cumulative_incidence(y, variance="alen")
