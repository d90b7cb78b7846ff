"""Patients' features and outcomes, checked and kept together."""

import hashlib
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from survnets.alignment import require_same_index
from survnets.data.derived import LANDMARK
from survnets.data.inputs import with_digests, without_inputs
from survnets.data.landmarks import landmarks_in
from survnets.data.schema import Schema
from survnets.data.screening import idle_summaries
from survnets.errors import SurvnetsError, listing
from survnets.io.blocks import number_block
from survnets.io.cells import as_features
from survnets.outcome import Bools, Floats, Ints, Outcome, as_outcome, causes_of, require_events

Work = TypeVar("Work")


@dataclass(frozen=True)
class Cohort:
    """Rows that are ready for a fit. Facts about the whole table stay with any part of it.

    Attributes:
        X: The raw features.
        y: The outcome.
        groups: A number for each set of rows, such as one patient's, that no split may part.
        validation: Marks rows that stand in for the inner folds, for stopping and search.
        causes: The names of the competing causes, in order; empty without any.
        has_coarse_times: Whether one time holds a twentieth of the table's events, and at least
            five, as with whole years or scheduled visits.
        named_columns: Those that a model's ``columns`` name, which no screening may take out.
    """

    X: pd.DataFrame
    y: Outcome
    groups: Ints
    validation: Bools | None
    causes: Sequence[str]
    has_coarse_times: bool
    named_columns: frozenset[str] = frozenset()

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
    ) -> Self:
        """Check a whole table, and settle the facts about it.

        Args:
            X: The raw features, as a frame or an array (rows, features).
            y: The outcome.
            groups: Each row's patient, where one has several rows.
            validation: Marks the rows on which to stop and search, in place of inner folds.
            user: What a refusal calls the model or function that the cohort is for.
            supports: The optional fields of ``y`` that it takes: ``entry``, ``upper``, ``cause``.
            causes: The names of the competing causes; by default their numbers.
        """
        require_same_index(X=X, y=y, groups=groups, validation=validation)
        X, y = as_features(X), as_outcome(y, user, supports)
        for name, part in (("X", X), ("groups", groups), ("validation", validation)):
            if part is not None and len(part) != len(y):
                raise SurvnetsError(f"{name} has {len(part)} rows, but y has {len(y)}.")
        require_events(y)
        if groups is None and LANDMARK in X and X[LANDMARK].nunique() > 1:
            raise SurvnetsError(
                "These are stacked landmarks, in which a patient has several rows. Pass groups, as "
                "Source(...).read().groups gives them."
            )
        codes = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
        if (codes < 0).any():
            rows = listing(np.flatnonzero(codes < 0) + 1)
            raise SurvnetsError(f"The group or identifier is missing in row {rows}. Fill it in.")
        numbers = [cause for cause in causes_of(y) if cause is not None]
        if len(causes) and not 0 < len(numbers) <= len(set(causes)):
            raise SurvnetsError(f"y has {len(numbers)} causes, but the names are {list(causes)}.")
        n_tied = np.unique(y["time"][y["event"]], return_counts=True)[1]
        return cls(
            X=X,
            y=y,
            groups=codes,
            validation=None if validation is None else np.asarray(validation, dtype=bool),
            causes=[str(name) for name in causes or numbers],
            has_coarse_times=bool(n_tied.max() >= max(n_tied.sum() / 20, 5)),
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def schema(self) -> Schema:
        """What the columns hold, against which later rows are checked."""
        return Schema.of(self.X)

    @cached_property
    def features(self) -> pd.DataFrame:
        """``X`` without any images, arrays, bags and texts."""
        return without_inputs(self.X)

    @cached_property
    def landmarks(self) -> Floats | None:
        """Each row's landmark, if these are stacked landmarks."""
        return landmarks_in(self.X)

    @property
    def screened(self) -> "Cohort":
        """The cohort less the summaries of past visits that add nothing to the latest values."""
        return self if self.landmarks is None else self._without_idle_summaries

    @cached_property
    def _without_idle_summaries(self) -> "Cohort":
        idle = idle_summaries(self.features, self.y, self.groups, self.named_columns)
        return replace(self, X=self.X.drop(columns=idle))

    @property
    def held_out_y(self) -> Outcome:
        """What held-out curves are scored on: the validation rows if marked, else all rows."""
        return self.y if self.validation is None else self.y[self.validation]

    def share(self, key: Hashable, work: Callable[[], Work]) -> Work:
        """The result of some ``work`` on these very rows, which is done once for each ``key``."""
        if key not in self._done:
            self._done[key] = work()
        return self._done[key]

    @cached_property
    def _done(self) -> dict[Hashable, Any]:
        return {}

    def cause_name(self, cause: int | None) -> str | None:
        """The name of a cause, which counts from 1; None for no cause."""
        return None if cause is None else self.causes[cause - 1]

    def take(self, rows: Ints | Bools, validation: Bools | None = None) -> Self:
        """Some of the rows, by position or mask, with any ``validation`` rows among them."""
        groups = pd.factorize(self.groups[rows])[0]
        return replace(
            self, X=self.X.iloc[rows], y=self.y[rows], groups=groups, validation=validation
        )

    def fingerprint(self, splits: Iterable[Ints] = ()) -> str:
        """A SHA-256 of the column names, features, outcomes, groups and any test rows."""
        digest = hashlib.sha256(repr(list(self.X.columns)).encode())
        rows = _hashed_columns(with_digests(self.X))
        for part in (*rows, self.y, self.groups, *splits):
            digest.update(np.asarray(part).tobytes())
        return digest.hexdigest()


def _hashed_columns(X: pd.DataFrame) -> Iterator[np.ndarray]:
    """For each column, a hash of each cell as it is stored."""
    values, _ = number_block(X)
    for index, dtype in enumerate(X.dtypes):
        cells = values[:, index] if dtype == np.float64 else X.iloc[:, index].values
        yield pd.util.hash_array(cells)
