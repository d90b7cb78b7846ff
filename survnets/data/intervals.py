"""Start-stop rows: intervals of one patient's follow-up, each beginning where another ends."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survnets.data.follow_up import SAME_TIME
from survnets.data.identifiers import patient_numbers
from survnets.errors import SurvnetsError, override, refuse_rows
from survnets.io.blocks import number_block
from survnets.io.spelling import canonical, words
from survnets.outcome import Bools, Floats, Ints, Outcome, has

_START_WORDS = {"start", "tstart", "entry", "enter", "begin", "tbegin", "from", "truncation"}
_TIME_WORDS = {"t", "time", "interval", "at", "in", "of", "study", "left", "yrs"}
_TIME_WORDS |= {unit + ending for unit in ("day", "week", "month", "year") for ending in ("", "s")}
_START_NAMES = {"t0", "time0", "starttime", "entrytime"}
_MOST, _NEARLY_ALL, _FEWEST_JOINS = 0.8, 0.95, 5
_CHANCE = 1e-8  # so low, since a table may have thousands of columns to try


def continuing_rows(y: Outcome, patients: Ints | None) -> Bools:
    """For each row, whether it goes on from where another row of its patient ends."""
    if not has(y, "entry"):
        return np.zeros(len(y), bool)
    return _continuing(y["entry"], y, patients)


def rows_lead_to_the_event(y: Outcome, patients: Ints, fewest: int = 10) -> bool:
    """Whether rows without entry times are visits: a patient's one event is at their last time.

    Of two eyes, it is rather the one without the event that is followed longer. It takes the
    ``fewest`` such patients to rule out chance.
    """
    if has(y, "entry"):
        return False
    patients, y = patients[patients >= 0], y[patients >= 0]
    is_repeated = np.bincount(patients) > 1
    n_events = np.bincount(patients, y["event"])
    last = np.full(len(n_events), -np.inf)
    np.maximum.at(last, patients, y["time"])
    has_one_event = is_repeated & (n_events == 1)
    n_leading = (y["event"] & (y["time"] == last[patients]) & has_one_event[patients]).sum()
    return bool(n_leading >= max(_NEARLY_ALL * np.count_nonzero(n_events[is_repeated]), fewest))


def joined_patients(y: Outcome) -> Ints:
    """For rows without identifiers, a number that the intervals of one patient share.

    Where several rows end at an interval's start, it continues the row above it if it can.
    """
    patients = np.arange(len(y))
    is_continuing = continuing_rows(y, None)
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
            "ends, and cannot be scored as patients of their own. Name the patients' column as "
            "data.id, and they are read as visits. With X and y in Python, get those from "
            "Source(id=..., entry=...).read()."
        )


def refuse_overlaps(ids: pd.Series, start: Floats, stop: Floats, remedy: str = "") -> None:
    """Refuse an interval that begins before another of the same patient has ended."""
    patients = patient_numbers(ids)
    order = np.lexsort((start, patients))
    is_same = (np.diff(patients[order]) == 0) & (patients[order][1:] >= 0)
    ends_later = stop[order][:-1] * (1 - SAME_TIME) > start[order][1:]
    overlaps = np.append(is_same & ends_later, False)
    refuse_rows(
        pd.Series(overlaps | np.roll(overlaps, 1), ids.index[order]),
        "A patient's intervals overlap",
        f"End each where the next begins.{remedy}",
    )


def refuse_dated_intervals(first: pd.Series, last: pd.Series, y: Outcome, patients: Ints) -> None:
    """Refuse start-stop rows between two columns of dates, each of which would begin at time 0."""
    ends = pd.MultiIndex.from_arrays([patients, last])[~y["event"] & (y["time"] > 0)]
    joins = pd.MultiIndex.from_arrays([patients, first]).isin(ends)
    joins |= pd.MultiIndex.from_arrays([patients, first - pd.Timedelta(days=1)]).isin(ends)
    n_later_rows = pd.Series(patients).duplicated().sum()
    if joins.sum() >= max(n_later_rows / 2, _FEWEST_JOINS):
        raise SurvnetsError(
            f"These are start-stop rows: in {joins.sum():,}, '{first.name}' goes on from the "
            f"'{last.name}' of another row of the patient, yet each would begin at time 0. Turn "
            "both into the time since the patient's first date, and name those columns as "
            "data.entry and data.time."
        )


def refuse_unnamed_start(
    cells: pd.DataFrame, y: Outcome, patients: Ints | None, unused: Collection[str]
) -> None:
    """Refuse a column of the intervals' starts. Its name alone counts unless it is ``unused``."""
    values, _ = number_block(cells)
    are_before = (values >= 0) & (values < y["time"][:, None])
    # A few intervals may be empty, or lack their start.
    is_mostly_before = are_before.mean(axis=0) >= _NEARLY_ALL
    has_late_start = (are_before & (values > 0)).any(axis=0)
    for index in np.flatnonzero(is_mostly_before & has_late_start):
        name, start, is_before = cells.columns[index], values[:, index], are_before[:, index]
        is_named = is_before.all() and _is_named_as_start(name, start / y["time"].clip(min=1e-9))
        start = np.where(is_before, start, start[is_before].min())
        is_joined = _continuing(start, y, patients, _CHANCE).sum() >= max(
            _MOST * np.count_nonzero(start > start.min()), _FEWEST_JOINS
        )
        if is_joined or (is_named and name not in unused):
            raise SurvnetsError(
                f"Column '{name}' looks like the start of each row's time at risk. Without it, "
                f"every row would be at risk from time 0. Add {override('entry', name)}. If it is "
                f"an ordinary feature, add {override('keep', [name])}."
            )


