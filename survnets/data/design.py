"""The one design matrix: the numeric columns that models and analyses make of a table."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.formula import parse_formula
from survnets.data.splines import FEWEST_KNOTS, default_knots, nonlinear_term
from survnets.data.variable import CATEGORIES, FUNCTIONS, IS_MISSING, Variable
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io.blocks import categorical_columns, number_block
from survnets.io.columns import as_table, distinct_labels, is_categorical, require_few_levels
from survnets.outcome import Bools, Floats, Ints
from survnets.records import Record

# A variable's position, and then one of its levels, a spline's nonlinear term from 1, or NUMBER.
Factor = tuple[int, int]
NUMBER = -1

_MOST_LEVELS = 20


class Design(Record, saved_as="design"):
    """The columns of a design matrix, without an intercept.

    Each of ``parts`` is one column: the product of some factors, each a number, a term of its
    spline, or a 0/1 for one level of a category. A category's first level is its baseline: see
    ``distinct_labels``.
    """

    variables: list[Variable]
    parts: list[list[Factor]]

    @classmethod
    def learn(
        cls,
        formula: str | None,
        X: pd.DataFrame,
        *,
        strata: bool = False,
        used: Bools | None = None,
    ) -> Self:
        """The design of a formula, named and coded as in R, with the levels of the complete rows.

        As in R, a spline's knots come from all rows that have its column.

        Args:
            formula: The predictors, as in ``age * sex + log(bilirubin)``. None means all columns.
            X: The table.
            strata: Whether to admit ``strata(column)``, which gives no column of its own.
            used: The rows that will be fitted, if those are fewer than the complete ones.
        """
        X = as_table(X)
        variables, terms = parse_formula(formula, list(X.columns))
        design = cls(variables, [])
        if design.strata_columns and not strata:
            raise SurvnetsError("Only a Cox model takes strata(). Use the column itself.")
        rows = X[design.complete_rows(X) if used is None else used]
        if len(X) and not len(rows):
            gaps = X[design.columns].isna().sum().sort_values(ascending=False)
            counts = listing(f"{name} lacks {count}" for name, count in gaps[gaps > 0].items())
            raise SurvnetsError(f"No row is complete ({counts}). Leave out the emptiest columns.")
        variables = [_with_levels(variable, rows[variable.column]) for variable in variables]
        variables = [_with_knots(variable, X) for variable in variables]
        return cls(variables, _coded_as_in_r(terms, variables))

    @classmethod
    def of_variables(cls, variables: list[Variable]) -> Self:
        """Main effects in which a baseline has a column too, so that a penalty favours no level.

        Two levels still share one column.
        """
        parts = []
        for position, variable in enumerate(variables):
            n_levels = len(variable.levels or ())
            if n_levels == 0:
                levels = [NUMBER]
            elif n_levels == 2:
                levels = [1]
            else:
                levels = list(range(n_levels))
            parts += [[(position, level)] for level in levels]
        return cls(variables, parts)

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that the design uses."""
        return list(dict.fromkeys(variable.column for variable in self.variables))

    @cached_property
    def first_factors(self) -> tuple[Ints, Ints]:
        """For each of the ``parts``, the position and the level of its first factor."""
        positions, levels = (np.array([part[0][at] for part in self.parts], int) for at in (0, 1))
        return positions, levels

    @cached_property
    def _inputs(self) -> tuple[pd.Index, Bools, Bools]:
        """Each variable's column, whether it takes the numbers as they are, and if it is a flag."""
        return (
            pd.Index([variable.column for variable in self.variables], dtype=object),
            np.array([not v.function and v.levels is None for v in self.variables], bool),
            np.array([variable.function == IS_MISSING for variable in self.variables], bool),
        )

    @property
    def strata_columns(self) -> list[str]:
        """The columns within ``strata()``."""
        return [variable.column for variable in self.variables if variable.function == "strata"]

    @property
    def names(self) -> list[str]:
        """Each column's name as in R, such as ``age:sexmale``, or ``age'`` in a spline."""
        return self.spelt(equals="")

    @property
    def captions(self) -> dict[str, str]:
        """Each name as a figure shows it, such as ``sex = male``."""
        captions = self.spelt(equals=" = ", times=" \N{MULTIPLICATION SIGN} ")
        return dict(zip(self.names, captions, strict=True))

    def spelt(self, equals: str, times: str = ":") -> list[str]:
        """Each column's name, with these signs before a level and between factors."""

        def name(position: int, level: int) -> str:
            variable = self.variables[position]
            if variable.knots:
                return variable.inner_label + ("" if level == NUMBER else "'" * level)
            return variable.label + (equals + variable.levels[level] if variable.levels else "")

        return [times.join(name(*factor) for factor in part) for part in self.parts]

    @property
    def terms(self) -> list[str]:
        """The term that each column belongs to, such as ``age:sex``."""
        return [":".join(self.variables[at].label for at, _ in part) for part in self.parts]

    @property
    def is_baseline(self) -> Bools:
        """For each column, whether it is the main effect of a category's baseline."""
        return np.array([len(part) == 1 and part[0][1] == 0 for part in self.parts], bool)

    @property
    def is_spline(self) -> Bools:
        """For each column, whether it is part of a spline, and so means nothing by itself."""
        splines = {position for position, variable in enumerate(self.variables) if variable.knots}
        return np.array([any(at in splines for at, _ in part) for part in self.parts], bool)

    @property
    def is_nonlinear(self) -> Bools:
        """For each column, whether it is what a spline adds to a straight line."""

        def is_curved(position: int, level: int) -> bool:
            return self.variables[position].knots is not None and level != NUMBER

        return np.array([any(is_curved(*factor) for factor in part) for part in self.parts], bool)

    def complete_rows(self, X: pd.DataFrame) -> Bools:
        """For each row, whether it has a value in every column that the design uses."""
        return self.checked(X)[self.columns].notna().all(axis=1).to_numpy(bool)

    def matrix(self, X: pd.DataFrame) -> Floats:
        """The matrix (rows, names), with NaN where a cell is empty."""
        return self.expand(self.read(self.checked(X)))

    def read(self, X: pd.DataFrame, *, allow_new_levels: bool = False) -> Floats:
        """The values (rows, variables), as ``Variable.read`` gives them."""
        names, is_number, is_flag = self._inputs
        values, is_plain = number_block(X, names)
        values[:, is_flag] = np.isnan(values[:, is_flag])
        for index in np.flatnonzero(~(is_plain & (is_number | is_flag))):
            values[:, index] = self.variables[index].read(X, allow_new_levels=allow_new_levels)
        return values

    def expand(self, values: Floats) -> Floats:
        """The matrix (rows, names), from the values that ``read`` gives."""

        def factor(position: int, level: int) -> Floats:
            value = values[:, position]
            if level == NUMBER:
                return value
            if knots := self.variables[position].knots:
                return nonlinear_term(value, knots, level)
            return np.where(np.isnan(value), np.nan, value == level)

        positions, levels = self.first_factors
        matrix = values.T[positions].astype(float, copy=False).T
        for column in np.flatnonzero(levels != NUMBER).tolist():
            matrix[:, column] = factor(positions[column], levels[column])
        for column, part in enumerate(self.parts):
            for other in part[1:]:
                matrix[:, column] *= factor(*other)
        return matrix

    def strata(self, X: pd.DataFrame) -> Ints:
        """For each complete row, a number for its combination of the ``strata()`` columns."""
        X, codes = self.checked(X), np.zeros(len(X), int)
        for variable in self.variables:
            if variable.function == "strata":
                codes = codes * len(variable.levels or ()) + variable.read(X).astype(int)
        return codes

    def checked(self, X: pd.DataFrame) -> pd.DataFrame:
        """``X`` as a DataFrame, which must have every column that the design uses."""
        X = as_table(X)
        for name in self.columns:
            if name not in X:
                raise unknown("column", name, X.columns)
        return X


