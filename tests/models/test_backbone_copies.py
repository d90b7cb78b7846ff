"""Each fit starts from what the user gave, and nothing of an earlier fit reaches it."""

import random
import sys
from functools import partial

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sklearn.base import clone
from torch import nn

from survnets import SurvnetsError, load_model
from survnets.models import Blend, DeepSurv
from survnets.nn.backbones.copies import copy_of
from survnets.nn.backbones.frozen import keep_frozen_layers
from survnets.targets import untrusted_modules
from survnets.workspace import working_in
from tests.networks import Wide
from tests.support import mixed_table, rewrite_saved_model

X, Y = mixed_table()
Quick = partial(DeepSurv, max_epochs=2)


def lazy_batch_norm():
    return nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d())


def weight_norm():
    return nn.utils.weight_norm(nn.Linear(8, 4))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("make", [lazy_batch_norm, weight_norm])
def test_a_module_that_deepcopy_refuses_is_cloned_trained_and_loaded(tmp_path, make):
    backbone = make()
    model = clone(Quick(backbone=backbone)).fit(X, Y)
    model.save(tmp_path / "m")

    assert model.backbone is not backbone
    assert repr(backbone) == repr(make())
    loaded = load_model(tmp_path / "m", backbone=make())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_state_that_cannot_be_saved_is_refused_before_training():
    class Labelled(Wide):
        def get_extra_state(self):
            return {"version": 2}

    with pytest.raises(SurvnetsError, match="_extra_state"):
        Quick(backbone=Labelled()).fit(X, Y)


def test_the_seed_covers_a_backbone_that_draws_from_numpy_and_python():
    class Noisy(Wide):
        def forward(self, rows):
            noise = np.random.rand() * random.random() if self.training else 1  # noqa: NPY002
            return super().forward(noise * rows)

    state = random.getstate()
    first = Quick(backbone=Noisy()).fit(X, Y)
    assert random.getstate() == state
    random.random()
    np.testing.assert_array_equal(Quick(backbone=Noisy()).fit(X, Y).predict(X), first.predict(X))


def test_a_second_fit_is_not_stopped_by_the_firsts_callback():
    stop = pl.callbacks.EarlyStopping("val_loss", patience=2)
    model = DeepSurv(backbone=Wide(), max_epochs=6, trainer={"callbacks": [stop]})
    first = model.fit(X, Y).losses_
    np.testing.assert_array_equal(model.fit(X, Y).losses_, first)


def test_a_changed_backbone_does_not_get_a_finished_fits_weights(tmp_path):
    def losses(scale, **trainer):
        class Scaled(Wide):
            def forward(self, rows):
                return scale * super().forward(rows)

        return Quick(backbone=Scaled(), trainer=trainer).fit(X, Y).losses_

    losses(1, default_root_dir=tmp_path)
    np.testing.assert_array_equal(losses(9, default_root_dir=tmp_path), losses(9))


def test_in_a_run_two_lambdas_do_not_share_a_checkpoint(tmp_path):
    fast, slow = (lambda p: torch.optim.SGD(p, 0.5)), (lambda p: torch.optim.SGD(p, 0.001))
    expected = Quick(backbone=Wide(), optimizer=slow).fit(X, Y).losses_
    with working_in(tmp_path):
        Quick(backbone=Wide(), optimizer=fast).fit(X, Y)
        found = Quick(backbone=Wide(), optimizer=slow).fit(X, Y).losses_
    np.testing.assert_array_equal(found, expected)


def test_a_blend_of_different_backbones_is_loaded_with_a_list(tmp_path):
    blend = Blend({"a": Quick(backbone=Wide(3)), "b": Quick(backbone=Wide(5))}).fit(X, Y)
    blend.save(path := tmp_path / "m")

    loaded = load_model(path, backbone=[Wide(5), Wide(3)])
    np.testing.assert_array_equal(loaded.predict(X), blend.predict(X))
    with pytest.raises(SurvnetsError, match="No backbone in the list"):
        load_model(path, backbone=[Wide(5)])


def test_fine_tuning_asks_for_the_backbone(tmp_path):
    Quick(backbone=Wide()).fit(X, Y).save(tmp_path / "m")
    with pytest.raises(SurvnetsError, match=r"start_from has a backbone.*backbone\._target_"):
        Quick(start_from=tmp_path / "m").fit(X, Y)


def test_a_saved_optimizer_that_names_code_is_not_run_by_a_later_fit(tmp_path):
    Quick().fit(X, Y).save(tmp_path / "m")
    named = {"optimizer": {"dict": {"_target_": "builtins.print"}}}
    rewrite_saved_model(tmp_path / "m", lambda saved: saved["model"]["fields"].update(named))
    with pytest.raises(SurvnetsError, match="optimizer of this loaded model was not saved"):
        load_model(tmp_path / "m").fit(X, Y)


def test_judging_a_name_imports_no_script_of_torch(monkeypatch):
    script = "torch.utils.collect_env"
    monkeypatch.delitem(sys.modules, script, raising=False)
    assert untrusted_modules({"_target_": f"{script}.main"}, []) == [script]
    assert script not in sys.modules


@pytest.mark.parametrize("is_pretrained", [False, True])
@pytest.mark.parametrize("is_fine_tuned", [False, True])
def test_frozen_layers_keep_their_statistics_and_others_learn(
    tmp_path, is_pretrained, is_fine_tuned
):
    backbone = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.Linear(4, 4), nn.BatchNorm1d(4))
    backbone.train(not is_pretrained)
    backbone[:2].requires_grad_(False).eval()
    model = Quick(backbone=backbone).fit(X, Y)
    if is_fine_tuned:
        model.save(tmp_path / "m")
        model = Quick(backbone=backbone, start_from=tmp_path / "m").fit(X, Y)

    torch.testing.assert_close(model.backbone_[:2].state_dict(), backbone[:2].state_dict())
    assert model.backbone_[3].running_mean.abs().min() > 0


def test_a_dropout_rests_only_with_the_frozen_layers_beside_it():
    def modes(given):
        copy = copy_of(given).train()
        keep_frozen_layers(given, copy)
        return [layer.training for layer in copy]

    def network():
        return nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Linear(2, 2), nn.Dropout())

    assert modes(network().eval()) == [True] * 4
    assert modes(network().requires_grad_(False)) == [True] * 4
    partly = network()
    partly[:2].requires_grad_(False).eval()
    assert modes(partly) == [False, False, True, True]
