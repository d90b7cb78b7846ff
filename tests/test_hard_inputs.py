"""Small tables that commonly break survival software, for every model that has a config.

Expected values are from R's survival 3.8.3; Brier scores and the AUC from scikit-survival 0.28.0.
"""

import re

import numpy as np
import pytest

from survnets import SurvnetsError, SurvnetsWarning, compare, load_model, metrics, stats
from survnets.data import Cohort, KFold, read_features
from survnets.data.redundancy import redundant_columns
from survnets.models import CoxPH, KaplanMeier, RandomSurvivalForest
from survnets.shipped import choices
from survnets.stats.partial_likelihood import PartialLikelihood
from survnets.study.external import evaluate
from survnets.study.predictions import prediction_table
from tests.support import HARD_INPUTS, hard_input, shipped

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")

QUICK = {"max_epochs": 1, "n_estimators": 3, "hidden_layer_sizes": [8], "inner_folds": 2}
PLAIN_COX = [0.070525, 0.497106, -0.934945]
TRAINS = {
    "plain": {},
    "rare_events": {"batch_size": 16},
    "last_batch_of_one": {"batch_size": 32, "batch_norm": True, "inner_folds": 1},
    "time_zero": {},
    "heavy_ties": {},
    "censoring_reaches_zero": {},
    "rare_category": {},
    "constant_collinear": {},
    "separation": {},
    "huge_scale": {},
    "missing_features": {},
}


def near(expected):
    return pytest.approx(expected, rel=1e-4)


def model_named(name, **settings):
    return shipped(name, QUICK | settings)


@pytest.mark.slow
@pytest.mark.parametrize("name", choices("model"))
@pytest.mark.parametrize("table", TRAINS)
def test_every_model_finishes_five_folds(table, name, recwarn):
    X, y = hard_input(table)
    settings = TRAINS[table]
    if (table, name) == ("last_batch_of_one", "blend"):  # its network must hold rows out
        settings = settings | {"inner_folds": 2, "batch_size": 63}
    model, times = model_named(name, **settings), np.linspace(0, 2 * y["time"].max(), 30)
    for split in KFold().split(Cohort.of(X, y), 0):
        model.fit(X.iloc[split.train], y[split.train])
        survival = model.predict_curves(X.iloc[split.test]).survival(times)
        assert survival.shape == (len(split.test), 30)
        assert ((survival >= 0) & (survival <= 1)).all()
        assert (np.diff(survival) <= 0).all()
        if model.training_log().history is not None:
            assert np.isfinite(model.training_log().history["training_loss"]).all()

    if table == "rare_category" and name != "km":
        assert any(re.search("'site' .*: island", str(warning.message)) for warning in recwarn)
    if table == "time_zero" and "family" in model.defaults():  # these take the logarithm of time
        with pytest.warns(SurvnetsWarning, match="Time is 0 in 5 rows"):
            model.fit(X, y)


@pytest.mark.parametrize("table", TRAINS)
def test_every_table_can_be_scored(table):
    X, y = hard_input(table)
    comparison = compare({"cox": CoxPH()}, X, y, keep=["flag"] * (table == "separation"))
    assert comparison.predictions["row"].tolist() == list(X.index + 1)
    assert comparison.summary().loc["cox", list(metrics.SCORES)].between(0, 1).all()
    assert comparison.grid.horizon < y["time"].max()


@pytest.mark.parametrize("name", choices("model"))
def test_every_model_serves_other_tables(name, tmp_path):
    """Rows followed for longer, times past the follow-up, other column orders, and one row."""
    model = model_named(name, batch_norm=True).fit(*hard_input("short_follow_up"))
    comparison = evaluate({name: model}, *hard_input("short_follow_up_test"))
    assert len(comparison.predictions) == 60
    assert np.isfinite(comparison.summary()["ibs"][name])

    X = hard_input("plain")[0].head(5)
    curves = model.predict_curves(X)
    late = prediction_table(curves, comparison.grid, [12, 40], model)
    assert (curves.survival([40])[:, 0] <= late["survival_12"]).all()
    assert late["survival_40"].notna().eq(model.extrapolates).all()
    assert late["beyond_follow_up"].eq("40").all()

    if model.can_be_saved:
        model.save(tmp_path / "model")
        model = load_model(tmp_path / "model")
    reordered = read_features(HARD_INPUTS / "columns_reordered.csv")
    assert np.array_equal(model.predict_curves(reordered).survival(12), curves.survival(12))
    assert model.predict_curves(reordered.head(1)).survival(12) == near(curves.survival(12)[:1])


@pytest.mark.parametrize(
    ("table", "ties", "expected"),
    [
        ("plain", "efron", PLAIN_COX),
        ("rare_events", "efron", [0.062139, 0.908533, -1.057948]),
        ("time_zero", "efron", [0.048696, 0.576189, -0.814283]),
        ("heavy_ties", "efron", [0.032848, 0.624785, -0.357475]),
        ("heavy_ties", "breslow", [0.026024, 0.507765, -0.270097]),
        ("constant_collinear", "efron", PLAIN_COX),
        ("separation", "efron", [0.036508, 0.581674, -0.541993]),
        ("huge_scale", "efron", [0.070525, 4.97106e-07, -0.934945]),
    ],
)
def test_cox_coefficients(table, ties, expected):
    X, y = hard_input(table)
    for found in (CoxPH(ties=ties).fit(X, y).coef_, stats.cox(X, y, ties=ties).coef):
        assert found[["age", "marker", "treated"]].tolist() == near(expected)


