import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome, stats
from survnets.stats.inference import holm
from tests.stats.r_calls import assert_close, model_of
from tests.support import data_path, hard_input, reference

TESTS = reference("logrank")
VETERAN = pd.read_csv(data_path("veteran.csv"))
Y = make_outcome(VETERAN["time"], VETERAN["event"])


@pytest.mark.parametrize("name", TESTS)
def test_logrank_matches_r(name):
    table, y, formula = model_of(TESTS[name])
    column, _, layer = formula.removesuffix(")").partition(" + strata(")
    test = stats.logrank(y, table[column], rho=int("peto" in name), strata=table.get(layer))
    expected = TESTS[name]["values"]
    assert [f"{column}={group}" for group in test.summary().index] == expected["groups"]
    for key in ("n", "observed", "expected", "variance", "df"):
        assert_close(getattr(test, key), expected[key], 1e-9)
    assert_close([test.statistic, test.p_value], [expected["chisq"], expected["p"]], 1e-9)


def test_other_weights_and_delayed_entry_match_r():
    """survdiff(rho = 0.5), and the score test of coxph(ties = "exact"), which is the log-rank."""
    assert stats.logrank(Y, VETERAN["cell_type"], rho=0.5).statistic == pytest.approx(22.7102266856)
    late = make_outcome(Y["time"], Y["event"], entry=Y["time"] * VETERAN["fold"] // 6)
    assert stats.logrank(late, VETERAN["cell_type"]).statistic == pytest.approx(23.3150756379)


def test_plain_table():
    X, y = hard_input("plain")
    assert stats.logrank(y, X["treated"]).statistic == pytest.approx(16.743623)


def test_a_group_that_is_never_at_risk_takes_no_degree_of_freedom():
    y = make_outcome([2, 3, 1], [1, 1, 0])
    test = stats.logrank(y, ["a", "b", "c"])
    assert (test.statistic, test.df) == (pytest.approx(0.5**2 / 0.25), 1)
    assert np.isnan(stats.logrank(make_outcome([1, 2], [0, 0]), ["a", "b"]).p_value)


def test_pairs_are_tested_on_their_own_rows_and_adjusted():
    pairs = stats.pairwise_logrank(Y, VETERAN["cell_type"]).set_index(["group", "against"])
    is_pair = VETERAN["cell_type"].isin(["large", "adeno"])
    p_value = stats.logrank(Y[is_pair], VETERAN["cell_type"][is_pair]).p_value
    assert pairs.loc[("large", "adeno"), "p_value"] == pytest.approx(p_value)
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])  # R's p.adjust


def test_wilcoxon_matches_r():
    tied = stats.wilcoxon(VETERAN["age"], VETERAN["treatment"])
    assert (tied.statistic, tied.p_value) == pytest.approx((2175, 0.462492089445))
    exact = stats.wilcoxon([1.1, 2.2, 3.3, 7.7, None, 2.5, 4.4, 5.5, 8.8, 9.9], [*"aaaaabbbbb"])
    assert (exact.statistic, exact.p_value, exact.n_missing) == pytest.approx((4, 0.19047619, 1))


@pytest.mark.parametrize(
    ("groups", "message"),
    [(["a", "a"], "two groups"), (["a", None], "missing in row 2"), (["a"], "each of the 2 rows")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(SurvnetsError, match=message):
        stats.logrank(make_outcome([1, 2], [1, 1]), groups)


def test_groups_follow_a_categoricals_order():
    groups = pd.Categorical(["low", "high", "high", "low", "high"], ["low", "unused", "high"])
    y = make_outcome([1, 2, 3, 4, 5], [1, 1, 1, 0, 1])
    assert stats.logrank(y, groups).summary()["n"].to_dict() == {"low": 2, "high": 3}
    assert stats.logrank(y, groups).groups == stats.gray_test(y, groups).groups == ["low", "high"]
    assert stats.pairwise_logrank(y, pd.Series(groups))["against"].tolist() == ["low"]
    # Of the six pairs, "low" is the larger in (4, 2) and (4, 3).
    assert stats.wilcoxon(y["time"], groups).statistic == 2
    assert stats.logrank(y, list(groups)).groups == ["high", "low"]
