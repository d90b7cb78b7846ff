"""``backbone=`` on a neural model."""

import sys
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from torch import nn

from survnets import SurvnetsError, compare, load_model, simulate
from survnets.models import Blend, CoxPH, DeepHit, DeepSurv, HazardNet, Search
from tests.networks import Wide
from tests.support import mixed_table, rewrite_saved_model

X, Y = mixed_table()
N_FEATURES = 8


def linear():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(N_FEATURES, 4), nn.BatchNorm1d(4))


class Recorder(pl.Callback):
    stop_at = None

    def __init__(self):
        self.epochs, self.rates = [], []

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == self.stop_at:
            raise MemoryError
        self.epochs.append(trainer.current_epoch)
        self.rates.append([group["lr"] for group in trainer.optimizers[0].param_groups])


@pytest.mark.parametrize("kind", [DeepSurv, HazardNet])
def test_a_fit_trains_one_copy_and_leaves_the_module_and_the_random_state(kind):
    backbone = linear()
    before, state = deepcopy(backbone.state_dict()), torch.get_rng_state()
    model = kind(backbone=backbone, max_epochs=3).fit(X, Y)

    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(backbone.state_dict(), before)
    assert len(model.modules_) == 1
    assert 0 < (model.backbone_[0].weight - before["0.weight"]).abs().max() < 0.05
    assert model.predict(X[:1]) == pytest.approx(model.predict(X)[:1], rel=1e-5)


def test_a_frozen_backbones_outputs_are_the_embedding():
    model = DeepSurv(backbone=linear(), backbone_learning_rate=0, max_epochs=2).fit(X, Y)
    x = torch.tensor(model.encoding_.transform(X), dtype=torch.float32)
    np.testing.assert_allclose(model.embed(X), linear().eval()(x).detach(), atol=1e-6)


def test_the_optimiser_the_schedule_and_the_callbacks_reach_the_trainer():
    recorder = Recorder()
    DeepSurv(
        backbone=Wide(),
        optimizer=partial(torch.optim.SGD, lr=0.1, momentum=0.9),
        lr_scheduler=partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5),
        backbone_learning_rate=0.01,
        trainer={"precision": "bf16-mixed", "callbacks": [recorder], "max_epochs": 2},
    ).fit(X, Y)
    np.testing.assert_allclose(recorder.rates, [[0.1, 0.01], [0.05, 0.005]])


def test_a_killed_fit_goes_on_from_its_last_epoch_to_the_same_result(tmp_path, monkeypatch):
    def fit(recorder, folder):
        trainer = {"callbacks": [recorder], "default_root_dir": str(tmp_path / folder)}
        return DeepSurv(backbone=Wide(dropout=0.3), max_epochs=5, trainer=trainer).fit(X, Y)

    monkeypatch.setattr(Recorder, "stop_at", 3)
    with pytest.raises(MemoryError):
        fit(Recorder(), "killed")
    monkeypatch.setattr(Recorder, "stop_at", None)
    resumed, unbroken = fit(recorder := Recorder(), "killed"), fit(Recorder(), "unbroken")

    assert recorder.epochs == [3, 4]
    np.testing.assert_array_equal(resumed.losses_, unbroken.losses_)
    np.testing.assert_array_equal(resumed.predict(X), unbroken.predict(X))


