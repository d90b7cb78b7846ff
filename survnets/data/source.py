"""Where the patients come from, and the part that each column plays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PositiveFloat

from survnets.data import identifiers
from survnets.data.cells import Reading, read_cells
from survnets.data.cohort import Cohort
from survnets.data.columns import distinct_labels, labels, typed
from survnets.data.dates import DateOrder, read_dates, shown_order
from survnets.data.events import read_causes, read_events, require_held
from survnets.data.examples import example_table
from survnets.data.follow_up import Unit, read_times, time_between
from survnets.data.notation import Mark
from survnets.data.spelling import renaming
from survnets.errors import SurvnetsError, listing, refuse_rows, unknown, warn
from survnets.outcome import SCORED_FIELDS, Floats, Ints, Outcome, make_outcome
from survnets.settings import Names, Settings, as_list

_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
_EVENT_LABELS, _N_ROWS = "event labels", "rows"  # in cells.attrs, which a row filter keeps


def _as_label(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Label = Annotated[str, BeforeValidator(_as_label)]
Labels = Label | Annotated[Sequence[Label], Field(min_length=1)]


@dataclass(frozen=True)
class Table:
    """A source as read. ``left_out`` gives the reason for each column that is no feature.

    The index of ``X`` and ``cells`` counts the file's rows from 0.
    """

    X: pd.DataFrame
    y: Outcome
    ids: pd.Series | None
    left_out: dict[str, str]
    cells: pd.DataFrame
    causes: Sequence[str] = ()

    def column(self, name: str) -> pd.Series:
        """Any column as labels, such as the folds."""
        refuse_rows(self.cells[name].isna(), f"Column '{name}' is empty")
        return labels(self.cells[name])

    def cohort(self, user: str) -> Cohort:
        return Cohort.of(
            self.X, self.y, self.groups, user=user, supports=SCORED_FIELDS, causes=self.causes
        )

    @property
    def unasked(self) -> list[str]:
        """The columns that were left out for what they hold, and not by a setting."""
        own = None if self.ids is None else self.ids.name
        return [
            name
            for name, why in self.left_out.items()
            if why in identifiers.REASONS and name != own
        ]

    @property
    def groups(self) -> Ints | None:
        """(rows,): each row's patient, as ``fit`` and ``compare`` take it."""
        return None if self.ids is None else identifiers.patient_numbers(self.ids)

    @property
    def n_before_landmark(self) -> int:
        """How many of the file's rows ended by the landmark, and are not here."""
        return self.cells.attrs.get(_N_ROWS, len(self.y)) - len(self.y)


