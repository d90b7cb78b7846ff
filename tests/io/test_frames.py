"""What a DataFrame declares, and a text file cannot."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, read_table
from survnets.data import read_features
from survnets.io.columns import distinct_labels

OUTCOME = pd.DataFrame({"time": [4.0, 2, 6, 3, 9, 5], "event": [1, 0, 1, 1, 0, 1]})


def test_a_frame_keeps_its_empty_rows():
    frame = pd.DataFrame({"age": [np.nan, 61, np.nan], "sex": [None, "f", " "]}, index=[7, 3, 3])
    cells = read_features(frame)
    assert cells["sex"].tolist() == [None, "f", None]
    assert np.array_equal(cells["age"], [np.nan, 61, np.nan], equal_nan=True)
    assert read_features(frame.head(1)).shape == (1, 2)


def test_a_frames_row_without_an_outcome_is_named():
    with pytest.raises(SurvnetsError, match="missing in row 7"):
        read_table(OUTCOME.reindex(range(7)))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("saved", [False, True])
def test_categories_keep_their_order_and_are_tidied(tmp_path, ordered, saved):
    grade = pd.Categorical(
        ["high", "low ", "N/A", "mid", "HIGH", "high"],
        categories=["unused", "low ", "N/A", "mid", "HIGH", "high"],
        ordered=ordered,
    )
    origin = OUTCOME.assign(grade=grade)
    if saved:
        origin.to_parquet(tmp_path / "table.parquet")
        origin = tmp_path / "table.parquet"
    found = read_table(origin)[0]["grade"]
    assert distinct_labels(found) == ["low", "mid", "high"]
    assert found.cat.codes.tolist() == [2, 0, -1, 1, 2, 2]


def test_categories_that_are_numbers_stay_categories():
    frame = OUTCOME.assign(stage=pd.Categorical([1, 2, 3, 99, 2, 1], categories=[3, 99, 1, 2]))
    assert distinct_labels(read_table(frame, missing=[99])[0]["stage"]) == ["3", "1", "2"]
