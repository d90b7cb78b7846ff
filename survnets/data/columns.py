"""How one column of a table becomes numbers."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from survnets.data import limits
from survnets.data.spelling import DASHES, MISSING, NO_NUMBER, in_order, matches
from survnets.errors import SurvnetsError, listing, named_cells, warn
from survnets.outcome import Bools, Floats
from survnets.records import Record

FEW_LEVELS = 12

_GAPS = {*MISSING, *DASHES}
_QUANTITY = re.compile(r"(?:[^\w\s]{1,3} ?)?\d[\d.,' ]*(?:[^\d\s]\D{0,11}\d?)?")


def is_categorical(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        raise SurvnetsError(
            f"Column '{column.name}' holds dates or durations. Turn it into a number, such as an "
            "age or a year, or leave it out."
        )
    return types.is_bool_dtype(column) or not types.is_numeric_dtype(column)


def labels(column: pd.Series) -> pd.Series:
    """The values as text, or None. A code reads the same whether it is stored as 2, 2.0 or "2"."""
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(_label, values), None], dtype=object)[codes], dtype=object)


def distinct_labels(column: pd.Series) -> list[str]:
    return in_order(labels(column.drop_duplicates()).dropna().unique())


def _label(value: Any) -> str:
    return str(int(value)) if types.is_float(value) and value % 1 == 0 else str(value)


def numbers(column: pd.Series) -> Floats:
    """The values as floats, NaN where missing."""
    values, is_stray = _read_numbers(column)
    if (wrong := is_stray | np.isinf(values)).any():
        raise _strays(column[wrong])
    return values


def typed(column: pd.Series, *, categorical: bool = False) -> pd.Series:
    """Numbers if most cells are numbers, and then a stray cell is an error; otherwise text."""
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
    if is_stray.any() and not n_numbers:
        cells = named_cells(column[is_stray].head(3))
        raise SurvnetsError(
            f"Column '{column.name}' must hold numbers alone, but has {cells}, and so on. Remove "
            "the unit or sign or, if it holds codes, add it to data.categorical."
        )
    if is_stray.any():
        raise _strays(column[is_stray], " If it holds codes, add it to data.categorical.")
    return pd.Series(numbers(column), name=column.name)


def is_whole(values: ArrayLike) -> bool:
    floats = np.asarray(values, dtype=float)
    return bool((floats == np.round(floats)).all())


def holds_quantities(column: pd.Series) -> bool:
    """Whether cells such as ``12 mg`` or ``<0.5`` take too many values to be levels."""
    distinct = labels(column.dropna().drop_duplicates().head(1000))
    n_quantities = sum(bool(_QUANTITY.fullmatch(cell)) for cell in distinct)
    is_many = n_quantities > min(FEW_LEVELS, max(column.count() / 2, 4))
    return is_many and 2 * n_quantities >= len(distinct)


def _levels(column: pd.Series) -> pd.Series:
    _check_levels(column.name, column.nunique())
    return labels(column).rename(column.name)


def _check_levels(name: Any, n_levels: int) -> None:
    remedy = "Merge the rare ones, or leave it out with data.drop."
    limits.require_within(limits.LEVELS, n_levels, f"Column '{name}'", "levels", remedy)


def _read_numbers(column: pd.Series) -> tuple[Floats, Bools]:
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
        f"empty those cells, and remove any row of units, totals or notes.{remedy}"
    )


class NumericColumn(Record):
    """Standardised by the training rows' mean and standard deviation."""

    name: str
    mean: float
    scale: float

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    def read(self, column: pd.Series) -> Floats:
        return numbers(column)

    def expand(self, values: Floats) -> Floats:
        return (values[:, None] - self.mean) / self.scale


class CategoricalColumn(Record):
    """One 0/1 feature for each level, in sorted order; two levels need only the second."""

    name: str
    levels: list[str]

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[len(self.levels) == 2 :]]

    def read(self, column: pd.Series) -> Floats:
        """Each row's position among the levels; NaN for a missing or new level."""
        codes, cells = pd.factorize(column)
        found = [_label(cell) for cell in cells]
        known = matches(found, self.levels)
        if new := [own for own in found if own not in known and own.lower() not in _GAPS]:
            warn(
                f"Column '{self.name}' has levels that the training rows lack, which count as "
                f"missing: {listing(in_order(new))}."
            )
        position = {level: index for index, level in enumerate(self.levels)}
        positions = [position[known[own]] if own in known else np.nan for own in found]
        return np.array([*positions, np.nan])[codes]

    def expand(self, values: Floats) -> Floats:
        indicators = values[:, None] == np.arange(len(self.levels))
        return indicators[:, int(len(self.levels) == 2) :].astype(float)


Column = NumericColumn | CategoricalColumn


def learn_column(column: pd.Series) -> Column | None:
    """None for a column with fewer than two distinct values, which says nothing."""
    name = str(column.name)
    if is_categorical(column):
        levels = distinct_labels(column)
        _check_levels(name, len(levels))
        return CategoricalColumn(name, levels) if len(levels) > 1 else None
    values = numbers(column)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return None
    return NumericColumn(name, float(values.mean()), float(values.std()))