def test_plain():
    X, y = hard_input("plain")
    assert (len(y), y["event"].sum()) == (150, 86)
    assert CoxPH().fit(X, y).score(X, y) == near(0.722491)
    assert stats.kaplan_meier(y).survival([12]) == near([0.680100])
    assert stats.kaplan_meier(y).median() == near(20.226)
    assert stats.logrank(y, X["treated"]).statistic == near(16.743623)


def test_rare_events():
    X, y = hard_input("rare_events")
    assert [y["event"][split.test].sum() for split in KFold().split(Cohort.of(X, y), 0)] == [2] * 5
    with pytest.warns(SurvnetsWarning, match="so few events.*2 in fold 0"):
        comparison = compare({"km": KaplanMeier()}, X, y)
    assert comparison.predictions["median"].isna().all()
    assert np.isinf(comparison.models["km"].predict_curves(X).median()).all()


def test_time_zero():
    _, y = hard_input("time_zero")
    assert stats.kaplan_meier(y).survival([0, 12]) == near([0.98, 0.628989])


@pytest.mark.parametrize(("ties", "expected"), [("efron", 531.067913), ("breslow", 559.000063)])
def test_heavy_ties_in_any_row_order(ties, expected):
    X, y = hard_input("heavy_ties")
    for order in (np.arange(200), np.random.default_rng(0).permutation(200)):
        marker = X[["marker"]].to_numpy()[order]
        assert -PartialLikelihood(y[order], ties).derivatives(marker, np.ones(1))[0] == near(
            expected
        )


def test_short_follow_up():
    (X, y), (X_test, y_test) = hard_input("short_follow_up"), hard_input("short_follow_up_test")
    curves, times = CoxPH(ties="breslow").fit(X, y).predict_curves(X_test), np.arange(3, 25)
    assert metrics.integrated_brier_score(y_test, curves, times) == near(0.173214)
    assert metrics.integrated_brier_score(y_test, curves, times, y) == near(0.184823)


def test_censoring_reaches_zero():
    X, y = hard_input("censoring_reaches_zero")
    assert metrics.uno_c(y, X["marker"], 20) == near(0.692552)
    assert metrics.time_dependent_auc(y, X["marker"], 12) == near([0.677410])


@pytest.mark.parametrize(
    ("table", "other", "value"), [("event_one_two", 1, 2), ("event_words", "alive", "dead")]
)
def test_other_event_codes_are_refused_until_named_and_then_equal_plain(table, other, value):
    with pytest.raises(SurvnetsError, match=f"'event' holds {other}, {value}.*event_value={value}"):
        hard_input(table)
    (X, y), (X_plain, y_plain) = hard_input(table, event_value=value), hard_input("plain")
    assert X.equals(X_plain)
    assert np.array_equal(y, y_plain)


def test_constant_collinear():
    X, y = hard_input("constant_collinear")
    expected = {"centre": "constant", "age_months": "repeats age", "untreated": "repeats treated"}
    assert redundant_columns(X) == expected
    with pytest.warns(SurvnetsWarning, match="centre, age_months, untreated"):
        CoxPH().fit(X, y)


def test_separation():
    X, y = hard_input("separation")
    with pytest.raises(SurvnetsError, match=r"(?s)flag: all 18 rows at '1'.*keep=\['flag'\]"):
        compare({"cox": CoxPH()}, X, y)
    for fit in (CoxPH().fit, stats.cox):
        with pytest.warns(SurvnetsWarning, match="no finite estimate for flag"):
            fit(X, y)


def test_huge_scale():
    (X, y), (X_plain, _) = hard_input("huge_scale"), hard_input("plain")
    huge, plain = CoxPH().fit(X, y), CoxPH().fit(X_plain, y)
    assert huge.score(X, y) == near(0.722491)
    assert huge.predict_curves(X).survival([6, 24]) == near(
        plain.predict_curves(X_plain).survival([6, 24])
    )


def test_columns_reordered():
    model = CoxPH(ties="breslow").fit(*hard_input("plain"))
    curves = model.predict_curves(read_features(HARD_INPUTS / "columns_reordered.csv"))
    assert curves.survival(12)[:, 0] == near([0.686343, 0.784625, 0.691016, 0.939236, 0.490902])


def test_tied_scores():
    X, y = hard_input("tied_scores")
    found = [metrics.harrell_c(y, X[f"risk{name}"]) for name in ("", "_flipped", "_two_values")]
    assert found == near([0.636272, 0.363728, 0.582461])
    same = KaplanMeier().fit(X, y).predict_curves(X)
    assert metrics.harrell_c(y, X["risk_constant"]) == 0.5
    assert metrics.uno_c(y, X["risk_constant"], 30) == metrics.antolini_c(y, same) == 0.5
    stump = RandomSurvivalForest(n_estimators=3, min_samples_leaf=1000)
    with pytest.warns(SurvnetsWarning, match="stump predicts the same for everyone"):
        assert list(compare({"km": KaplanMeier(), "stump": stump}, X, y).marks) == ["stump"]


def test_missing_features():
    X, y = hard_input("missing_features")
    assert X.isna().sum().to_dict() == {"age": 6, "marker": 12, "treated": 0}
    assert (X.dtypes == np.dtype(float)).all()
    assert CoxPH().fit(X, y).coef_.tolist() == near([0.067752, 0.552291, -0.934778])
