"""From a raw table to a standardised design matrix without gaps, by what the training rows show."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from survnets.data.design import NUMBER, Design, variables_of
from survnets.data.variable import IS_MISSING, UNSEEN, Variable, is_dropped, warn_of_new_labels
from survnets.errors import SurvnetsError, listing, unknown
from survnets.io.blocks import filled_cells, medians
from survnets.io.columns import as_table, labels, respelt
from survnets.io.spelling import matches
from survnets.outcome import Bools, Floats
from survnets.records import Record
from survnets.settings import Settings

_MOST_DISCRETE_VALUES = 5
_FEWEST_FLAGGED = 20  # gaps, and filled cells, from which to learn what a gap means


class Encoder(Settings, saved_as="encoder"):
    """How a model fills the gaps in its table. The outcome plays no part.

    Args:
        numbers: What fills a gap among numbers.
        categories: What fills a gap among labels. ``hot_deck`` copies the value of the training row
            that is nearest in the other features, and also serves numbers of up to five values.
        group_by: A column whose groups each have a median, mean or mode of their own.
        flag_gaps: Whether a column with 20 or more gaps also gets a 0/1 feature for them.

    Example:
        >>> CoxPH(encoder=Encoder(numbers="mean", group_by="sex"))
    """

    numbers: Literal["median", "mean"] = "median"
    categories: Literal["mode", "hot_deck"] = "mode"
    group_by: str | None = None
    flag_gaps: bool = True

    def learn(self, X: pd.DataFrame) -> "Encoding":
        """The encoding of these training rows. It sets the columns aside that do not vary."""
        self.check()
        group_by = self.group_by and matches([self.group_by], X.columns).get(self.group_by)
        if self.group_by is not None and group_by is None:
            raise unknown("feature to group by named", self.group_by, X.columns)

        variables = variables_of(X)
        values = Design(variables, []).read(X)
        if self.flag_gaps and (flagged := _columns_to_flag(np.isnan(values))):
            flags = [Variable(name, IS_MISSING) for name in X.columns[flagged]]
            variables = variables + flags
            values = np.hstack([values, Design(flags, []).read(X)])
        varies = np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf)
        design = Design.of_variables([variables[index] for index in np.flatnonzero(varies)])
        values = values if varies.all() else np.asfortranarray(values[:, varies])

        fill, group_fill = self._typical(design, values), {}
        if group_by is not None:
            for group, rows in X.groupby(labels(X[group_by]).to_numpy()).indices.items():
                typical = self._typical(design, values[rows])
                group_fill[str(group)] = np.where(np.isnan(typical), fill, typical)
        donated = [
            index
            for index, variable in enumerate(design.variables)
            if self.categories == "hot_deck" and _is_discrete(variable, values[:, index])
        ]
        centre, scale, means = _moments(design, values)
        return Encoding(
            design=design,
            centre=centre,
            scale=scale,
            means=means,
            constant=list(X.columns.difference(design.columns, sort=False)),
            fill=fill,
            group_by=group_by,
            group_fill=group_fill,
            donated=donated,
            # Sorted, so that a file that is ordered by outcome settles no tie between donors.
            donors=values[np.lexsort(values.T)] if donated else values[:0].copy(),
        )

    def _typical(self, design: Design, values: Floats) -> Floats:
        """For each variable, the value that fills a gap; NaN if these rows have none."""
        typical = np.full(values.shape[1], np.nan)
        for columns, seen in filled_cells(values):
            typical[columns] = medians(seen) if self.numbers == "median" else seen.mean(axis=1)
        for index, variable in enumerate(design.variables):
            if variable.levels is not None and len(seen := _filled_in(values[:, index])):
                typical[index] = np.bincount(seen.astype(int)).argmax()
        return typical


class Encoding(Record, saved_as="encoding"):
    """What an ``Encoder`` learnt.

    Attributes:
        design: The features that the columns become.
        centre, scale: For each feature, what standardises it; 0 and 1 for a level or a flag.
        means: Each standardised feature's mean, for a new label or a column that is dropped.
        constant: The columns that do not vary, and are not used.
        fill: For each variable, the value that fills a gap.
        group_by, group_fill: The column of groups, and each group's own ``fill``.
        donated, donors: The variables that a hot deck fills, and the training rows' values.
    """

    design: Design
    centre: Floats
    scale: Floats
    means: Floats
    constant: list[str]
    fill: Floats
    group_by: str | None
    group_fill: dict[str, Floats]
    donated: list[int]
    donors: Floats

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of ``transform``, as in ``age`` or ``stage=III``."""
        return self.design.spelt(equals="=")

    def transform(self, X: Any) -> Floats:
        """The matrix (rows, features). Columns are found by name, and others are ignored."""
        values, unknown_cells = self._values(X)
        matrix = self._standardised(values)
        if unknown_cells.any():
            variables, _ = self.design.first_factors
            np.copyto(matrix, self.means, where=unknown_cells[:, variables])
        return matrix

    def filled(self, X: Any, flags: bool = False) -> pd.DataFrame:
        """The columns of ``X`` that vary, in their own units and without gaps; and any flags."""
        (values, unknown_cells), columns = self._values(X), {}
        for feature, [(index, level)] in enumerate(self.design.parts):
            if level == NUMBER:
                values[unknown_cells[:, index], index] = self.centre[feature] + self.means[feature]
        for variable, column in zip(self.design.variables, values.T, strict=True):
            if variable.levels is not None:
                column = pd.Categorical.from_codes(column.astype(int), variable.levels)
            if flags or variable.function != IS_MISSING:
                columns[variable.label] = column
        return pd.DataFrame(columns, index=range(len(X)))

    def for_formula(self, X: Any, flags: bool = False) -> pd.DataFrame:
        """As ``filled``, with ones for the columns that do not vary, which a formula may name."""
        filled = self.filled(X, flags)
        idle = [name for name in (*self.constant, *self.design.columns) if name not in filled]
        return pd.concat([filled, pd.DataFrame(1.0, filled.index, idle)], axis=1)

    def _values(self, X: Any) -> tuple[Floats, Bools]:
        """Each variable's values without gaps, and where those are a new label's or dropped."""
        X = as_table(X)
        needed = list(self.design.columns)
        if self.group_by is not None and self.group_by not in needed:
            needed.append(self.group_by)
        X = respelt(X, needed)
        if absent := list(pd.Index(needed).difference(X.columns, sort=False)):
            present = f" It has {listing(X.columns, 30)}." if len(X.columns) else ""
            raise SurvnetsError(
                f"The model needs the columns {listing(absent)}, which the table lacks.{present}"
            )

        values = self.design.read(X, allow_new_levels=True)
        unknown_cells = np.zeros(values.shape, bool, order="F")
        dropped = {name for name in X.select_dtypes("category") if is_dropped(X[name])}
        for index, variable in enumerate(self.design.variables):
            if variable.column in dropped:
                unknown_cells[:, index] = True
            elif variable.levels is not None and (is_new := values[:, index] == UNSEEN).any():
                warn_of_new_labels(X[variable.column][is_new])
                unknown_cells[:, index], values[is_new, index] = is_new, np.nan
        gaps = np.isnan(values)
        np.copyto(values, self.fill, where=gaps)
        if self.group_by is not None:
            found = labels(X[self.group_by])
            groups = found.map(matches(found.dropna().unique(), self.group_fill)).to_numpy()
            for group, fill in self.group_fill.items():
                np.copyto(values, fill, where=gaps & (groups == group)[:, None])
        if gaps[:, self.donated].any():
            values = self._hot_deck(values, gaps)
        return values, unknown_cells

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
            takers = filled[gaps[:, index]]
            givers = np.where(np.isnan(donors), self.fill, donors)
            # With the column itself at its usual value on both sides, only the others count.
            takers[:, index] = givers[:, index] = self.fill[index]
            nearest = pairwise_distances_argmin(*map(self._standardised, (takers, givers)))
            values[gaps[:, index], index] = donors[nearest, index]
        return values


