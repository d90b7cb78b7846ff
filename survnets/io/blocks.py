"""Many columns of numbers at once. Taken one by one through pandas, thousands cost seconds."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from survnets.io.columns import is_categorical

_CELLS_AT_A_TIME = 2**18


def has_number_type(X: pd.DataFrame) -> np.ndarray:
    """Mark the columns that are stored as integers or floats."""
    return np.array([dtype.kind in "iuf" for dtype in X.dtypes], bool)


def categorical_columns(X: pd.DataFrame) -> list[str]:
    """Name the columns that hold levels, as ``is_categorical`` judges them."""
    return [name for name in X.columns[~has_number_type(X)] if is_categorical(X[name])]


def in_blocks(positions: np.ndarray, n_rows: int) -> Iterator[np.ndarray]:
    """Cut the positions of columns into runs whose cells take little memory."""
    step = max(_CELLS_AT_A_TIME // max(n_rows, 1), 1)
    for start in range(0, len(positions), step):
        yield positions[start : start + step]


def number_block(
    X: pd.DataFrame, names: Sequence[str] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read all plain columns: those stored as numbers, of which none is infinite.

    Args:
        X: A table whose columns have distinct names.
        names: The columns to read, which may repeat; by default all. An absent one is not plain.

    Returns:
        A new matrix (rows, names) of floats, and for each name whether its column is plain. The
        others are left to the caller to read or to refuse; all but those of numbers are NaN.
    """
    found = np.arange(X.shape[1]) if names is None else X.columns.get_indexer(names)
    is_plain = np.append(has_number_type(X), False)[found]  # an absent name is found at -1
    values = np.empty((len(X), len(found)), order="F")
    values[:, ~is_plain] = np.nan
    for block in in_blocks(np.flatnonzero(is_plain), len(X)):
        values[:, block] = floats = X.iloc[:, found[block]].to_numpy(float)
        is_plain[block] = ~np.isinf(floats).any(axis=0)
    return values, is_plain


def has_fractions(X: pd.DataFrame) -> np.ndarray:
    """Mark the columns that are stored as numbers, of which some are not whole."""
    found = np.zeros(X.shape[1], bool)
    for block in in_blocks(np.flatnonzero(has_number_type(X)), len(X)):
        values = X.iloc[:, block].to_numpy(float)
        found[block] = (np.floor(values) < values).any(axis=0)
    return found


def filled_cells(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Close the gaps in the columns of a matrix, and pass over those that are empty.

    Yields:
        The positions of some columns that have equally many values, and those values as a matrix
        (columns, values).
    """
    is_filled = ~np.isnan(values.T)
    counts = np.count_nonzero(is_filled, axis=1)
    for count in np.unique(counts[counts > 0]):
        for block in in_blocks(np.flatnonzero(counts == count), len(values)):
            cells = values.T[block]
            if count < len(values):
                cells = cells[is_filled[block]].reshape(-1, count)
            yield block, cells


def medians(cells: np.ndarray) -> np.ndarray:
    """The median of each row of a matrix without gaps. Sorting is quicker than ``np.median``."""
    count = cells.shape[1]
    return np.sort(cells)[:, (count - 1) // 2 : count // 2 + 1].mean(axis=1)
