"""From the text of a formula to its variables and terms. Nothing in it is run as code."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survnets.data.columns import labels, numbers
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Floats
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
            values = FUNCTIONS[self.function or "I"](values)
        if (undefined := ~np.isfinite(values) & ~np.isnan(given)).any():
            raise SurvnetsError(
                f"{self.label} has no finite value for {undefined.sum()} rows, where "
                f"'{self.column}' is {listing(f'{v:g}' for v in np.unique(given[undefined]))}. "
                f"Change the transform, as in log({self.column} + 1), or leave those rows out."
            )
        return np.where(np.isnan(given), np.nan, values)


class Parser:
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
        if re.match(r"Surv\s*\(", text):
            raise unreadable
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
        if function not in (*FUNCTIONS, *CATEGORIES):
            raise unknown("transform", function, [*FUNCTIONS, *CATEGORIES])
        return self._call(function, arguments.strip())

    def _call(self, function: str, arguments: str) -> str:
        if function == "strata":
            names = re.findall(self._name, arguments)
            tokens = [self._add(FormulaVariable(self._column(name), function)) for name in names]
            return f"({' + '.join(tokens)})"
        extra = r",\s*ref\s*=\s*(.+)" if function in CATEGORIES else _ARITHMETIC
        if not (match := re.fullmatch(rf"({self._name})\s*(?:{extra})?", arguments)):
            raise SurvnetsError(
                f"Cannot read {function}({arguments}). A transform takes one column, as in: "
                f"{_EXAMPLE}"
            )
        column = self._column(match[1])
        if not match[2]:
            return self._add(FormulaVariable(column, function))
        if function in CATEGORIES:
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
