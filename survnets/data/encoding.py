"""From a raw table to a standardised design matrix without gaps, by what the training rows show."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from survnets.data.design import Design, variable_of
from survnets.data.variable import Variable
from survnets.errors import SurvnetsError, listing, unknown
from survnets.io.columns import as_table, labels
from survnets.io.spelling import matches, renaming
from survnets.outcome import Bools, Floats
from survnets.records import Record
from survnets.settings import Settings

_MOST_DISCRETE_VALUES = 5


class Encoder(Settings, saved_as="encoder"):
    """How a model fills the gaps in its table. The outcome plays no part.

    Args:
        numbers: What fills a gap among numbers.
        categories: What fills a gap among labels. ``hot_deck`` copies the value of the training row
            that is nearest in the other features, and also serves numbers of up to five values.
        group_by: A column whose groups each have a median, mean or mode of their own.
    """

    numbers: Literal["median", "mean"] = "median"
    categories: Literal["mode", "hot_deck"] = "mode"
    group_by: str | None = None

    def learn(self, X: pd.DataFrame) -> "Encoding":
        """The encoding of these training rows. It sets the columns aside that do not vary."""
        self.check()
        group_by = self.group_by and matches([self.group_by], X.columns).get(self.group_by)
        if self.group_by is not None and group_by is None:
            raise unknown("feature to group by named", self.group_by, X.columns)

        variables = [variable_of(column) for _, column in X.items()]
        values = Design(variables, []).read(X)
        varies = np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf)
        design = Design.of_variables([variables[index] for index in np.flatnonzero(varies)])
        values = values if varies.all() else np.asfortranarray(values[:, varies])

        seen = _filled_in(values)
        fill, group_fill = self._typical(design, seen), {}
        if group_by is not None:
            for group, rows in X.groupby(labels(X[group_by]).to_numpy()).indices.items():
                typical = self._typical(design, _filled_in(values[rows]))
                group_fill[str(group)] = np.where(np.isnan(typical), fill, typical)
        donated = [
            index
            for index, variable in enumerate(design.variables)
            if self.categories == "hot_deck" and _is_discrete(variable, seen[index])
        ]
        centre, scale = np.zeros(len(design.parts)), np.ones(len(design.parts))
        for feature, [(index, _)] in enumerate(design.parts):
            if design.variables[index].levels is None:
                centre[feature], scale[feature] = seen[index].mean(), seen[index].std()
        return Encoding(
            design=design,
            centre=centre,
            scale=scale,
            constant=list(X.columns[~varies]),
            fill=fill,
            group_by=group_by,
            group_fill=group_fill,
            donated=donated,
            # Sorted, so that a file that is ordered by outcome settles no tie between donors.
            donors=values[np.lexsort(values.T)] if donated else values[:0].copy(),
        )

    def _typical(self, design: Design, columns: list[Floats]) -> Floats:
        typical = np.full(len(columns), np.nan)
        for index, (variable, seen) in enumerate(zip(design.variables, columns, strict=True)):
            if len(seen) and variable.levels is not None:
                typical[index] = np.bincount(seen.astype(int)).argmax()
            elif len(seen):
                typical[index] = np.median(seen) if self.numbers == "median" else seen.mean()
        return typical


class Encoding(Record, saved_as="encoding"):
    """What an ``Encoder`` learnt.

    Attributes:
        design: The features that the columns become.
        centre, scale: For each feature, what standardises it; 0 and 1 for a level.
        constant: The columns that do not vary, and are not used.
        fill: For each variable, the value that fills a gap.
        group_by, group_fill: The column of groups, and each group's own ``fill``.
        donated, donors: The variables that a hot deck fills, and the training rows' values.
    """

    design: Design
    centre: Floats
    scale: Floats
    constant: list[str]
    fill: Floats
    group_by: str | None
    group_fill: dict[str, Floats]
    donated: list[int]
    donors: Floats

    @property
    def feature_names(self) -> list[str]:
        return self.design.spelt(equals="=")

    def transform(self, X: Any) -> Floats:
        """The matrix (rows, features). Columns are found by name, and others are ignored."""
        return self._standardised(self._values(X))

    def filled(self, X: Any) -> pd.DataFrame:
        """The columns of ``X`` that vary, in their own units, without gaps or new levels."""
        columns = {}
        for variable, values in zip(self.design.variables, self._values(X).T, strict=True):
            if variable.levels is not None:
                values = pd.Categorical.from_codes(values.astype(int), variable.levels)
            columns[variable.column] = values
        return pd.DataFrame(columns, index=range(len(X)))

    def _values(self, X: Any) -> Floats:
        X = as_table(X)
        needed = list(self.design.columns)
        if self.group_by is not None and self.group_by not in needed:
            needed.append(self.group_by)
        X = X.rename(columns=renaming(X.columns, needed))
        if absent := [name for name in needed if name not in X]:
            present = f" It has {listing(X.columns, 30)}." if len(X.columns) else ""
            raise SurvnetsError(
                f"The model needs the columns {listing(absent)}, which the table lacks.{present}"
            )

        values = self.design.read(X, allow_new_levels=True)
        gaps = np.isnan(values)
        np.copyto(values, self.fill, where=gaps)
        if self.group_by is not None:
            found = labels(X[self.group_by])
            groups = found.map(matches(found.dropna().unique(), self.group_fill)).to_numpy()
            for group, fill in self.group_fill.items():
                np.copyto(values, fill, where=gaps & (groups == group)[:, None])
        return self._hot_deck(values, gaps) if gaps[:, self.donated].any() else values

    def _standardised(self, values: Floats) -> Floats:
        matrix = self.design.expand(values)
        matrix -= self.centre
        matrix /= self.scale
        return matrix

    def _hot_deck(self, filled: Floats, gaps: Bools) -> Floats:
        from sklearn.metrics import pairwise_distances_argmin

        values = filled.copy()
        for index in self.donated:
            if not gaps[:, index].any():
                continue
            donors = self.donors[~np.isnan(self.donors[:, index])]
            takers, givers = filled[gaps[:, index]], np.where(np.isnan(donors), self.fill, donors)
            # With the column itself at its usual value on both sides, only the others count.
            takers[:, index] = givers[:, index] = self.fill[index]
            nearest = pairwise_distances_argmin(*map(self._standardised, (takers, givers)))
            values[gaps[:, index], index] = donors[nearest, index]
        return values


def _filled_in(values: Floats) -> list[Floats]:
    """Each column without its gaps."""
    return [column[~np.isnan(column)] for column in values.T]


def _is_discrete(variable: Variable, seen: Floats) -> bool:
    return variable.levels is not None or len(np.unique(seen)) <= _MOST_DISCRETE_VALUES
