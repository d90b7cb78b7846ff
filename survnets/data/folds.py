"""Splits stratified by event and time, which keep each group's rows together."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from survnets.alignment import require_same_index
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, listing, refuse_rows, row_name
from survnets.io import limits
from survnets.outcome import Bools, Ints, cause_codes
from survnets.settings import Settings

_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Split:
    """One division of the rows into training and test rows.

    Attributes:
        name: The fold's label in the results.
        train, test: Row positions.
        validation: A mask over ``train``, or None to use inner folds.
    """

    name: str
    train: Ints
    test: Ints
    validation: Bools | None = None


class Scheme(Settings, ABC):
    """A way to divide patients into training and test rows."""

    @abstractmethod
    def split(self, cohort: Cohort, seed: int) -> list[Split]:
        """Divide the rows of ``cohort``. The same ``seed`` gives the same splits."""


class KFold(Scheme):
    """Cross-validation. Folds are numbered from 0, and on through the repeats.

    Args:
        folds: The number of folds.
        repeats: How often the rows are divided anew.

    Example:
        >>> compare({"cox": CoxPH()}, X, y, cv=KFold(folds=5, repeats=3))
    """

    folds: Annotated[int, Field(ge=2)] = 5
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1

    def split(self, cohort: Cohort, seed: int) -> list[Split]:
        """One split for each fold of each repeat."""
        self.check()
        _require_few_splits(self.folds * self.repeats)
        n_events = len(np.unique(cohort.groups[cohort.y["event"]]))
        if n_events < self.folds:
            raise SurvnetsError(
                f"Only {n_events} patients or groups have an event, too few for {self.folds} "
                "folds. Lower cv.folds, or check the coding of the event."
            )
        rng = np.random.default_rng(seed)
        splits = []
        for repeat in range(self.repeats):
            folds = _assign_folds(cohort, self.folds, rng)
            splits += given_folds(cohort, folds + repeat * self.folds)
        return splits


class Holdout(Scheme):
    """One split into training, validation and test rows: by default 70, 15 and 15 in 100.

    Args:
        validation: The share of the rows that stops training and chooses settings.
        test: The share that is scored.
    """

    validation: Annotated[float, Field(gt=0, lt=0.5)] = 0.15
    test: Annotated[float, Field(gt=0, le=0.5)] = 0.15

    def split(self, cohort: Cohort, seed: int) -> list[Split]:
        """A list of the one split, which is named ``test``."""
        self.check()
        rng = np.random.default_rng(seed)
        order = _stratified_order(cohort, rng)
        # Multiples of the golden ratio spread any share of the groups evenly along that order.
        spread = (rng.random() + _GOLDEN_RATIO * np.argsort(order)) % 1
        position = ((spread.argsort().argsort() + 0.5) / len(order))[cohort.groups]
        part = np.digitize(position, [self.test, self.test + self.validation])
        if len(np.unique(part[cohort.y["event"]])) < 3:
            raise SurvnetsError(
                "There are too few events to put some in each of the training, validation and "
                "test rows. Use cross-validation (cv=kfold)."
            )
        train = np.flatnonzero(part > 0)
        return [Split("test", train, np.flatnonzero(part == 0), part[train] == 1)]


def given_folds(cohort: Cohort, labels: Any) -> list[Split]:
    """Make one split for each distinct label, whose rows are the test rows.

    Args:
        cohort: The patients.
        labels: Each row's fold. The rows of one group must share theirs.
    """
    if np.shape(labels) != (len(cohort),):
        raise SurvnetsError(
            "cv must be a number of folds, one fold label for each row, or a KFold or Holdout "
            "from survnets.data."
        )
    require_same_index(X=cohort.X, cv=labels)
    folds, names = pd.factorize(pd.Series(np.asarray(labels)), sort=True)
    _require_few_splits(len(names))
    refuse_rows(pd.Series(folds < 0), "The fold is missing", "Give every row a fold.")
    if len(np.unique(folds[cohort.y["event"]])) < 2:
        raise SurvnetsError("Cross-validation needs events in at least two folds.")
    fold_of_group = np.empty(cohort.groups.max() + 1, int)
    fold_of_group[cohort.groups] = folds
    if (parted := fold_of_group[cohort.groups] != folds).any():
        rows = listing(map(row_name, cohort.X.index[parted]))
        raise SurvnetsError(
            f"The given folds part a patient's or group's rows (row {rows}). "
            "Give all rows of one group the same fold."
        )
    return [
        Split(str(name), np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold, name in enumerate(names)
    ]


def _require_few_splits(n_splits: int) -> None:
    remedy = "Use fewer folds or repeats."
    limits.require_within(limits.SPLITS, n_splits, "The cross-validation", "splits", remedy)


def inner_folds(cohort: Cohort, n_folds: int, seed: int) -> Bools:
    """Mark the rows that each inner fold holds out, for early stopping and search.

    Args:
        cohort: The training rows. If it has validation rows, those are the only fold.
        n_folds: The most folds to make. A single fold holds out nothing.
        seed: The seed of the assignment.

    Returns:
        A mask of shape (folds, rows).
    """
    if cohort.validation is not None:
        require_every_cause(cohort, [~cohort.validation])
        return cohort.validation[None, :]
    if n_folds == 1:
        return np.zeros((1, len(cohort)), bool)
    n_folds = min(n_folds, len(np.unique(cohort.groups[cohort.y["event"]])))
    if n_folds < 2:
        raise SurvnetsError("Stopping and search need events in at least two patients or groups.")
    folds = _assign_folds(cohort, n_folds, np.random.default_rng(seed))
    held_out = folds == np.arange(n_folds)[:, None]
    require_every_cause(cohort, ~held_out)
    return held_out


def require_every_cause(cohort: Cohort, training_sets: Iterable[Any]) -> None:
    """Refuse a cause that one of the ``training_sets``, each a mask or row positions, lacks."""
    codes = cause_codes(cohort.y)
    for rows in training_sets:
        for number, name in enumerate(cohort.causes, start=1):
            if number not in codes[rows]:
                raise SurvnetsError(
                    f"Cause {name} has too few events ({(codes == number).sum()}) for every fit to "
                    "see one. Join it to another, as in 'data.causes={relapse:1,other:[2,3]}'."
                )


def _stratified_order(cohort: Cohort, rng: np.random.Generator) -> Ints:
    """Sort the groups by their events (most first), causes, size and mean time; then at random."""
    size = np.bincount(cohort.groups)
    events, time = (np.bincount(cohort.groups, cohort.y[name]) for name in ("event", "time"))
    causes = np.bincount(cohort.groups, cause_codes(cohort.y))
    return np.lexsort((rng.random(len(size)), time / size, -size, causes, -events))


def _assign_folds(cohort: Cohort, n_folds: int, rng: np.random.Generator) -> Ints:
    """Give each row a fold, so that each run of ``n_folds`` similar groups has one in each."""
    order = _stratified_order(cohort, rng)
    rounds = np.tile(np.arange(n_folds), (len(order) // n_folds + 1, 1))
    fold_of_group = np.empty_like(order)
    fold_of_group[order] = rng.permuted(rounds, axis=1).ravel()[: len(order)]
    return fold_of_group[cohort.groups]