class Source(Settings):
    """The ``data`` section of a config: the file at ``path``, or else the named ``example``.

    docs/data.md describes each key.
    """

    path: str | None = None
    example: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: Names | None = None
    time: str = "time"
    event: str = "event"
    event_value: Labels | None = None
    causes: Labels | Mapping[Label, Labels] | None = None
    start: str | None = None
    end: str | None = None
    date_order: DateOrder | None = None
    unit: Unit = "days"
    entry: str | None = None
    upper: str | None = None
    landmark: PositiveFloat | None = None
    id: str | None = None
    features: Names | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()

    @property
    def name(self) -> str:
        return Path(self.path).stem if self.path else str(self.example)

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

    def read(self, reserved: Mapping[str, str] | None = None) -> Table:
        """A table to train on."""
        table = self.table(self.read_cells(reserved or ()), reserved)
        self.require_all_causes(table.cells)
        if self.id is None:
            identifiers.refuse_repeated_patients(table.cells, table.left_out, self.keep)
        else:
            refuse_rows(table.cells[self.id].isna(), f"The identifier '{self.id}' is missing")
        return table

    def table(self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None) -> Table:
        """``reserved`` names further columns that are no features, each with its use."""
        y, roles = self.read_outcome(cells), self.outcome_roles(cells)
        if not y["event"].any():
            after = "" if self.landmark is None else f" after the landmark of {self.landmark:g}"
            raise SurvnetsError(
                f"No row has an event{after} in column '{self.event}', so nothing can be learnt "
                "or scored. Check data.event, and data.event_value or data.causes."
            )
        X, left_out = self.read_features(cells, {**roles, **(reserved or {})})
        return Table(X, y, self.read_ids(cells), left_out, cells, list(self.cause_values))

    def read_cells(self, names: Iterable[str] = ()) -> pd.DataFrame:
        """The rows at risk at any landmark. Columns are spelt as here, or as in ``names``."""
        self.check()
        outcome = [name for name in self._outcome_columns().values() if name is not None]
        codes = [*self.categorical, *([] if self.id is None else [self.id])]
        wanted = [*outcome, *codes, *(self.features or ()), *self.drop, *self.keep, *names]
        if self.path is not None:
            reading = Reading(
                set(wanted),
                set(codes),
                identifier=self.id,
                unused=self.drop,
                only_wanted=self.features is not None,
                sheet=self.sheet,
                encoding=self.encoding,
                decimal=_MARKS.get(self.decimal),
                missing=self.missing,
            )
            cells = read_cells(Path(self.path).expanduser(), reading)
        elif self.example is not None:
            cells = example_table(self.example)
            cells = cells.rename(columns=renaming(cells.columns, wanted))
        else:
            raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")
        # What only the whole file shows is settled now, before any filter takes rows away.
        if self.start in cells and self.end in cells:
            order = self.date_order or shown_order(cells[self.start], cells[self.end])
            for name in (self.start, self.end):
                cells[name] = read_dates(cells[name], order)
        cells.attrs[_N_ROWS] = len(cells)
        if self.event in cells and cells[self.event].nunique() <= 100:
            cells.attrs[_EVENT_LABELS] = {self.event: distinct_labels(cells[self.event])}
        return cells if self.landmark is None else self._at_risk(cells, self.landmark)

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

    def read_features(
        self, cells: pd.DataFrame, roles: Mapping[str, str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """The features, and why each other column is none."""
        roles = {**roles, **({} if self.id is None else {self.id: identifiers.IDENTIFIER})}
        asked_for = {*(self.features or ()), *self.keep, *self.categorical}
        for name in (*roles, *self.drop, *sorted(asked_for)):
            if name not in cells:
                raise unknown("column", name, cells.columns)
        for key, names in (("features", self.features or ()), ("keep", self.keep)):
            for name in roles.keys() & names:
                raise SurvnetsError(
                    f"Column '{name}' is the {roles[name]}. Take it out of data.{key}."
                )
        unlisted = [] if self.features is None else cells.columns.difference(self.features)
        left_out = (
            dict.fromkeys(unlisted, "not in data.features")
            | dict.fromkeys(self.drop, "dropped")
            | roles
        )
        columns, categorical = {}, set(self.categorical)
        for name, column in cells.items():
            if name in left_out:
                continue
            if name not in asked_for and (reason := identifiers.why_no_feature(column)):
                left_out[name] = reason
            else:
                columns[name] = typed(column, categorical=name in categorical)
        return pd.DataFrame(columns, index=range(len(cells))).set_axis(cells.index), left_out

    def read_ids(self, cells: pd.DataFrame) -> pd.Series | None:
        return None if self.id is None else labels(cells[self.id]).rename(self.id)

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


def read_table(path: str | Path, **options: Any) -> tuple[pd.DataFrame, Outcome]:
    """The features and the outcome in a file. The options are those of ``Source``."""
    table = Source.build({"path": str(path), **options}).read()
    if table.unasked:
        named = listing((f"{name} ({table.left_out[name]})" for name in table.unasked), 40)
        warn(f"These columns are left out, unless they are named in keep: {named}.")
    if table.groups is not None and table.groups.max() + 1 < len(table.y):
        warn(
            f"Some patients have several rows. Pass their '{options['id']}' to fit and compare as "
            "groups; Source(...).read() gives X, y and groups."
        )
    return table.X, table.y


def read_features(path: str | Path, **options: Any) -> pd.DataFrame:
    """Every column of a file that needs no outcome, for a fitted model to choose from by name."""
    return Source.build({"path": str(path), **options, "landmark": None}).read_cells()


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    table = Source(example=name).read()
    return table.X, table.y
