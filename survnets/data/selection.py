"""Choosing columns by name, and rows by a filter such as ``age >= 65``. Nothing is run as code."""

import operator
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from survnets.data.derived import LANDMARK, source_column
from survnets.errors import SurvnetsError, listing, unknown
from survnets.io import spelling
from survnets.io.columns import is_categorical, typed
from survnets.io.dates import DateOrder, holds_dates, read_dates
from survnets.outcome import Bools

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_WORD = r"""`[^`]*`|'[^']*'|"[^"]*"|.+?"""
_CONDITION = re.compile(rf"\s*({_WORD})\s*({'|'.join(_OPERATORS)})\s*({_WORD})(?:\s+and\s+|\s*$)")


def matching_rows(
    cells: pd.DataFrame, conditions: str, date_order: DateOrder | None = None
) -> Bools:
    """Mark the rows that meet all conditions. An empty cell meets only ``== missing``.

    Args:
        cells: The table.
        conditions: Comparisons of a column with a value, joined by ``and``.
        date_order: That of day and month, where a column of dates leaves doubt.
    """
    if not conditions.strip() or _CONDITION.sub("", conditions):
        raise SurvnetsError(
            f"Cannot read the filter '{conditions}'. Write it as in: arm == Tam and age >= 65"
        )
    matches = np.ones(len(cells), bool)
    for name, sign, value in _CONDITION.findall(conditions):
        if re.search(r"\sor\s.*[=<>]", value) and _unquoted(value) == value:
            raise SurvnetsError("A filter joins conditions by 'and' only. For 'or', add a column.")
        column = cells[_among(cells.columns, _unquoted(name), "column")]
        if column.dtype.kind == "M" or (sign[0] in "<>" and holds_dates(column)):
            matches &= _meets_date(read_dates(column, date_order), sign, value).to_numpy()
        else:
            matches &= _meets(typed(column), sign, value).to_numpy()
    if not matches.any():
        raise SurvnetsError(f"No row meets the filter '{conditions}'. Loosen it.")
    return matches


def ordered_columns(conditions: str) -> list[str]:
    """The columns that a filter compares by order, as it spells them."""
    return [_unquoted(name) for name, sign, _ in _CONDITION.findall(conditions) if sign[0] in "<>"]


def filtered_columns(conditions: str) -> list[str]:
    """The columns that a filter names, as it spells them."""
    return [_unquoted(name) for name, _, _ in _CONDITION.findall(conditions)]


def chosen_columns(names: Sequence[str], X: pd.DataFrame) -> list[str]:
    """The columns of ``X`` that the ``names`` choose: each by its spelling, or as a pattern.

    Among stacked landmarks, a column brings the summaries of its past, and the landmark stays.
    """
    found = spelling.matches(names, X.columns)
    chosen = {LANDMARK, *found.values()}
    for name in set(names) - set(found):
        fitting = [
            column for column in X if fnmatchcase(column, name) or source_column(column) == name
        ]
        if not fitting:
            raise unknown("feature for columns called", name, X.columns)
        chosen.update(fitting)
    if LANDMARK in X:
        chosen |= {name for name in X if source_column(name) in chosen}
    return [column for column in X.columns if column in chosen]


def _meets(column: pd.Series, sign: str, value: str) -> pd.Series:
    compare, is_order = _OPERATORS[sign], sign[0] in "<>"
    if value == "missing" and not is_order:
        return compare(column.isna(), True)
    if is_categorical(column):
        levels = sorted(column.dropna().unique())
        if is_order:
            raise SurvnetsError(
                f"Column '{column.name}' holds text ({listing(levels)}). Use == or != on it."
            )
        level = _among(levels, _unquoted(value), f"{column.name} called")
        return compare(column, level) & column.notna()
    if np.isnan(number := pd.to_numeric(_unquoted(value), errors="coerce")):
        raise SurvnetsError(f"Column '{column.name}' holds numbers, and '{value}' is none.")
    return compare(column, number) & column.notna()


def _meets_date(dates: pd.Series, sign: str, value: str) -> pd.Series:
    """Whole days are compared, whatever the times of day."""
    if value == "missing" and sign[0] not in "<>":
        return _OPERATORS[sign](dates.isna(), True)
    day = pd.to_datetime(_unquoted(value), format="%Y-%m-%d", errors="coerce")
    if pd.isna(day):
        raise SurvnetsError(
            f"Column '{dates.name}' holds dates. In the filter, write '{value}' as in 2024-01-31."
        )
    return _OPERATORS[sign](dates.dt.normalize(), day) & dates.notna()


def _among(choices: Collection[str], name: str, kind: str) -> str:
    if (found := spelling.matches([name], choices).get(name)) is None:
        raise unknown(kind, name, choices)
    return found


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "`'\"" else word
