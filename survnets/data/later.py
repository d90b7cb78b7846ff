"""Reading a later table, for evaluation or prediction, as the training table was read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.data.derived import source_column
from survnets.data.events import code, other_labels
from survnets.data.inputs import has_relative_paths, refuse_relative_paths
from survnets.data.landmarks import Landmarks
from survnets.data.later_checks import (
    require_known_columns,
    require_same_clock,
    require_same_landmark,
    require_same_time_unit,
    require_same_units,
)
from survnets.data.schema import Extent, Schema
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.data.table_file import EVERY_COLUMN
from survnets.data.variable import DROPPED
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, listing
from survnets.io.cells import units_of
from survnets.io.columns import labels
from survnets.io.spelling import canonical, matches
from survnets.settings import as_list

# What the columns mean. How a file is saved (sheet, encoding, decimal, date_order) is its own, and
# so is its choice of rows (where).
_INHERITED = (
    "time",
    "event",
    "event_value",
    "censored",
    "start",
    "end",
    "unit",
    "entry",
    "landmark",
    "id",
    "missing",
    "per_patient",
    "visit",
    "inputs",
    "image_size",
    "embed",
)
_NO_OUTCOME = {"start": None, "end": None, "entry": None, "landmark": None}
_SETTLED_FOR_VISITS = {"landmark": None, "window": None, "sequence": False}
_EVERY_ROW = {"per_patient": None, "visit": None}


@dataclass(frozen=True)
class TrainingTable:
    """What a run remembers of its table.

    Attributes:
        settings: The keys of ``Source`` that a later table inherits.
        schema: The features.
        event_labels: The distinct cells of the event column.
        units: For each column whose cells all bore one unit, as in ``62 years``, that unit.
        landmarks: For a table of visits, how they became rows.
        uses_working_folder: Whether it was a DataFrame whose inputs had relative paths. Only then
            may a later DataFrame have such paths.
    """

    settings: dict[str, Any]
    schema: Schema
    event_labels: list[str]
    units: dict[str, str]
    landmarks: Landmarks | None = None
    uses_working_folder: bool = False

    @classmethod
    def of(cls, source: Source, table: Table) -> Self:
        """Take note of the ``table`` that ``source`` gave for training."""
        settings = {key: getattr(source, key) for key in _INHERITED}
        settings["causes"] = source.cause_values or None
        if table.landmarks is not None:
            settings["landmark"] = None
        inputs = (source.inputs or {}).items() if source.path is None else ()
        is_relative = [
            has_relative_paths(table.recorded.cells[name], kind) for name, kind in inputs
        ]
        return cls(
            settings=settings,
            schema=Schema.of(table.recorded.X),
            event_labels=source.event_labels(table.recorded.cells),
            units=units_of(table.recorded.cells),
            landmarks=table.landmarks,
            uses_working_folder=any(is_relative),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of ``dataclasses.asdict``."""
        extents = {name: Extent(**ends) for name, ends in stored["schema"]["extents"].items()}
        schema = Schema(**stored["schema"] | {"extents": extents})
        landmarks = stored["landmarks"] and Landmarks(**stored["landmarks"])
        return cls(
            settings=stored["settings"],
            schema=schema,
            event_labels=stored["event_labels"],
            units=stored["units"],
            landmarks=landmarks,
            uses_working_folder=stored["uses_working_folder"],
        )

    @property
    def causes(self) -> list[str]:
        return list(self.settings["causes"] or ())

    @property
    def event_name(self) -> str | None:
        """As in ``status = dead``. None where causes compete, or "the event" says as much."""
        column, values = self.settings["event"], as_list(self.settings["event_value"])
        if self.causes or not self.event_labels or (column.lower() == "event" and not values):
            return None
        return f"{column} = {' or '.join(values)}" if values else column

    def read_features(
        self, given: Mapping[str, Any], names: Iterable[str] = ()
    ) -> tuple[Source, pd.DataFrame, pd.DataFrame]:
        """The source, the cells and the checked features of a table that needs no outcome.

        Args:
            given: Keys of ``Source``, which replace those of training.
            names: Further columns to look for.
        """
        require_same_time_unit(self.settings, given)
        require_same_landmark(self.settings, given)
        settings = self.settings | _EVERY_ROW | dict(given) | _NO_OUTCOME
        source, cells, dropped = self._read(settings, given, names, has_outcome=False)
        source.refuse_keys_of_visits()
        X, _ = source.read_features(cells, roles={})
        return source, cells, self._completed(X, source, dropped)

    def read_visits(self, given: Mapping[str, Any]) -> tuple[pd.DataFrame, Visits, pd.Series]:
        """For a run on visits: the features, order and identifiers of visits that need no outcome.

        The cells of the features remember the rows that were left out.
        """
        assert self.landmarks is not None
        require_same_clock(self.settings, given)
        if _window_in(given) not in (None, self.landmarks.window):
            raise SurvnetsError(
                f"The models predict for a window of {self.landmarks.window:g}. Leave data.window "
                "out, and choose earlier times with times=[...]."
            )
        keys = self.settings | dict(given)
        clock = keys["visit"] or keys["entry"]
        settings = self.settings | {"visit": clock}
        if settings["end"] is not None:  # without it, the dates would not know their origin
            settings["start"] = settings["start"] or settings["visit"]
        settings |= {**given, **_SETTLED_FOR_VISITS, "visit": clock, "entry": None, "end": None}
        source, cells, dropped = self._read(settings, given, (), has_outcome=False)
        cells = source.with_outcome_in_every_row(cells)
        X = self._completed(source.read_features(cells, roles={})[0], source, dropped)
        visits = source.visits_in(cells, X)
        X = X.loc[visits.rows]
        X.attrs = cells.attrs
        return X, visits, labels(cells[source.id].loc[visits.rows])

    def landmarks_for(self, given: Mapping[str, Any]) -> list[float] | None:
        """Those that the keys of a later table of visits name. The run's window cannot grow."""
        assert self.landmarks is not None
        keys = Source.build({key: given[key] for key in _SETTLED_FOR_VISITS if key in given})
        if "sequence" in given and keys.sequence != self.landmarks.has_sequence:
            raise SurvnetsError(
                "Training settled whether the models read the visits themselves. Leave "
                "data.sequence out."
            )
        if (keys.window or 0) > self.landmarks.window:
            raise SurvnetsError(
                f"The models predict for a window of {self.landmarks.window:g}. Leave data.window "
                "out, or train with a longer one."
            )
        return keys.landmark_times

    def read_with_outcome(
        self, given: Mapping[str, Any], names: Iterable[str] = (), horizon: float = np.inf
    ) -> tuple[Source, Table]:
        """As ``read_features``, for a table whose outcome must mean what it did in training.

        The outcomes of visits are cut at the window, or at the run's ``horizon`` if that is less.
        """
        require_same_clock(self.settings, given)
        settings = self.settings | {"censored": None}
        if "time" in given:  # in place of the run's dates, though visits may still count from one
            settings["end"] = None
            if self.landmarks is None:
                settings["start"] = None
        if not given.keys() & {"event_value", "causes"}:
            settings["censored"] = self._censoring_labels()
        settings |= dict(given)
        if self.landmarks is not None:
            settings |= _SETTLED_FOR_VISITS
        source, cells, dropped = self._read(settings, given, names, has_outcome=True)
        # In another column or another coding, the run's event value could mean the opposite.
        if source.event in cells and not self._has_same_event_codes(source, cells):
            source.event_value, source.censored = given.get("event_value"), given.get("censored")
            if self.causes and "causes" not in given:
                raise SurvnetsError(
                    f"Column '{source.event}' holds {listing(source.event_labels(cells))}, which "
                    f"may not mean what they did in training. List the codes of "
                    f"{listing(self.causes)}, in that order, as data.causes=[...]."
                )
        if source.entry is not None and source.entry not in cells:
            raise SurvnetsError(
                f"The table has no column '{source.entry}' of entry times. Name it as data.entry "
                "or, if all were followed from time 0, add data.entry=null."
            )
        self._require_same_causes(source)
        if self.landmarks is None:
            if source.holds_visits(cells):
                raise SurvnetsError(
                    "This table has a row for each visit, and the run had one for each patient. "
                    "Add data.per_patient=first, or train on visits."
                )
            table = source.table(cells)
            return source, replace(table, X=self._completed(table.X, source, dropped))
        recorded = source.visit_table(cells)
        recorded = replace(recorded, X=self._completed(recorded.X, source, dropped))
        times = self.landmarks_for(given) or self.landmarks.times
        if times[0] < self.landmarks.times[0] or times[-1] > self.landmarks.times[-1]:
            learnt = listing(f"{time:g}" for time in self.landmarks.times)
            raise SurvnetsError(
                f"The models learnt the landmarks {learnt}. Choose data.landmark from that span, "
                "or leave it out."
            )
        window = _window_in(given) or self.landmarks.window
        asked = replace(self.landmarks, times=times)
        return source, recorded.stacked_as_followed(asked, min(window, horizon))

    def _read(
        self,
        settings: Mapping[str, Any],
        given: Mapping[str, Any],
        names: Iterable[str],
        has_outcome: bool,
    ) -> tuple[Source, pd.DataFrame, list[str]]:
        """The source, its cells, and the features that it drops.

        A feature that the table lacks is left to the models, which name any that they need.
        """
        origins = {name: self._origin_of(name) for name in self.schema.columns}
        features = list(dict.fromkeys(origins.values()))
        columns = {"features": features, "categorical": list(self.schema.levels)}
        source = Source.build({**columns, **settings})
        # A recalibrated model was updated without these, whatever else is dropped now.
        source.drop = list(dict.fromkeys([*self.settings.get("drop", ()), *source.drop]))
        given_codes = source.gap_codes if "missing" in given else {}
        if given.get("missing") is not None:
            source.missing = self._joined_gap_codes(given_codes)
        names = list(names)
        units = self._units_due(source, names, has_outcome)
        cells = source.read_file(names, measured=units)
        require_same_units(cells, units, source.keep)
        require_known_columns(source, given, [*cells, *features])
        # What the run knew of columns that this table lacks does not apply here.
        if self.landmarks is None:
            if "id" not in given and source.id not in cells:
                source.id = source.per_patient = source.visit = None
            if "visit" not in given and source.visit not in cells:
                source.visit = None
        if isinstance(codes := source.missing, Mapping):
            due = {*cells, *given_codes, EVERY_COLUMN}
            source.missing = {name: codes[name] for name in codes if name in due}
        source.inputs = {
            name: kind for name, kind in (source.inputs or {}).items() if name in cells
        }
        cells = source.choose_rows(cells)
        unwanted = matches(source.drop, features).values()
        dropped = [name for name, origin in origins.items() if origin in unwanted]
        source.drop = [name for name in source.drop if name in cells]
        for key in columns.keys() - given.keys():
            setattr(source, key, [name for name in columns[key] if name in cells])
        used = cells.drop(columns=source.drop)
        if source.path is None and not self.uses_working_folder:
            for name in used.columns.intersection(list(source.inputs)):
                refuse_relative_paths(used[name], source.inputs[name], "Name the table's file")
        self.schema.check(used, source.keep)
        self.schema.require_known_labels(used, source.keep)
        return source, cells, dropped

    def _joined_gap_codes(self, given: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        """The run's and the given ones. Only a list for every column replaces the run's list."""
        codes = Source.build(self.settings).gap_codes
        for name, added in given.items():
            known = codes.get(name, ())
            codes[name] = added if name == EVERY_COLUMN else list(dict.fromkeys([*known, *added]))
        return codes

    def _origin_of(self, feature: str) -> str:
        """The column of the file: for one that a pretrained model made, its input."""
        origin = source_column(feature)
        return origin if origin in (self.settings["embed"] or ()) else feature

    def _completed(self, X: pd.DataFrame, source: Source, dropped: Iterable[str]) -> pd.DataFrame:
        """The models need all their features: dropped ones, and those of an input that all lack."""
        embedded = [name for name in self.schema.columns if name != self._origin_of(name)]
        inputs = source.inputs or ()
        lacking = [name for name in embedded if name not in X and self._origin_of(name) in inputs]
        added = {name: pd.Series(np.nan, X.index) for name in lacking}
        added |= {name: pd.Series(None, X.index, DROPPED) for name in dropped}
        return pd.concat([X, pd.DataFrame(added, X.index)], axis=1) if added else X

    def _units_due(self, source: Source, names: list[str], has_outcome: bool) -> dict[str, str]:
        """The units of training, for the columns that are used here. Times may be renamed."""
        used = {*self.schema.columns, *names, source.entry}
        used -= set(matches(source.drop, self.schema.columns).values())
        units = {name: unit for name, unit in self.units.items() if name in used}
        for name in as_list(self.settings["time"]):
            if has_outcome and name in self.units:
                units |= dict.fromkeys(as_list(source.time), self.units[name])
        return units

    def _censoring_labels(self) -> list[str] | None:
        """Those that the run declared, or else those of its labels that marked no event."""
        causes = (self.settings["causes"] or {}).values()
        events = [value for values in causes for value in values]
        events = events or as_list(self.settings["event_value"])
        seen = other_labels(self.event_labels, events) if events else None
        return self.settings["censored"] or seen or None

    def _has_same_event_codes(self, source: Source, cells: pd.DataFrame) -> bool:
        is_same_column = canonical(source.event) == canonical(self.settings["event"])
        known = set(map(code, self.event_labels))
        return is_same_column and known >= set(map(code, source.event_labels(cells)))

    def _require_same_causes(self, source: Source) -> None:
        names = list(source.cause_values)
        # Another table may use the same numbers otherwise, but a word keeps its meaning.
        moved = [name for name, due in zip(names, self.causes, strict=False) if name != due]
        is_reordered = any(
            isinstance(source.causes, Mapping) or (name in self.causes and not name.isdigit())
            for name in moved
        )
        if len(names) != len(self.causes) or is_reordered:
            raise SurvnetsError(
                f"The run's competing causes are, in order: {listing(self.causes) or 'none'}. Give "
                "the same in data.causes, or leave it out."
            )


def _window_in(given: Mapping[str, Any]) -> float | None:
    return Source.build({"window": given.get("window")}).window
