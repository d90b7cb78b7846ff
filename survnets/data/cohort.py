"""Patients' features and outcomes, checked and kept together."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, listing
from survnets.outcome import Bools, Ints, Outcome, as_outcome, causes_of, has


@dataclass(frozen=True)
class Cohort:
    """``groups`` numbers the sets of rows, such as one patient's, that no split may part.

    ``validation`` marks rows that stand in for the inner folds, for stopping and search.
    ``causes`` names the competing causes in order, and is empty without any.
    """

    X: pd.DataFrame
    y: Outcome
    groups: Ints
    validation: Bools | None = None
    causes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any = None,
        validation: Any = None,
        *,
        user: str = "survnets",
        supports: Collection[str] = (),
        causes: Sequence[str] = (),
    ) -> "Cohort":
        X, y = as_table(X), as_outcome(y, user, supports)
        for name, part in (("X", X), ("groups", groups), ("validation", validation)):
            if part is not None and len(part) != len(y):
                raise SurvnetsError(f"{name} has {len(part)} rows, but y has {len(y)}.")
        if not y["event"].any():
            raise SurvnetsError("No row has an event, so nothing can be learnt. Check the coding.")
        codes = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
        if (codes < 0).any():
            rows = listing(np.flatnonzero(codes < 0) + 1)
            raise SurvnetsError(f"The group or identifier is missing in row {rows}. Fill it in.")
        numbers = causes_of(y) if has(y, "cause") else ()
        if len(causes) and not 0 < len(numbers) <= len(set(causes)):
            raise SurvnetsError(f"y has {len(numbers)} causes, but the names are {list(causes)}.")
        marked = None if validation is None else np.asarray(validation, dtype=bool)
        return cls(X, y, codes, marked, [str(name) for name in causes or numbers])

    def __len__(self) -> int:
        return len(self.y)

    @property
    def held_out_y(self) -> Outcome:
        """What held-out curves are scored on: the validation rows if marked, else all rows."""
        return self.y if self.validation is None else self.y[self.validation]

    def take(self, rows: Ints) -> "Cohort":
        groups = pd.factorize(self.groups[rows])[0]
        return Cohort(self.X.iloc[rows], self.y[rows], groups, causes=self.causes)

    def fingerprint(self, splits: Iterable[Ints] = ()) -> str:
        """A SHA-256 of the column names, features, outcomes, groups and any test rows."""
        digest = hashlib.sha256(repr(list(self.X.columns)).encode())
        rows = [pd.util.hash_pandas_object(self.X[name], index=False) for name in self.X]
        for part in (*rows, self.y, self.groups, *splits):
            digest.update(np.asarray(part).tobytes())
        return digest.hexdigest()


def as_table(X: Any) -> pd.DataFrame:
    """A DataFrame with distinct text column names. An array's are ``x0``, ``x1`` and so on."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise SurvnetsError("X must be a table of rows and columns, even for one patient.")
        X = pd.DataFrame(X).add_prefix("x")
    X = X.set_axis(X.columns.map(str), axis=1).infer_objects()
    if X.columns.has_duplicates:
        repeated = listing(X.columns[X.columns.duplicated()].unique())
        raise SurvnetsError(f"Several columns are named {repeated}. Give each its own name.")
    return X