def _columns_to_flag(gaps: Bools) -> list[int]:
    """Those with enough gaps. Of columns that are empty in the same rows, only the first."""
    n_gaps = gaps.sum(axis=0)
    first: dict[bytes, int] = {}
    for index in np.flatnonzero(np.minimum(n_gaps, len(gaps) - n_gaps) >= _FEWEST_FLAGGED):
        first.setdefault(gaps[:, index].tobytes(), int(index))
    return list(first.values())


def _moments(design: Design, values: Floats) -> tuple[Floats, Floats, Floats]:
    """The ``centre``, ``scale`` and ``means`` of an encoding. Gaps do not count."""
    average, spread = np.zeros((2, values.shape[1]))
    for columns, seen in filled_cells(values):
        average[columns] = seen.mean(axis=1)
        spread[columns] = seen.std(axis=1)
    positions, levels = design.first_factors
    is_flag = np.array([design.variables[at].function == IS_MISSING for at in positions], bool)
    is_number = (levels == NUMBER) & ~is_flag
    means = np.where(is_flag, average[positions], 0)
    for feature in np.flatnonzero(levels != NUMBER):
        means[feature] = np.mean(_filled_in(values[:, positions[feature]]) == levels[feature])
    centre = np.where(is_number, average[positions], 0)
    return centre, np.where(is_number, spread[positions], 1), means


def _filled_in(column: Floats) -> Floats:
    return column[~np.isnan(column)]


def _is_discrete(variable: Variable, column: Floats) -> bool:
    if variable.levels is not None:
        return True
    return len(np.unique(_filled_in(column))) <= _MOST_DISCRETE_VALUES
