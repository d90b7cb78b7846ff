"""From a file to a table of cells, and from cells to numbers or text."""

import csv
import io
from pathlib import Path

import chardet
import numpy as np
import pandas as pd

from survnets.data.cohort import as_table
from survnets.data.columns import is_categorical, labels, numbers
from survnets.errors import SurvnetsError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_MISSING = ["", "na", "n/a", "nan", "null", "#n/a"]


def read_cells(path: Path) -> pd.DataFrame:
    """A Parquet file with its own types, or a CSV file as text, so that ``007`` stays ``007``."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return as_table(pd.read_parquet(path)).reset_index(drop=True)
        raw = path.read_bytes()
        found = chardet.detect(raw, max_bytes=len(raw), include_encodings=_ENCODINGS)
        text = io.StringIO(raw.decode(found["encoding"] or "utf-8"))
        cells = pd.read_csv(text, header=None, dtype=object, keep_default_na=False)
    except (OSError, ValueError, csv.Error) as error:
        raise SurvnetsError(f"Cannot read {path} as CSV or Parquet: {error}") from None
    cells = cells.apply(lambda column: column.str.strip())
    table = as_table(cells.iloc[1:].set_axis(cells.iloc[0], axis=1).reset_index(drop=True))
    return table.mask(table.apply(lambda column: column.str.lower().isin(_MISSING)))


def typed(column: pd.Series, *, categorical: bool = False) -> pd.Series:
    """Numbers if most cells are numbers, and then a stray cell is an error; otherwise text."""
    if categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return labels(column).rename(column.name)
    if is_categorical(column):
        column = labels(column).rename(column.name)
        if 2 * pd.to_numeric(column, errors="coerce").count() < column.count():
            return column
    return pd.Series(np.asarray(numbers(column)), name=column.name)
