"""Columns that add nothing to the others."""

import numpy as np
import pandas as pd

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
    for name, column in X.items():
        if is_categorical(column):
            values = pd.factorize(column)[0].astype(float)
            values[values < 0] = np.nan
        else:
            values = numbers(column)
        offsets = values - values[np.argmax(~np.isnan(values))]
        if not np.nansum(np.abs(offsets)):
            found[name] = "constant"
            continue
        # Shifting, scaling and a change of sign all leave this pattern as it is.
        pattern = offsets / offsets[np.argmax(np.abs(offsets) > 0.77 * np.nanmax(np.abs(offsets)))]
        key = np.nan_to_num(pattern.round(6) + 0.0, nan=9).tobytes()
        if (first := first_with.setdefault(key, name)) != name:
            found[name] = f"repeats {first}"
    return found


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
