import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning
from survnets.data import Encoder

TRAIN = pd.DataFrame(
    {
        "age": [10, 20, 30, 100, np.nan],
        "arm": ["a", "a", "b", "b", "b"],
        "stage": ["I", "I", "II", "III", None],
        "centre": 1,
    }
)


def encoded(table, **options):
    encoding = Encoder(**options).learn(TRAIN)
    frame = pd.DataFrame(encoding.transform(table), columns=encoding.feature_names)
    return frame.assign(age=frame["age"] * np.sqrt(1250) + 40)


def test_median_mode_and_scale_come_from_the_training_rows():
    new = pd.DataFrame({"stage": [None, "III"], "age": [np.nan, 1000], "arm": ["b", None]})
    expected = {
        "age": [25, 1000],
        "arm=b": 1,
        "stage=I": [1, 0],
        "stage=II": 0,
        "stage=III": [0, 1],
    }
    pd.testing.assert_frame_equal(encoded(new), pd.DataFrame(expected).astype(float))


def test_group_means():
    new = pd.DataFrame({"age": np.nan, "arm": ["a", "b", None], "stage": "I"})
    assert encoded(new, numbers="mean", group_by="arm")["age"].tolist() == pytest.approx(
        [15, 65, 40]
    )


def test_hot_deck_takes_the_nearest_training_row():
    new = pd.DataFrame({"age": [95, 33], "arm": "b", "stage": None})
    found = encoded(new, categories="hot_deck")
    assert found[["stage=III", "stage=II"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_a_new_level_is_named_and_gets_the_share_of_each_level():
    with pytest.warns(SurvnetsWarning, match="'stage' .*: IV"):
        shares = encoded(TRAIN.assign(stage="IV"))["stage=I"]
    assert shares.to_numpy() == pytest.approx(TRAIN["stage"].dropna().eq("I").mean())


def test_a_code_is_the_same_level_as_number_or_text():
    encoding = Encoder().learn(pd.DataFrame({"grade": ["1", "2", "x"]}))
    assert encoding.transform(pd.DataFrame({"grade": [2.0]})).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("cell", ["12 mg", np.inf])
def test_a_cell_that_is_no_number_is_named(cell):
    with pytest.raises(SurvnetsError, match=f"'age' .* '{cell}' in row 2"):
        encoded(TRAIN.assign(age=[1, cell, 3, 4, 5]))
