"""Making one row of a patient's rows."""

import re
from collections.abc import Collection
from typing import Literal

import numpy as np
import pandas as pd

from survnets.data.intervals import continuing_rows, rows_lead_to_the_event
from survnets.data.patients import example_of_repeat
from survnets.errors import SurvnetsError, override
from survnets.io.dates import DateOrder, holds_dates, read_dates
from survnets.io.spelling import words
from survnets.outcome import Ints, Outcome

PerPatient = Literal["first", "mean"]

_VISIT_COLUMN = re.compile(r".*(visit|timepoint).*|day|date|week|month|cycle")


def one_row_each(
    cells: pd.DataFrame, patients: Ints, how: PerPatient, fixed: Collection[str]
) -> pd.DataFrame:
    """Each patient's first row, or that with the mean of every number but the ``fixed`` ones."""
    is_first = ~pd.Series(patients).duplicated().to_numpy()
    merged = cells[is_first].copy()
    if how == "mean":
        measured = [name for name in cells.select_dtypes("number") if name not in fixed]
        means = cells[measured].groupby(patients).transform("mean")[is_first]
        merged = pd.concat([merged.drop(columns=measured), means], axis=1)[cells.columns]
    return merged


def last_rows(ids: pd.Series, y: Outcome, patients: Ints, how: PerPatient) -> Ints:
    """For each row, the position of the row that has its patient's outcome.

    That is the last of start-stop rows, or of visits that lead to the event. Any other rows of a
    patient must agree.
    """
    rows = pd.DataFrame({"patient": patients, "time": y["time"], "event": y["event"]})
    if continuing_rows(y, patients).any() or rows_lead_to_the_event(y, patients):
        if how == "mean":
            raise SurvnetsError(
                "These are start-stop rows or visits, whose mean would bring in what was known "
                "only later. Use data.per_patient=first."
            )
        # Follow-up ends at the first event, which for most is the last interval's.
        rows["order"] = np.where(y["event"], 1 / (1 + y["time"]), -1 / (1 + y["time"]))
        return rows.groupby("patient")["order"].transform("idxmax").to_numpy()
    outcomes = pd.DataFrame(y).assign(patient=patients).drop_duplicates()
    n_outcomes = outcomes["patient"].value_counts()
    if len(conflicting := n_outcomes.index[n_outcomes > 1]):
        example = example_of_repeat(ids, np.where(patients == conflicting[0], 0, -1))
        key = override("where", "COLUMN == VALUE")
        raise SurvnetsError(
            "data.per_patient needs one outcome for each patient, and these rows differ: "
            f"{example}. Choose an endpoint with {key}. Rows with outcomes of their own, such as "
            "eyes, need data.id alone."
        )
    return np.arange(len(y))


def refuse_unordered_visits(cells: pd.DataFrame, patients: Ints, order: DateOrder | None) -> None:
    """Refuse to take the first row in the file, where a column shows an earlier visit."""
    for name, column in cells.items():
        if not _VISIT_COLUMN.fullmatch("".join(words(name))):
            continue
        if holds_dates(column):
            column = read_dates(column, order)
        if column.dtype.kind not in "iufmM":
            continue
        visits = column.groupby(patients)
        if (visits.first() > visits.min()).any():
            raise SurvnetsError(
                f"By column '{name}', a patient's first row is not always the earliest, and a "
                "later one would bring in what was not yet known. Add "
                f"{override('visit', name)}. If it does not order the rows, put it in data.drop."
            )
