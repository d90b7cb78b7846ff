"""How one column of a table becomes numbers."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from survnets.errors import SurvnetsError, listing, warn
from survnets.outcome import Floats
from survnets.records import Record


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


def _label(value: Any) -> str:
    return str(int(value)) if types.is_float(value) and value % 1 == 0 else str(value)


def numbers(column: pd.Series) -> Floats:
    """The values as floats, NaN where missing."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(values) & column.notna().to_numpy()).any():
        cells = listing(f"'{column.iloc[row]}' in row {row + 1}" for row in np.flatnonzero(wrong))
        raise SurvnetsError(
            f"Column '{column.name}' must hold finite numbers, but has {cells}. "
            "Correct those cells, or empty them."
        )
    return values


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
        text = labels(column)
        codes = pd.Index(self.levels, dtype=object).get_indexer(text)
        if len(new := text[(codes < 0) & text.notna()].unique()):
            warn(
                f"Column '{self.name}' has levels that the training rows lack, which count as "
                f"missing: {listing(sorted(new))}."
            )
        return np.where(codes < 0, np.nan, codes)

    def expand(self, values: Floats) -> Floats:
        indicators = values[:, None] == np.arange(len(self.levels))
        return indicators[:, int(len(self.levels) == 2) :].astype(float)


Column = NumericColumn | CategoricalColumn


def learn_column(column: pd.Series) -> Column | None:
    """None for a column with fewer than two distinct values, which says nothing."""
    name = str(column.name)
    if is_categorical(column):
        levels = sorted(labels(column).dropna().unique())
        return CategoricalColumn(name, levels) if len(levels) > 1 else None
    values = numbers(column)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return None
    return NumericColumn(name, float(values.mean()), float(values.std()))
