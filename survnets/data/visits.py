"""A row for each visit: their order, their checks, and each patient's one outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.follow_up import SAME_TIME
from survnets.data.identifiers import patient_numbers
from survnets.data.intervals import refuse_overlaps
from survnets.errors import refuse_rows
from survnets.outcome import Bools, Floats, Ints, Outcome, has, make_outcome

_MOST = 0.8


@dataclass(frozen=True)
class Visits:
    """Visits in the order of their patients, and then of time.

    Attributes:
        rows: Each visit's row in the file, counted from 0.
        patients: Each visit's patient, numbered from 0.
        times: When each took place.
    """

    rows: pd.Index
    patients: Ints
    times: Floats

    @classmethod
    def of(cls, ids: pd.Series, times: Floats, cells: pd.DataFrame) -> Self:
        """Put visits in order. Of rows at one time whose ``cells`` agree, one is kept."""
        refuse_rows(ids.isna(), f"The identifier '{ids.name}' is missing")
        # Numbered by their labels, so that the order of the file's rows changes no result.
        by_label = np.argsort(ids.astype(str).to_numpy(), kind="stable")
        patients = np.empty(len(ids), int)
        patients[by_label] = patient_numbers(ids.iloc[by_label])
        is_tied = pd.MultiIndex.from_arrays([patients, times]).duplicated(keep=False)
        tied = cells[is_tied].set_axis(range(cells.shape[1]), axis=1)
        tied = tied.assign(patient=patients[is_tied], time=times[is_tied])
        is_repeat = tied.duplicated()
        refuse_rows(
            tied[~is_repeat].duplicated(["patient", "time"], keep=False),
            "A patient has two different visits at one time",
            "Join them into one row, or correct their times.",
        )
        order = np.lexsort((times, patients))
        order = order[~ids.index[order].isin(tied.index[is_repeat])]
        return cls(ids.index[order], patients[order], times[order])

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, is_kept: Bools) -> Self:
        """Some of the visits."""
        patients = pd.factorize(self.patients[is_kept])[0]
        return type(self)(self.rows[is_kept], patients, self.times[is_kept])

    @cached_property
    def firsts(self) -> Ints:
        """The position of each patient's first visit."""
        return np.flatnonzero(np.diff(self.patients, prepend=-1))

    @cached_property
    def lasts(self) -> Ints:
        """The position of each patient's last visit."""
        return np.append(self.firsts[1:], len(self)) - 1

    @cached_property
    def next_times(self) -> Floats:
        """For each visit, the time of the patient's next one; infinite for the last."""
        following = np.roll(self.times, -1)
        following[self.lasts] = np.inf
        return following

    def latest_by(self, time: float) -> Ints:
        """The position of the latest visit up to a time, of each patient who has had one."""
        return np.flatnonzero((self.times <= time) & (self.next_times > time))

    def carried_forward(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of these visits, in which an empty cell has the patient's latest known value."""
        position = np.arange(len(self))
        has_gaps = table.columns[table.isna().any()]
        filled = table.copy()
        for name in has_gaps:
            is_source = table[name].notna().to_numpy(copy=True)
            is_source[self.firsts] = True
            filled[name] = table[name].array[np.maximum.accumulate(position * is_source)]
        return filled

    def outcomes(self, y: Outcome) -> Outcome:
        """Each patient's outcome, from ``y``, which has a row for each visit.

        Either all of a patient's rows give that outcome, or each gives an interval of follow-up,
        and the last has the outcome. With entry times, the result has each patient's first.
        """
        final = y[self.lasts]
        differs = np.zeros(len(self), bool)
        for name in {"time", "event", "cause"} & set(y.dtype.names or ()):
            differs |= y[name] != final[name][self.patients]
        if differs.any() and self._are_intervals(y):
            self._require_one_chain(y)
        else:
            self._refuse(
                np.isin(self.patients, self.patients[differs]),
                "A patient has two outcomes",
                "Give all rows of a patient the same time and event. If the table has several "
                "endpoints, choose one with data.where.",
            )
        self._refuse(
            self.times > final["time"][self.patients],
            "A visit is after the patient's outcome",
            "Visits and outcomes must count from one origin, in one unit. Correct or remove them.",
        )
        if has(y, "entry"):
            final["entry"] = y["entry"][self.firsts]
        return final

    def intervals(self, outcomes: Outcome) -> tuple[Ints, Outcome]:
        """The visits that begin some time at risk, and those intervals, as from R's ``tmerge``.

        A visit at the moment of the outcome begins none, so its values explain nothing.
        """
        y = outcomes[self.patients]
        start = np.maximum(self.times, y["entry"] if has(y, "entry") else 0)
        stop = np.minimum(self.next_times, y["time"])
        kept = np.flatnonzero(start < stop)
        y, start, stop = y[kept], start[kept], stop[kept]
        is_final = stop == y["time"]
        cause = y["cause"] * is_final if has(y, "cause") else None
        return kept, make_outcome(stop, y["event"] & is_final, entry=start, cause=cause)

    def _are_intervals(self, y: Outcome) -> bool:
        """Whether the rows' times are those of their entries' intervals, or of visits."""
        is_earlier = np.isfinite(self.next_times)
        ends_at_the_next = np.isclose(y["time"], self.next_times, rtol=SAME_TIME, atol=0)
        ends_at_a_visit = ends_at_the_next | (y["time"] == self.times)
        begins_at_entry = has(y, "entry") and np.array_equal(y["entry"], self.times)
        return bool(begins_at_entry or ends_at_a_visit[is_earlier].mean() >= _MOST)

    def _require_one_chain(self, y: Outcome) -> None:
        is_earlier = np.isfinite(self.next_times)
        refuse_overlaps(pd.Series(self.patients, self.rows), self.times, y["time"])
        self._refuse(
            y["event"] & is_earlier,
            "A patient has two outcomes, since follow-up goes on after the event",
            "Remove the rows after each patient's first event.",
        )
        pause = np.where(is_earlier & (y["time"] > self.times), self.next_times - y["time"], 0)
        # Days 1 to 30 may be followed by days 31 to 60.
        usual = 1 if (pause[is_earlier] == 1).mean() >= _MOST else 0
        self._refuse(
            pause > usual + 1e-9,
            "A patient's next interval begins only some time after the one that ends",
            "If an event in between would have been recorded, end it where the next begins. If "
            "not, remove the patient's later rows.",
        )

    def _refuse(self, is_wrong: Bools, problem: str, remedy: str) -> None:
        refuse_rows(pd.Series(is_wrong, self.rows), problem, remedy)
