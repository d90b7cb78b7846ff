"""Model formulas such as ``age * sex + log(bilirubin)``. Nothing in one is run as code."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from survnets.data.cohort import as_table
from survnets.data.columns import is_categorical, labels, numbers
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Bools, Floats, Ints
from survnets.records import Record

_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "I": np.positive,
}
_CATEGORIES = ("C", "factor", "strata")
_OPERATORS: dict[str, Callable[[Floats, float], Any]] = {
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
_ARITHMETIC = rf"({'|'.join(map(re.escape, _OPERATORS))})\s*(-?\d*\.?\d+(?:e-?\d+)?)"
_MOST_LEVELS = 20
_EXAMPLE = "age * sex + log(`white cells`) + I(age^2) + C(grade, ref=2)"


class FormulaVariable(Record):
    """``function(column operator operand)``, where only the column is required.

    A category has ``levels``, of which the first is the baseline.
    """

    column: str
    function: str = ""
    operator: str = ""
    operand: float = 0.0
    levels: list[str] | None = None

    @property
    def label(self) -> str:
        inner = self.column + (f"{self.operator}{self.operand:.12g}" if self.operator else "")
        return f"{self.function}({inner})" if self.function else inner

    def read(self, X: pd.DataFrame) -> Floats:
        """(rows,): numbers, or positions among the levels; NaN where the cell is empty."""
        column = X[self.column]
        if self.levels is not None:
            text = labels(column)
            codes = pd.Index(self.levels, dtype=object).get_indexer(text)
            if len(new := text[(codes < 0) & text.notna()].unique()):
                raise SurvnetsError(
                    f"Column '{self.column}' has levels that the fit has not seen: "
                    f"{listing(sorted(new))}. Use one of: {listing(self.levels)}."
                )
            return np.where(codes < 0, np.nan, codes)
        values = given = numbers(column)
        with np.errstate(all="ignore"):
            if self.operator:
                values = _OPERATORS[self.operator](values, self.operand).astype(float)
            values = _FUNCTIONS[self.function or "I"](values)
        if (undefined := ~np.isfinite(values) & ~np.isnan(given)).any():
            raise SurvnetsError(
                f"{self.label} has no finite value for {undefined.sum()} rows, where "
                f"'{self.column}' is {listing(f'{v:g}' for v in np.unique(given[undefined]))}. "
                f"Change the transform, as in log({self.column} + 1), or leave those rows out."
            )
        return np.where(np.isnan(given), np.nan, values)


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
        parser = _Parser(list(X.columns))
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


def named_columns(formula: str | None, columns: Sequence[str]) -> list[str] | None:
    """The columns that a formula names; None if it stands for all, as ``.`` does."""
    parser = _Parser(columns)
    parser.terms("." if formula is None else formula)
    return None if parser.takes_all else list(dict.fromkeys(own.column for own in parser.variables))


def sorted_levels(names: Iterable[str]) -> list[str]:
    """The distinct labels: by value if all are numbers, and otherwise by code point."""
    levels = sorted(set(names))
    values = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    return levels if values.isna().any() else [levels[at] for at in values.argsort(kind="stable")]


def _with_levels(variable: FormulaVariable, column: pd.Series) -> FormulaVariable:
    is_text = is_categorical(column)
    if variable.function in _FUNCTIONS and is_text:
        raise SurvnetsError(
            f"{variable.label} needs numbers, but '{variable.column}' holds text. "
            "Use the column as it is."
        )
    if not is_text and variable.function not in _CATEGORIES:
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


class _Parser:
    """Swaps each variable for a plain token, so that formulaic sees operators and nothing else."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.variables: list[FormulaVariable] = []
        self.takes_all = False
        self._positions: dict[str, int] = {}

    def terms(self, formula: str) -> list[list[int]]:
        """Each term's variables by position: main effects first, then pairs, and so on."""
        if formula == "." and "." not in self.columns:
            self.takes_all = True
            self.variables = [FormulaVariable(name) for name in self.columns]
            return [[position] for position in range(len(self.columns))]

        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        known = [re.escape(name) for name in sorted(filter(None, self.columns), key=len)[::-1]]
        self._name = rf"`[^`]+`|(?:{'|'.join(known) or '(?!)'})(?![\w.(])|[\w.]+"
        arguments = rf"(?:{self._name}|'[^']*'|\"[^\"]*\"|[^()])*+"
        piece = rf"((?:\^|\*\*)\s*\d+)|(\w+)\(({arguments})\)|({self._name})"
        text = formula.strip().removeprefix("~")
        unreadable = SurvnetsError(
            f"Cannot read the formula '{formula}'. Give the predictors only, as in: {_EXAMPLE}"
        )
        plain = re.sub(piece, self._token, text)
        if re.search(r"[^\w\s+*:/^()-]|-\s*1", plain):
            raise unreadable
        try:
            parsed = DefaultFormulaParser(include_intercept=False).get_terms(plain).root
            terms = [
                sorted(int(factor.expr.removeprefix("v")) for factor in term.factors)
                for term in parsed
                if term != "1"
            ]
        except (FormulaicError, ValueError):
            raise unreadable from None
        return sorted(terms, key=len)

    def _token(self, match: re.Match[str]) -> str:
        power, function, arguments, name = match.groups()
        if match[0] in self.columns:
            return self._add(FormulaVariable(match[0]))
        if power or name == "1":
            return match[0]
        if name == ".":
            self.takes_all = True
            return f"({' + '.join(self._add(FormulaVariable(own)) for own in self.columns)})"
        if name:
            return self._add(FormulaVariable(self._column(name)))
        if function not in (*_FUNCTIONS, *_CATEGORIES):
            raise unknown("transform", function, [*_FUNCTIONS, *_CATEGORIES])
        return self._call(function, arguments.strip())

    def _call(self, function: str, arguments: str) -> str:
        if function == "strata":
            names = re.findall(self._name, arguments)
            tokens = [self._add(FormulaVariable(self._column(name), function)) for name in names]
            return f"({' + '.join(tokens)})"
        extra = r",\s*ref\s*=\s*(.+)" if function in _CATEGORIES else _ARITHMETIC
        if not (match := re.fullmatch(rf"({self._name})\s*(?:{extra})?", arguments)):
            raise SurvnetsError(
                f"Cannot read {function}({arguments}). A transform takes one column, as in: "
                f"{_EXAMPLE}"
            )
        column = self._column(match[1])
        if not match[2]:
            return self._add(FormulaVariable(column, function))
        if function in _CATEGORIES:
            return self._add(FormulaVariable(column, function, levels=[match[2].strip("'\"`")]))
        return self._add(FormulaVariable(column, function, match[2], float(match[3])))

    def _column(self, name: str) -> str:
        if name not in self.columns and (name := name.strip("`")) not in self.columns:
            raise unknown("column", name, self.columns)
        return name

    def _add(self, variable: FormulaVariable) -> str:
        key = f"{variable.function} {variable.label}"
        if key not in self._positions:
            self._positions[key] = len(self.variables)
            self.variables.append(variable)
        return f" v{self._positions[key]} "
