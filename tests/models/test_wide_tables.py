"""More columns than rows: what stands apart, what is found, and that nothing leaks."""

import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxnetSurvivalAnalysis

from survnets import SurvnetsError, load_model, make_outcome, simulate
from survnets.data import Cohort, Encoder
from survnets.data.bulk import bulk_of
from survnets.data.folds import inner_folds
from survnets.metrics import harrell_c, integrated_brier_score
from survnets.models import (
    Blend,
    CoxNet,
    CoxPH,
    DeepHit,
    DeepSurv,
    KaplanMeier,
    Parametric,
    ProportionalOdds,
    RandomSurvivalForest,
    Search,
    SksurvCoxnet,
    SksurvEstimator,
)
from survnets.models.blend import blend_weights

MODELS = {
    "forest": RandomSurvivalForest(n_estimators=40),
    "odds": ProportionalOdds(),
    "deepsurv": DeepSurv(max_epochs=40),
}


def genes(n_rows, effects, seed=0):
    """Age, a stage, and 600 genes, of which the first have the ``effects``."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_rows, 600))).add_prefix("gene")
    clinical = {"age": rng.normal(60, 10, n_rows), "stage": rng.choice(["I", "II"], n_rows)}
    log_risk = 0.05 * (clinical["age"] - 60) + 0.7 * (clinical["stage"] == "II")
    log_risk += X.to_numpy()[:, : len(effects)] @ np.array(effects, float)
    time, end = rng.exponential(np.exp(-log_risk)), rng.exponential(3, n_rows)
    return X.assign(**clinical), make_outcome(np.minimum(time, end), time <= end)


def apart(X):
    encoding = Encoder().learn(X)
    is_bulk = bulk_of(encoding, encoding.transform(X))
    return set(np.array(encoding.feature_names)[~is_bulk])


def test_clinical_columns_stand_apart_by_kind_name_or_scale():
    X, _ = genes(80, [])
    X = X.assign(nodes=np.arange(80) % 7, marker=X["gene1"][::-1].to_numpy())
    assert apart(X) == {"age", "stage=II", "nodes", "marker"}

    letters = {
        name: "".join(chr(65 + int(digit)) for digit in name[4:]) for name in X.filter(like="gene")
    }
    assert apart(X.rename(columns=letters)) == {"age", "stage=II", "nodes"}

    mutations = X.assign(**(X.filter(like="gene") > 1).astype(int)).rename(columns=letters)
    assert apart(mutations) == {"age", "stage=II", "nodes", "marker"}


@pytest.mark.parametrize("name", MODELS)
def test_a_few_strong_genes_are_found_and_noise_drowns_no_clinical_column(name):
    for effects, least_gain in (([0.8, -0.8], 0.07), ([], -0.03)):
        (X, y), (new, outcome) = genes(250, effects), genes(1000, effects, seed=1)
        clinical = CoxPH(columns=["age", "stage"]).fit(X, y).score(new, outcome)
        assert MODELS[name].fit(X, y).score(new, outcome) > clinical + least_gain


def test_a_gene_that_is_harmful_both_low_and_high_is_found():
    X, _ = genes(1300, [])
    time = np.random.default_rng(1).exponential(np.exp(-2 * X["gene7"].abs()))
    y = make_outcome(np.asarray(time), np.ones(1300, bool))
    assert MODELS["forest"].fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.65


@pytest.mark.parametrize("name", ["forest", "odds"])
def test_a_held_out_curve_does_not_depend_on_the_outcomes_of_its_fold(name):
    X, y = genes(150, [1.0])
    validation = inner_folds(Cohort.of(X, y), 5, 0)[0]
    other = y.copy()
    other[validation] = y[validation][::-1]
    first, second = (
        MODELS[name].fit_held_out(Cohort.of(X, outcome, validation=validation)).survival([0.5])
        for outcome in (y, other)
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("model", [*MODELS.values(), CoxNet()], ids=[*MODELS, "coxnet"])
def test_held_out_curves_of_pure_noise_are_no_better_than_chance(model):
    X, y = genes(200, [])
    curves = model.fit_predict_curves(X.filter(like="gene"), y)
    assert harrell_c(y, curves.risk([0.3, 0.6, 1])) < 0.56


def test_a_wide_blend_and_search_are_saved_whole(tmp_path):
    data = simulate(120, 150, n_causes=2)
    members = {
        "net": Search(DeepHit(max_epochs=2), {"dropout": [0.1, 0.2]}, strategy="grid"),
        "forest": RandomSurvivalForest(n_estimators=5),
        "coxnet": CoxNet(),
    }
    blend = Blend(members).fit(data.X, data.y)
    blend.save(tmp_path / "blend")
    loaded = load_model(tmp_path / "blend")
    found, due = (model.predict_curves(data.X).incidence([9, 20]) for model in (loaded, blend))
    assert np.array_equal(found, due)
    assert blend.members_["net"].best_model_.embed(data.X).shape[0] == 120


def test_plain_cox_goes_straight_to_a_penalty():
    (X, y), (new, outcome) = genes(120, []), genes(1000, [], seed=1)
    with pytest.warns(UserWarning, match="more features than events"):
        model = CoxPH().fit(X, y)
    assert set(model.coef_.abs().nlargest(1).index) == {"stage=II"}
    clinical = CoxPH(columns=["age", "stage"]).fit(X, y)
    assert model.score(new, outcome) > clinical.score(new, outcome) - 0.03


def test_a_clearly_better_member_gets_nearly_all_the_weight():
    data = simulate(300, 5)
    flat = KaplanMeier().fit(data.X, data.y).predict_curves(data.X)
    assert blend_weights(data.y, [data.curves, flat, flat, flat], shrinkage=10)[0] > 0.9


def test_deephit_spreads_no_late_deaths_over_the_time_before():
    rng = np.random.default_rng(0)
    time = np.where(rng.random(600) < 0.4, rng.exponential(10, 600), rng.uniform(99, 100, 600))
    end = np.where(rng.random(600) < 0.97, rng.uniform(30, 95, 600), 101)
    X, y = pd.DataFrame({"x": rng.random(600)}), make_outcome(np.minimum(time, end), time <= end)
    deephit, km = (
        integrated_brier_score(y, model.fit(X, y).predict_curves(X), np.linspace(5, 80, 20))
        for model in (DeepHit(max_epochs=5), KaplanMeier())
    )
    assert deephit < 1.01 * km


@pytest.mark.parametrize(
    "model", [SksurvCoxnet(), SksurvEstimator(CoxnetSurvivalAnalysis(alphas=[0.001]))]
)
def test_a_solver_that_breaks_down_says_what_to_do(model):
    with pytest.raises(SurvnetsError, match="Raise its penalty"):
        model.fit(*genes(60, []))


def test_an_unpenalised_parametric_model_refuses_more_columns_than_events():
    X, y = genes(60, [])
    with pytest.raises(SurvnetsError, match="effects of 602 columns"):
        Parametric().fit(X, y)
    assert np.isfinite(Parametric(formula="age + stage").fit(X, y).predict(X)).all()
