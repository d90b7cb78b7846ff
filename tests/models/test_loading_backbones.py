"""A loaded model predicts what the saved one did, or its backbone is refused."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from survnets import SurvnetsError, load_model, read_table
from survnets.models import Blend, DeepSurv
from tests.networks import Scaled, write_patients
from tests.support import mixed_table, rewrite_saved_model

X, Y = mixed_table(80)
Quick = partial(DeepSurv, max_epochs=1)
REFUSAL = r"does not compute what the trained one did.*backbone="


class Flat(Scaled):
    def forward(self, rows):
        return super().forward(rows.flatten(1))


class Pool(Scaled):
    def forward(self, instances, mask):
        return super().forward(instances.sum(1) / mask.sum(1, keepdim=True))


class Lengths(Scaled):
    def forward(self, texts):
        return super().forward(torch.tensor([[len(text) / 100] for text in texts]))


class KnownWords(Scaled):
    def forward(self, texts):
        codes = {"The disease has spread widely.": 1.0, "Feels well, and works.": 0.0}
        return super().forward(torch.tensor([[codes[text]] for text in texts]))


class Noisy(Scaled):
    def forward(self, rows):
        unseeded = np.random.default_rng().random((len(rows), 3), np.float32)
        return super().forward(rows) + 0.01 * torch.from_numpy(unseeded)


def saved(model, folder, X=X, y=Y):
    model.fit(X, y).save(folder / "m")
    return model, folder / "m"


def test_a_default_argument_does_not_stand_in_for_the_trained_one(tmp_path):
    _, path = saved(Quick(backbone=Scaled(2)), tmp_path)
    with pytest.raises(SurvnetsError, match=REFUSAL):
        load_model(path, imports=["tests.networks"])


def test_the_arguments_of_a_target_are_used(tmp_path):
    model, path = saved(
        Quick(backbone={"_target_": "tests.networks.Scaled", "factor": 2}), tmp_path
    )
    loaded = load_model(path, imports=["tests.networks"])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_another_activation_is_refused_and_another_precision_is_not(tmp_path):
    model, path = saved(Quick(backbone=nn.Sequential(nn.Linear(8, 4), nn.ReLU())), tmp_path)
    with pytest.raises(SurvnetsError, match=REFUSAL):
        load_model(path, backbone=nn.Sequential(nn.Linear(8, 4), nn.Tanh()))
    with torch.autocast("cpu"):
        loaded = load_model(path, backbone=model.backbone_.half())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_each_member_of_a_blend_finds_its_own_in_a_list(tmp_path):
    blend, path = saved(Blend({f"times{n}": Quick(backbone=Scaled(n)) for n in (1, 2)}), tmp_path)
    loaded = load_model(path, backbone=[Scaled(2), Scaled(1)])
    np.testing.assert_array_equal(loaded.predict(X), blend.predict(X))
    assert [member.backbone.factor for member in loaded.members.values()] == [1, 2]

    # With other attributes, only their outputs tell them apart.
    loaded = load_model(path, backbone=[Scaled(2).eval(), Scaled(1).eval()])
    np.testing.assert_array_equal(loaded.predict(X), blend.predict(X))
    with pytest.raises(SurvnetsError, match=REFUSAL):
        load_model(path, backbone=[Scaled(1)])


@pytest.mark.parametrize(
    ("column", "kind", "make"),
    [
        ("scan", "image", Flat),
        ("ecg", "array", Flat),
        ("slide", "bag", Pool),
        ("note", "text", Lengths),
        ("note", "text", KnownWords),
    ],
)
def test_the_backbone_of_each_kind_of_input_is_checked(tmp_path, column, kind, make):
    table, _ = write_patients(tmp_path, 40)
    X, y = read_table(table, inputs={column: kind}, features=["age", column])
    model, path = saved(Quick(backbone={column: make(2)}), tmp_path, X, y)

    np.testing.assert_array_equal(load_model(path, backbone=make(2)).predict(X), model.predict(X))
    with pytest.raises(SurvnetsError, match=REFUSAL):
        load_model(path, backbone=make(3))


def test_a_backbone_that_is_random_in_evaluation_is_loaded_and_still_checked(tmp_path):
    _, path = saved(Quick(backbone=Noisy()), tmp_path)
    assert np.isfinite(load_model(path, backbone=Noisy()).predict(X)).all()
    with pytest.raises(SurvnetsError, match=REFUSAL):
        load_model(path, backbone=Noisy(3))


def test_a_model_that_was_saved_without_outputs_is_loaded(tmp_path):
    def strip(saved):
        fields = saved["model"]["fields"]["backbone"]["fields"]
        del fields["probe"], fields["identity"]

    model, path = saved(Quick(backbone=Scaled(2)), tmp_path)
    rewrite_saved_model(path, strip)
    loaded = load_model(path, backbone=[Scaled(2)])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