def variables_of(X: pd.DataFrame) -> list[Variable]:
    """Each column as it is: a number, or a category with the levels that it shows."""
    levels = {}
    for name in categorical_columns(X):
        levels[name] = distinct_labels(X[name])
        require_few_levels(name, len(levels[name]))
    return [Variable(str(name), levels=levels.get(name)) for name in X.columns]


def complete_cases(designs: Iterable[Design], X: pd.DataFrame, unit: str = "rows") -> Bools:
    """The rows that have every value of the ``designs``. A warning counts the others."""
    gaps = X[list(dict.fromkeys(name for design in designs for name in design.columns))].isna()
    is_left_out = gaps.any(axis=1).to_numpy(bool)
    if is_left_out.any():
        counts = listing(f"{name} {count}" for name, count in gaps.sum().items() if count)
        share = f"{is_left_out.sum():,} of {len(X):,}"
        warn(f"{share} {unit} are left out for missing values ({counts}).")
    return ~is_left_out


def _with_levels(variable: Variable, column: pd.Series) -> Variable:
    is_text = is_categorical(column)
    if (variable.function in FUNCTIONS or variable.n_knots) and is_text:
        raise SurvnetsError(
            f"{variable.label} needs numbers, but '{variable.column}' holds text. "
            "Use the column as it is."
        )
    if not is_text and variable.function not in CATEGORIES:
        return variable
    levels = distinct_labels(column)
    if variable.function != "strata" and len(levels) > max(_MOST_LEVELS, len(column) / 2):
        raise SurvnetsError(
            f"Column '{variable.column}' has {len(levels)} different labels in {len(column)} rows, "
            "as an identifier does. Leave it out, or merge its labels."
        )
    for baseline in variable.levels or ():
        if baseline not in levels:
            raise unknown(f"{variable.column} called", baseline, levels)
        levels.insert(0, levels.pop(levels.index(baseline)))
    return replace(variable, levels=levels)


