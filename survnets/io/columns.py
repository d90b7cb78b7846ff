"""The kind of a column, and its cells as numbers or as labels."""

import re
from collections.abc import Iterable
from typing import Any

import narwhals
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from survnets.errors import SurvnetsError, listing, named_cells
from survnets.io import limits
from survnets.io.spelling import NO_NUMBER, in_order, renaming

FEW_LEVELS = 12

_QUANTITY = re.compile(r"(?:[^\w\s(\[]{1,3} ?)?\d[\d.,' ]*(?:[^\d\s]\D{0,11}\d?)?")


def is_categorical(column: pd.Series) -> bool:
    """Tell whether a column holds levels rather than numbers. Dates are refused."""
    if column.dtype.kind in "mM":
        raise SurvnetsError(
            f"Column '{column.name}' holds dates or durations. Turn it into a number, such as an "
            "age or a year, or leave it out."
        )
    return types.is_bool_dtype(column) or not types.is_numeric_dtype(column)


def labels(column: pd.Series) -> pd.Series:
    """Write the values as text or None, indexed from 0. 2, 2.0 and "2" give the same label."""
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(label_of, values), None], dtype=object)[codes], dtype=object)


def distinct_labels(column: pd.Series) -> list[str]:
    """List a column's levels, baseline first: as a Categorical declares them, or else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        held = column.cat.remove_unused_categories().cat.categories
        return list(dict.fromkeys(map(label_of, held)))
    return in_order(labels(column.drop_duplicates()).dropna().unique())


def label_of(value: Any) -> str:
    """Write one value as ``labels`` does."""
    return str(int(value)) if types.is_float(value) and value % 1 == 0 else str(value)


def numbers(column: pd.Series) -> np.ndarray:
    """Read the values as floats, NaN where missing. Text and infinities are refused."""
    values, is_stray = _read_numbers(column)
    if (wrong := is_stray | np.isinf(values)).any():
        raise _strays(column[wrong])
    return values


def typed(column: pd.Series, *, categorical: bool = False) -> pd.Series:
    """Read a column as numbers if most cells are numbers, and otherwise as labels.

    Args:
        column: The cells. Among numbers, any other cell is refused.
        categorical: Read labels, even if they look like numbers.
    """
    if categorical or isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return _levels(column)
    if not is_categorical(column):
        return pd.Series(numbers(column), name=column.name)
    values, is_stray = _read_numbers(column)
    distinct = np.unique(values[~np.isnan(values)])
    is_count = len(distinct) <= FEW_LEVELS and is_whole(distinct)
    if is_count and len(distinct):  # beside 1, 2 and 3, "none" is no gap
        is_stray |= (labels(column).str.lower() == "none").to_numpy()
    n_numbers = np.count_nonzero(~np.isnan(values))
    if not (n_numbers >= max(is_stray.sum(), 1) or holds_quantities(column)):
        return _levels(column)
    if is_stray.any():
        raise _strays(column[is_stray], " If it holds codes, add it to data.categorical.")
    return pd.Series(numbers(column), name=column.name)


def is_whole(values: ArrayLike) -> bool:
    """Tell whether all values are whole numbers."""
    floats = np.asarray(values, dtype=float)
    return bool((floats == np.round(floats)).all())


def holds_quantities(column: pd.Series) -> bool:
    """Tell whether cells such as ``12 mg`` or ``<0.5`` take too many values to be levels."""
    distinct = labels(column.dropna().drop_duplicates().head(1000))
    n_quantities = sum(bool(_QUANTITY.fullmatch(cell)) for cell in distinct)
    is_many = n_quantities > min(FEW_LEVELS, max(column.count() / 2, 4))
    return is_many and 2 * n_quantities >= len(distinct)


def _levels(column: pd.Series) -> pd.Series:
    require_few_levels(column.name, column.nunique())
    text = labels(column).rename(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return text.astype(pd.CategoricalDtype(distinct_labels(column)))
    return text


def require_few_levels(name: Any, n_levels: int) -> None:
    """Refuse the column ``name`` if it has more levels than the limit."""
    remedy = "Merge the rare ones, or leave it out with data.drop."
    limits.require_within(limits.LEVELS, n_levels, f"Column '{name}'", "levels", remedy)


def _read_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and where a cell is neither a number nor a word for a gap."""
    if types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    codes, cells = pd.factorize(column)
    distinct = pd.Series(np.asarray(cells, dtype=object), dtype=object)
    values = pd.to_numeric(distinct, errors="coerce").to_numpy(float, na_value=np.nan)
    is_stray = np.isnan(values)
    is_stray[is_stray] = [str(cell).strip().lower() not in NO_NUMBER for cell in distinct[is_stray]]
    return np.append(values, np.nan)[codes], np.append(is_stray, False)[codes]


def _strays(cells: pd.Series, remedy: str = "") -> SurvnetsError:
    return SurvnetsError(
        f"Column '{cells.name}' must hold finite numbers, but has {named_cells(cells)}. Correct or "
        f"empty those cells, and remove any unit and any row of units, totals or notes.{remedy}"
    )


def as_pandas(X: Any) -> Any:
    """Turn a polars or Arrow frame into a DataFrame, and leave anything else as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    return frame.to_pandas() if isinstance(frame, narwhals.DataFrame) else X


def as_table(X: Any) -> pd.DataFrame:
    """Make a DataFrame with distinct text column names; an array's are ``x0``, ``x1``, ..."""
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise SurvnetsError("X must be a table of rows and columns, even for one patient.")
        X = pd.DataFrame(X).add_prefix("x")
    X = X.infer_objects()
    X.columns = X.columns.map(str)
    require_distinct_names(X.columns)
    return X


def require_distinct_names(names: pd.Index) -> None:
    """Refuse a table in which two columns have one name."""
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise SurvnetsError(f"Several columns are named {repeated}. Give each its own name.")


def respelt(X: pd.DataFrame, wanted: Iterable[str]) -> pd.DataFrame:
    """Give the ``wanted`` columns that spelling. If all have it, this is ``X`` and no copy."""
    return X.rename(columns=names) if (names := renaming(X.columns, wanted)) else X
