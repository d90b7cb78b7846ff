"""Recognising training patients in a later table, from hashes of their rows."""

import numpy as np
import pandas as pd

from survnets.data.table import Table
from survnets.io.columns import is_categorical, labels, numbers
from survnets.io.spelling import canonical

_NOTABLE_SHARE = 0.05


def row_hashes(table: Table) -> np.ndarray:
    """(2, rows): of the features with the outcome, and with any identifier in its place."""
    columns = [_comparable(table.X[name]) for name in sorted(table.X.columns)]
    outcome = [table.y["time"].astype(np.float32), table.y["event"]]
    rests = (outcome, outcome if table.ids is None else [_comparable(table.ids)])
    frames = (pd.DataFrame(dict(enumerate([*columns, *rest]))) for rest in rests)
    return np.array([pd.util.hash_pandas_object(frame, index=False) for frame in frames])


def _comparable(column: pd.Series) -> np.ndarray:
    if not is_categorical(column):
        return np.nan_to_num(numbers(column), nan=np.inf).astype(np.float32)
    text = labels(column).fillna("")
    return text.map({label: canonical(label) for label in text.unique()}).to_numpy(object)


def n_trained_on(table: Table, training: np.ndarray) -> int:
    """How many rows were in training; 0 unless clearly more match than coarse data would."""
    pairs = zip(row_hashes(table), training, strict=True)
    is_known = np.any([np.isin(here, known) for here, known in pairs], axis=0)
    by_chance = pd.Series(training[0]).duplicated(keep=False).mean()
    return int(is_known.sum()) if is_known.mean() > min(2 * by_chance + _NOTABLE_SHARE, 0.99) else 0
