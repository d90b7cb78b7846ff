"""Counting and describing patients, who have several rows among stacked landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.folds import Split
from survnets.outcome import Bools, Cause, Ints, events_of

Rows = Ints | Bools | slice
_ALL = slice(None)


def counted_as(cohort: Cohort) -> Ints:
    """Give each row a code, which it shares with the rows that count as one with it.

    Stacked landmarks are counted by patient. In any other table, each row counts.
    """
    return np.arange(len(cohort)) if cohort.landmarks is None else cohort.groups


def count(cohort: Cohort, rows: Rows = _ALL) -> int:
    """Count some rows or, among stacked landmarks, their patients."""
    return len(np.unique(counted_as(cohort)[rows]))


def count_events(cohort: Cohort, rows: Rows = _ALL, cause: Cause = None) -> int:
    """Count the events of some rows. One that falls in several landmarks' windows counts once."""
    return len(np.unique(counted_as(cohort)[rows][events_of(cohort.y[rows], cause)]))


def recorded_columns(X: pd.DataFrame) -> list[str]:
    """List the columns, less the landmark and the summaries that stacking made."""
    if LANDMARK not in X:
        return list(X.columns)
    return [name for name in X if name != LANDMARK and not summary_in(name)]


def each_patient_once(cohort: Cohort) -> Cohort:
    """Reduce stacked landmarks to a row for each patient, in the order of their codes.

    It has the recorded columns as they were known at the patient's first landmark, and the outcome
    as their last window shows it, on the clock of the visits. Any other cohort stays as it is.
    """
    if cohort.landmarks is None:
        return cohort
    by_patient = pd.Series(cohort.landmarks).groupby(cohort.groups)
    first, last = by_patient.idxmin().to_numpy(), by_patient.idxmax().to_numpy()
    y = cohort.y[last]
    y["time"] += cohort.landmarks[last]
    patients = cohort.take(first)
    return replace(patients, X=patients.X[recorded_columns(cohort.X)], y=y)


def splits_of_patients(cohort: Cohort, splits: Sequence[Split]) -> Sequence[Split]:
    """Give the splits as positions in ``each_patient_once(cohort)``."""
    if cohort.landmarks is None:
        return splits
    found = []
    for split in splits:
        train, rows = np.unique(cohort.groups[split.train], return_index=True)
        validation = None if split.validation is None else split.validation[rows]
        found.append(Split(split.name, train, np.unique(cohort.groups[split.test]), validation))
    return found
