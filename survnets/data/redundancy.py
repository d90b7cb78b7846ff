"""Columns that add nothing to the others."""

import numpy as np
import pandas as pd

from survnets.io.blocks import in_blocks, number_block
from survnets.io.columns import is_categorical, numbers
from survnets.outcome import Bools, Floats

_REDUNDANT = 1e-10


def redundant_columns(X: pd.DataFrame) -> dict[str, str]:
    """Find the columns that are constant, or repeat an earlier one in other units or labels.

    Returns:
        The reason for each: ``constant``, or ``repeats`` and the earlier column's name.
    """
    found = {}
    first_with: dict[bytes, str] = {}
    for block in in_blocks(np.arange(X.shape[1]), len(X)):
        table = X.iloc[:, block]
        values = _values(table)
        offsets = values - _first(values, ~np.isnan(values))
        sizes = np.abs(offsets)
        largest = np.fmax.reduce(sizes, initial=0)
        # Shifting, scaling and a change of sign all leave this pattern as it is.
        patterns = offsets / np.where(largest > 0, _first(offsets, sizes > 0.77 * largest), 1)
        keys = np.nan_to_num(patterns.round(6) + 0.0, nan=9)
        for name, key, varies in zip(table.columns, keys.T, largest > 0, strict=True):
            if not varies:
                found[name] = "constant"
            elif (first := first_with.setdefault(key.tobytes(), name)) != name:
                found[name] = f"repeats {first}"
    return found


def _values(X: pd.DataFrame) -> Floats:
    """The numbers, with levels counted in the order in which they appear."""
    values, is_plain = number_block(X)
    for index in np.flatnonzero(~is_plain):
        if is_categorical(column := X.iloc[:, index]):
            codes = pd.factorize(column)[0]
            values[:, index] = np.where(codes < 0, np.nan, codes)
        else:
            values[:, index] = numbers(column)
    return values


def _first(values: Floats, is_marked: Bools) -> Floats:
    """Each column's first marked value."""
    return values[is_marked.argmax(axis=0), np.arange(values.shape[1])]


def independent_columns(information: Floats) -> Bools:
    """Mark the columns that add to those before them, by a Cholesky factor that skips the rest.

    Args:
        information: A positive semi-definite matrix, such as ``X.T @ X``.
    """
    factor = np.zeros_like(information)
    smallest = _REDUNDANT * information.diagonal().max(initial=0)
    for column in range(len(factor)):
        rest = information[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > smallest:
            factor[column:, column] = rest / np.sqrt(rest[0])
    return factor.diagonal() > 0
