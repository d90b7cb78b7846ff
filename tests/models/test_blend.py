from itertools import product

import numpy as np
import pytest

from survnets import metrics, simulate
from survnets.curves import AveragedCurves, StepCurves
from survnets.data import Encoder
from survnets.metrics.brier import brier_products
from survnets.models import Blend, CoxPH, DeepSurv, KaplanMeier, RandomSurvivalForest, Search
from survnets.models.blend import blend_weights, simplex_minimum
from survnets.outcome import product_limit

DATA, TIMES = simulate(600, 5), np.array([5.0, 15, 30])
FLAT = StepCurves(*product_limit(DATA.y), len(DATA.y))
WRONG = DATA.curves[::-1]


def test_the_products_give_any_blends_brier_score():
    members, weights = [DATA.curves, FLAT, WRONG], np.array([0.5, 0.2, 0.3])
    expected = metrics.brier_score(DATA.y, AveragedCurves(members, weights), TIMES).mean()
    products, losses = brier_products(DATA.y, members, TIMES)
    assert weights @ products @ weights == pytest.approx(expected)
    assert losses[1].mean() == pytest.approx(metrics.brier_score(DATA.y, FLAT, TIMES).mean())


@pytest.mark.parametrize("seed", range(4))
def test_the_weights_equal_a_brute_force_search(seed):
    errors = np.random.default_rng(seed).normal(size=(3, 4)) + 1
    products, shares = errors @ errors.T, np.linspace(0, 1, 201)
    grid = np.array([(a, b, 1 - a - b) for a, b in product(shares, shares) if a + b <= 1])
    losses = ((grid @ products) * grid).sum(axis=1) + 0.3 * ((grid - 1 / 3) ** 2).sum(axis=1)
    assert simplex_minimum(products, 0.3) == pytest.approx(grid[losses.argmin()], abs=0.005)


def test_the_truth_gets_the_weight_and_shrinkage_evens_out_only_members_that_are_alike():
    assert blend_weights(DATA.y, [DATA.curves, WRONG], shrinkage=0)[0] > 0.9
    weights = blend_weights(DATA.y, [DATA.curves, DATA.curves, WRONG], shrinkage=1e9)
    assert weights == pytest.approx([0.5, 0.5, 0], abs=1e-3)


def test_a_member_that_memorises_noise_earns_no_weight():
    noise = simulate(600, 5, random_state=1).X
    forest = RandomSurvivalForest(n_estimators=30, min_samples_leaf=1)
    blend = Blend({"forest": forest, "km": KaplanMeier()}).fit(noise, DATA.y)
    assert blend.members_["forest"].score(noise, DATA.y) > 0.8
    assert blend.weights_["forest"] < 0.25


def test_the_curves_are_the_weighted_mean_of_the_members_own_fits():
    members = {"cox": CoxPH(), "forest": RandomSurvivalForest(n_estimators=20)}
    blend = Blend(members).fit(DATA.X, DATA.y)
    expected = sum(
        blend.weights_[name] * model.fit(DATA.X, DATA.y).predict_curves(DATA.X).survival(TIMES)
        for name, model in members.items()
    )
    assert blend.predict_curves(DATA.X).survival(TIMES) == pytest.approx(expected)


def test_shared_settings_reach_a_searched_member():
    shared = {"encoder": Encoder(numbers="mean"), "random_state": 3, "max_epochs": 2}
    cox = Blend({"cox": Search(CoxPH())}).with_shared(shared).members["cox"]
    assert (cox.random_state, cox.model.encoder.numbers) == (3, "mean")


def test_a_blend_keeps_its_networks_learning_curves():
    data = simulate(80, 5)
    blend = Blend({"cox": CoxPH(), "net": DeepSurv(max_epochs=2)}).fit(data.X, data.y)
    history = blend.training_log().history
    assert history[["member", "epoch"]].to_numpy().tolist() == [["net", 1], ["net", 2]]
