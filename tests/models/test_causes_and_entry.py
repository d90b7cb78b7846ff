import numpy as np
import pytest

from survnets import SurvnetsError, load_model, make_outcome, models, simulate
from survnets.curves import StepCurves
from survnets.outcome import one_cause

TIMES = [5, 15, 30]
LINEAR = {"nonlinear": False, "proportional": True, "n_features": 5}
QUICK = {"hidden_layer_sizes": [16, 16], "inner_folds": 3, "n_seeds": 1, "learning_rate": 0.01}
QUICK |= {"dropout": 0.0, "weight_decay": 0.3, "max_epochs": 25, "patience": 4}

COMPETING = {
    "cox": models.CoxPH(),
    "odds": models.ProportionalOdds(),
    "rsf": models.RandomSurvivalForest(n_estimators=60),
    "deepsurv": models.DeepSurv(**QUICK),
    "deephit": models.DeepHit(**QUICK, alpha=0.9),
    "hazard_net": models.HazardNet(**QUICK),
    "logistic_hazard": models.LogisticHazard(**QUICK),
    "mtlr": models.MTLR(),  # its summed outputs overfit sooner without dropout
    "search": models.Search(models.CoxPH(), {"alpha": [1, 1e5]}, strategy="grid"),
    "blend": models.Blend({"km": models.KaplanMeier(), "cox": models.CoxPH()}),
}
DELAYED = {
    name: COMPETING[name] for name in ("cox", "deepsurv", "hazard_net", "logistic_hazard", "blend")
} | {
    "parametric": models.Parametric(),
    "parametric_net": models.ParametricNet(**QUICK, family="weibull"),
}


@pytest.mark.parametrize("name", COMPETING)
def test_recovers_each_incidence(name, tmp_path):
    train, test = (simulate(n, n_causes=2, random_state=n, **LINEAR) for n in (3000, 400))
    model = COMPETING[name].with_settings({}).fit(train.X, train.y)
    curves, truth = model.predict_curves(test.X), test.curves.incidence(TIMES)
    error, spread = (
        np.abs(guess - truth).mean(axis=(0, 2))
        for guess in (curves.incidence(TIMES), truth.mean(0))
    )
    assert (error < spread * (0.45 if name == "rsf" else 0.3)).all()

    times = np.linspace(0, 400, 90)
    incidence = curves.incidence(times)
    assert incidence.sum(axis=1) + curves.survival(times) == pytest.approx(1, abs=1e-6)
    assert (np.diff(incidence, prepend=0) >= -1e-9).all()
    at_own_times = curves.of_cause(2)[:90].survival_at_own(times)
    assert at_own_times == pytest.approx(1 - incidence[:90, 1].diagonal(), abs=1e-9)
    model.save(tmp_path / "m")
    assert (load_model(tmp_path / "m").predict_curves(test.X).incidence(times) == incidence).all()
    assert 0.6 < model.score(test.X, test.y) < 0.8


def test_the_simulated_truth_is_what_happens():
    data = simulate(40_000, n_causes=3, censoring=0)
    seen = [
        [((data.y["cause"] == k) & (data.y["time"] <= at)).mean() for at in TIMES] for k in (1, 3)
    ]
    truth = data.curves[:8000].incidence(TIMES).mean(axis=0)[[0, 2]]
    assert truth == pytest.approx(np.array(seen), abs=0.008)


def test_without_features_it_is_aalen_johansen_on_paper():
    y = make_outcome([1, 2, 3, 3, 4], [1, 0, 1, 1, 0], cause=[2, 0, 1, 2, 0])
    X = np.arange(5.0)[:, None]
    stump = models.RandomSurvivalForest(n_estimators=1, max_samples=1.0, min_samples_leaf=5)
    for model in (models.KaplanMeier(), stump):
        incidence = model.fit(X, y).predict_curves(X).incidence([1, 3])[0]
        assert incidence == pytest.approx(np.array([[0, 0.8 / 3], [0.2, 0.2 + 0.8 / 3]]))


def test_cause_specific_cox_is_cox_with_the_other_causes_censored():
    data = simulate(300, n_causes=2)
    expected = models.CoxPH().fit(data.X, one_cause(data.y, 2)).coef_
    assert models.CoxPH().fit(data.X, data.y).coef_[2].to_numpy() == pytest.approx(expected)


def bias(model, n_causes=1, is_told=True):
    """(causes,): over four samples, each of which errs by about 0.01."""
    test, errors = simulate(400, n_causes=n_causes, random_state=99, **LINEAR), []
    for seed in range(4 if is_told else 1):
        train = simulate(5000, n_causes=n_causes, late_entry=0.8, random_state=seed, **LINEAR)
        y = train.y if is_told else make_outcome(train.y["time"], train.y["event"])
        curves = model.with_settings({}).fit(train.X, y).predict_curves(test.X)
        errors.append(curves.incidence(TIMES) - test.curves.incidence(TIMES))
    return np.mean(errors, axis=(0, 1, 3))


@pytest.mark.parametrize("name", DELAYED)
def test_late_entry_is_unbiased_where_ignoring_it_is_not(name):
    assert bias(DELAYED[name]) == pytest.approx(0, abs=0.015)
    assert bias(DELAYED[name], is_told=False) < -0.06


@pytest.mark.parametrize("name", ["cox", "deepsurv", "hazard_net"])
def test_causes_and_late_entry_together(name):
    assert bias(COMPETING[name], n_causes=2) == pytest.approx(0, abs=0.015)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (models.RandomSurvivalForest(), {"late_entry": 0.5}, "Forest cannot handle delayed entry"),
        (models.DeepHit(), {"late_entry": 0.5}, "DeepHit cannot handle delayed entry"),
        (models.Blend(), {"late_entry": 0.5}, "Blend cannot handle delayed entry"),
        (models.Parametric(), {"n_causes": 2}, "Parametric cannot handle competing risks"),
    ],
)
def test_other_models_refuse_by_name(model, options, message):
    data = simulate(80, **options)
    with pytest.raises(SurvnetsError, match=message):
        model.fit(data.X, data.y)


def test_a_cause_that_an_inner_fold_would_lack_is_refused():
    data = simulate(60)
    cause = data.y["event"] * 1
    cause[cause.argmax()] = 2
    y = make_outcome(data.y["time"], cause > 0, cause=cause)
    with pytest.raises(SurvnetsError, match=r"Cause 2 has too few events \(1\)"):
        COMPETING["search"].with_settings({}).fit(data.X, y)


def test_conditional_curves_on_paper():
    times, incidences = np.array([1.0, 2]), np.array([[0.2, 0.3], [0.3, 0.6]])
    curves = StepCurves(times, np.array([0.5, 0.1]), 2, incidences).given([0, 1])
    assert curves.survival([1, 2]) == pytest.approx(np.array([[0.5, 0.1], [1, 0.2]]))
    assert curves.incidence([2])[..., 0] == pytest.approx(np.array([[0.3, 0.6], [0.2, 0.6]]))


def test_a_cause_that_only_the_validation_rows_have_is_refused():
    data = simulate(200, 5, n_causes=2)
    validation = (data.y["cause"] == 2) | (np.arange(200) % 5 == 0)
    with pytest.raises(SurvnetsError, match="Cause 2 has too few events"):
        COMPETING["search"].fit(data.X, data.y, validation=validation)
