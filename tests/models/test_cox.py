import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survnets import SurvnetsWarning, metrics, read_table, simulate
from survnets.models import CoxPH
from tests.support import HARD_INPUTS, data_path, hard_input, reference

PLAIN = [0.070525, 0.497106, -0.934945]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", ["aml", "myeloma", "veteran", "gbsg2"])
def test_matches_r(name, ties):
    entry = reference("cox")[f"{name}_{ties}"]
    features = entry["call"].partition("~ ")[2].partition(",")[0].split(" + ")
    X, y = read_table(data_path(entry["data"]), features=features)
    model, expected = CoxPH(ties=ties).fit(X, y), entry["values"]
    found = {name.replace("=", ""): coef for name, coef in model.coef_.items()}
    assert found == pytest.approx(expected["coef"], rel=1e-6)
    assert model.score(X, y) == pytest.approx(expected["concordance"], abs=1e-6)
    if predicted := expected.get("predicted"):
        curves = model.predict_curves(X.iloc[predicted["rows_zero_based"]])
        survival = np.array(predicted["survival"])
        assert curves.survival(predicted["times"]) == pytest.approx(survival, abs=1e-6)


@pytest.mark.parametrize("shape", [(200, 10), (30, 50)])
def test_ridge_matches_scikit_survival(shape):
    data = simulate(*shape)
    X = (data.X - data.X.mean()) / data.X.std(ddof=0)
    expected = CoxPHSurvivalAnalysis(alpha=25, ties="efron", tol=1e-14).fit(X, data.y).coef_
    assert CoxPH(alpha=25).fit(X, data.y).coef_.to_numpy() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plain", PLAIN),
        ("rare_events", [0.062139, 0.908533, -1.057948]),
        ("time_zero", [0.048696, 0.576189, -0.814283]),
        ("heavy_ties", [0.032848, 0.624785, -0.357475]),
        ("huge_scale", [0.070525, 4.97106e-07, -0.934945]),
        ("missing_features", [0.067752, 0.552291, -0.934778]),
    ],
)
def test_hard_inputs(name, expected):
    assert CoxPH().fit(*hard_input(name)).coef_.tolist() == pytest.approx(expected, rel=1e-4)


def test_redundant_columns_are_named_and_set_aside():
    with pytest.warns(SurvnetsWarning, match="centre, age_months, untreated"):
        model = CoxPH().fit(*hard_input("constant_collinear"))
    assert model.coef_[["age", "marker", "treated"]].tolist() == pytest.approx(PLAIN, rel=1e-4)


def test_separation_is_named():
    with pytest.warns(SurvnetsWarning, match="no finite estimate for flag:"):
        model = CoxPH().fit(*hard_input("separation"))
    expected = [0.036508, 0.581674, -0.541993]
    assert model.coef_[["age", "marker", "treated"]].tolist() == pytest.approx(expected, rel=1e-4)


def test_a_level_without_events_is_not_promised_survival():
    X, y = hard_input("plain")
    X["site"] = np.where(~y["event"] & (X.index < 20), "rare", "common")
    with pytest.warns(SurvnetsWarning, match="no finite estimate for site=rare"):
        model = CoxPH().fit(X, y)
    assert model.coef_["site=rare"] == -np.inf
    assert model.predict_curves(X[X["site"] == "rare"]).survival(40).max() < 0.99


def test_more_columns_than_rows_warns_and_gives_curves():
    data = simulate(40, 60)
    with pytest.warns(SurvnetsWarning) as caught:
        model = CoxPH().fit(data.X, data.y)
    assert any("more features than events" in str(warning.message) for warning in caught)
    assert np.isfinite(model.predict_curves(data.X).survival([1, 50])).all()


def test_curves_for_reordered_columns():
    model = CoxPH().fit(*hard_input("plain"))
    curves = model.predict_curves(pd.read_csv(HARD_INPUTS / "columns_reordered.csv"))
    expected = [0.686343, 0.784625, 0.691016, 0.939236, 0.490902]
    assert curves.survival(12)[:, 0] == pytest.approx(expected, rel=1e-4)


def test_scoring_rows_that_outlast_the_training_rows():
    (X, y), (X_test, y_test) = hard_input("short_follow_up"), hard_input("short_follow_up_test")
    arguments = (y_test, CoxPH(ties="breslow").fit(X, y).predict_curves(X_test), range(3, 25))
    assert metrics.integrated_brier_score(*arguments) == pytest.approx(0.173214, rel=1e-4)
    assert metrics.integrated_brier_score(*arguments, y) == pytest.approx(0.184823, rel=1e-4)
