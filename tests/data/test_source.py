from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, read_table
from survnets.data import load_example
from survnets.data.examples import import_pycox
from tests.support import data_path, hard_input


def test_csv_and_parquet_give_the_same(tmp_path):
    options = {"event": "status", "event_value": 2, "censored": [0, 1], "drop": ["fold"]}
    table = pd.read_csv(data_path("pbc.csv"))
    table.to_parquet(tmp_path / "pbc.parquet")
    X, y = read_table(data_path("pbc.csv"), **options)
    X_again, y_again = read_table(tmp_path / "pbc.parquet", **options)
    pd.testing.assert_frame_equal(X, X_again)
    assert np.array_equal(y, y_again)
    assert (len(y), y["event"].sum()) == (418, 161)
    assert X.isna().sum().equals(table[X.columns].isna().sum())


def test_a_mistyped_column_gets_the_nearest_name():
    with pytest.raises(SurvnetsError, match="Did you mean 'marker'"):
        hard_input("plain", drop=["markr"])


@pytest.mark.parametrize(
    ("name", "shape", "n_events"),
    [
        ("gbsg2", (686, 8), 299),
        ("veteran", (137, 6), 128),
        ("whas500", (500, 13), 215),
        ("flchain", (7874, 8), 2169),
    ],
)
def test_examples(name, shape, n_events):
    X, y = load_example(name)
    assert (X.shape, y["event"].sum()) == (shape, n_events)
    assert not {"los", "chapter"} & set(X)


def test_pycoxs_data_sets_are_read_from_its_folder(tmp_path, monkeypatch):
    stored = pd.DataFrame({"x0": [0.5, 1.5], "duration": [3.0, 4.0], "event": [1, 0]})
    stored.to_feather(tmp_path / "metabric.feather")
    monkeypatch.setattr(import_pycox("datasets").metabric, "path", tmp_path / "metabric.feather")
    X, y = load_example("pycox_metabric")
    assert (list(X), y.tolist()) == (["x0"], [(True, 3), (False, 4)])


def test_a_failed_download_is_explained(monkeypatch):
    def offline():
        raise URLError("no network")

    monkeypatch.setattr(import_pycox("datasets").support, "read_df", offline)
    with pytest.raises(SurvnetsError, match="could not download"):
        load_example("pycox_support")
