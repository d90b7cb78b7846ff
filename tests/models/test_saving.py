import sys
from types import ModuleType

import numpy as np
import pytest

from survnets import SurvnetsError, load_model
from survnets.data import Encoder
from survnets.models import CoxPH, RandomSurvivalForest, saving
from tests.support import mixed_table, rewrite_saved_model

X, Y = mixed_table()


@pytest.fixture
def folder(tmp_path):
    RandomSurvivalForest(n_estimators=3).fit(X, Y).save(tmp_path / "m")
    return tmp_path / "m"


def test_imputation_is_saved_with_the_model(tmp_path):
    model = CoxPH(encoder=Encoder(numbers="mean", categories="hot_deck", group_by="site")).fit(X, Y)
    model.save(tmp_path / "m")
    assert np.array_equal(load_model(tmp_path / "m").predict(X), model.predict(X))


def test_a_saved_model_is_not_overwritten(folder):
    with pytest.raises(SurvnetsError, match="already exists"):
        CoxPH().fit(X, Y).save(folder)
    assert isinstance(load_model(folder), RandomSurvivalForest)


@pytest.mark.parametrize("name", ["model.json", "arrays.safetensors"])
def test_a_truncated_file_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(SurvnetsError, match="damaged"):
        load_model(folder)


def test_a_newer_format_is_refused(folder):
    rewrite_saved_model(folder, lambda saved: saved.update(format=saving.FORMAT + 1))
    with pytest.raises(SurvnetsError, match="Upgrade survnets"):
        load_model(folder)


def test_only_registered_classes_are_built(folder):
    rewrite_saved_model(folder, lambda saved: saved["model"].update({"class": "pathlib.Path"}))
    with pytest.raises(SurvnetsError, match=r"needs the class pathlib\.Path"):
        load_model(folder)


def test_a_forest_whose_arrays_do_not_fit_is_refused(folder):
    def swap(saved):
        fields = saved["model"]["learnt"]["forest_"]["fields"]
        fields["left"] = fields["feature"]

    rewrite_saved_model(folder, swap)
    with pytest.raises(SurvnetsError, match="do not fit together"):
        load_model(folder)


USERS_MODULE = """
from survnets.models import KaplanMeier
from survnets.records import Record

class {record}(Record):
    n_rows: int

class {model}(KaplanMeier):
    def _fit(self, cohort):
        super()._fit(cohort)
        self.extra_ = {record}(len(cohort))
"""


@pytest.fixture
def users_module(monkeypatch):
    def define(name, **classes):
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        exec(USERS_MODULE.format(**classes), vars(module))
        return module

    return define


def test_users_classes_may_have_the_names_of_ours(users_module, folder, tmp_path):
    theirs = users_module("namesakes", record="Encoding", model="forest")
    theirs.forest().fit(X, Y).save(tmp_path / "theirs")
    assert type(load_model(tmp_path / "theirs").extra_) is theirs.Encoding
    assert type(load_model(folder)) is RandomSurvivalForest
    assert np.isfinite(load_model(folder).predict(X)).all()


def test_a_class_that_is_defined_anew_loads_but_two_of_one_name_do_not(users_module, tmp_path):
    users_module("first", record="Count", model="Counter").Counter().fit(X, Y).save(tmp_path / "m")
    anew = users_module("first", record="Count", model="Counter")
    assert type(load_model(tmp_path / "m")) is anew.Counter
    users_module("second", record="Count", model="Another")
    with pytest.raises(SurvnetsError, match=r"several have that name: first\.Count, second\.Count"):
        load_model(tmp_path / "m")


def test_the_names_of_our_classes_are_not_saved(tmp_path):
    CoxPH().fit(X, Y).save(tmp_path / "m")
    text = (tmp_path / "m" / "model.json").read_text()
    assert not any(name in text for name in ("CoxPH", "Encoding", "Design"))
    assert type(load_model(tmp_path / "m")) is CoxPH
