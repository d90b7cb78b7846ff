"""Inputs that pandas would match by their index are never paired by position."""

import weakref
from typing import Any

import numpy as np

from survnets.errors import SurvnetsError

# The index that an outcome's columns had, by the id of the outcome. It lies here and not in the
# array, so that ``y`` stays a plain array, and a part of it, such as ``y[rows]``, has no index.
_INDEXES: dict[int, Any] = {}


def require_same_index(**inputs: Any) -> Any:
    """Refuse inputs whose indexes differ, and return their index, or None if none has one.

    A Series and a DataFrame have one, and so has an outcome that was made of Series.
    """
    indexes = {name: _index_of(values) for name, values in inputs.items()}
    indexed = [(name, index) for name, index in indexes.items() if index is not None]
    if not indexed:
        return None
    (first, due), *others = indexed
    for name, index in others:
        if len(index) == len(due) and not index.equals(due):
            problem = f"another index than {first}"
            if set(index) == set(due):
                problem = f"the index of {first} in another order"
            raise SurvnetsError(
                f"{name} has {problem}, so their rows may be of different patients. "
                "Take both from one table, or match them with .loc[...] first. If the rows do "
                "correspond by position, pass .to_numpy() in place of a Series."
            )
    return due


def remember_index(y: np.ndarray, index: Any) -> None:
    """Let ``require_same_index`` know the index of an outcome, for as long as that exists."""
    if index is not None:
        _INDEXES[id(y)] = index
        weakref.finalize(y, _INDEXES.pop, id(y), None)


def _index_of(values: Any) -> Any:
    return values.index if hasattr(values, "loc") else _INDEXES.get(id(values))