def _is_named_as_start(name: str, share_of_time: Floats) -> bool:
    name_words = set(words(name))
    # An age at entry is an ordinary feature, unless the time is an age too.
    if np.median(share_of_time) > 0.5:
        name_words.discard("age")
    has_start_word = bool(name_words & _START_WORDS) and name_words <= _START_WORDS | _TIME_WORDS
    return has_start_word or canonical(name) in _START_NAMES


def _continuing(start: Floats, y: Outcome, patients: Ints | None, chance: float = 1) -> Bools:
    is_late, censored = start > start.min(), y["time"][~y["event"]]
    enough = max(_MOST * is_late.sum(), _FEWEST_JOINS)
    if patients is not None:
        # A complex number holds a patient and a time, and is quicker to look up than a pair.
        ends = patients + 1j * y["time"]
        joins = pd.Index(patients + 1j * start).isin(ends)
        # Days 1 to 30 may be followed by days 31 to 60.
        a_day_later = pd.Index(patients + 1j * (start - 1)).isin(ends)
        return joins | a_day_later if a_day_later.sum() >= enough else joins
    follows = np.append(False, (start[1:] == y["time"][:-1]) & ~y["event"][:-1])
    if follows.sum() >= enough and _chance_of_joins(start[follows], y) < chance:
        return follows
    if is_late.sum() >= max(len(y) / 3, 4 * _FEWEST_JOINS) and _balance(start[is_late], censored):
        return is_late
    # In any order of rows, the starts are among the censored times, as the events' times are not.
    meets = is_late & np.isin(start, censored)
    if meets.sum() < 0.98 * is_late.sum() or len(np.unique(start[meets])) < 2 * _FEWEST_JOINS:
        return np.zeros(len(y), bool)
    by_chance = np.isin(y["time"][y["event"]], censored).sum() / max(y["event"].sum(), 1)
    return meets if by_chance < 0.3 else np.zeros(len(y), bool)


def _chance_of_joins(starts: Floats, y: Outcome) -> float:
    """How likely unrelated rows are to be censored just at these times, as coarse times are."""
    shares = pd.Series(y["time"][~y["event"]]).value_counts() / len(y)
    return float(shares[starts].prod())


def _balance(starts: Floats, censored: Floats) -> bool:
    """Whether about as many rows begin at each scheduled visit as end there, and never more."""
    (visits, n_starts) = np.unique(starts, return_counts=True)
    ends = np.sort(censored)
    n_ends = ends.searchsorted(visits, "right") - ends.searchsorted(visits, "left")
    is_balanced = (n_starts <= n_ends).all() and n_starts.sum() >= _MOST * n_ends.sum()
    return bool(len(n_starts) > 1 and is_balanced)
