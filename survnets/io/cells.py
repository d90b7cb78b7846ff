"""From a file to a table of cells that are as a clean file has them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survnets.errors import SurvnetsError, named_cells
from survnets.io import limits, notation
from survnets.io.columns import as_table, is_categorical, require_distinct_names, typed
from survnets.io.formats import frame_grid, read_grid
from survnets.io.margins import refuse_totals, refuse_units
from survnets.io.measurements import without_padding, without_unit
from survnets.io.notation import TEXT, Mark
from survnets.io.spelling import MISSING, renaming, tidy
from survnets.io.text import as_labels, tidy_categories, tidy_cells

UNNAMED = "unnamed column "
_CELLS_TO_JUDGE_BY = 1000
_UNITS = "units"  # in the attrs of the cells, which any part of them keeps


@dataclass(frozen=True)
class Reading:
    """How a table is to be read.

    Attributes:
        wanted: Column names, which find the header and respell it.
        codes: Columns that are never taken for numbers.
        measured: Columns that are known to hold numbers, however few their cells.
        identifier: A column that also keeps its letter case.
        verbatim: Columns whose cells stay as they are, but for the space around them.
        unused: Columns in which doubt about the decimal mark does not matter.
        only_wanted: Whether all columns but the wanted ones are unused.
        sheet: A workbook's sheet, by name or by its number from 1.
        encoding: The code page of a text file.
        decimal: The decimal mark, where a column leaves doubt.
        missing: The spellings of an empty cell, in place of the usual ones.
    """

    wanted: Collection[str] = ()
    codes: Collection[str] = ()
    measured: Collection[str] = ()
    identifier: str | None = None
    verbatim: Collection[str] = ()
    unused: Collection[str] = ()
    only_wanted: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: Mark | None = None
    missing: Sequence[str] | None = None


def read_cells(origin: Path | pd.DataFrame, reading: Reading | None = None) -> pd.DataFrame:
    """Read a table as columns of numbers, tidy text or categories.

    Args:
        origin: A file, whose empty rows are skipped, or a DataFrame, which keeps all of its rows.
        reading: The options.
    """
    reading = reading or Reading()
    if isinstance(origin, pd.DataFrame):
        return _cleaned(frame_grid(origin), None, reading)
    try:
        grid, separator = read_grid(origin, reading.wanted, reading.sheet, reading.encoding)
        return _cleaned(_without_empty_rows(grid), separator, reading)
    except SurvnetsError as error:
        raise SurvnetsError(f"{origin.name}: {error}") from None


def units_of(cells: pd.DataFrame) -> dict[str, str]:
    """The unit that ``read_cells`` took off each column's numbers, in the singular."""
    return cells.attrs.get(_UNITS, {})


def as_features(X: Any, labelled: Collection[str] = ()) -> pd.DataFrame:
    """Make a DataFrame in which numbers that are stored as text are read as a file's are.

    Args:
        X: A table or an array.
        labelled: Columns that hold labels, whatever those look like. So does a Categorical.
    """
    X, read = as_table(X), {}
    for name, column in X.select_dtypes(["object", "string"]).items():
        first = column.dropna().head(_CELLS_TO_JUDGE_BY).unique()
        may_be_numbers = any(
            isinstance(cell, str) and re.match(r"\W{0,3}\d", cell) for cell in first
        )
        if name in labelled or not may_be_numbers:
            continue
        grid = frame_grid(column.reset_index(drop=True).to_frame())
        columns, _ = _with_numbers(grid, MISSING, None, Reading())
        if not is_categorical(numeric := typed(pd.Series(columns[name], name=name))):
            read[name] = numeric.to_numpy()
    return X.assign(**read) if read else X


def _without_empty_rows(grid: pd.DataFrame) -> pd.DataFrame:
    is_filled = np.zeros(len(grid), bool)
    for _, column in grid.items():
        is_filled |= _is_filled(column)
        if is_filled.all():
            return grid
    return grid[is_filled].reset_index(drop=True)


