"""The checks of features that reach a comparison as ``X``, and not through ``Source``."""

from collections.abc import Collection

import pandas as pd

from survnets.data import identifiers, patients
from survnets.data.codes import clean_numbers, refuse_pile, refuse_stray_marks
from survnets.data.cohort import Cohort
from survnets.data.copies import refuse_copied_rows
from survnets.data.inputs import input_forms, refuse_shared_files, without_inputs
from survnets.data.intervals import refuse_scoring_intervals, refuse_unnamed_start
from survnets.data.outcome_doubts import (
    refuse_ordered_endpoints,
    refuse_pooled_endpoints,
    refuse_reversed_event,
)
from survnets.errors import listing, unknown, warn
from survnets.io.columns import is_categorical
from survnets.outcome import Ints, Outcome, has


def check_column(column: pd.Series, n_columns: int) -> None:
    """Refuse a code for a gap among numbers, and a stray mark on a label."""
    if is_categorical(column):
        refuse_stray_marks(column)
    else:
        refuse_pile(column, n_columns)


def check_other_columns(
    cells: pd.DataFrame,
    y: Outcome,
    groups: Ints | None,
    status: pd.Series | None = None,
    unused: Collection[str] = (),
) -> None:
    """Refuse what the columns beside the outcome show of it: endpoints, deaths, or entries."""
    refuse_pooled_endpoints(cells, y["event"])
    refuse_reversed_event(cells, y["event"], status)
    if not has(y, "entry") and not has(y, "upper"):
        refuse_unnamed_start(cells, y, groups, unused)


def check_cohort(cohort: Cohort, keep: Collection[str], has_groups: bool) -> None:
    """Refuse what ``Source`` refuses in a table, and warn of identifiers among the features."""
    for name in keep:
        if name not in cohort.X:
            raise unknown("column", name, cohort.X.columns)
    if cohort.landmarks is not None:  # only Source makes these, and it has checked the visits
        return
    X, y = cohort.X.drop(columns=list(keep)), cohort.y
    groups = cohort.groups if has_groups else None
    for name, form in input_forms(X).items():
        if form.kind != "text":
            refuse_shared_files(X[name], groups)
    X = without_inputs(X)
    reasons = identifiers.reasons_against(X)
    check_other_columns(X, y, groups)
    if groups is None:
        patients.refuse_unnamed_patients(X, y, reasons, keep)
        patients.refuse_patients_in_index(X.index, y)
        refuse_copied_rows(X, y)
    else:
        patients.refuse_counting_twice(pd.Series(groups, X.index, name="groups"), y)
        refuse_ordered_endpoints(X, y, groups)
    refuse_scoring_intervals(y, groups)
    clean = clean_numbers(X)
    for name in X.columns:
        if name not in reasons and name not in clean:
            check_column(X[name], X.shape[1])
    if naming := [name for name, reason in reasons.items() if reason in identifiers.NAMING]:
        warn(
            f"These columns look like identifiers: {listing(naming)}. Take them out of X, and pass "
            "one that names patients as groups; or name them in keep."
        )
