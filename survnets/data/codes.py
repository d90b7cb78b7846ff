"""Cells that are not what they seem: a code for a gap among numbers, or a label with a slip."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, named_cells, override
from survnets.io.blocks import number_block
from survnets.io.columns import labels
from survnets.io.spelling import canonical
from survnets.outcome import Floats

_NINES = np.array([99, 999, 9999, 99999, 999999, 9999999, 99.9, 99.99, 999.9, 999.99])
# Registries tell "not done" and "refused" from "unknown" by these.
_BESIDE_NINES = np.array([777, 888, 997, 998, 7777, 8888, 9997, 9998])
GAP_CODES = np.concatenate([_NINES, _BESIDE_NINES, [-9], -_NINES])

_FEWEST_OTHERS = 10
_SMALLEST_GAP = 5
_CHANCE = 0.05
_RARE_SHARE, _RARE_ROWS = 0.05, 2
# A sign, as in ER+ or >50, has a meaning. These marks have none.
_STRAY_MARKS = ".,;:?!*'\"`#/\\ "


def with_gaps(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """The column with those cells emptied that hold one of the ``codes``."""
    wanted, text = set(map(canonical, codes)), labels(column)
    found = [label for label in text.dropna().unique() if canonical(label) in wanted]
    return column.mask(text.isin(found).to_numpy())


def clean_numbers(cells: pd.DataFrame) -> dict[str, Floats]:
    """The columns that hold finite numbers and none of the ``GAP_CODES``, and so need no check."""
    values, is_plain = number_block(cells)
    clean = np.flatnonzero(is_plain & ~np.isin(values.T, GAP_CODES).any(axis=1))
    return dict(zip(cells.columns[clean], (values[:, index] for index in clean), strict=True))


def piled_codes(values: Floats, n_columns: int = 1) -> list[float]:
    """The codes such as 999 that lie too far from the other values to be among them.

    The more columns there are, the likelier it is that one has true outliers at just that value.
    """
    is_code, found = np.isin(values, GAP_CODES), []
    if not is_code.any():
        return []
    for code in np.unique(values[is_code]):
        # Neighbours such as 990 are codes as well, and so are the other nines.
        is_apart = np.abs(values - code) > max(2, abs(code) / 100)
        others = values[~is_code & is_apart]
        if len(others) < _FEWEST_OTHERS:
            continue
        n_piled = int(np.count_nonzero(values == code))
        # Sorted so that the value nearest to the code comes first.
        distances = np.sort((code - others) * np.sign(code - np.median(others)))
        gap, span = distances[0], distances[-1] - distances[0]
        spacing = distances[min(max(n_piled, 3), len(distances) - 1)] - gap
        is_far = gap > max(_SMALLEST_GAP, spacing, span * (0.2 if n_piled > 2 else 2 / n_piled))
        if code < 0 <= others.min() or (is_far and n_columns * gap**-n_piled < _CHANCE):
            found.append(float(code))
    return found


def refuse_pile(column: pd.Series, n_columns: int, remedy: str | None = None) -> None:
    """Refuse a column of numbers that has ``piled_codes``."""
    if codes := piled_codes(column.to_numpy(float, na_value=np.nan), n_columns):
        raise gap_code_error(column, *codes, remedy=remedy)


def gap_code_error(column: pd.Series, *codes: float, remedy: str | None = None) -> SurvnetsError:
    """The refusal of some ``codes`` among a column's numbers."""
    name = f'"{column.name}"' if re.search(r"[][{},:#]", str(column.name)) else column.name
    listed = ",".join(f"{code:.10g}" for code in codes)
    key = override("missing", f"{{{name}:[{listed}]}}")
    remedy = remedy or (
        f"If it stands for a gap, add {key}, in one mapping with any other column's codes (with X "
        "in Python, make it NaN)."
    )
    cells = labels(column).set_axis(column.index)[column.isin(codes).to_numpy()]
    return SurvnetsError(
        f"Column '{column.name}' has {named_cells(cells)}, far from its other values. {remedy} "
        f"If it is a true value, add {override('keep', [column.name])}."
    )


def refuse_stray_marks(column: pd.Series) -> None:
    """Refuse a rare label that is a commoner one with a mark, as ``female.`` is."""
    text = labels(column).set_axis(column.index)
    counts = text.value_counts()
    commonest: dict[str, str] = {}
    for label, count in counts.items():
        bare = canonical(label.strip(_STRAY_MARKS))
        usual = commonest.setdefault(bare, label)
        is_rare = count <= max(_RARE_ROWS, _RARE_SHARE * counts[usual])
        is_marked = label.strip(_STRAY_MARKS) != label and re.search(r"\w", bare)
        if usual != label and is_rare and is_marked:
            raise SurvnetsError(
                f"Column '{column.name}' has {named_cells(text[text == label])}, which looks like "
                f"'{usual}' but would be a group of its own. Correct it or, if it is one, add "
                f"{override('keep', [column.name])}."
            )
