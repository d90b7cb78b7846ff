from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, stats
from survnets.stats.tree_fit import TreeSettings, _drawn_folds
from survnets.trees.deviance import expected_events
from tests.stats.r_calls import assert_close, model_of
from tests.support import data_path, reference

TREES = reference("trees")
VETERAN = pd.read_csv(data_path("veteran.csv"))
X = VETERAN[["treatment", "cell_type", "karnofsky", "age"]]
Y = make_outcome(VETERAN["time"], VETERAN["event"])
AS_RPART = {"criterion": "deviance", "max_depth": 3, "prune": "none"}


@pytest.mark.parametrize("name", TREES)
def test_deviance_trees_match_rpart(name):
    table, y, formula = model_of(TREES[name])
    ours = stats.survival_tree(table[formula.split(" + ")], y, **AS_RPART).summary()
    expected = pd.DataFrame(TREES[name]["values"]).set_index("node").replace("root", "all")
    assert ours.index.tolist() == expected.index.tolist()
    assert [*ours["rule"].str.replace(" ", "")] == [*expected["rule"].str.replace(" ", "")]
    for column in ("n", "events", "deviance", "relative_rate", "leaf"):
        assert_close(ours[column], expected[column], 1e-9)


def test_categories_and_cross_validation_match_rpart():
    """rpart(..., veteran, maxdepth = 3, xval = fold + 1), and its cptable."""
    tree = stats.survival_tree(X, Y, folds=VETERAN["fold"], **AS_RPART)
    assert tree.rules()[8] == "karnofsky >= 65 and cell_type = large or squamous"
    expected = [
        [1, 0.19233630116, 1.0000000000, 1.0243846603, 0.10553226520],
        [2, 0.08294306308, 0.8076636988, 0.8973008091, 0.11134163838],
        [3, 0.02825081693, 0.7247206358, 0.8015610224, 0.10996774599],
        [5, 0.01471021719, 0.6682190019, 0.8072646451, 0.11113127978],
        [6, 0.01264561817, 0.6535087847, 0.7759337812, 0.09462660007],
        [7, 0.01000000000, 0.6408631665, 0.7781645629, 0.09460360035],
    ]
    assert_close(tree.pruning.drop(columns="chosen"), expected, 1e-8)
    for rule, n_leaves in (("min", 6), ("one_se", 3)):
        pruned = stats.survival_tree(X, Y, folds=VETERAN["fold"], **AS_RPART | {"prune": rule})
        assert len(pruned.rules()) == n_leaves


@pytest.mark.parametrize("column", ["cell_type", "karnofsky", "age"])
def test_the_logrank_split_is_the_best_of_all(column):
    values = sorted(X[column].unique())
    if column == "cell_type":
        sets = [members for size in (1, 2) for members in combinations(values, size)]
    else:
        sets = [values[:size] for size in range(len(values))]
    sides = [side for members in sets if 7 <= (side := X[column].isin(members)).sum() <= len(X) - 7]
    tree = stats.survival_tree(X[[column]], Y, max_depth=1, complexity=0, prune="none", n_folds=2)
    best = max(stats.logrank(Y, side).statistic for side in sides)
    assert stats.logrank(Y, tree.leaf_of(X)).statistic == pytest.approx(best)


def test_expected_events_on_paper():
    """Pieces (0, 2] and (2, 6]: one event in 2 + 2 + 1 units of time, and one in 2 + 4."""
    y = make_outcome([2, 4, 6], [1, 1, 0], entry=[0, 0, 1])
    assert expected_events(y) == pytest.approx([2 / 5, 2 / 5 + 2 / 6, 1 / 5 + 4 / 6])
    at_zero = expected_events(make_outcome([0, 0, 3], [1, 0, 1]))
    assert at_zero == pytest.approx([1 / 3, 1 / 3, 1 / 3 + 1])


def test_a_planted_tree_is_found_and_equal_leaves_are_grouped():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.integers(1, 5, 900), "noise": rng.normal(size=900)})
    times = rng.exponential(np.where(table["size"].isin([2, 3]), 0.2, 1))
    y = make_outcome(np.minimum(times, 1.5), times < 1.5)
    tree = stats.survival_tree(table, y)
    rules = tree.rules()
    assert [
        sorted(len(rules[leaf].split(" and ")) for leaf in members)
        for members in tree.risk_groups()
    ] == [[1, 1], [2]]
    assert "noise" not in " ".join(rules.values())
    assert stats.survival_tree(table[["noise"]], y).rules() == {1: "all"}


def test_gaps_are_counted_in_the_fit_and_follow_the_larger_child_later():
    gappy = X.assign(karnofsky=X["karnofsky"].mask(X.index < 3))
    with pytest.warns(SurvnetsWarning, match="3 of 137 rows"):
        tree = stats.survival_tree(gappy, Y, max_depth=1, prune="none")
    assert set(tree.leaf_of(gappy[:3])) == {tree.summary()["n"][1:].idxmax()}


def test_folds_keep_groups_together():
    groups = np.arange(len(Y)) // 3
    folds = pd.Series(_drawn_folds(groups, Y["event"], TreeSettings()))
    assert (folds.groupby(groups).nunique().max(), folds.nunique()) == (1, 10)


def test_logrank_splits_refuse_delayed_entry():
    with pytest.raises(SurvnetsError, match="criterion=deviance"):
        stats.survival_tree(X, make_outcome(Y["time"], Y["event"], entry=Y["time"] / 2))
