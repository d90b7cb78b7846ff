"""Splits stratified by event and time, which keep each group's rows together."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, listing, row_name
from survnets.outcome import Bools, Ints, cause_codes
from survnets.settings import Settings

_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Split:
    """Row positions. ``validation`` is a mask over ``train``, or None to use inner folds."""

    name: str
    train: Ints
    test: Ints
    validation: Bools | None = None


class Scheme(Settings, ABC):
    @abstractmethod
    def split(self, cohort: Cohort, seed: int) -> list[Split]: ...


class KFold(Scheme):
    """Cross-validation. Folds are numbered from 0, and on through the repeats."""

    folds: Annotated[int, Field(ge=2)] = 5
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1

    def split(self, cohort: Cohort, seed: int) -> list[Split]:
        self.check()
        n_events = len(np.unique(cohort.groups[cohort.y["event"]]))
        if n_events < self.folds:
            raise SurvnetsError(
                f"Only {n_events} patients or groups have an event, too few for {self.folds} "
                "folds. Lower cv.folds, or check the coding of the event."
            )
        rng = np.random.default_rng(seed)
        return [
            split
            for repeat in range(self.repeats)
            for split in given_folds(
                cohort, _assign_folds(cohort, self.folds, rng) + repeat * self.folds
            )
        ]


class Holdout(Scheme):
    """One split into training, validation and test rows: by default 70, 15 and 15 in 100."""

    validation: Annotated[float, Field(gt=0, lt=0.5)] = 0.15
    test: Annotated[float, Field(gt=0, le=0.5)] = 0.15

    def split(self, cohort: Cohort, seed: int) -> list[Split]:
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
    """One split for each distinct label, whose rows are the test rows."""
    if np.shape(labels) != (len(cohort),):
        raise SurvnetsError(
            "cv must be a number of folds, one fold label for each row, or a KFold or Holdout "
            "from survnets.data."
        )
    folds, names = pd.factorize(pd.Series(np.asarray(labels)), sort=True)
    if (folds < 0).any():
        rows = listing(np.flatnonzero(folds < 0) + 1)
        raise SurvnetsError(f"The fold is missing in row {rows}. Give every row a fold.")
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


def inner_folds(cohort: Cohort, n_folds: int, seed: int) -> Bools:
    """(folds, rows): the rows that each fold holds out. A single fold holds out none."""
    if cohort.validation is not None:
        require_every_cause(cohort, [~cohort.validation])
        return cohort.validation[None, :]
    if n_folds == 1:
        return np.zeros((1, len(cohort)), bool)
    n_folds = min(n_folds, len(np.unique(cohort.groups[cohort.y["event"]])))
    if n_folds < 2:
        raise SurvnetsError("Stopping and search need events in at least two patients or groups.")
    held_out = (
        _assign_folds(cohort, n_folds, np.random.default_rng(seed)) == np.arange(n_folds)[:, None]
    )
    require_every_cause(cohort, ~held_out)
    return held_out


def require_every_cause(cohort: Cohort, training_sets: Iterable[Any]) -> None:
    codes = cause_codes(cohort.y)
    for rows in training_sets:
        for number, name in enumerate(cohort.causes, start=1):
            if number not in codes[rows]:
                raise SurvnetsError(
                    f"Cause {name} has too few events ({(codes == number).sum()}) for every fit to "
                    "see one. Join it to another, as in 'data.causes={relapse:1,other:[2,3]}'."
                )


def _stratified_order(cohort: Cohort, rng: np.random.Generator) -> Ints:
    """The groups, by their events (most first), causes, size and mean time; then at random."""
    size = np.bincount(cohort.groups)
    events, time = (np.bincount(cohort.groups, cohort.y[name]) for name in ("event", "time"))
    causes = np.bincount(cohort.groups, cause_codes(cohort.y))
    return np.lexsort((rng.random(len(size)), time / size, -size, causes, -events))


def _assign_folds(cohort: Cohort, n_folds: int, rng: np.random.Generator) -> Ints:
    """(rows,): each run of ``n_folds`` similar groups gives one to every fold."""
    order = _stratified_order(cohort, rng)
    rounds = np.tile(np.arange(n_folds), (len(order) // n_folds + 1, 1))
    fold_of_group = np.empty_like(order)
    fold_of_group[order] = rng.permuted(rounds, axis=1).ravel()[: len(order)]
    return fold_of_group[cohort.groups]