def _cleaned(grid: pd.DataFrame, separator: str | None, reading: Reading) -> pd.DataFrame:
    gaps = MISSING if reading.missing is None else [gap.lower() for gap in reading.missing]
    columns, units = _with_numbers(_named(grid, reading.wanted), gaps, separator, reading)
    for name, column in columns.items():
        if name in reading.verbatim:
            continue
        keep_case = name == reading.identifier
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] = tidy_categories(column, gaps, keep_case=keep_case)
        elif column.dtype == TEXT:
            columns[name] = as_labels(column, keep_case=keep_case)
    cells = pd.DataFrame(columns)
    gap_codes = pd.to_numeric(pd.Series(gaps, dtype=object), errors="coerce").dropna()
    if len(gap_codes):  # such as -99, also where a workbook or Parquet file stores it as a number
        is_gap = cells.select_dtypes("number").isin(list(gap_codes))
        emptied = {name: cells[name].mask(is_gap[name]) for name in is_gap.columns[is_gap.any()]}
        cells = pd.DataFrame(columns | emptied)
    refuse_units(cells)
    refuse_totals(cells)
    if units:
        cells.attrs[_UNITS] = units
    return cells


def _named(grid: pd.DataFrame, wanted: Collection[str]) -> dict[str, pd.Series]:
    """The columns under tidy names, less the empty ones that have none."""
    limits.require_within(limits.COLUMNS, grid.shape[1], "The table", "columns")
    names, columns = [], []
    for position, (name, column) in enumerate(grid.items()):
        if (name := tidy(str(name))) or _is_filled(column).any():
            names.append(name or f"{UNNAMED}{position + 1}")
            columns.append(column)
    if not names or not len(grid):
        raise SurvnetsError("The table has no rows below its header. Export it again.")
    require_distinct_names(pd.Index(names))
    spelling = renaming(names, wanted)
    for name, column in zip(names, columns, strict=True):
        column.name = spelling.get(name, name)
    return {column.name: column for column in columns}


def _is_filled(column: pd.Series) -> np.ndarray:
    if column.dtype != TEXT:
        return column.notna().to_numpy()
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(pa.array(column.array)))) > 0


def _with_numbers(
    table: Mapping[str, pd.Series], gaps: Sequence[str], separator: str | None, reading: Reading
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Tidy each column of text, and read it as numbers if it holds them. Give any units too."""
    columns, units = dict(table.items()), {}
    exact_gaps = pa.array(["", *gaps, *map(str.upper, gaps)], pa.large_string())
    shown_in_file: set[Mark] = set()
    undecided: dict[str, set[Mark]] = {}  # the marks that each of the remaining columns shows
    if_point: dict[str, np.ndarray] = {}  # the numbers of some of those, should the mark be a point
    for name, column in columns.items():
        if column.dtype != TEXT:
            continue
        if name in reading.verbatim:
            text = column.str.strip()
            is_filled = text.notna() & ~text.str.lower().isin(["", *gaps])
            columns[name] = text.astype(object).where(is_filled, None)
        elif name in reading.codes:
            columns[name] = tidy_cells(column, gaps)
        elif plain := notation.plain_numbers(column, exact_gaps):
            shown_in_file |= plain.marks
            if plain.is_unclear:
                undecided[name], if_point[name] = set(), plain.values
            else:
                columns[name] = plain.values
        else:
            text, unit = without_unit(tidy_cells(column, gaps), name in reading.measured)
            columns[name] = without_padding(text)
            if unit is not None:
                units[name] = unit
            if (shown := notation.shown_marks(columns[name])) is not None:
                undecided[name] = shown
                shown_in_file |= shown
    for name, shown in undecided.items():
        mark = notation.only(shown) or reading.decimal or notation.only(shown_in_file)
        if mark is None:
            has_both_marks = bool(shown_in_file)
            mark = _usual_mark(columns[name], separator, has_both_marks, reading)
        if mark == "." and name in if_point:
            columns[name] = if_point[name]
        else:
            text = tidy_cells(columns[name], gaps) if name in if_point else columns[name]
            columns[name] = notation.with_plain_numbers(text, mark)
    return columns, units


def _usual_mark(
    text: pd.Series, separator: str | None, has_both_marks: bool, reading: Reading
) -> Mark:
    """Where no cell shows the mark. Semicolons suggest a decimal comma, and commas rule it out.

    In a file that ``has_both_marks`` in other columns, the separator says nothing.
    """
    mark: Mark = "."
    unclear = notation.unclear_cells(text)
    if not has_both_marks:
        if separator == ",":
            return "."
        mark = "," if separator == ";" else "."
        unclear = unclear[~unclear.str.contains(mark, regex=False)]
    is_used = text.name in reading.wanted or not reading.only_wanted
    if len(unclear) and is_used and text.name not in reading.unused:
        raise SurvnetsError(
            f"Column '{text.name}' has numbers that read as thousands or as decimals: "
            f"{named_cells(unclear.head(3))}. Name the decimal mark, with data.decimal=point or "
            "data.decimal=comma."
        )
    return mark
