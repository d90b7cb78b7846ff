import json

import numpy as np
import pytest

from survnets import SurvnetsError, load_model
from survnets.data import Encoder
from survnets.models import CoxPH, RandomSurvivalForest, saving
from tests.support import mixed_table

X, Y = mixed_table()


@pytest.fixture
def folder(tmp_path):
    RandomSurvivalForest(n_estimators=3).fit(X, Y).save(tmp_path / "m")
    return tmp_path / "m"


def rewrite(folder, change):
    """Change the description, and keep its checksum right."""
    saved = json.loads((folder / "model.json").read_text())
    change(saved)
    arrays = (folder / "arrays.safetensors").read_bytes()
    saved["sha256"] = saving._checksum(saved["model"], arrays)
    (folder / "model.json").write_text(json.dumps(saved))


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
    rewrite(folder, lambda saved: saved.update(format=saving.FORMAT + 1))
    with pytest.raises(SurvnetsError, match="Upgrade survnets"):
        load_model(folder)


def test_only_registered_classes_are_built(folder):
    rewrite(folder, lambda saved: saved["model"].update(estimator="pathlib.Path"))
    with pytest.raises(SurvnetsError, match=r"needs the class pathlib\.Path"):
        load_model(folder)


def test_a_forest_whose_arrays_do_not_fit_is_refused(folder):
    def swap(saved):
        fields = saved["model"]["learnt"]["forest_"]["fields"]
        fields["left"] = fields["feature"]

    rewrite(folder, swap)
    with pytest.raises(SurvnetsError, match="do not fit together"):
        load_model(folder)
