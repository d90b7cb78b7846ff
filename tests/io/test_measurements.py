"""Numbers with a unit or leading zeros, and identifiers that look like them."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError

RNG = np.random.default_rng(0)
OUTCOME = pd.DataFrame(
    {"time": RNG.exponential(30, 200).round(2), "event": RNG.integers(2, size=200)}
)
SIZES = np.append(RNG.integers(2, 90, 199), 1)
ROWS = RNG.permutation(200)


def with_column(cells, separator=","):
    return OUTCOME.assign(x=cells).to_csv(index=False, sep=separator)


@pytest.mark.parametrize("form", ["{:03}", "{:06}", "{:03} mm", "{} years", "{}kg/m2", "{} °C"])
def test_the_number_is_read(read, form):
    values = SIZES + 4
    assert read(with_column(list(map(form.format, values)))).X["x"].tolist() == values.tolist()


@pytest.mark.parametrize("form", ["{:04}", "{} Months"])
def test_gaps_stay_gaps(read, form):
    cells = ["", "Unknown", "[Not Available]", *map(form.format, SIZES[3:] + 4)]
    expected = [np.nan] * 3 + list(SIZES[3:] + 4)
    assert np.array_equal(read(with_column(cells)).X["x"], expected, equal_nan=True)


def test_a_unit_may_be_singular_or_follow_a_decimal_comma(read):
    years = [f"{size} year" if size == 1 else f"{size} Years" for size in SIZES]
    assert read(with_column(years)).X["x"].tolist() == SIZES.tolist()
    levels = [f"{size},5 µg/l" for size in SIZES]
    assert read(with_column(levels, ";")).X["x"].tolist() == (SIZES + 0.5).tolist()


def test_an_exponent_or_a_month_is_no_unit(read):
    cells = [f"{size},5E3" for size in SIZES]
    assert read(with_column(cells, ";")).X["x"].tolist() == (SIZES * 1000 + 500).tolist()
    for form in ("{:02}JAN2024", "{:02}/01/2024"):
        assert read(with_column(list(map(form.format, SIZES % 28 + 1)))).left_out["x"] == "dates"


def test_mixed_units_are_refused(read):
    cells = ["8 months", *(f"{size} years" for size in SIZES[1:])]
    with pytest.raises(SurvnetsError, match="'8 months' in row 1"):
        read(with_column(cells))


def test_an_identifier_keeps_its_text(read):
    cells = [f"{row + 123:06}" for row in ROWS]
    table = read(with_column(cells))
    assert (table.left_out["x"], table.cells["x"].tolist()) == ("identifier", cells)
    repeating = [f"{size + 4:03}" for size in SIZES]
    assert read(with_column(repeating), id="x").ids.tolist() == repeating


@pytest.mark.parametrize(
    "patients",
    [ROWS // 3 + 1, ROWS // 3 * 977, np.sort(ROWS) // 3 * 2 + 500, np.minimum(ROWS, 198) + 500],
    ids=["counted from 1", "far apart", "in neighbouring rows", "one entered twice"],
)
def test_a_padded_identifier_that_repeats_stops_the_run(read, patients):
    with pytest.raises(SurvnetsError, match=r"data\.id=x"):
        read(with_column([f"{patient:06}" for patient in patients]))
