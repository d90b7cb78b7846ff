"""The columns that a formula such as ``age * sex + log(bilirubin)`` makes of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from survnets.data.cohort import as_table
from survnets.data.columns import is_categorical, labels
from survnets.data.formula_terms import CATEGORIES, FUNCTIONS, FormulaVariable, Parser
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.outcome import Bools, Floats, Ints
from survnets.records import Record

_MOST_LEVELS = 20


class Design(Record):
    """The columns that a formula stands for, named and coded as in R, without an intercept.

    Each of ``parts`` is one column: the product of some variables, each given as its position and,
    for a category, the position of the level that it indicates (otherwise -1).
    """

    variables: list[FormulaVariable]
    parts: list[list[tuple[int, int]]]

    @classmethod
    def learn(cls, formula: str | None, X: pd.DataFrame, *, strata: bool = False) -> "Design":
        """None means all columns. Levels are those of the complete rows.

        ``strata`` admits ``strata(column)`` terms, which give no column of their own.
        """
        X = as_table(X)
        parser = Parser(list(X.columns))
        terms = parser.terms("." if formula is None else formula)
        used = sorted({position for term in terms for position in term})
        terms = [[used.index(position) for position in term] for term in terms]
        design = cls([parser.variables[position] for position in used], [])
        if design.strata_columns and not strata:
            raise SurvnetsError("Only a Cox model takes strata(). Use the column itself.")
        rows = X[design.complete_rows(X)]
        if len(X) and not len(rows):
            gaps = X[design.columns].isna().sum().sort_values(ascending=False)
            counts = listing(f"{name} lacks {count}" for name, count in gaps[gaps > 0].items())
            raise SurvnetsError(f"No row is complete ({counts}). Leave out the emptiest columns.")
        variables = [_with_levels(variable, rows[variable.column]) for variable in design.variables]
        return cls(variables, _coded(terms, variables))

    @property
    def columns(self) -> list[str]:
        """The table's columns that the formula uses."""
        return list(dict.fromkeys(variable.column for variable in self.variables))

    @property
    def strata_columns(self) -> list[str]:
        return [variable.column for variable in self.variables if variable.function == "strata"]

    @property
    def names(self) -> list[str]:
        """Each column's name, such as ``age:sexmale``."""
        return self._spelt("", ":")

    @property
    def captions(self) -> dict[str, str]:
        """Each name as a figure shows it, such as ``sex = male``."""
        return dict(zip(self.names, self._spelt(" = ", " \N{MULTIPLICATION SIGN} "), strict=True))

    def _spelt(self, equals: str, times: str) -> list[str]:
        def name(position: int, level: int) -> str:
            variable = self.variables[position]
            return variable.label + (equals + variable.levels[level] if variable.levels else "")

        return [times.join(name(*factor) for factor in part) for part in self.parts]

    @property
    def terms(self) -> list[str]:
        """The term that each column belongs to, such as ``age:sex``."""
        return [":".join(self.variables[at].label for at, _ in part) for part in self.parts]

    def complete_rows(self, X: pd.DataFrame) -> Bools:
        """(rows,): whether a row has a value in every column that the formula uses."""
        return self._needed(X).notna().all(axis=1).to_numpy(bool)

    def matrix(self, X: pd.DataFrame) -> Floats:
        """(rows, names), with NaN where a cell is empty."""
        X = self._needed(X)
        values = [variable.read(X) for variable in self.variables]
        matrix = np.ones((len(X), len(self.parts)), order="F")
        for column, part in zip(matrix.T, self.parts, strict=True):
            for position, level in part:
                own = values[position]
                column *= own if level < 0 else np.where(np.isnan(own), np.nan, own == level)
        return matrix

    def strata(self, X: pd.DataFrame) -> Ints:
        """(rows,): a number for each combination of the ``strata()`` columns of complete rows."""
        X, codes = self._needed(X), np.zeros(len(X), int)
        for variable in self.variables:
            if variable.function == "strata":
                codes = codes * len(variable.levels or ()) + variable.read(X).astype(int)
        return codes

    def _needed(self, X: pd.DataFrame) -> pd.DataFrame:
        X = as_table(X)
        for name in self.columns:
            if name not in X:
                raise unknown("column", name, X.columns)
        return X[self.columns]


def complete_cases(designs: Iterable[Design], X: pd.DataFrame, unit: str = "rows") -> Bools:
    """The rows that have every value of the ``designs``. A warning counts the others."""
    gaps = X[list(dict.fromkeys(name for own in designs for name in own.columns))].isna()
    is_left_out = gaps.any(axis=1).to_numpy(bool)
    if is_left_out.any():
        counts = listing(f"{name} {count}" for name, count in gaps.sum().items() if count)
        share = f"{is_left_out.sum():,} of {len(X):,}"
        warn(f"{share} {unit} are left out for missing values ({counts}).")
    return ~is_left_out


def named_columns(formula: str | None, columns: Sequence[str]) -> list[str] | None:
    """The columns that a formula names; None if it stands for all, as ``.`` does."""
    parser = Parser(columns)
    parser.terms("." if formula is None else formula)
    return None if parser.takes_all else list(dict.fromkeys(own.column for own in parser.variables))


def sorted_levels(names: Iterable[str]) -> list[str]:
    """The distinct labels: by value if all are numbers, and otherwise by code point."""
    levels = sorted(set(names))
    values = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    return levels if values.isna().any() else [levels[at] for at in values.argsort(kind="stable")]


def _with_levels(variable: FormulaVariable, column: pd.Series) -> FormulaVariable:
    is_text = is_categorical(column)
    if variable.function in FUNCTIONS and is_text:
        raise SurvnetsError(
            f"{variable.label} needs numbers, but '{variable.column}' holds text. "
            "Use the column as it is."
        )
    if not is_text and variable.function not in CATEGORIES:
        return variable
    levels = sorted_levels(labels(column))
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


def _coded(terms: list[list[int]], variables: list[FormulaVariable]) -> list[list[tuple[int, int]]]:
    """R's rule: a category loses its baseline if an earlier term holds the rest of its term."""
    parts = []
    for index, term in enumerate(terms):
        if all(variables[position].function == "strata" for position in term):
            continue
        choices = []
        for position in term:
            rest, levels = set(term) - {position}, variables[position].levels
            has_margin = not rest or any(rest <= set(earlier) for earlier in terms[:index])
            # A lone level keeps its column, so that the fit names it as redundant.
            kept = [-1] if levels is None else range(has_margin and len(levels) > 1, len(levels))
            choices.append([(position, level) for level in kept])
        parts += [list(part[::-1]) for part in product(*choices[::-1])]
    return parts
