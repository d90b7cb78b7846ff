"""From a file to a table of cells that are as a clean file has them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survnets.errors import SurvnetsError, named_cells
from survnets.io import limits, notation
from survnets.io.columns import as_table
from survnets.io.formats import frame_grid, read_grid
from survnets.io.margins import refuse_totals, refuse_units
from survnets.io.notation import TEXT, Mark
from survnets.io.spelling import DASHES, MISSING, renaming, tidy

UNNAMED = "unnamed column "


@dataclass(frozen=True)
class Reading:
    """How a file is to be read. ``wanted`` names find the header, and respell it.

    ``codes`` are never taken for numbers, and ``identifier`` also keeps its letter case. Doubt
    about a decimal mark matters only in the columns that are not ``unused``.
    """

    wanted: Collection[str] = ()
    codes: Collection[str] = ()
    identifier: str | None = None
    unused: Collection[str] = ()
    only_wanted: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: Mark | None = None
    missing: Sequence[str] | None = None


def read_cells(origin: Path | pd.DataFrame, reading: Reading | None = None) -> pd.DataFrame:
    """Columns of numbers or of text, without empty rows. ``007`` stays text."""
    reading = reading or Reading()
    try:
        if isinstance(origin, Path):
            grid, separator = read_grid(origin, reading.wanted, reading.sheet, reading.encoding)
        else:
            grid, separator = frame_grid(origin), None
        cells = _cleaned(_named(grid, reading.wanted), separator, reading)
        refuse_units(cells)
        refuse_totals(cells)
    except SurvnetsError as error:
        if isinstance(origin, Path):
            raise SurvnetsError(f"{origin.name}: {error}") from None
        raise
    return cells


def _named(grid: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """Without empty rows, and without the empty columns that have no name."""
    limits.require_within(limits.COLUMNS, grid.shape[1], "The table", "columns", limits.SMALLER)
    columns, names, is_filled = [], [], np.zeros(len(grid), bool)
    for position, (name, column) in enumerate(grid.items(), start=1):
        has_value = _is_filled(column)
        if (name := tidy(str(name))) or has_value.any():
            columns.append(column)
            names.append(name or f"{UNNAMED}{position}")
            is_filled |= has_value
    if not is_filled.any():
        raise SurvnetsError("The table has no rows below its header. Export it again.")
    table = pd.concat(columns, axis=1).set_axis(names, axis=1)
    table = table if is_filled.all() else table[is_filled].reset_index(drop=True)
    return as_table(table).rename(columns=renaming(names, wanted))


def _is_filled(column: pd.Series) -> np.ndarray:
    if column.dtype != TEXT:
        return column.notna().to_numpy()
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(pa.array(column.array)))) > 0


def _tidied(text: pd.Series) -> pd.Series:
    text = text.fillna("").str.strip()
    is_plain = pc.ascii_is_printable(pa.array(text)).to_numpy(zero_copy_only=False)
    if (is_untidy := ~is_plain | text.str.contains("  ", regex=False)).any():
        odd = text[is_untidy]
        text = text.mask(is_untidy, odd.map({cell: tidy(cell) for cell in odd.unique()}))
    return text.mask(text == "")


def _cleaned(grid: pd.DataFrame, separator: str | None, reading: Reading) -> pd.DataFrame:
    spellings = MISSING if reading.missing is None else [own.lower() for own in reading.missing]
    gaps = pa.array(["", *spellings, *map(str.upper, spellings)], pa.large_string())
    columns, texts, shown = dict(grid.items()), {}, {}
    for name, column in columns.items():
        if column.dtype != TEXT:
            continue
        if name not in reading.codes and (plain := notation.plain_numbers(column, gaps)):
            columns[name], shown[name] = plain
            continue
        text = _tidied(column)
        texts[name] = text = text.mask(text.str.lower().isin(spellings))
        if name not in reading.codes and (marks := notation.shown_marks(text)) is not None:
            shown[name] = marks
    in_file = {mark for marks in shown.values() for mark in marks}
    for name, text in texts.items():
        if name in shown:
            mark = notation.only(shown[name]) or reading.decimal or notation.only(in_file)
            if mark is None:
                mark = _usual_mark(text, None if in_file else separator or "", reading)
            text = notation.with_plain_numbers(text, mark)
        if text.dtype == TEXT:
            text = text if name == reading.identifier else _with_one_spelling(text)
            text = pd.Series(text.to_numpy(object, na_value=None), dtype=object)
        columns[name] = text
    cells = pd.DataFrame(columns)
    codes = pd.to_numeric(pd.Series(spellings, dtype=object), errors="coerce").dropna()
    if len(codes):  # such as -99, also where a workbook or Parquet file stores it as a number
        for name in cells.select_dtypes("number"):
            cells[name] = cells[name].mask(cells[name].isin(codes))
    return cells


def _usual_mark(text: pd.Series, separator: str | None, reading: Reading) -> Mark:
    """Where no cell shows the mark. Semicolons suggest a decimal comma, and commas rule it out."""
    unclear = notation.unclear_cells(text)
    mark: Mark = "," if separator == ";" else "."
    if separator not in (",", None):
        unclear = unclear[~unclear.str.contains(mark, regex=False)]
    is_used = text.name in reading.wanted or not reading.only_wanted
    if len(unclear) and separator != "," and is_used and text.name not in reading.unused:
        raise SurvnetsError(
            f"Column '{text.name}' has numbers that read as thousands or as decimals: "
            f"{named_cells(unclear.head(3))}. Name the decimal mark, with data.decimal=point or "
            "data.decimal=comma."
        )
    return mark


def _with_one_spelling(text: pd.Series) -> pd.Series:
    """Labels that differ in letter case alone take the commonest spelling."""
    spelt = text.dropna().drop_duplicates()
    lower = spelt.str.lower()
    is_dash, n_labels = lower.isin(DASHES), lower.nunique()
    # Beside a plus, or beside one other label, a dash says "negative" or "no".
    if (
        is_dash.any()
        and n_labels - is_dash.sum() > 1
        and not lower.str.contains("+", regex=False).any()
    ):
        text = text.mask(text.isin(DASHES))
    # Where case is all that differs, as in the genotypes AA, Aa and aa, it has a meaning.
    if n_labels in (1, len(lower)):
        return text
    table = pd.DataFrame({"spelt": spelt, "lower": lower, "n": spelt.map(text.value_counts())})
    table = table.sort_values(["n", "spelt"], ascending=False)
    commonest = table.groupby("lower")["spelt"].transform("first")
    return text.map(dict(zip(table["spelt"], commonest, strict=True))).astype(TEXT)