def _with_knots(variable: Variable, X: pd.DataFrame) -> Variable:
    if not variable.n_knots or variable.knots:
        return variable
    values = variable.read(X)
    knots = default_knots(values[~np.isnan(values)], variable.n_knots)
    if len(knots) < FEWEST_KNOTS:
        raise SurvnetsError(
            f"'{variable.column}' has too few different values for {variable.label}. Use the "
            f"column as it is, or as C({variable.column}), or give the knots, as in "
            f"rcs({variable.inner_label}, c(1, 2, 4))."
        )
    if len(knots) != variable.n_knots:
        warn(f"{variable.label} has {len(knots)} knots, since so many of its values are tied.")
    return replace(variable, knots=knots)


def _coded_as_in_r(terms: list[list[int]], variables: list[Variable]) -> list[list[Factor]]:
    """A category loses its baseline if an earlier term holds the rest of its term."""
    # A spline holds the straight line, as in rcs(age, 4) + age:sex.
    lines = {variable.label: position for position, variable in enumerate(variables)}
    held = [{*term, *(lines.get(variables[at].inner_label, at) for at in term)} for term in terms]
    parts = []
    for index, term in enumerate(terms):
        if all(variables[position].function == "strata" for position in term):
            continue
        choices = []
        for position in term:
            rest = set(term) - {position}
            levels = variables[position].levels
            has_margin = not rest or any(rest <= earlier for earlier in held[:index])
            if knots := variables[position].knots:
                choices.append([(position, at) for at in (NUMBER, *range(1, len(knots) - 1))])
            elif levels is None:
                choices.append([(position, NUMBER)])
            else:
                # A lone level keeps its column, so that the fit names it as redundant.
                first = 1 if has_margin and len(levels) > 1 else 0
                choices.append([(position, level) for level in range(first, len(levels))])
        parts += [list(part[::-1]) for part in product(*choices[::-1])]
    return parts
