"""What a user of scikit-survival expects of an estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import as_concordance_index_ipcw_scorer, as_integrated_brier_score_scorer

from survnets import SurvnetsError, load_model, simulate
from survnets.data import Encoder
from survnets.models import Blend, CoxPH, DeepSurv, Parametric, RandomSurvivalForest, Search
from tests.support import FIXTURES, mixed_table, shipped

DATA = simulate(120, 5)
X, Y = DATA.X, DATA.y
TIMES = np.percentile(Y["time"], [20, 40, 60])
QUICK = {"max_epochs": 2, "inner_folds": 2, "n_estimators": 4}
METHODS = ["predict_survival_function", "predict_cumulative_hazard_function"]


@pytest.mark.parametrize("method", METHODS)
def test_the_functions_of_a_cox_model_are_scikit_survivals(method):
    ours, theirs = CoxPH(ties="breslow").fit(X, Y), CoxPHSurvivalAnalysis().fit(X, Y)
    assert np.array_equal(ours.unique_times_, theirs.unique_times_)
    found, expected = (getattr(model, method)(X[:4]) for model in (ours, theirs))
    assert found.shape == expected.shape
    for function, peer in zip(found, expected, strict=True):
        assert np.array_equal(function.x, peer.x)
        assert function.y == pytest.approx(peer.a * peer.y, rel=1e-5)
        assert function(TIMES) == pytest.approx(peer(TIMES), rel=1e-5)
        assert np.ndim(function(TIMES[0])) == 0
        assert function(10 * peer.x[-1]) == pytest.approx(peer(peer.x[-1]), rel=1e-5)
    found, expected = (getattr(m, method)(X[:4], return_array=True) for m in (ours, theirs))
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["km", "parametric", "deephit", "blend"])
def test_a_function_is_its_own_rows_curve(name):
    table, y = mixed_table()
    model = shipped(name, QUICK).fit(table, y)
    expected = model.predict_curves(table[:3]).survival(TIMES)
    survival, hazard = (getattr(model, method)(table[:3]) for method in METHODS)
    assert np.array([function(TIMES) for function in survival]) == pytest.approx(expected)
    assert np.array([function(TIMES) for function in hazard]) == pytest.approx(-np.log(expected))


@pytest.mark.parametrize(
    ("scorer", "options"),
    [
        (as_integrated_brier_score_scorer, {"times": TIMES}),
        (as_concordance_index_ipcw_scorer, {"tau": TIMES[-1]}),
    ],
)
def test_its_scorers_give_the_same_in_a_grid_search_of_a_pipeline(scorer, options):
    def scores(model):
        scored = scorer(make_pipeline(StandardScaler(), model), **options)
        grid = {f"estimator__{type(model).__name__.lower()}__alpha": [0]}
        search = GridSearchCV(scored, grid, cv=KFold(2), error_score="raise")
        return search.fit(X, Y).best_score_

    assert scores(CoxPH(ties="breslow")) == pytest.approx(scores(CoxPHSurvivalAnalysis()), rel=1e-5)


def test_a_model_of_format_1_gives_functions():
    folder = FIXTURES / "saved" / "format-1"
    model, table = load_model(folder / "models" / "cox"), pd.read_csv(folder / "cohort.csv")
    function = model.predict_survival_function(table[:1])[0]
    expected = np.loadtxt(folder / "predicted" / "cox.txt")[:3]
    assert 1 - function([3, 15, 40]) == pytest.approx(expected, abs=1e-6)
    assert function.x[-1] == table["time"].max()


@pytest.mark.parametrize(
    "name", ["rsf", "deepsurv", "blend", "sksurv_rsf", "pycox_deepsurv", "coxnet", "odds"]
)
def test_without_a_seed_each_fit_draws_one_from_numpy(name):
    model = shipped(name, QUICK | {"random_state": None})

    def held_out(global_seed):
        np.random.seed(global_seed)  # noqa: NPY002
        return model.fit_predict_curves(X, Y).survival(TIMES)

    assert np.array_equal(held_out(1), held_out(1))
    assert not np.array_equal(held_out(1), held_out(2))
    assert model.random_state is None


@pytest.mark.parametrize(
    "model",
    [
        Search(DeepSurv(max_epochs=2, random_state=None), {"dropout": [0, 0.2]}, random_state=None),
        Parametric(random_state=None),
        DeepSurv(max_epochs=2, inner_folds=2, micro_batch_size=32, random_state=None),
    ],
)
def test_the_other_fits_need_no_seed(model, tmp_path):
    model.fit(X, Y).save(tmp_path / "m")
    assert np.array_equal(load_model(tmp_path / "m").predict(X), model.predict(X))


def test_a_model_without_a_seed_takes_that_of_the_run():
    shared = {"random_state": 7}
    assert RandomSurvivalForest(random_state=None).with_shared(shared).random_state == 7
    assert RandomSurvivalForest(random_state=3).with_shared(shared).random_state == 3


def test_the_default_encoder_is_set_and_searched():
    table, y = mixed_table()
    assert CoxPH().get_params()["encoder__numbers"] == "median"
    found = CoxPH().set_params(encoder__numbers="mean").fit(table, y).predict(table)
    expected = CoxPH(encoder=Encoder(numbers="mean")).fit(table, y).predict(table)
    assert np.array_equal(found, expected)
    assert CoxPH().encoder is None
    search = GridSearchCV(CoxPH(), {"encoder__numbers": ["mean", "median"]}, cv=2).fit(table, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_default_members_are_set_and_replaced():
    blend = Blend().set_params(
        members__odds__alpha=2.0,
        members__odds=Parametric(),
        members__rsf__encoder__numbers="mean",
        random_state=5,
    )
    members = clone(blend).members
    assert list(members) == list(Blend.default_members())
    assert repr(members["odds"]) == "Parametric(alpha=2.0)"
    assert (members["rsf"].encoder.numbers, members["rsf"].random_state) == ("mean", 5)
    assert Blend(["cox", "km"]).set_params(members__cox__alpha=3).members["cox"].alpha == 3


@pytest.mark.parametrize("model", [Blend(), Blend(["cox", "km"]), Search(CoxPH())])
def test_every_listed_setting_can_be_set(model):
    listed = model.get_params()
    keys = [key for key in listed if key.endswith("__encoder__numbers")]
    assert keys
    changed = clone(model).set_params(**dict.fromkeys(keys, "mean")).get_params()
    assert changed.keys() == listed.keys()
    assert {changed[key] for key in keys} == {"mean"}


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("members__forest__n_estimators", "Choose from: hazard_net, rsf"),
        ("members__rsf__encoder__number", "Did you mean 'numbers'"),
        ("shrinkage__x", "has no settings"),
    ],
)
def test_a_wrong_key_is_refused(key, message):
    with pytest.raises(SurvnetsError, match=message):
        Blend().set_params(**{key: 1})
