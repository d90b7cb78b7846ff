"""Rows whose label training never saw: each stands for a copy at every level that it did see."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.schema import Schema
from survnets.data.variable import UNSEEN, Variable, is_dropped, warn_of_new_labels
from survnets.io.columns import labels, respelt
from survnets.outcome import Floats, Ints

# Of more combinations of levels than this, a row takes the commonest.
_MOST_COPIES = 32


@dataclass(frozen=True)
class Copies:
    """A ``table`` in which row i of another has become ``counts[i]`` rows, with ``weights``."""

    table: pd.DataFrame
    counts: Ints
    weights: Floats

    @classmethod
    def of(cls, X: pd.DataFrame, schema: Schema) -> Self | None:
        """None if every label is known. A dropped category is unknown in every row."""
        X = respelt(X, schema.levels)
        owners, weights = np.arange(len(X)), np.ones(len(X))
        has_copies = False
        for name, levels in schema.levels.items():
            if name not in X or len(levels) < 2:
                continue
            choices, shares = np.array([*levels, None], object), np.array(schema.shares[name])
            if is_dropped(X[name]):
                is_unseen = np.ones(len(X), bool)
                shares = np.append(shares, 1 - shares.sum())
            else:
                is_unseen = Variable(name, levels=levels).read(X, allow_new_levels=True) == UNSEEN
                warn_of_new_labels(X[name][is_unseen])
            if not is_unseen.any():
                continue
            offered = np.flatnonzero(shares > 1e-9)
            rows = np.repeat(np.arange(len(X)), np.where(is_unseen, len(offered), 1))
            chosen = np.tile(offered, is_unseen.sum())
            cells, weights = labels(X[name]).to_numpy()[rows], weights[rows]
            cells[is_unseen[rows]] = choices[chosen]
            weights[is_unseen[rows]] *= shares[chosen]
            owners = owners[rows]
            kept = pd.Series(-weights).groupby(owners).rank("first").to_numpy() <= _MOST_COPIES
            X = X.iloc[rows[kept]].assign(**{name: cells[kept]})
            owners, weights, has_copies = owners[kept], weights[kept], True
        if not has_copies:
            return None
        return cls(X, np.bincount(owners), weights / np.bincount(owners, weights)[owners])
