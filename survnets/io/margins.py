"""Rows at a table's edges that are no patients: units above, totals or means below."""

import re

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing
from survnets.io.columns import labels
from survnets.io.spelling import NO_NUMBER

_LABEL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|sum|summe|gesamt|mean|average|median)\b.{0,12}",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[+-]?[\d.]*\d(?:[eE][+-]?\d+)?")
_FIRST_ROWS, _LAST_ROWS = 30, 4


def refuse_units(cells: pd.DataFrame) -> None:
    """Refuse a first row without any number that has words where the rows below have numbers."""
    head = cells.head(_FIRST_ROWS).select_dtypes(object)
    is_number = head.map(lambda cell: isinstance(cell, str) and bool(_NUMBER.fullmatch(cell)))
    if cells.head(1).select_dtypes("number").notna().any(axis=None) or is_number[:1].any(axis=None):
        return
    numeric = head.columns[is_number.sum() > head[1:].count() / 2]
    units = head.iloc[0][numeric].dropna()
    if any(unit.lower() not in NO_NUMBER for unit in units):
        raise SurvnetsError(
            f"Row 1 holds units or notes, and is no patient: it has {_named(units)}. "
            "Remove that row."
        )


def refuse_totals(cells: pd.DataFrame) -> None:
    """Refuse one of the last rows if it holds the sums, means or medians of those above.

    A label such as total can also be a kind of surgery, so the numbers must bear it out.
    """
    numeric, text = cells.select_dtypes("number"), cells.select_dtypes(object)
    values = numeric.to_numpy(float, na_value=np.nan)
    summands = np.where(np.isfinite(values), values, 0)
    for row in range(max(len(cells) - _LAST_ROWS, 2), len(cells)):
        above = summands[:row]
        candidate = values[row]
        is_filled = np.isfinite(values[row])
        titles = [
            name
            for name, cell in text.iloc[row].items()
            if _LABEL.fullmatch(str(cell)) and (text[name] == cell).sum() == 1
        ]
        fits = np.isclose(candidate, above.sum(axis=0), rtol=1e-3)
        if fits.any():
            fits &= np.count_nonzero(above, axis=0) >= (2 if titles else 5)
        if titles and row >= 5 and is_filled.sum() > 1:
            from_mean = np.abs(candidate - numeric[:row].mean().to_numpy())
            is_mean = from_mean <= 0.02 * np.ptp(above, axis=0)
            is_median = np.isclose(candidate, numeric[:row].median().to_numpy(), rtol=1e-3)
            fits |= is_filled & (is_mean[is_filled].all() | is_median[is_filled].all())
        if fits.sum() >= (1 if titles else max(2, is_filled.sum() / 2)):
            named = cells.iloc[row][[*titles, *numeric.columns[fits]]]
            raise SurvnetsError(
                f"Row {row + 1} sums up the rows above it, and is no patient: it has "
                f"{_named(named)}. Remove that row."
            )


def _named(row: pd.Series) -> str:
    return listing(
        f"'{cell}' under '{name}'" for name, cell in zip(row.index, labels(row), strict=True)
    )
