"""From the columns of a table that hold the outcome to ``y``."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
import yaml
from pydantic import BeforeValidator, Field, PositiveFloat

from survnets.data.events import read_causes, read_events, require_held
from survnets.data.follow_up import Unit, read_times, time_between
from survnets.errors import SurvnetsError, refuse_rows, unknown, warn
from survnets.io.columns import distinct_labels, labels
from survnets.io.dates import DateOrder, read_dates, shown_order
from survnets.outcome import Floats, Outcome, make_outcome
from survnets.settings import Settings, as_list

_EVENT_LABELS, N_ROWS = "event labels", "rows"  # in cells.attrs, which a row filter keeps


def _as_label(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


def _as_mapping(value: Any) -> Any:
    """From ``{relapse:1,death:[2,3]}`` as typed. Every name and code stays text."""
    if not (isinstance(value, str) and value.startswith("{")):
        return value
    try:
        return yaml.load(value.replace(":", ": "), yaml.BaseLoader)
    except yaml.YAMLError:
        raise ValueError("write it as {relapse:1,death:[2,3]}") from None


Label = Annotated[str, BeforeValidator(_as_label)]
Labels = Label | Annotated[Sequence[Label], Field(min_length=1)]


class OutcomeColumns(Settings):
    """The keys of ``Source`` that say where the outcome is, and how it is coded.

    Args:
        time, event: The outcome's columns.
        event_value: The value that marks the event, or several; by default 1, true or yes.
        causes: The event values that compete, or for each cause's name its values.
        start, end, unit: Two columns of dates in place of ``time``, and the unit to count in.
        date_order: The order of day and month, where the dates leave doubt.
        entry: The column of entry times.
        upper: The column of an interval's upper bound.
        landmark: Keep those who are at risk at this time, and count from there.
    """

    time: str = "time"
    event: str = "event"
    event_value: Labels | None = None
    causes: Annotated[Labels | Mapping[Label, Labels] | None, BeforeValidator(_as_mapping)] = None
    start: str | None = None
    end: str | None = None
    date_order: DateOrder | None = None
    unit: Unit = "days"
    entry: str | None = None
    upper: str | None = None
    landmark: PositiveFloat | None = None

    @property
    def event_values(self) -> Sequence[str] | None:
        return as_list(self.event_value)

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
            del parts["event"]
        roles: dict[str, str] = {}
        for part, name in parts.items():
            if name is not None and name not in cells:
                problem = unknown("column", name, cells.columns)
                raise SurvnetsError(f"{problem} Name the right one as data.{part}.")
            if name in roles:
                raise SurvnetsError(
                    f"data.{roles[name]} and data.{part} both name '{name}'. Change one of them."
                )
            if name is not None:
                roles[name] = part
        return roles

    def read_outcome(self, cells: pd.DataFrame) -> Outcome:
        """Times count from the landmark, if there is one."""
        has_event_column, origin = self.event in self.outcome_roles(cells), self.landmark or 0
        time, entry, upper = self._times(cells), None, None
        if self.entry is not None:
            entry = read_times(cells[self.entry], "entry", self.unit)
            is_late = pd.Series(entry >= time, cells.index)
            if len(is_late) > 1 and is_late.all():
                raise SurvnetsError(
                    f"No entry in column '{self.entry}' is before its time. Are data.entry and "
                    "data.time swapped? Both must count from the same origin."
                )
            refuse_rows(is_late, f"The entry in column '{self.entry}' is not before the time")
            entry = np.maximum(entry - origin, 0)
        if self.upper is not None:
            bounds = cells[self.upper]
            is_open = labels(bounds).str.lower().isin(["inf", "infinity"]).to_numpy()
            upper = read_times(bounds.mask(is_open), "upper bound", self.unit, may_be_empty=True)
            is_early = pd.Series(upper < time, cells.index)
            refuse_rows(is_early, f"The upper bound in column '{self.upper}' is before the time")
        if self.causes is not None:
            if self.event_value is not None or upper is not None:
                raise SurvnetsError(
                    "data.causes goes with neither data.event_value nor data.upper. Remove those."
                )
            cause = read_causes(cells[self.event], self.cause_values, self.event_labels(cells))
            if not cause.any():
                self.require_all_causes(cells)
            if cause.all() and ["0"] in self.cause_values.values():
                warn(
                    "0 is among data.causes, so no row is censored. If 0 means that, leave it out."
                )
            return make_outcome(time - origin, cause > 0, entry=entry, cause=cause)
        if upper is not None and not has_event_column:
            event = np.isfinite(upper)
        else:
            event = read_events(cells[self.event], self.event_values, self.event_labels(cells))
        return make_outcome(time - origin, event, entry=entry, upper=upper)

    def event_labels(self, cells: pd.DataFrame) -> list[str]:
        """The distinct cells of the event column, in the whole file."""
        return cells.attrs.get(_EVENT_LABELS, {}).get(self.event) or distinct_labels(
            cells[self.event]
        )

    def _settled(self, cells: pd.DataFrame) -> pd.DataFrame:
        """What only the whole file shows is settled now, before any filter takes rows away."""
        if self.start in cells and self.end in cells:
            order = self.date_order or shown_order(cells[self.start], cells[self.end])
            for name in (self.start, self.end):
                cells[name] = read_dates(cells[name], order)
        cells.attrs[N_ROWS] = len(cells)
        if self.event in cells and cells[self.event].nunique() <= 100:
            cells.attrs[_EVENT_LABELS] = {self.event: distinct_labels(cells[self.event])}
        return cells if self.landmark is None else self._at_risk(cells, self.landmark)

    def _outcome_columns(self) -> dict[str, str | None]:
        if (self.start is None) != (self.end is None):
            raise SurvnetsError("Follow-up from dates needs both data.start and data.end.")
        time = {"time": self.time} if self.start is None else {"start": self.start, "end": self.end}
        return {**time, "event": self.event, "entry": self.entry, "upper": self.upper}

    def _times(self, cells: pd.DataFrame) -> Floats:
        if self.start is None:
            return read_times(cells[self.time], "time", self.unit)
        return time_between(cells[self.start], cells[self.end], self.unit)

    def _at_risk(self, cells: pd.DataFrame, landmark: float) -> pd.DataFrame:
        if self.upper is not None:
            raise SurvnetsError(
                "An interval does not tell who is at risk at a landmark. Leave data.landmark out."
            )
        self.outcome_roles(cells)
        time = self._times(cells)
        if time.max() <= landmark:
            raise SurvnetsError(
                f"Nobody is followed beyond the landmark of {landmark:g}; the longest time is "
                f"{time.max():g}. Lower data.landmark."
            )
        return cells[time > landmark]
