"""Opening a file as text, a workbook, Parquet, or the data file of a statistics program."""

import io
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survnets.errors import SurvnetsError, unknown
from survnets.io import limits
from survnets.io.archives import unpacked
from survnets.io.columns import as_table
from survnets.io.delimited import read_delimited
from survnets.io.notation import TEXT, cell_text
from survnets.io.statistical import READERS, read_statistical
from survnets.io.workbook import is_workbook, read_workbook

_PARQUET = (".parquet", ".pq")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", *_PARQUET, *READERS)


def read_grid(
    path: Path, wanted: Collection[str], sheet: str | None, encoding: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Read the rows below the header as they are stored, and the separator if the file is text.

    Args:
        path: The file.
        wanted: Column names, by which the header and the sheet are found.
        sheet: A workbook's sheet, by name or by its number from 1.
        encoding: The code page of a text file, or None to detect it.
    """
    try:
        limits.require_within(limits.FILE_BYTES, path.stat().st_size, "The file", "bytes")
        raw = path.read_bytes()
    except OSError as error:
        if not path.exists() and path.parent.is_dir() and (tables := _tables_in(path.parent)):
            raise unknown(f"file in {path.parent.absolute()} called", path.name, tables) from None
        raise SurvnetsError(f"Cannot read {path} ({error.strerror}). Check its path.") from None
    raw, name = unpacked(raw, path, _TABLE_SUFFIXES)
    suffix = name.suffix.lower()
    if not raw:
        raise SurvnetsError("The file is empty. Export it again.")
    if is_workbook(raw):
        return read_workbook(raw, wanted, sheet), None
    if suffix in _PARQUET:
        return _read_parquet(raw), None
    if suffix in READERS:
        return frame_grid(read_statistical(raw, suffix, encoding)), None
    return read_delimited(raw, wanted, encoding)


def _tables_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if path.suffix.lower() in _TABLE_SUFFIXES)


def _read_parquet(raw: bytes) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(io.BytesIO(raw))
        size = file.metadata.num_rows * file.metadata.num_columns
        limits.require_within(limits.CELLS, size, "The table", "cells")
        grid = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise SurvnetsError(f"The file is no readable Parquet ({error}). Save it again.") from None
    return frame_grid(grid)


def frame_grid(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a DataFrame the form that ``read_grid`` returns. A named index becomes a column."""
    grid = as_table(frame.reset_index(drop=not any(frame.index.names)))
    for name in grid.select_dtypes([object, "string"]):
        grid[name] = grid[name].map(cell_text, na_action="ignore").astype(TEXT).fillna("")
    return grid
