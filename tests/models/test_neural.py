import numpy as np
import pytest
import torch

from survnets import SurvnetsError, load_model, make_outcome, simulate
from survnets.data import Cohort
from survnets.models import CoxPH, DeepHit, DeepSurv, RandomSurvivalForest
from survnets.models.fits import Siblings
from tests.support import hard_input, mixed_table

X, Y = mixed_table()
TIMES = [5, 15, 30, 50]
networks = pytest.mark.parametrize("network", [DeepSurv, DeepHit])


@networks
@pytest.mark.parametrize("batch_norm", [False, True])
def test_a_setting_trains_the_same_alone_and_in_a_stack(network, batch_norm):
    base = network(batch_norm=batch_norm, patience=3, max_epochs=40, hidden_layer_sizes=[8, 8])
    settings = [
        {"learning_rate": 0.1, "dropout": 0.0},
        {"learning_rate": 1e30},
        {"learning_rate": 0.004, "dropout": 0.4, "weight_decay": 2.0},
    ]
    if network is DeepHit:
        settings[2] |= {"alpha": 0.2, "sigma": 0.1}
    siblings = Siblings([base.with_settings(setting) for setting in settings])
    cohort, (first, diverging, last) = Cohort.of(X, Y), siblings.models
    with pytest.raises(SurvnetsError, match="diverged"):
        diverging.fit_held_out(cohort, siblings)
    for model in (last, first):
        model.fit_held_out(cohort, siblings)
    assert len(first.losses_) < len(last.losses_)
    for index, together in ((0, first), (2, last)):
        alone = base.with_settings(settings[index]).fit(X, Y)
        assert together.best_epoch_ == alone.best_epoch_
        expected = alone.predict_curves(X).survival(TIMES)
        assert together.predict_curves(X).survival(TIMES) == pytest.approx(expected, abs=1e-5)


@networks
def test_the_weights_kept_are_those_of_the_best_epoch(network):
    model = network(learning_rate=0.02, patience=4).fit(X, Y)
    assert model.best_epoch_ == model.losses_[:, 1].argmin() + 1 == len(model.losses_) - 4
    stopped = model.with_settings({"max_epochs": model.best_epoch_}).fit(X, Y)
    assert np.array_equal(stopped.ensemble_.weights, model.ensemble_.weights)


@networks
def test_a_tiny_set_can_be_overfitted(network):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 6)), make_outcome(rng.permutation(20) + 1, np.ones(20))
    model = network(inner_folds=1, max_epochs=200, dropout=0, weight_decay=0, learning_rate=0.01)
    assert model.fit(x, y).score(x, y) > 0.95


@pytest.mark.parametrize("model", [DeepSurv(), DeepHit(), RandomSurvivalForest(n_estimators=100)])
@pytest.mark.slow
def test_non_linear_curves_are_recovered_better_than_by_cox(model):
    train, test = simulate(2000, 5), simulate(500, 5, random_state=1)

    def error(model):
        curves = model.fit(train.X, train.y).predict_curves(test.X)
        return np.abs(curves.survival(TIMES) - test.curves.survival(TIMES)).mean()

    assert error(model) < 0.8 * error(CoxPH())


@networks
@pytest.mark.parametrize(
    ("name", "batch_size"), [("rare_events", 16), ("last_batch_of_one", 32), ("heavy_ties", 64)]
)
def test_awkward_batches_train(network, name, batch_size):
    X, y = hard_input(name)
    model = network(batch_size=batch_size, batch_norm=True, max_epochs=3).fit(X, y)
    assert np.isfinite(model.losses_).all()
    assert np.isfinite(model.predict(X)).all()


def test_members_are_inner_folds_times_seeds():
    weights = DeepSurv(inner_folds=3, n_seeds=2, max_epochs=1).fit(X, Y).ensemble_.weights
    assert len(np.unique(weights, axis=0)) == 6


def test_a_small_sigma_trains():
    model = DeepHit(sigma=0.005, alpha=0.1, learning_rate=0.05, max_epochs=15).fit(X, Y)
    assert np.isfinite(model.ensemble_.weights).all()


def test_divergence_stops_with_its_cause():
    with pytest.raises(SurvnetsError, match=r"not finite in epoch \d+.*Lower learning_rate"):
        DeepSurv(learning_rate=1e30).fit(X, Y)


def test_a_bad_setting_is_named():
    with pytest.raises(SurvnetsError, match=r"DeepHit cannot take alpha=3: .* or equal to 1"):
        DeepHit(alpha=3).fit(X, Y)


def test_an_absent_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SurvnetsError, match="finds no CUDA device"):
        DeepSurv(accelerator="gpu").fit(X, Y)


def test_training_is_silent(capfd, recwarn):
    DeepSurv(max_epochs=1).fit(X, Y)
    assert capfd.readouterr() == ("", "")
    assert not [warning for warning in recwarn if warning.category is not DeprecationWarning]


@pytest.mark.gpu
@networks
def test_a_gpu_trains_as_the_cpu_does_and_its_model_loads_without_it(network, tmp_path):
    cpu, gpu = (
        network(accelerator=device, max_epochs=5, batch_norm=True).fit(X, Y)
        for device in ("cpu", "gpu")
    )
    gpu.save(tmp_path / "m")
    found = load_model(tmp_path / "m").predict_curves(X).survival(TIMES)
    assert found == pytest.approx(cpu.predict_curves(X).survival(TIMES), abs=2e-3)
