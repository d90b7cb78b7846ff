"""Settings that differ share no fit and no checkpoint, however alike they print."""

import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import EarlyStopping
from sklearn.base import clone
from torch import nn

from survnets import compare
from survnets.config import as_config
from survnets.identity import identity_of
from survnets.models import Blend, DeepSurv, Search
from survnets.workspace import working_in
from tests.networks import Scaled, Wide
from tests.support import mixed_table

X, Y = mixed_table(80)


@dataclass(slots=True, repr=False)
class Shift:
    by: float

    def __call__(self, row):
        return row + self.by


def holding(value):
    module = Wide()
    module._held = value
    module.owner = [module]
    return module


def of_a_local_class(factor):
    class Local(nn.Module):
        def forward(self, rows):
            return factor * rows

    return Local()


MAKERS = {
    "attribute": Scaled,
    "inner module": lambda number: nn.Sequential(Scaled(number)),
    "private attribute": holding,
    "mask": lambda number: holding(torch.eye(3)[number]),
    "long array": lambda number: holding(np.eye(1, 2000, 900 + number)),
    "set": lambda number: holding({"a", "b", "c", str(number), logging.getLogger("any")}),
    "local class": of_a_local_class,
    "slots": Shift,
    "method": lambda number: Shift(number).__call__,
    "partial": lambda number: partial(torch.add, other=Shift(number)),
    "closure": lambda number: lambda row: row + number,
    "callback": lambda number: EarlyStopping("val_loss", patience=number),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_argument_tells_objects_apart_and_a_copy_is_the_same(make):
    model = DeepSurv(augment=make(1))
    assert model.settings_key() != DeepSurv(augment=make(2)).settings_key()
    assert model.settings_key() == DeepSurv(augment=make(1)).settings_key()
    assert model.settings_key() == clone(model).settings_key()


def digest_of_all():
    return identity_of([make(1) for make in MAKERS.values()])


@pytest.mark.slow
def test_another_process_finds_the_same_identity():
    code = "from tests.models.test_identity import digest_of_all; print(digest_of_all())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert printed.strip() == digest_of_all()


def test_a_config_knows_a_module_by_its_arguments_and_not_by_its_first_weights():
    assert as_config(Scaled(1)) != as_config(Scaled(2))
    assert as_config(nn.Linear(2, 2)) == as_config(nn.Linear(2, 2))


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_a_blend_lends_each_model_its_own_fit():
    nets = {f"times{n}": DeepSurv(backbone=Scaled(n), max_epochs=2) for n in (1, 9)}
    fitted = compare(nets | {"blend": Blend(list(nets))}, X, Y, cv=2, n_jobs=1).models
    assert [fitted[name].backbone.factor for name in nets] == [1, 9]
    assert fitted["times9"] is fitted["blend"].members_["times9"]


@pytest.mark.parametrize("strategy", ["grid", "random"])
def test_each_trial_has_a_checkpoint_of_its_own(tmp_path, strategy):
    search = Search(DeepSurv(max_epochs=2), {"backbone": [Scaled(1), Scaled(9)]}, strategy=strategy)
    alone = search.fit(X, Y).summary()["score"].tolist()
    with working_in(tmp_path):
        assert search.fit(X, Y).summary()["score"].tolist() == alone
    assert len(set(alone)) == 2
