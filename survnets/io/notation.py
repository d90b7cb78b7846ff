"""Numbers as people write them: with a decimal point or comma, and with thousands apart."""

import re
from datetime import datetime, time
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]

TEXT = pd.StringDtype("pyarrow")


def _form(decimal: str, thousands: str) -> str:
    """The pattern of a number. Groups may have two digits, as India writes 12,34,567."""
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|\d+"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


_FORMS: dict[Mark, str] = {".": _form(".", ","), ",": _form(",", ".")}
_SPACED = "[+-]?[1-9]\\d{0,2}(?:[ '\N{RIGHT SINGLE QUOTATION MARK}]\\d{3})+(?:[.,]\\d+)?"
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_CODE = r"^(?:0\d|\d{16})"  # digits that a float would lose
_CELLS_JUDGED = 5_000


def cell_text(cell: Any) -> str:
    """Write a typed cell of a workbook or Parquet file as text that can be read only one way."""
    if isinstance(cell, Decimal) and cell != cell.to_integral_value():
        cell = float(cell)
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        return f"{text}0" if re.fullmatch(_EITHER_WAY, text) else text
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


class PlainNumbers(NamedTuple):
    """A column that holds nothing but numbers and gaps.

    Attributes:
        values: The numbers.
        marks: The decimal mark that they show beyond doubt, if any.
        is_unclear: Whether all points could part thousands too. They are read as decimal points.
    """

    values: np.ndarray
    marks: set[Mark]
    is_unclear: bool = False


def plain_numbers(text: pd.Series, gaps: pa.Array) -> PlainNumbers | None:
    """Read a column quickly if every cell is one of the ``gaps`` or a bare number; else None."""
    cells = pa.array(text.array)
    cells = pc.if_else(pc.is_in(cells, gaps), None, cells)
    if (values := _floats(cells)) is None:
        return _with_decimal_commas(cells)
    pointed = cells.filter(pc.match_substring(cells, "."))[:_CELLS_JUDGED]
    if not len(pointed):
        return PlainNumbers(values, set())
    # The first cell mostly settles it.
    if re.fullmatch(_EITHER_WAY, pointed[0].as_py()) and _all_match(pointed, _EITHER_WAY):
        return PlainNumbers(values, set(), is_unclear=True)
    return PlainNumbers(values, {"."})


def _with_decimal_commas(cells: pa.Array) -> PlainNumbers | None:
    first = cells[:_CELLS_JUDGED]
    commas = first.filter(pc.match_substring(first, ","))
    if not len(commas) or _all_match(commas, f"{_EITHER_WAY}(?:[eE].*)?"):
        return None
    if pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    values = _floats(pc.replace_substring(cells, ",", "."))
    return None if values is None else PlainNumbers(values, {","})


def _all_match(cells: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, f"^{pattern}$")).as_py()


def shown_marks(text: pd.Series) -> set[Mark] | None:
    """Find the decimal marks that a column shows beyond doubt; None unless mostly numbers."""
    sample = _unspaced(text.dropna().head(_CELLS_JUDGED))
    point, comma = (sample.str.fullmatch(form) for form in _FORMS.values())
    if 2 * (point | comma).sum() < (sample.str.contains(r"\d")).sum() or not (point | comma).any():
        return None
    shown: dict[Mark, bool] = {".": (point & ~comma).any(), ",": (comma & ~point).any()}
    return {mark for mark, is_shown in shown.items() if is_shown}


def only(marks: set[Mark]) -> Mark | None:
    """Return the mark if there is exactly one."""
    return next(iter(marks)) if len(marks) == 1 else None


def unclear_cells(text: pd.Series) -> pd.Series:
    """Select the cells such as 1,234, which are a thousand times more one way than the other."""
    return text[text.str.fullmatch(_EITHER_WAY, na=False)]


def with_plain_numbers(text: pd.Series, mark: Mark) -> pd.Series:
    """Return floats if every cell is a number, and else text whose numbers are written plainly.

    ``mark`` decides only the cells that can be read both ways.
    """
    if mark == "." or not text.str.contains(".", regex=False).any():
        quick = text if mark == "." else text.str.replace(",", ".", regex=False)
        if (floats := _floats(pa.array(quick.array))) is not None:
            return pd.Series(floats, text.index)
    plain, is_read = _unspaced(text), pd.Series(False, text.index)
    for decimal in sorted(_FORMS, key=lambda candidate: candidate != mark):
        fits = plain.str.fullmatch(_FORMS[decimal], na=False) & ~is_read
        ungrouped = plain.str.replace("," if decimal == "." else ".", "", regex=False)
        text = text.mask(fits, ungrouped.str.replace(",", ".", regex=False))
        is_read |= fits
    floats = _floats(pa.array(text.array))
    return text if floats is None else pd.Series(floats, text.index)


def _unspaced(text: pd.Series) -> pd.Series:
    text = text.str.replace("\N{MINUS SIGN}", "-", regex=False)
    is_spaced = text.str.fullmatch(_SPACED, na=False)
    return text.mask(is_spaced, text[is_spaced].str.replace(r"[^\d.,+-]", "", regex=True))


def _floats(cells: pa.Array) -> np.ndarray | None:
    try:
        values = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    is_code = pc.any(pc.match_substring_regex(cells, _CODE)).as_py()
    return None if is_code else np.asarray(values)
