"""From the columns of a table that hold the outcome to ``y``."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
import yaml
from pydantic import BeforeValidator, Field

from survnets.data.events import other_labels, read_causes, read_events, require_held
from survnets.data.follow_up import (
    Unit,
    joined_to_starts,
    read_times,
    refuse_gaps,
    remedy_for_gaps,
    time_between,
)
from survnets.errors import SurvnetsError, refuse_rows, unknown, warn
from survnets.io.columns import distinct_labels, labels
from survnets.io.dates import DateOrder, read_dates, shown_order
from survnets.outcome import Floats, Ints, Outcome, make_outcome
from survnets.settings import Settings, as_list

_EVENT_LABELS = "event labels"  # in cells.attrs, which a row filter keeps


def _as_label(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


def as_mapping(value: Any) -> Any:
    """From ``{relapse:1,death:[2,3]}`` as typed. Every name and code stays text."""
    if not (isinstance(value, str) and value.startswith("{")):
        return value
    try:
        # YAML needs a space after each colon, but a name in quotes stays as it is.
        spaced = re.sub(r'("[^"]*")|:', lambda found: found[1] or ": ", value)
        return yaml.load(spaced, yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError("write it as {relapse:1,death:[2,3]}") from None


Label = Annotated[str, BeforeValidator(_as_label)]
Labels = Label | Annotated[Sequence[Label], Field(min_length=1)]


class OutcomeColumns(Settings):
    """The keys of ``Source`` that say where the outcome is, and how it is coded."""

    time: str | Annotated[Sequence[str], Field(min_length=2, max_length=2)] = "time"
    event: str = "event"
    event_value: Labels | None = None
    causes: Annotated[Labels | Mapping[Label, Labels] | None, BeforeValidator(as_mapping)] = None
    censored: Labels | None = None
    start: str | None = None
    end: str | None = None
    date_order: DateOrder | None = None
    unit: Unit | None = None
    entry: str | None = None
    upper: str | None = None

    @property
    def origin(self) -> float:
        """The time from which the outcome counts."""
        return 0

    @property
    def event_values(self) -> Sequence[str] | None:
        """``event_value`` as a list."""
        return as_list(self.event_value)

    @property
    def time_name(self) -> str:
        """The column of times, or both."""
        return " or ".join(as_list(self.time))

    @property
    def time_unit(self) -> Unit | None:
        """The unit of the times, if it is known."""
        has_dates = self.start is not None or self.end is not None
        return self.unit or ("days" if has_dates else None)

    @property
    def cause_values(self) -> dict[str, Sequence[str]]:
        """Each competing cause's name, in order, with its values in the event column."""
        if isinstance(self.causes, Mapping):
            return {name: as_list(values) for name, values in self.causes.items()}
        return {value: [value] for value in as_list(self.causes) or ()}

    def require_all_causes(self, cells: pd.DataFrame) -> None:
        """Against a mistyped code. Only a table that is merely scored may lack a cause."""
        for values in self.cause_values.values():
            require_held(self.event, values, self.event_labels(cells), "causes")

    def outcome_roles(self, cells: pd.DataFrame) -> dict[str, str]:
        """The outcome's columns, each with its part. An interval needs no event column."""
        parts = self._outcome_columns()
        if self.upper is not None and self.event not in cells:
            parts.remove(("event", self.event))
        roles: dict[str, str] = {}
        for part, name in parts:
            if name not in cells:
                problem = unknown("column", name, cells.columns)
                dates = (
                    ", or two columns of dates as data.start and data.end" if part == "time" else ""
                )
                raise SurvnetsError(f"{problem} Name the right one as data.{part}{dates}.")
            if name in roles:
                raise SurvnetsError(
                    f"data.{roles[name]} and data.{part} both name '{name}'. Change one of them."
                )
            roles[name] = part
        return roles

    def read_outcome(self, cells: pd.DataFrame) -> Outcome:
        """The outcome of each row. Times count from the ``origin``."""
        self.outcome_roles(cells)
        time, origin, entry = self._times(cells), self.origin, None
        if self.entry is not None:
            entry = self._entries(cells, time)
            if self.upper is None:
                time = joined_to_starts(time, entry)
            entry = np.maximum(entry - origin, 0)
        if self.upper is not None:
            upper = self._upper_bounds(cells, time)
            event = self._states(cells) > 0 if self.event in cells else np.isfinite(upper)
            return make_outcome(time, event, entry=entry, upper=upper)
        states = self._states(cells)
        cause = None if self.causes is None else states
        return make_outcome(time - origin, states > 0, entry=entry, cause=cause)

    def used_cells(self, cells: pd.DataFrame, name: str, y: Outcome) -> pd.Series:
        """A column of the outcome. Of two columns of times, only the rows that each one serves."""
        if isinstance(self.time, str) or name not in self.time:
            return cells[name]
        return cells[name][y["event"] == (name == self.time[0])]

    def event_labels(self, cells: pd.DataFrame) -> list[str]:
        """The distinct cells of the event column, in the whole file."""
        remembered = cells.attrs.get(_EVENT_LABELS, {}).get(self.event)
        return remembered or distinct_labels(cells[self.event])

    def _states(self, cells: pd.DataFrame) -> Ints:
        """0 for a censored row, and else the number of its cause, or 1."""
        column, censored = cells[self.event], as_list(self.censored)
        if self.causes is None:
            events = read_events(column, self.event_values, censored, self.event_labels(cells))
            return events.astype(int)
        if self.event_value is not None or self.upper is not None:
            raise SurvnetsError(
                "data.causes goes with neither data.event_value nor data.upper. Remove those."
            )
        named = [value for values in self.cause_values.values() for value in values]
        if len(other_labels(named, self.event_labels(cells))) == len(named):
            self.require_all_causes(cells)
        causes = read_causes(column, self.cause_values, censored)
        if causes.all() and ["0"] in self.cause_values.values():
            warn("0 is among data.causes, so no row is censored. If 0 means that, leave it out.")
        return causes

    def _times(self, cells: pd.DataFrame) -> Floats:
        if self.end is not None:
            return time_between(self._start_dates(cells), cells[self.end], self.unit)
        if isinstance(self.time, str):
            column = cells[self.time]
            times = pd.Series(read_times(column, "time", self.unit, may_be_empty=True), cells.index)
            if (is_gap := times.isna().to_numpy()).any():
                remedy = remedy_for_gaps(cells, self.time, is_gap, self._known_events(cells))
                refuse_gaps(column, times, "time", remedy)
            return times.to_numpy()
        has_event, found = self._states(cells) > 0, np.empty(len(cells))
        parts = {"time of the event": has_event, "time of censoring": ~has_event}
        for name, (part, rows) in zip(self.time, parts.items(), strict=True):
            column = cells[name][rows]
            found[rows] = read_times(column, part, self.unit, may_be_empty=True)
            remedy = "Fill it in. In data.time, the column of the rows with the event comes first."
            refuse_gaps(column, pd.Series(found[rows], column.index), part, remedy)
        return found

    def _known_events(self, cells: pd.DataFrame) -> pd.Series:
        """Whether each row with a status has the event."""
        if self.event not in cells:
            return pd.Series(dtype=bool)
        known = cells[cells[self.event].notna()]
        return pd.Series(self._states(known) > 0, known.index, name=self.event)

    def _entries(self, cells: pd.DataFrame, time: Floats) -> Floats:
        entry = read_times(cells[self.entry], "entry", self.unit)
        is_late = pd.Series(entry >= time, cells.index)
        if len(is_late) > 1 and is_late.all():
            raise SurvnetsError(
                f"No entry in column '{self.entry}' is before its time. Are data.entry and "
                "data.time swapped? Both must count from the same origin."
            )
        refuse_rows(is_late, f"The entry in column '{self.entry}' is not before the time")
        return entry

    def _upper_bounds(self, cells: pd.DataFrame, time: Floats) -> Floats:
        bounds = cells[self.upper]
        is_open = labels(bounds).str.lower().isin(["inf", "infinity"]).to_numpy()
        upper = read_times(bounds.mask(is_open), "upper bound", self.unit, may_be_empty=True)
        is_early = pd.Series(upper < time, cells.index)
        refuse_rows(is_early, f"The upper bound in column '{self.upper}' is before the time")
        return upper

    def _settle_dates(self, cells: pd.DataFrame) -> None:
        """Any row may show the order of day and month, so this comes before every filter."""
        if dates := self._dates(cells):
            order = self.date_order or shown_order(*dates.values())
            for name, column in dates.items():
                cells[name] = read_dates(column, order)

    def _dates(self, cells: pd.DataFrame) -> dict[str, pd.Series]:
        return {str(name): cells[name] for name in (self.start, self.end) if name in cells}

    def _start_dates(self, cells: pd.DataFrame) -> pd.Series:
        return cells[self.start]

    def _remember_event_labels(self, cells: pd.DataFrame) -> None:
        """A few rows may look like a plain coding where the file has another."""
        if self.event in cells and cells[self.event].nunique() <= 100:
            cells.attrs[_EVENT_LABELS] = {self.event: distinct_labels(cells[self.event])}

    def _outcome_columns(self) -> list[tuple[str, str]]:
        """Each key that names a column of the outcome, with that column."""
        times = [("time", name) for name in as_list(self.time) if self.end is None]
        keys = ("start", "end", "event", "entry", "upper")
        return times + [(key, getattr(self, key)) for key in keys if getattr(self, key) is not None]
