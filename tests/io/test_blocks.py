"""Columns that are taken many at once give what each gives alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from survnets.io import blocks
from survnets.io.cells import Reading, read_cells

MIXED = pd.DataFrame(
    {
        "count": [1, 2, 3],
        "sex": ["F", "M", "F"],
        "HLA-A": [0.5, np.nan, 2.0],
        "ratio": [1.0, np.inf, 2.0],
        "nodes": pd.array([4, None, 6], "Int64"),
        "smokes": [True, False, True],
    }
)


def test_a_block_holds_the_plain_columns_in_the_order_asked_for():
    names = ["nodes", "sex", "absent", "count", "ratio", "smokes", "count"]
    values, is_plain = blocks.number_block(MIXED, names)
    assert is_plain.tolist() == [True, False, False, True, False, False, True]
    assert_array_equal(values[:, is_plain].T, [[4, np.nan, 6], [1, 2, 3], [1, 2, 3]])
    assert np.isnan(values[:, [1, 2, 5]]).all()


def test_writing_to_a_block_leaves_the_table_as_it_is():
    X = pd.DataFrame(np.ones((3, 2)), columns=["a", "b"])
    values, _ = blocks.number_block(X)
    values[:] = 0
    assert (X == 1).all(axis=None)


def test_columns_are_told_apart_by_what_they_hold():
    assert blocks.categorical_columns(MIXED) == ["sex", "smokes"]
    assert list(MIXED.columns[blocks.has_fractions(MIXED)]) == ["HLA-A"]


def test_medians_over_several_blocks_are_those_of_pandas():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2500))).add_prefix("gene")
    X = X.mask(rng.random(X.shape) < 0.002).assign(empty=np.nan)
    found = np.full(X.shape[1], np.nan)
    for columns, cells in blocks.filled_cells(blocks.number_block(X)[0]):
        found[columns] = blocks.medians(cells)
    assert_array_equal(found, X.median())


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a;b\n1,5;1,250\n2,25;NA\n", None, [1.25, np.nan]),
        ("a;b\n1,5;1.250\n2,25;2.500\n", None, [1250, 2500]),
        ("a;b\n1.5;1.250\n2.25;2.500\n", None, [1.25, 2.5]),
        ("a;b\n1.5;1,250\n2.25;2,500\n", None, [1250, 2500]),
        ("a;b\n1;1.250\n2;NA\n", ",", [1250, np.nan]),
        ("a;b\n1;1.250\n2;2.5\n", ",", [1.25, 2.5]),
    ],
)
def test_three_digits_after_a_mark_are_read_as_the_file_shows(tmp_path, text, decimal, expected):
    (path := tmp_path / "table.csv").write_text(text)
    cells = read_cells(path, Reading(wanted=["a", "b"], decimal=decimal))
    assert_array_equal(cells["b"], expected)


def test_a_header_is_found_by_names_that_are_numbers(tmp_path):
    (path := tmp_path / "genes.csv").write_text("exported,today\n7157,672\n0.5,1.5\n")
    cells = read_cells(path, Reading(wanted=["7157", "672"]))
    assert cells.to_dict("list") == {"7157": [0.5], "672": [1.5]}
