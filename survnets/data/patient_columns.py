"""The keys that say whose each row is, and when it was recorded."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from survnets.data.follow_up import in_unit, unit_length
from survnets.data.identifiers import patient_numbers
from survnets.data.intervals import continuing_rows
from survnets.data.outcome_columns import OutcomeColumns
from survnets.data.patients import patients_by_stem
from survnets.data.per_patient import PerPatient, last_rows, one_row_each, refuse_unordered_visits
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, override, refuse_rows, unknown
from survnets.io.columns import labels, numbers
from survnets.io.dates import holds_dates, holds_serial_dates, read_dates
from survnets.io.spelling import matches
from survnets.outcome import Floats
from survnets.settings import as_list

LandmarkTimes = NonNegativeFloat | Annotated[Sequence[NonNegativeFloat], Field(min_length=1)]


class PatientColumns(OutcomeColumns):
    """The keys of ``Source`` for patients who have several rows."""

    id: str | None = None
    per_patient: PerPatient | None = None
    visit: str | None = None
    landmark: LandmarkTimes | None = None
    window: PositiveFloat | None = None
    sequence: bool = False

    @property
    def landmark_times(self) -> list[float] | None:
        """The landmarks that were given, in order."""
        return None if self.landmark is None else sorted(set(as_list(self.landmark)))

    @property
    def origin(self) -> float:
        """The one landmark of a table without visits, or 0."""
        return (self.landmark_times or [0])[0]

    @property
    def names_visits(self) -> bool:
        """Whether the keys say that a row is a visit."""
        return self.visit is not None and self.per_patient is None

    def check(self) -> Self:
        super().check()
        if self.visit is not None and self.per_patient == "mean":
            raise SurvnetsError(
                "The mean of visits would bring in what was known only later. Leave "
                "data.per_patient out to use every visit, or set it to first."
            )
        if (self.start is None) != (self.end is None) and not self.names_visits:
            raise SurvnetsError("Follow-up from dates needs both data.start and data.end.")
        return self

    def holds_visits(self, cells: pd.DataFrame) -> bool:
        """Whether the rows are visits: by ``visit``, or as intervals that join."""
        if self.names_visits or self.per_patient is not None:
            return self.names_visits
        if self.id not in cells or self.entry is None or self.upper is not None:
            return False
        y = self.on_first_clock().read_outcome(cells)
        return bool(continuing_rows(y, patient_numbers(cells[self.id])).any())

    def on_first_clock(self) -> Self:
        """These keys without a landmark, so that times are read as the table has them."""
        return replace(self, landmark=None, window=None)

    def visits_in(self, cells: pd.DataFrame, compared: pd.DataFrame) -> Visits:
        """Put the rows in order. Two at one time are one, if they agree in ``compared``."""
        if self.id is None:
            raise SurvnetsError("Visits need the patients' column. Name it as data.id.")
        ids = labels(column_of(cells, self.id)).set_axis(cells.index).rename(self.id)
        return Visits.of(ids, self._visit_times(cells), compared)

    def with_outcome_in_every_row(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Some tables give the outcome, or the first date, in just one of a patient's rows."""
        if self.id not in cells:
            return cells
        names = [
            name for _, name in self._outcome_columns() if name in cells and name != self.visit
        ]
        by_patient = cells[names].groupby(patient_numbers(cells[self.id]))
        is_single = by_patient.transform("nunique") == 1
        filled = cells.copy()
        filled[names] = cells[names].mask(is_single, by_patient.transform("first"))
        return filled

    def as_known_at_visits(self, cells: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """The cells, where a gap in the features ``names`` has the patient's latest known value."""
        if self.visit not in cells or self.id not in cells:
            return cells
        roles = {self.id, self.visit, *(name for _, name in self._outcome_columns())}
        found = matches(names, cells.columns).values()
        with_gaps = [name for name in set(found) - roles if cells[name].isna().any()]
        if not with_gaps:
            return cells
        ordered = cells.loc[self._clock(cells, self.visit).sort_values(kind="stable").index]
        known = cells.copy()
        known[with_gaps] = ordered[with_gaps].groupby(patient_numbers(ordered[self.id])).ffill()
        return known

    def has_one_row_a_visit(self, cells: pd.DataFrame) -> bool:
        """Whether rows are timed by ``visit``, and none comes again for another endpoint."""
        if self.visit not in cells or self.id not in cells:
            return False
        keys = [self.id, self.visit]
        tied = cells[cells.duplicated(keys, keep=False)]
        return not tied.drop_duplicates().duplicated(keys).any()

    def refuse_keys_of_visits(self) -> None:
        """For a table that has a row for each patient, or for an analysis."""
        if self.window is not None or self.sequence or len(self.landmark_times or ()) > 1:
            raise SurvnetsError(
                "Several landmarks, data.window and data.sequence are for train, on a table with a "
                "row for each visit. Name its columns as data.id and data.visit, or leave them out."
            )

    def _visit_times(self, cells: pd.DataFrame) -> Floats:
        name = self.visit or self.entry
        column = column_of(cells, name)
        refuse_rows(column.isna(), f"The time in column '{name}' is missing", "Fill it in.")
        if not self._are_dates(column):
            is_duration = column.dtype.kind == "m"
            times = numbers(column / unit_length(self.unit) if is_duration else column)
            refuse_rows(pd.Series(np.isnan(times), cells.index), f"The time in '{name}' is unknown")
            return times
        if self.start is None and self.end is None:
            raise SurvnetsError(
                f"The visits in '{name}' are dates, so the date from which times count must be "
                f"known. Name its column as data.start; {override('start', str(name))} counts from "
                "each patient's first visit. Give data.unit too, unless the times are in days."
            )
        dates = read_dates(column, self.date_order)
        first = self._start_dates(cells)
        refuse_rows(first.isna(), f"The date in column '{first.name}' is missing")
        if any((days == days.dt.normalize()).all() for days in self._dates(cells).values()):
            dates, first = dates.dt.normalize(), first.dt.normalize()  # some have no times of day
        return in_unit(dates - first, self.unit)

    def _clock(self, cells: pd.DataFrame, name: str | None) -> pd.Series:
        """A column's dates or numbers, by which to put rows in order."""
        column = column_of(cells, name)
        times = read_dates(column, self.date_order) if holds_dates(column) else numbers(column)
        return pd.Series(times, cells.index)

    def _are_dates(self, visits: pd.Series) -> bool:
        """Where other times are dates, a spreadsheet's day numbers are so too."""
        has_dates = self.start is not None or self.end is not None
        return holds_dates(visits) or (has_dates and holds_serial_dates(visits))

    def _at_risk(self, cells: pd.DataFrame) -> pd.DataFrame:
        if self.upper is not None:
            raise SurvnetsError(
                "An interval does not tell who is at risk at a landmark. Leave data.landmark out."
            )
        self.outcome_roles(cells)
        time = self._times(cells)
        if time.max() <= self.origin:
            raise SurvnetsError(
                f"Nobody is followed beyond the landmark of {self.origin:g}; the longest time is "
                f"{time.max():g}. Lower data.landmark."
            )
        return cells[time > self.origin]

    def _start_dates(self, cells: pd.DataFrame) -> pd.Series:
        if not self.names_visits or self.start not in (None, self.visit):
            return column_of(cells, self.start)
        dates = read_dates(column_of(cells, self.visit), self.date_order)
        return dates.groupby(patient_numbers(column_of(cells, self.id))).transform("min")

    def _dates(self, cells: pd.DataFrame) -> dict[str, pd.Series]:
        dates = super()._dates(cells)
        if self.names_visits and self.visit in cells and self._are_dates(cells[self.visit]):
            dates[str(self.visit)] = cells[self.visit]
        return dates

    def _one_row_each(
        self,
        cells: pd.DataFrame,
        how: PerPatient,
        codes: Sequence[str],
        unused: Sequence[str],
    ) -> pd.DataFrame:
        if self.id is None:
            raise SurvnetsError("data.per_patient needs the patients' column. Name it as data.id.")
        refuse_rows(column_of(cells, self.id).isna(), f"The identifier '{self.id}' is missing")
        if self.visit is not None:
            cells = self.with_outcome_in_every_row(cells)
        if (clock := self.visit or self.entry) is not None:
            times = self._clock(cells, clock)
            refuse_rows(times.isna(), f"The time in column '{clock}' is missing", "Fill it in.")
            cells = cells.loc[times.sort_values(kind="stable").index]
        ids = cells[self.id]
        outcome = [name for _, name in self._outcome_columns()]
        groups = patient_numbers(ids)
        if self.event in cells or self.upper is not None:  # new patients have no outcome
            y = self.on_first_clock().read_outcome(cells)
            by_stem = patients_by_stem(ids, y)
            groups = groups if by_stem is None else by_stem
            last = last_rows(ids, y, groups, how)
            ends = [name for name in outcome if name in cells and name != self.entry]
            cells = cells.assign(**{name: cells[name].array[last] for name in ends})
            if clock is None and how == "first":
                # Rows that differ in their time are visits, and that time orders them.
                order = y["time"].argsort(kind="stable")
                cells, groups = cells.iloc[order], groups[order]
                features = cells.drop(columns=[*outcome, *unused], errors="ignore")
                refuse_unordered_visits(features, groups, self.date_order)
        fixed = [*outcome, *codes, self.id]
        return one_row_each(cells, groups, how, fixed).sort_index()


def column_of(cells: pd.DataFrame, name: str | None) -> pd.Series:
    """The column that a key names."""
    if name not in cells:
        raise unknown("column", str(name), cells.columns)
    return cells[name]
