"""How one column of a table is read as numbers, or as positions among its levels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing, warn
from survnets.io.columns import distinct_labels, labels, numbers
from survnets.io.spelling import DASHES, MISSING, in_order, matches
from survnets.outcome import Bools, Floats
from survnets.records import Record

FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "I": np.positive,
}
CATEGORIES = ("C", "factor", "strata")
OPERATORS: dict[str, Callable[[Floats, float], Any]] = {
    "**": np.power,
    ">=": np.greater_equal,
    "<=": np.less_equal,
    "^": np.power,
    ">": np.greater,
    "<": np.less,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
}
IS_MISSING = "missing"  # the function of a variable that flags a column's gaps
UNSEEN = -1  # the position of a level that the variable lacks

# The type of a column that a later table has dropped. Its cells are empty, but say nothing by that.
DROPPED = pd.CategoricalDtype(["(dropped)"])


class Variable(Record, saved_as="variable"):
    """``function(column operator operand)``, where only the column is required.

    A category has ``levels``, of which the first is the baseline. A restricted cubic spline of the
    number has ``knots``: as the formula gives them, or else ``n_knots`` that a design learns.
    """

    column: str
    function: str = ""
    operator: str = ""
    operand: float = 0.0
    levels: list[str] | None = None
    n_knots: int = 0
    knots: list[float] | None = None

    @property
    def label(self) -> str:
        """The variable as a formula writes it, such as ``log(age+1)`` or ``rcs(age, 4)``."""
        return f"rcs({self.inner_label}, {self.n_knots})" if self.n_knots else self.inner_label

    @property
    def inner_label(self) -> str:
        """The label without any spline around it."""
        inner = self.column + (f"{self.operator}{self.operand:.12g}" if self.operator else "")
        return f"{self.function}({inner})" if self.function else inner

    def read(self, X: pd.DataFrame, *, allow_new_levels: bool = False) -> Floats:
        """Each row's number, or its position among the levels; NaN where the cell is empty.

        A level that the variable lacks is refused or, if allowed, is ``UNSEEN``.
        """
        column = X[self.column]
        if self.function == IS_MISSING:
            return _gaps(column).astype(float)
        if self.levels is not None:
            return self._positions(column, self.levels, allow_new_levels)
        values = numbers(column)
        return self._transformed(values) if self.function else values

    def _positions(self, column: pd.Series, levels: list[str], allow_new_levels: bool) -> Floats:
        codes, cells = pd.factorize(column)
        found = list(labels(pd.Series(cells)))
        known = matches(found, levels)
        new = in_order(label for label in set(found) - set(known) if not _is_gap(label))
        if new and not allow_new_levels:
            raise SurvnetsError(
                f"Column '{self.column}' has levels that the fit has not seen: {listing(new)}. "
                f"Use one of: {listing(levels)}."
            )
        by_level = {level: index for index, level in enumerate(levels)}
        by_label = {label: by_level[level] for label, level in known.items()}
        by_label |= dict.fromkeys(new, UNSEEN)
        positions = [by_label.get(label, np.nan) for label in found]
        return np.array([*positions, np.nan])[codes]  # an empty cell has the code -1

    def _transformed(self, given: Floats) -> Floats:
        values = given
        with np.errstate(all="ignore"):
            if self.operator:
                values = OPERATORS[self.operator](values, self.operand).astype(float)
            values = FUNCTIONS[self.function](values)
        if (undefined := ~np.isfinite(values) & ~np.isnan(given)).any():
            examples = listing(f"{value:g}" for value in np.unique(given[undefined]))
            raise SurvnetsError(
                f"{self.label} has no finite value for {undefined.sum()} rows, where "
                f"'{self.column}' is {examples}. Change the transform, as in "
                f"log({self.column} + 1), or leave those rows out."
            )
        return np.where(np.isnan(given), np.nan, values)


def is_dropped(column: pd.Series) -> bool:
    """Whether a column only stands in for one that the table has dropped."""
    return isinstance(column.dtype, pd.CategoricalDtype) and column.dtype == DROPPED


def warn_of_new_labels(cells: pd.Series) -> None:
    """Tell of these cells, if there are any, whose labels training lacked."""
    if len(cells):
        warn(
            f"Column '{cells.name}' has levels that the training rows lack, which get the average "
            f"over the others: {listing(distinct_labels(cells))}."
        )


def _is_gap(label: str) -> bool:
    return label.lower() in (*MISSING, *DASHES)


def _gaps(column: pd.Series) -> Bools:
    if column.dtype.kind in "fiub":
        return column.isna().to_numpy()
    codes, cells = pd.factorize(column)
    return np.array([*(_is_gap(str(cell)) for cell in cells), True])[codes]
