"""Numbers that are written with a unit or with leading zeros, as text."""

import re

import pandas as pd

from survnets.io.columns import FEW_LEVELS, holds_quantities
from survnets.io.spelling import NO_NUMBER
from survnets.io.text import without_gaps

# A unit has no digit but that of m2 or cm3, which sets it apart from 1e5 and 31JAN2024. A per cent
# sign is no unit, since 26% may stand for 26 or for 0.26.
_UNIT = r"[°/]?[^\W\d_][^\d\s]*(?:(?<=m)[23])?"
_WITH_UNIT = re.compile(rf"([+-]?\d(?:[\d.,' ]*\d)?) ?({_UNIT})")
_MOST_DISTINCT = 0.9  # of the filled cells
_SPARSE, _DENSE = 0.05, 0.9  # shares of the whole numbers in a column's range that it holds


def without_unit(text: pd.Series, is_measured: bool = False) -> tuple[pd.Series, str | None]:
    """Remove a unit that all filled cells share, as in ``62 years``, and return that unit too.

    A column with mixed units is returned as it is. So is one of a few levels, such as doses, unless
    it ``is_measured``: known to hold numbers.
    """
    if not text.str.contains(r"^[+-]?\d.*[^\d.,]", na=False).any():  # spares most columns the loop
        return text, None
    cells = without_gaps(text, NO_NUMBER).dropna()
    numbers, units = {}, set()
    for cell in cells.unique():
        if not (parts := _WITH_UNIT.fullmatch(cell)):
            return text, None
        numbers[cell] = parts[1]
        units.add(re.sub(r"(?<=[a-z]{2})s$", "", parts[2].lower()))  # 1 year, 2 years
    if len(units) != 1 or not (is_measured or holds_quantities(cells)):
        return text, None
    return cells.map(numbers).astype(text.dtype).combine_first(text), units.pop()


def without_padding(text: pd.Series) -> pd.Series:
    """Remove the leading zeros of whole numbers that are measurements, and not identifiers.

    Measurements crowd into their range, and repeat by chance. Identifiers are nearly all distinct,
    or lie far apart, or count up from 1, or repeat only in neighbouring rows. A column of a few
    codes is left alone too.
    """
    if not text.str.match(r"0\d", na=False).any():
        return text
    cells = without_gaps(text, NO_NUMBER).dropna()
    if not cells.str.fullmatch(r"-?[0-9]{1,15}").all():
        return text
    values = cells.astype(int)
    n_distinct = values.nunique()
    density = n_distinct / (values.max() - values.min() + 1)
    n_runs = (values != values.shift()).sum()
    is_identifier = (
        n_distinct > _MOST_DISTINCT * n_runs
        or density < _SPARSE
        or (values.min() <= 1 and density > _DENSE)
        or n_distinct < cells.nunique()  # 007 and 7 are told apart
    )
    if is_identifier or n_distinct <= FEW_LEVELS:
        return text
    return values.astype(text.dtype).combine_first(text)
