import numpy as np
import pandas as pd
import pytest
import torch

from survnets import SurvnetsError, SurvnetsWarning, load_model, make_outcome
from survnets.distributions import Cure, Mixture, Shifted, fit, given, named
from survnets.distributions.families import Family, LogNormal, Weibull
from survnets.models import Parametric, ParametricNet
from survnets.models.parametric import predicting
from survnets.nn.heads.parametric import ParametricHead
from tests.support import hard_input

X, Y = hard_input("plain")

# Each head's parameters as functions of two features, none of them linear in its link.
TRUTHS = {
    "shifted_lognormal": lambda a, b: {"mu": 1 + abs(a), "sigma": 0.6 + 0.2 * b, "threshold": -1},
    "gamma+gamma": lambda a, b: (
        {"scale_1": 0.3, "shape_1": 4, "scale_2": np.exp(abs(a)), "shape_2": 5}
        | {"weight_1": 0.5 + 0.4 * b}
    ),
    "loglogistic+gamma": lambda a, b: (
        {"scale_1": 1, "shape_1": 4, "scale_2": np.exp(abs(a)), "shape_2": 5}
        | {"weight_1": 0.5 + 0.4 * b}
    ),
    "weibull+weibull": lambda a, b: (
        {"scale_1": 1, "shape_1": 2, "scale_2": 4 * np.exp(abs(a)), "shape_2": 3}
        | {"weight_1": 0.5 + 0.4 * b}
    ),
    "cure_weibull": lambda a, b: {"scale": 2 * np.exp(abs(a)), "shape": 2, "cure": 0.4 + 0.3 * b},
}


def true_curves(family, table):
    values = TRUTHS[family](table["a"].to_numpy(), np.tanh(2 * table["b"].to_numpy()))
    return given(named(family).for_prediction(), **values)


