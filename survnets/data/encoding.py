"""From a raw table to a matrix without gaps, by what the training rows show."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from survnets.data.cohort import as_table
from survnets.data.columns import CategoricalColumn, Column, labels, learn_column
from survnets.data.spelling import matches, renaming
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Floats
from survnets.records import Record
from survnets.settings import Settings

_MOST_DISCRETE_VALUES = 5


class Encoder(Settings):
    """How gaps are filled. The outcome plays no part.

    ``numbers`` and ``categories`` name the rule for each kind of column. With ``group_by``, the
    median, mean or mode is that of the row's group in that column. ``hot_deck`` copies the value of
    the training row that is nearest in the other features, and also serves numeric columns of up to
    five distinct values.
    """

    numbers: Literal["median", "mean"] = "median"
    categories: Literal["mode", "hot_deck"] = "mode"
    group_by: str | None = None

    def learn(self, X: pd.DataFrame) -> "Encoding":
        self.check()
        group_by = self.group_by and matches([self.group_by], X.columns).get(self.group_by)
        if self.group_by is not None and group_by is None:
            raise unknown("feature to group by named", self.group_by, X.columns)
        learnt = {name: learn_column(X[name]) for name in X}
        columns = [column for column in learnt.values() if column is not None]
        values = _read(columns, X)
        fill = self._typical(columns, values)
        group_fill = {}
        if group_by is not None:
            for group, rows in X.groupby(labels(X[group_by]).to_numpy()).indices.items():
                typical = self._typical(columns, values[rows])
                group_fill[str(group)] = np.where(np.isnan(typical), fill, typical)
        donated = [
            index
            for index, column in enumerate(columns)
            if self.categories == "hot_deck" and _is_discrete(column, values[:, index])
        ]
        # Sorted, so that a tie between donors is not settled by a file that is ordered by outcome.
        donors = values[np.lexsort(values.T)] if donated else values[:0].copy()
        constant = [name for name, column in learnt.items() if column is None]
        return Encoding(columns, constant, fill, group_by, group_fill, donated, donors)

    def _typical(self, columns: list[Column], values: Floats) -> Floats:
        typical = np.full(len(columns), np.nan)
        for index, column in enumerate(columns):
            seen = values[:, index][~np.isnan(values[:, index])]
            if len(seen) and isinstance(column, CategoricalColumn):
                typical[index] = np.bincount(seen.astype(int)).argmax()
            elif len(seen):
                typical[index] = np.median(seen) if self.numbers == "median" else seen.mean()
        return typical


class Encoding(Record):
    """What an Encoder learnt. ``constant`` names the columns that it has no use for."""

    columns: list[Column]
    constant: list[str]
    fill: Floats
    group_by: str | None
    group_fill: dict[str, Floats]
    donated: list[int]
    donors: Floats

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    def transform(self, X: Any) -> Floats:
        """(rows, features). Columns are found by name, in any letter case; others are ignored."""
        X = as_table(X)
        needed = [column.name for column in self.columns]
        if self.group_by is not None and self.group_by not in needed:
            needed.append(self.group_by)
        X = X.rename(columns=renaming(X.columns, needed))
        if absent := [name for name in needed if name not in X]:
            raise SurvnetsError(
                f"The model needs the columns {listing(absent)}, which the table lacks."
                + f" It has {listing(X.columns, 30)}." * bool(len(X.columns))
            )
        values = _read(self.columns, X)
        gaps = np.isnan(values)
        np.copyto(values, self.fill, where=gaps)
        if self.group_by is not None:
            found = labels(X[self.group_by])
            groups = found.map(matches(found.dropna().unique(), self.group_fill)).to_numpy()
            for group, fill in self.group_fill.items():
                np.copyto(values, fill, where=gaps & (groups == group)[:, None])
        if gaps[:, self.donated].any():
            values = self._hot_deck(values, gaps)
        return self._expand(values)

    def _expand(self, values: Floats) -> Floats:
        matrix, start = np.empty((len(values), len(self.feature_names)), order="F"), 0
        for column, own in zip(self.columns, values.T, strict=True):
            stop = start + len(column.feature_names)
            matrix[:, start:stop] = column.expand(own)
            start = stop
        return matrix

    def _hot_deck(self, filled: Floats, gaps: np.ndarray) -> Floats:
        from sklearn.metrics import pairwise_distances_argmin

        values = filled.copy()
        for index in self.donated:
            if not gaps[:, index].any():
                continue
            donors = self.donors[~np.isnan(self.donors[:, index])]
            # With the column itself at its usual value on both sides, only the others count.
            takers, givers = filled[gaps[:, index]], np.where(np.isnan(donors), self.fill, donors)
            takers[:, index] = givers[:, index] = self.fill[index]
            nearest = pairwise_distances_argmin(self._expand(takers), self._expand(givers))
            values[gaps[:, index], index] = donors[nearest, index]
        return values


def _read(columns: list[Column], X: pd.DataFrame) -> Floats:
    values = np.empty((len(X), len(columns)), order="F")
    for index, column in enumerate(columns):
        values[:, index] = column.read(X[column.name])
    return values


def _is_discrete(column: Column, values: Floats) -> bool:
    n_distinct = len(np.unique(values[~np.isnan(values)]))
    return isinstance(column, CategoricalColumn) or n_distinct <= _MOST_DISCRETE_VALUES
