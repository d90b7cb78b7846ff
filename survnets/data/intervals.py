"""Start-stop rows: intervals of one patient's follow-up, each beginning where another ends."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, override
from survnets.io.spelling import words
from survnets.outcome import Bools, Floats, Ints, Outcome, has

_START_WORDS = {"start", "tstart", "entry", "begin", "tbegin", "from"}
_TIME_WORDS = {"t", "time", "interval", "day", "days", "week", "weeks", "month", "months", "years"}
_MOST, _FEWEST_JOINS = 0.8, 5


def continuing_rows(y: Outcome, patients: Ints | None) -> Bools:
    """For each row, whether it goes on from where another row of its patient ends."""
    if not has(y, "entry"):
        return np.zeros(len(y), bool)
    return _continuing(y["entry"], y, patients)


def joined_patients(y: Outcome) -> Ints:
    """For rows without identifiers, a number that the intervals of one patient share.

    Where several rows end at an interval's start, it continues the row above it if it can.
    """
    patients, is_continuing = np.arange(len(y)), continuing_rows(y, None)
    if not is_continuing.any():
        return patients
    earlier = np.full(len(y), -1)
    follows = np.append(False, (y["entry"][1:] == y["time"][:-1]) & ~y["event"][:-1])
    earlier[follows] = patients[follows] - 1
    open_ends: dict[float, list[int]] = {}
    for row in np.setdiff1d(np.flatnonzero(~y["event"]), earlier):
        open_ends.setdefault(y["time"][row], []).append(row)
    for row in np.argsort(y["entry"], kind="stable"):
        if is_continuing[row] and not follows[row] and open_ends.get(y["entry"][row]):
            earlier[row] = open_ends[y["entry"][row]].pop()
        if earlier[row] >= 0:
            patients[row] = patients[earlier[row]]
    return patients


def refuse_scoring_intervals(y: Outcome, patients: Ints | None) -> None:
    """A score would take each interval for a patient whose features were known from the start."""
    if n_continuing := continuing_rows(y, patients).sum():
        raise SurvnetsError(
            f"These are start-stop rows: {n_continuing:,} begin where another row of the patient "
            "ends, and cannot be scored as patients of their own. To predict from each patient's "
            "first row, name data.id and add data.per_patient=first. For the effects of features "
            "that change, use survnets analyze analysis=cox."
        )


def refuse_unnamed_start(
    cells: pd.DataFrame, y: Outcome, patients: Ints | None, unused: Collection[str]
) -> None:
    """Refuse a column of the intervals' starts. Its name alone counts unless it is ``unused``."""
    for name, column in cells.items():
        if column.dtype.kind not in "iuf":
            continue
        start = column.to_numpy(float, na_value=np.nan)
        if not (((start >= 0) & (start < y["time"])).all() and start.any()):
            continue
        name_words = set(words(name))
        is_named = name_words & _START_WORDS and name_words <= _START_WORDS | _TIME_WORDS
        is_joined = _continuing(start, y, patients).sum() >= max(
            _MOST * np.count_nonzero(start > start.min()), _FEWEST_JOINS
        )
        if is_joined or (is_named and name not in unused):
            raise SurvnetsError(
                f"Column '{name}' looks like the start of each row's time at risk. Without it, "
                f"every row would be at risk from time 0. Add {override('entry', name)}. If it is "
                f"an ordinary feature, add {override('keep', [name])}."
            )


def _continuing(start: Floats, y: Outcome, patients: Ints | None) -> Bools:
    if patients is not None:
        ends = pd.MultiIndex.from_arrays([patients, y["time"]])
        return pd.MultiIndex.from_arrays([patients, start]).isin(ends)
    is_late, censored = start > start.min(), y["time"][~y["event"]]
    follows = np.append(False, (start[1:] == y["time"][:-1]) & ~y["event"][:-1])
    if follows.sum() >= max(_MOST * is_late.sum(), _FEWEST_JOINS):
        return follows
    # In any order of rows, the starts are among the censored times, as the events' times are not.
    meets = is_late & np.isin(start, censored)
    by_chance = np.isin(y["time"][y["event"]], censored).sum() / max(y["event"].sum(), 1)
    is_enough = len(np.unique(start[meets])) >= 2 * _FEWEST_JOINS
    if is_enough and meets.sum() >= 0.98 * is_late.sum() and by_chance < 0.3:
        return meets
    return np.zeros(len(y), bool)