@pytest.mark.parametrize("family", TRUTHS)
@pytest.mark.slow
def test_a_head_recovers_the_true_curves(family):
    rng, times = np.random.default_rng(0), np.linspace(0.5, 20, 20)
    train, test = (pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"]) for n in (8000, 200))
    time, leaves = true_curves(family, train).sample(1, rng)[:, 0], rng.uniform(0, 60, len(train))
    y = make_outcome(np.minimum(time, leaves), time <= leaves)
    quick = {"inner_folds": 2, "batch_size": 500, "max_epochs": 20, "learning_rate": 0.03}
    plain = {"hidden_layer_sizes": [32], "activation": "relu", "dropout": 0, "weight_decay": 0.1}
    model = ParametricNet(family=family, **plain, **quick).fit(train, y)
    truth = true_curves(family, test).survival(times)
    error = abs(model.predict_curves(test).survival(times) - truth).mean()
    assert error < 0.025 < abs(truth.mean(axis=0) - truth).mean() / 4


def awkward_outcome():
    """Exact, left-, interval- and right-censored rows, some of which enter late."""
    time, kind = Y["time"], np.arange(len(Y)) % 4
    lower = np.where(Y["event"] & (kind == 0), 0, time)
    return make_outcome(lower, Y["event"], upper=time + (kind == 1)), make_outcome(
        time, Y["event"], upper=time + (kind == 1), entry=time * (kind > 1) / 2
    )


@pytest.mark.parametrize("y", [Y, *awkward_outcome()])
def test_the_loss_is_the_classical_likelihood(y):
    result = fit("gamma", y)
    head = ParametricHead(result.distribution, result.predictors.coef)
    targets = [torch.tensor(np.array(target))[None] for target in head.targets(y)]
    loss = head.loss(torch.zeros(1, 1, 2, len(y)), targets, {})
    assert -loss.item() * len(y) == pytest.approx(result.loglik)


@pytest.mark.parametrize(
    "family", [*Family.by_family_name, "shifted_weibull", "cure_shifted_lognormal+gamma"]
)
def test_no_output_gives_a_nan_gradient(family):
    for y, positive_threshold in zip((Y, *awkward_outcome()), (True, False, True), strict=True):
        distribution = predicting(family, y, positive_threshold)
        head = ParametricHead(distribution, np.zeros(len(distribution.parameters)))
        output = np.random.default_rng(0).normal(size=(3, 1, len(head.centre), len(y)))
        output = torch.tensor(
            output * np.array([0, 3, 100])[:, None, None, None], requires_grad=True
        )
        loss = head.loss(
            output, [torch.tensor(np.array(target))[None] for target in head.targets(y)], {}
        )
        assert loss.isfinite().all()
        assert torch.autograd.grad(loss.sum(), output)[0].isfinite().all()


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
@pytest.mark.parametrize("model", [Parametric(), ParametricNet(max_epochs=2, inner_folds=2)])
def test_a_threshold_rules_out_no_time_unless_asked_to(model):
    late = make_outcome(Y["time"] + 30, Y["event"])
    for positive_threshold in (False, True):
        shifted = model.with_settings(
            {"family": Shifted("weibull"), "positive_threshold": positive_threshold}
        )
        at_zero, early = shifted.fit(X, late).predict_curves(X).survival([0, 15]).T
        assert (at_zero == 1).all()
        assert (early == 1).all() == positive_threshold


def test_the_linear_model_is_the_classical_fit_and_survives_saving(tmp_path):
    table = X.assign(site=np.resize(["north", "south", "west"], len(X)))
    y = make_outcome(np.where(Y["event"], Y["time"], 500), Y["event"])
    options = {"formula": "log(age) + marker * site", "covariates": {"cure": "treated"}}
    expected = fit(Cure("rayleigh"), y, table, **options)
    Parametric(family=Cure("rayleigh"), **options).fit(table, y).save(tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.coef_.to_dict() == pytest.approx(expected.coef.to_dict())
    assert model.predict_curves(table).survival(12) == pytest.approx(
        expected.curves(table).survival(12)
    )


def test_gaps_are_filled_before_the_formula():
    table, y = hard_input("missing_features")
    expected = fit("weibull", y, table.fillna(table.median()), formula="age * marker")
    model = Parametric(formula="age * marker").fit(table, y)
    assert model.loglik_ == pytest.approx(expected.loglik)


@pytest.mark.parametrize("model", [Parametric(), ParametricNet(max_epochs=1, inner_folds=2)])
def test_times_of_zero_are_reported(model):
    with pytest.warns(SurvnetsWarning, match="Time is 0 in 5 rows"):
        assert np.isfinite(model.fit(*hard_input("time_zero")).predict(X)).all()


@pytest.mark.parametrize("model", [Parametric, ParametricNet])
def test_an_unknown_family_is_refused_before_training(model):
    with pytest.raises(SurvnetsError, match="Did you mean 'gamma'"):
        model.build({"family": "weibull+gama"})


@pytest.fixture
def users_weibull(monkeypatch):
    """A user's family under a built-in one's name. It is really the lognormal."""
    monkeypatch.setattr(Family, "by_family_name", dict(Family.by_family_name))
    with pytest.warns(SurvnetsWarning, match="'weibull' still means survnets' built-in family"):

        class Weibull(LogNormal):
            called = "weibull"

    return Weibull()


def test_a_users_family_does_not_replace_a_built_in_one(users_weibull, tmp_path):
    for folder, family, twin in (("a", "weibull", Weibull()), ("b", users_weibull, LogNormal())):
        Parametric(family=family).fit(X, Y).save(tmp_path / folder)
        loaded, expected = load_model(tmp_path / folder), Parametric(family=twin).fit(X, Y)
        assert loaded.predict(X) == pytest.approx(expected.predict(X))
        assert loaded.fit(X, Y).loglik_ == pytest.approx(expected.loglik_)


def test_unlike_components_of_one_name_keep_their_places(users_weibull):
    late_then_early = [torch.tensor([[value]]).double() for value in (5, 0, 1, 0, 0)]
    assert Mixture("weibull", "weibull").ordered(late_then_early)[0] == 1
    assert Mixture("weibull", users_weibull).ordered(late_then_early)[0] == 5
