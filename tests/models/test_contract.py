"""What every model promises. A model joins by having a config."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from survnets import SurvnetsError, load_model, make_outcome, simulate
from survnets.models import CoxPH, Search
from survnets.shipped import choices
from tests.support import mixed_table, shipped

X, Y = mixed_table()
TIMES = np.append(np.linspace(0, 150, 61), 1e9)
QUICK = {"max_epochs": 4, "n_estimators": 12, "learning_rate": 0.01}


@pytest.fixture(params=[*choices("model"), "search"])
def name(request):
    return request.param


def unfitted(name):
    if name == "search":
        return Search(CoxPH(), {"alpha": [1, 100]}, strategy="grid")
    return shipped(name, QUICK)


@cache
def fitted(name):
    return unfitted(name).fit(X, Y)


def survival(model, table=X):
    return model.predict_curves(table).survival(TIMES)


def test_a_clone_is_unfitted_and_fits_the_same(name):
    copy = clone(fitted(name))
    with pytest.raises(NotFittedError, match="Call fit"):
        copy.predict(X)
    assert np.array_equal(survival(copy.fit(X, Y)), survival(fitted(name)))


def test_curves_are_probabilities_that_never_rise(name):
    extreme = X.head(2).assign(x0=[1e6, -1e6])
    values = survival(fitted(name), pd.concat([X, extreme]))
    assert values.shape == (len(X) + 2, len(TIMES))
    assert ((values >= 0) & (values <= 1)).all()
    assert (np.diff(values) <= 0).all()


def test_the_median_is_where_the_curve_crosses_one_half(name):
    curves = fitted(name).predict_curves(X)
    curves = curves[np.isfinite(curves.median())]
    assert len(curves) > 0
    assert (curves.survival_at_own(curves.median()) <= 0.5 + 1e-9).all()
    assert (curves.survival_at_own(curves.median() * (1 - 1e-5)) > 0.5).all()


def test_a_higher_risk_is_worse(name):
    score = fitted(name).score(X, Y)
    assert score == 0.5 if name == "km" else score > 0.55


def test_one_row_is_predicted_as_in_a_table(name):
    model = fitted(name)
    assert survival(model, X.iloc[[7]]) == pytest.approx(survival(model)[[7]], abs=1e-6)
    assert model.predict(X.iloc[[7]]) == pytest.approx(model.predict(X)[[7]], abs=1e-6)


def test_columns_are_matched_by_name(name):
    shuffled = X[X.columns[::-1]].assign(note="ignored")
    assert np.array_equal(survival(fitted(name), shuffled), survival(fitted(name)))
    if name != "km":
        with pytest.raises(SurvnetsError, match="needs the columns x1"):
            fitted(name).predict(X.drop(columns="x1"))


def test_pipeline_and_grid_search_on_arrays(name):
    data, model = simulate(80, 5), unfitted(name)
    grid = {f"{type(model).__name__.lower()}__random_state": [1]}
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(
        pipeline, grid if "random_state" in model.defaults() else {}, cv=2, error_score="raise"
    )
    assert np.isfinite(search.fit(data.X.to_numpy(), data.y).best_score_)
    assert search.predict(data.X.to_numpy()).shape == (80,)


def test_save_and_load(name, tmp_path):
    model = fitted(name)
    if name.startswith(("sksurv_", "pycox_")):
        with pytest.raises(SurvnetsError, match="comparison only"):
            model.save(tmp_path / "m")
        assert not any(tmp_path.iterdir())
        return
    model.save(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert repr(loaded) == repr(model)
    assert np.array_equal(survival(loaded, X[X.columns[::-1]]), survival(model))
    assert np.array_equal(loaded.predict(X), model.predict(X))


def test_no_field_of_the_outcome_is_ignored(name):
    model, time, event = unfitted(name), Y["time"], Y["event"]
    for field, values in {"entry": time / 2, "upper": time + 1, "cause": event * 1}.items():
        if field not in model.outcome_fields:
            with pytest.raises(SurvnetsError, match=f"cannot handle .* '{field}'"):
                model.fit(X, make_outcome(time, event, **{field: values}))


@pytest.mark.parametrize("strategy", ["grid", "random"])
def test_the_shipped_search_space_is_valid(name, strategy):
    search = Search(type(fitted(name))() if name != "search" else CoxPH(), strategy=strategy)
    search.space = search.shipped_space()
    assert bool(search.check().space) == (name not in ("km", "coxnet", "blend"))