@pytest.mark.slow
def test_two_devices_train_what_one_does():
    settings = {"backbone": Wide(), "max_epochs": 2, "optimizer": partial(torch.optim.SGD, lr=0.5)}
    one = DeepSurv(**settings).fit(X, Y)
    two = DeepSurv(**settings, trainer={"devices": 2}, micro_batch_size=16).fit(X, Y)
    np.testing.assert_allclose(two.losses_, one.losses_, rtol=1e-5)
    np.testing.assert_allclose(two.predict(X), one.predict(X), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_it_is_searched_blended_compared_and_saved_with_competing_risks(tmp_path):
    data, net = simulate(200, 5, n_causes=2), DeepHit(backbone=Wide(), max_epochs=2)
    search = Search(net, {"learning_rate": [0.001, 0.01]}, strategy="grid")
    result = compare({"both": Blend({"cox": CoxPH(), "net": search})}, data.X, data.y, cv=2)
    (blend := result.models["both"]).save(tmp_path / "m")

    assert len(blend.members_["net"].best_model_.modules_) == 1
    loaded = load_model(tmp_path / "m", backbone=Wide())
    found, expected = (m.predict_curves(data.X).incidence([9]) for m in (loaded, blend))
    np.testing.assert_array_equal(found, expected)


def test_loading_builds_a_backbone_only_with_the_users_leave(tmp_path):
    model = DeepSurv(backbone=Wide(), optimizer=torch.optim.Adam, max_epochs=1).fit(X, Y)
    model.save(path := tmp_path / "m")
    assert {file.name for file in path.iterdir()} == {"model.json", "arrays.safetensors"}

    with pytest.raises(SurvnetsError, match=r"imports=\[tests.networks\].*backbone="):
        load_model(path)
    with pytest.raises(SurvnetsError, match="do not fit this backbone"):
        load_model(path, backbone=nn.Linear(N_FEATURES, 8))
    loaded = load_model(path, imports=["tests.networks"])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(SurvnetsError, match="optimizer of this loaded model was not saved"):
        loaded.fit(X, Y)


def test_a_backbone_made_with_arguments_is_not_guessed(tmp_path):
    DeepSurv(backbone=Wide(dropout=0.5), max_epochs=1).fit(X, Y).save(tmp_path / "m")
    with pytest.raises(SurvnetsError, match="arguments that are not saved"):
        load_model(tmp_path / "m", imports=["tests.networks"])


@pytest.mark.parametrize("target", ["planted.Net", "tests.networks.np.save", "torch.save"])
def test_what_a_saved_model_names_is_neither_imported_nor_called(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("Net = print")
    DeepSurv(backbone={"_target_": "tests.networks.Wide"}, max_epochs=1).fit(X, Y).save("m")

    def rename(saved):
        saved["model"]["fields"]["backbone"]["fields"]["section"]["dict"]["_target_"] = target

    rewrite_saved_model(tmp_path / "m", rename)
    with pytest.raises(SurvnetsError, match="runs no code unasked"):
        load_model("m", imports=["tests.networks"])
    assert "planted" not in sys.modules


@pytest.mark.parametrize("backbone", [None, Wide()])
def test_fine_tuning_keeps_the_saved_encoding_and_a_frozen_network(tmp_path, backbone):
    first = DeepSurv(backbone=backbone, max_epochs=3).fit(X, Y)
    first.save(tmp_path / "first")
    other_X, other_y = mixed_table(80, seed=1)
    tuned = DeepHit(
        backbone=backbone, start_from=tmp_path / "first", backbone_learning_rate=0, max_epochs=2
    ).fit(other_X, other_y)
    tuned.save(tmp_path / "tuned")

    np.testing.assert_allclose(
        load_model(tmp_path / "tuned", backbone=backbone).embed(X), first.embed(X)
    )
    assert np.ptp(tuned.predict(X)) > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": Wide}, "with its brackets"),
        ({"backbone": nn.Linear(3, 2)}, r"shapes \[\(2, 8\)\].*LazyLinear"),
        ({"backbone": nn.Unflatten(1, (2, 4))}, r"must return \(rows, width\).*\(2, 2, 4\)"),
        ({"backbone": {"scan": Wide()}}, "no input column for backbone called 'scan'"),
        ({"backbone": Wide(), "batch_norm": True}, "this network has none"),
        ({"trainer": {"precison": 16}}, "Did you mean 'precision'"),
        ({"trainer": {"max_epochs": -3}}, "cannot take max_epochs"),
        ({"optimizer": "sgd"}, "must be a function"),
        ({"optimizer": {"lr": 0.1}}, "must be a function"),
        ({"optimizer": lambda groups: None, "learning_rate": 0.1}, "called with the parameters"),
        ({"lr_scheduler": {"T_max": 3}}, "must be a function"),
        ({"lr_scheduler": torch.optim.lr_scheduler.StepLR}, "Give its other arguments"),
        ({"trainer": {"overfit_batches": 1}}, "overfit_batches would replace.*inner_folds=1"),
        ({"trainer": {"devices": 0}}, "devices cannot be 0"),
        ({"trainer": {"callbacks": [Recorder]}}, "with brackets"),
        ({"trainer": {"callbacks": [pl.callbacks.LearningRateMonitor()]}}, "no logger"),
        ({"augment": abs}, "X has none"),
        ({"backbone": Wide(), "optimizer": partial(torch.optim.SGD, lr=np.inf)}, "diverged"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(SurvnetsError, match=message):
        DeepSurv(**settings).fit(X, Y)


def test_columns_hold_any_model_to_some_features():
    held = CoxPH(columns=["X0", "s*"]).fit(X, Y)
    expected = CoxPH().fit(X[["x0", "site"]], Y).predict(X)
    np.testing.assert_allclose(held.predict(X[["site", "x0"]]), expected)
    with pytest.raises(SurvnetsError, match="no feature for columns called 'agee'"):
        CoxPH(columns=["agee"]).fit(X, Y)


def test_a_blend_of_some_columns_lends_no_fit_to_a_model_of_all():
    models = {"few": Blend({"cox": CoxPH(alpha=1)}, columns=["x0"]), "cox": CoxPH(alpha=1)}
    fitted = compare(models, X, Y, cv=2).models
    assert (len(fitted["few"].members_["cox"].coef_), len(fitted["cox"].coef_)) == (1, N_FEATURES)


def test_a_search_over_backbones_is_saved_with_the_one_that_it_chose(tmp_path):
    data, choices = simulate(80, 5), [nn.Linear(5, 2), nn.Linear(5, 3)]
    search = Search(DeepSurv(max_epochs=1), {"backbone": choices}, strategy="grid")
    search.fit(data.X, data.y).save(tmp_path / "search")
    loaded = load_model(tmp_path / "search", backbone=search.best_params_["backbone"])
    assert loaded.predict(data.X) == pytest.approx(search.predict(data.X))


@pytest.mark.parametrize(
    "space",
    [
        {"optimizer": [partial(torch.optim.SGD, lr=0.1), lambda groups: torch.optim.Adam(groups)]},
        {"trainer": [{"callbacks": [Recorder()]}, {"gradient_clip_val": 1}]},
    ],
)
def test_a_search_over_the_users_code_is_saved(tmp_path, space):
    search = Search(DeepSurv(max_epochs=1, inner_folds=2), space, strategy="grid").fit(X, Y)
    search.save(tmp_path / "search")
    loaded = load_model(tmp_path / "search")

    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.training_log().trials["setting"].nunique() == 2
