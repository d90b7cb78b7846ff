import numpy as np
import pytest
from sksurv.compare import compare_survival
from sksurv.nonparametric import kaplan_meier_estimator

from survnets import make_outcome, metrics, simulate
from survnets.models import RandomSurvivalForest
from survnets.trees.binning import Bins
from survnets.trees.forest import Forest, Sampler
from survnets.trees.growing import LEAF
from tests.support import tied_outcome


def logrank(y, weights, is_left):
    difference = variance = 0
    for time in np.unique(y["time"][y["event"]]):
        at_risk, dead = weights * (y["time"] >= time), weights * (y["event"] & (y["time"] == time))
        n, d, share = at_risk.sum(), dead.sum(), at_risk[is_left].sum() / at_risk.sum()
        difference += dead[is_left].sum() - d * share
        variance += d * share * (1 - share) * (n - d) / max(n - 1, 1)
    return difference**2 / variance if variance else 0


def test_the_brute_force_statistic_is_the_log_rank_test():
    y, is_left = tied_outcome(50, 0), np.arange(50) < 20
    assert logrank(y, np.ones(50), is_left) == pytest.approx(compare_survival(y, is_left)[0])


@pytest.mark.parametrize("n_times", [6, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_every_split_is_the_best_of_a_brute_force_search(seed, n_times):
    rng, y = np.random.default_rng(seed + 50), tied_outcome(120, seed, n_times)
    x = np.column_stack([rng.normal(size=120), *(rng.integers(n, size=120) for n in (2, 4, 12))])
    bootstrap = Sampler(np.arange(120), seed)
    forest = Forest.grow(x, y, bootstrap, n_trees=1, n_tried=4, min_leaf=5)
    weights = bootstrap.draw(0)[0]

    def check(node, rows):
        sides = [feature <= cut for feature in x[rows].T for cut in np.unique(feature)]
        allowed = [side for side in sides if 5 <= side.sum() <= len(rows) - 5]
        best = max((logrank(y[rows], weights[rows], side) for side in allowed), default=0)
        if forest.feature[node] == LEAF:
            assert best == pytest.approx(0)
            drawn = np.repeat(y[rows], weights[rows].astype(int))
            times, expected = kaplan_meier_estimator(drawn["event"], drawn["time"])
            assert forest.curves(x[rows[:1]]).survival(times)[0] == pytest.approx(expected)
            return
        is_left = x[rows, forest.feature[node]] <= forest.threshold[node]
        assert logrank(y[rows], weights[rows], is_left) == pytest.approx(best)
        check(forest.left[node], rows[is_left])
        check(forest.left[node] + 1, rows[~is_left])

    assert len(forest.feature) > 7
    check(0, np.flatnonzero(weights))


def test_bins_keep_the_order_and_bound_their_values():
    x = np.random.default_rng(0).normal(size=(3000, 1))
    bins = Bins.of(x)
    codes = bins.codes[0]
    assert len(np.unique(codes)) == 256
    assert ((bins.lowest[0, codes] <= x[:, 0]) & (x[:, 0] <= bins.highest[0, codes])).all()
    assert (bins.highest[0, :-1] < bins.lowest[0, 1:]).all()


def test_threads_change_nothing():
    data = simulate(300)
    one, two = (RandomSurvivalForest(n_estimators=40, n_jobs=n).fit(data.X, data.y) for n in (1, 2))
    assert np.array_equal(one.predict(data.X), two.predict(data.X))


def test_out_of_bag_curves_know_nothing_of_a_patients_own_rows():
    """Each patient has three equal rows and a random outcome, which only a leak can predict."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    x, y = rng.normal(size=(200, 4))[patient], make_outcome(rng.random(200), np.ones(200))[patient]
    forest = RandomSurvivalForest(n_estimators=60, min_samples_leaf=2)
    leaky, grouped = (
        metrics.harrell_c(y, forest.fit_predict_curves(x, y, groups).risk([0.3, 0.5, 0.7]))
        for groups in (None, patient)
    )
    assert leaky > 0.8
    assert grouped == pytest.approx(0.5, abs=0.07)


def test_a_row_that_no_tree_left_out_gets_kaplan_meiers_curve():
    data = simulate(50)
    forest = RandomSurvivalForest(n_estimators=1, max_samples=0.9)
    times, expected = kaplan_meier_estimator(data.y["event"], data.y["time"])
    found = forest.fit_predict_curves(data.X, data.y).survival(times)
    assert np.isclose(found, expected).all(axis=1).sum() == 45


def test_the_default_forest_splits_a_small_table():
    data = simulate(24)
    assert np.ptp(RandomSurvivalForest(n_estimators=20).fit(data.X, data.y).predict(data.X)) > 0
