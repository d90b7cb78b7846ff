import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, load_model, metrics, simulate
from survnets.data import Cohort
from survnets.data.folds import inner_folds
from survnets.models import (
    CoxPH,
    DeepSurv,
    ProportionalOdds,
    RandomSurvivalForest,
    Range,
    Search,
    proposals,
)
from survnets.nn.stack import training
from survnets.nn.stack.pruning import is_behind

DATA = simulate(150, 8)
X, Y = DATA.X, DATA.y


def test_inner_scores_equal_a_loop_over_the_folds():
    alphas, times = [0.1, 30, 1e4], metrics.TimeGrid.of(Y).times
    expected = []
    for alpha in alphas:
        risk = np.empty(len(Y))
        for rows in inner_folds(Cohort.of(X, Y), 5, seed=0):
            model = CoxPH(alpha=alpha).fit(X[~rows], Y[~rows])
            risk[rows] = 1 - model.predict_curves(X[rows]).survival(times).mean(axis=1)
        expected.append(metrics.harrell_c(Y, risk))
    search = Search(CoxPH(), {"alpha": alphas}, strategy="grid", metric="harrell_c").fit(X, Y)
    assert search.summary()["score"].tolist() == pytest.approx(expected)
    assert search.best_params_ == {"alpha": alphas[np.argmax(expected)]}
    assert np.array_equal(search.predict(X), CoxPH(**search.best_params_).fit(X, Y).predict(X))


def test_validation_rows_take_the_place_of_inner_folds():
    marked = np.arange(len(Y)) % 4 == 0
    search = Search(CoxPH(), {"alpha": [5]}, metric="harrell_c").fit(X, Y, validation=marked)
    expected = CoxPH(alpha=5).fit(X[~marked], Y[~marked]).score(X[marked], Y[marked])
    assert search.summary()["score"].tolist() == pytest.approx([expected])


def test_settings_of_one_shape_train_as_one_stack(monkeypatch):
    shapes, fit = [], training._fit
    monkeypatch.setattr(
        training, "_fit", lambda stack, n: (shapes.append(stack.weights.shape[:2]), fit(stack, n))
    )
    space = {"dropout": [0, 0.2], "learning_rate": [0.01, 1e30], "hidden_layer_sizes": [[4], [8]]}
    trials = Search(DeepSurv(max_epochs=2), space, strategy="grid").fit(X, Y).summary()
    assert shapes == [(4, 5), (4, 5)]
    assert trials["error"].str.contains("diverged").equals(trials["learning_rate"] > 1)
    assert trials["score"].isna().equals(trials["learning_rate"] > 1)


@pytest.mark.parametrize("strategy", ["random", "optuna"])
def test_ranges_keep_their_bounds_and_types_and_the_seed_fixes_them(strategy):
    space = {"min_samples_leaf": Range(3, 40, log=True), "max_features": Range(0.1, 1)}
    search = Search(RandomSurvivalForest(n_estimators=10), space, strategy=strategy, n_trials=10)
    trials = search.fit(X, Y).summary()
    assert len(trials) == 10
    assert trials["min_samples_leaf"].dtype == int
    assert trials["min_samples_leaf"].between(3, 40).all()
    assert trials["max_features"].between(0.1, 1).all()
    assert trials.equals(search.fit(X, Y).summary())


def test_optuna_learns_from_each_batch():
    strategy = proposals.optuna({"x": Range(0, 1)}, (), n_trials=48, batch_size=8, seed=0)
    batches = [next(strategy)]
    for _ in range(5):
        batches.append(strategy.send([abs(setting["x"] - 0.7) for setting in batches[-1]]))
    distances = np.abs([[setting["x"] - 0.7 for setting in batch] for batch in batches])
    at_random = (0.7**2 + 0.3**2) / 2
    assert distances[-2:].mean() < at_random / 2


def test_a_setting_is_behind_only_those_of_a_similar_rate():
    losses, rates = np.array([1, 2, 3, 4, 8, 9, 7.0]), np.array([8, 8, 8, 8, 2, 2, 0.5])
    assert np.flatnonzero(is_behind(losses, rates)).tolist() == [2, 3, 5]


def test_pruning_stops_the_worse_settings_however_the_stacks_are_split(monkeypatch):
    space = {"weight_decay": [0.1, 1, 100, 150], "learning_rate": [0.001, 0.005]}
    search = Search(
        DeepSurv(max_epochs=20, hidden_layer_sizes=[8], batch_size=16), space, strategy="grid"
    )
    trials = search.fit(X, Y).summary()
    assert trials["pruned"][trials["weight_decay"] >= 100].all()
    assert not trials["pruned"][trials["chosen"]].any()
    assert not trials.groupby("learning_rate")["pruned"].all().any()

    monkeypatch.setattr(training, "settings_per_stack", lambda *_: 3)
    pd.testing.assert_frame_equal(search.fit(X, Y).summary(), trials, atol=1e-5)

    whole = search.set_params(prune=False).fit(X, Y).summary()
    assert not whole["pruned"].any()
    kept = ~trials["pruned"]
    assert list(trials["score"][kept]) == pytest.approx(list(whole["score"][kept]), abs=1e-5)


def test_a_given_setting_is_left_out_of_the_shipped_space():
    assert list(Search(RandomSurvivalForest(max_features=2)).shipped_space()) == [
        "min_samples_leaf"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"alpah": [1]}}, "Did you mean 'alpha'"),
        ({"space": {"alpha": [1, -1]}}, "cannot take alpha=-1"),
        ({"space": {"alpha": Range(0, 1, log=True)}}, "above 0 on a log scale"),
        ({"space": {"alpha": range(20_000)}, "strategy": "grid"}, "20,000 settings"),
        ({"metric": "harrel"}, "Did you mean 'harrell_c'"),
    ],
)
def test_a_bad_search_is_refused_before_any_fit(options, message):
    with pytest.raises(SurvnetsError, match=message):
        Search(CoxPH(), **options).check()


@pytest.mark.parametrize("values", [range(2, 4), np.arange(2, 4), list(np.arange(2, 4))])
def test_any_kind_of_list_can_be_searched_and_saved(values, tmp_path):
    space = {"min_samples_leaf": values}
    Search(RandomSurvivalForest(n_estimators=5), space, strategy="grid").fit(X, Y).save(tmp_path)
    assert load_model(tmp_path).summary()["min_samples_leaf"].tolist() == [2, 3]


def test_an_unseeded_model_has_the_same_folds_at_every_setting():
    search = Search(ProportionalOdds(random_state=None), {"alpha": [5, 5]}, strategy="grid")
    first, second = search.fit(X, Y).summary()["score"]
    assert first == second


def test_networks_on_other_columns_of_a_wide_table_share_no_training():
    data = simulate(100, 220)
    halves = [list(data.X.columns[:110]), list(data.X.columns[110:])]

    network = DeepSurv(max_epochs=3, inner_folds=2)

    def scores(columns):
        search = Search(network, {"columns": columns}, strategy="grid")
        return search.fit(data.X, data.y).summary()["score"].tolist()

    assert scores(halves)[1:] == pytest.approx(scores(halves[1:]))
