"""Where the patients come from, and the part that each column plays."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, InstanceOf

from survnets.alignment import remember_index
from survnets.data import identifiers, intervals, patients
from survnets.data.codes import clean_numbers, refuse_pile, with_gaps
from survnets.data.examples import example_table
from survnets.data.features import check_column, check_other_columns
from survnets.data.inputs import FileKind, file_of, read_inputs, refuse_shared_files
from survnets.data.landmarks import Landmarks
from survnets.data.outcome_columns import as_mapping
from survnets.data.patient_columns import PatientColumns, column_of
from survnets.data.pretrained import embedded
from survnets.data.round_landmarks import round_landmarks, round_window
from survnets.data.selection import filtered_columns, matching_rows
from survnets.data.table import (
    Table,
    counting_loss,
)
from survnets.data.visit_table import VisitTable
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, refuse_rows, unknown
from survnets.io.cells import Reading, read_cells
from survnets.io.columns import as_pandas, distinct_labels, labels, typed
from survnets.io.notation import Mark
from survnets.io.spelling import matches
from survnets.outcome import Floats, Ints, Outcome
from survnets.settings import Names, PathName

Side = Annotated[int, Field(ge=1, le=8192)]
_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
_REMEDY_FOR_A_TIME_CODE = (
    "If it stands for a follow-up without the event, give those rows their true time. If nothing "
    "is known of them, leave them out with data.where."
)


class Source(PatientColumns):
    """A table of patients, and the part that each column plays: the ``data`` keys of a command.

    The keys of the outcome are those of ``OutcomeColumns``, and those of patients with several
    rows are those of ``PatientColumns``.

    Args:
        path: A CSV, TSV, Excel, OpenDocument, Parquet, SAS, SPSS or Stata file, packed or not.
        frame: A DataFrame, in place of a file.
        example: The name of an example data set, in place of both.
        sheet: A workbook's sheet, by name or by its number from 1.
        encoding: A code page other than UTF-8, UTF-16 and Windows-1252.
        decimal: The decimal mark, where the file leaves doubt.
        missing: The spellings of an empty cell, in place of the usual ones; or further codes for a
            gap in some columns, as in ``{"size": [999]}``.
        where: A row filter, as in ``PARAMCD == OS and age >= 65``.
        features, drop: The only columns to use, and columns to leave out.
        keep: Columns to take as they are, although they look like a leak, an identifier or a code,
            or in a later table hold a new label or another unit.
        categorical: Columns of numbers that are codes.
        inputs: Columns of paths or of texts, each with its kind: ``image``, ``array``, ``bag`` or
            ``text``. A path starts from the table's folder.
        image_size: The side of all images, or their height and width.
        embed: For an input of images or texts, a pretrained model that turns it into columns.

    Example:
        >>> table = Source(path="cohort.csv", time="os_months", event="dead").read()
        >>> table.X, table.y, table.groups
    """

    path: PathName | None = None
    frame: Annotated[InstanceOf[pd.DataFrame] | None, BeforeValidator(as_pandas)] = None
    example: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: Annotated[Names | Mapping[str, Names] | None, BeforeValidator(as_mapping)] = None
    where: str | None = None
    features: Names | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    inputs: Mapping[str, FileKind] | None = None
    image_size: Side | tuple[Side, Side] | None = None
    embed: Mapping[str, PathName] | None = None

    @property
    def name(self) -> str:
        return Path(self.path).stem if self.path else self.example or "table"

    def check(self) -> Self:
        inputs = super().check().inputs or {}
        for name in self.embed or ():
            if name not in inputs:
                raise SurvnetsError(
                    f"data.embed names '{name}', which is no input. Add data.inputs.{name}=image "
                    f"or data.inputs.{name}=text."
                )
        if self.image_size is not None and "image" not in inputs.values():
            raise SurvnetsError(
                "data.image_size needs images. Name them as data.inputs.NAME=image."
            )
        return self

    def read(self, reserved: Mapping[str, str] | None = None) -> Table:
        """A table to train on. Visits become stacked landmarks.

        Args:
            reserved: Columns that are no features, each with its use.
        """
        cells = self.read_cells(reserved or ())
        if self.event in cells:  # first, or a mistyped cause would be told as an undeclared value
            self.require_all_causes(cells)
        table: Table
        if self.holds_visits(cells):
            recorded = self.visit_table(cells, reserved)
            table = recorded.stacked(self._landmarks_for(recorded))
        else:
            table = self.table(cells, reserved)
        if self.id is not None:
            refuse_rows(table.cells[self.id].isna(), f"The identifier '{self.id}' is missing")
        remember_index(table.y, table.X.index)
        return table

    def table(self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None) -> Table:
        """The patients of the ``cells`` that ``read_cells`` gave."""
        self.refuse_keys_of_visits()
        y, roles = self.read_patients(cells), self.outcome_roles(cells)
        if not y["event"].any():
            after = "" if self.landmark is None else f" after the landmark of {self.origin:g}"
            raise SurvnetsError(
                f"No row has an event{after} in column '{self.event}', so nothing can be learnt "
                "or scored. Check data.event, and data.event_value or data.causes."
            )
        X, left_out = self.read_features(cells, {**roles, **(reserved or {})})
        return Table(X, y, self.read_ids(cells), left_out, cells, list(self.cause_values))

    def visit_table(
        self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None
    ) -> VisitTable:
        """As ``table``, for ``cells`` that hold visits."""
        cells, roles = self.with_outcome_in_every_row(cells), self.outcome_roles(cells)
        X, left_out = self.read_features(cells, {**roles, **(reserved or {})})
        cells, visits, outcomes = self.follow_up_of(cells, X)
        self._refuse_shared_files(cells, visits.patients)
        ids = labels(cells[self.id].iloc[visits.firsts[visits.patients]]).rename(self.id)
        y, causes = outcomes[visits.patients], list(self.cause_values)
        return VisitTable(X.loc[visits.rows], y, ids, left_out, cells, causes, visits=visits)

    def read_visits(self) -> tuple[pd.DataFrame, Visits]:
        """The features and the order of visits that need no outcome, for ``Landmarks``."""
        cells = self.read_cells()
        roles = {name: part for part, name in self._outcome_columns() if name in cells}
        X, _ = self.read_features(cells, roles)
        visits = self.visits_in(cells, X)
        return X.loc[visits.rows], visits

    def follow_up_of(
        self, cells: pd.DataFrame, X: pd.DataFrame
    ) -> tuple[pd.DataFrame, Visits, Outcome]:
        """The cells of visits in order, their times, and each patient's checked outcome.

        Two rows at one time are one visit if their outcomes and their features ``X`` agree.
        """
        if self.upper is not None:
            raise SurvnetsError("Visits need exact times of the outcome. Leave data.upper out.")
        outcome = cells[list(self.outcome_roles(cells))]
        visits = self.visits_in(cells, pd.concat([X, outcome], axis=1))
        cells = counting_loss(cells, cells.loc[visits.rows], "repeat a visit")
        unshifted = self.on_first_clock()
        outcomes = visits.outcomes(unshifted.read_outcome(cells))
        unshifted.read_patients(cells.iloc[visits.lasts])  # for its checks, of each patient once
        return cells, visits, outcomes

    def read_cells(self, names: Iterable[str] = ()) -> pd.DataFrame:
        """The rows that the keys choose. Columns are spelt as in the keys, or as in ``names``."""
        return self.choose_rows(self.read_file(names))

    def read_file(self, names: Iterable[str] = (), measured: Collection[str] = ()) -> pd.DataFrame:
        """The first step of ``read_cells``: every row. ``measured`` columns hold numbers."""
        self.check()
        return read_cells(self._origin(), replace(self._reading(names), measured=measured))

    def choose_rows(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The second step of ``read_cells``: gaps, the filter, one row each, and the landmark."""
        if isinstance(self.missing, Mapping):
            for name, codes in self.missing.items():
                cells[name] = with_gaps(column_of(cells, name), codes)
        self._settle_dates(cells)
        self._remember_event_labels(cells)
        if self.where is not None:
            if self.has_one_row_a_visit(cells):  # the row with the outcome may be filtered out
                cells = self.with_outcome_in_every_row(cells)
            cells = self.filtered(cells, self.where)
        if self.per_patient is not None:
            merged = self._one_row_each(cells, self.per_patient, self.categorical, self.drop)
            cells = counting_loss(cells, merged, "repeat a patient")
        if self.landmark is None or self.holds_visits(cells):
            return cells
        return self.from_landmark(cells)

    def from_landmark(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The rows that are at risk at the one landmark."""
        self.refuse_keys_of_visits()
        return counting_loss(cells, self._at_risk(cells), "had ended by the landmark")

    def filtered(self, cells: pd.DataFrame, conditions: str) -> pd.DataFrame:
        """The rows that meet a filter. An event value that it rules out no longer counts."""
        known = self.as_known_at_visits(cells, filtered_columns(conditions))
        kept = cells[matching_rows(known, conditions)].copy()
        if matches([self.event], filtered_columns(conditions)):
            self._remember_event_labels(kept)
        return counting_loss(cells, kept, f"do not meet {conditions}")

    def read_patients(self, cells: pd.DataFrame, groupings: Iterable[str] = ()) -> Outcome:
        """As ``read_outcome``, once nothing in the table says that it means something else.

        ``groupings`` are columns whose codes are meant to repeat, such as those of centres.
        """
        y, roles = self.read_outcome(cells), self.outcome_roles(cells)
        ids = None if self.id is None else column_of(cells, self.id)
        for name, part in roles.items():
            is_time = part in ("time", "entry") and cells[name].dtype.kind in "iuf"
            if is_time and name not in self.keep:
                refuse_pile(self.used_cells(cells, name, y), 1, _REMEDY_FOR_A_TIME_CODE)
        others = cells.drop(columns=[*roles, *self.keep, self.id, self.visit], errors="ignore")
        unused = [*self.drop, *([] if self.features is None else set(cells) - set(self.features))]
        groups = None if ids is None else identifiers.patient_numbers(ids)
        check_other_columns(others, y, groups, cells.get(self.event), unused)
        self._refuse_shared_files(cells, groups)
        if ids is None:
            explained = {*unused, *self.categorical, *(self.inputs or ())}
            explained |= {*(self.features or ()), *groupings}
            reasons = {
                name: identifiers.kind_of_identifier(column)
                for name, column in identifiers.without_fractions(others).items()
                if name not in explained
            }
            patients.refuse_unnamed_patients(others, y, reasons, self.keep)
        else:
            patients.refuse_counting_twice(ids, y)
        if groups is not None and self.start is not None and self.end is not None:
            intervals.refuse_dated_intervals(cells[self.start], cells[self.end], y, groups)
        return y

    def read_column(self, cells: pd.DataFrame, name: str) -> pd.Series:
        """Any column, as checked numbers or as labels."""
        is_declared = name in self.categorical
        column = typed(column_of(cells, name), categorical=is_declared).set_axis(cells.index)
        if name not in self.keep:
            check_column(column, cells.shape[1])
        if is_declared:  # as text, its codes would later be taken for numbers
            return column.astype(pd.CategoricalDtype(distinct_labels(column)))
        return column

    def read_features(
        self, cells: pd.DataFrame, roles: Mapping[str, str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """The features, and why each other column is none."""
        roles = dict(roles)
        for name, role in ((self.id, identifiers.IDENTIFIER), (self.visit, "time of the visit")):
            if name is not None:
                roles[name] = role
        asked_for = {*(self.features or ()), *self.keep, *self.categorical, *(self.inputs or ())}
        for name in (*roles, *self.drop, *sorted(asked_for)):
            if name not in cells:
                raise unknown("column", name, cells.columns)
        kept = [name for name in self.keep if roles.get(name) not in ("time", "entry")]
        for key, names in (("features", self.features or ()), ("keep", kept)):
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
        left_out |= identifiers.reasons_against(cells.drop(columns=[*left_out, *asked_for]))
        columns: dict[str, pd.Series | Floats] = {}
        clean, codes = clean_numbers(cells), set(self.categorical)
        for name in cells.columns.difference(list(left_out), sort=False):
            if name in (self.inputs or ()):
                columns |= self._read_input(cells[name])
            elif name in clean and name not in codes:
                columns[name] = clean[name]
            else:
                columns[name] = self.read_column(cells, name)
        return pd.DataFrame(columns, index=cells.index), left_out

    def read_ids(self, cells: pd.DataFrame) -> pd.Series | None:
        return None if self.id is None else labels(cells[self.id]).rename(self.id)

    @property
    def _folder(self) -> Path:
        return Path() if self.path is None else Path(self.path).expanduser().parent

    def _refuse_shared_files(self, cells: pd.DataFrame, groups: Ints | None) -> None:
        used = set(self.features or cells.columns) - {*self.drop, *self.keep}
        for name, kind in (self.inputs or {}).items():
            if kind != "text" and name in used and name in cells:
                paths = cells[name].map(str, na_action="ignore")
                files = paths.map(partial(file_of, folder=self._folder), na_action="ignore")
                refuse_shared_files(files, groups)

    def _landmarks_for(self, table: VisitTable) -> Landmarks:
        times, unit = self.landmark_times, self.time_unit
        window = self.window or round_window(table.outcomes, times, unit)
        times = times or round_landmarks(table.visits, table.outcomes, window, unit)
        return Landmarks.of(table.X, table.visits, times, window, self.sequence)

    def _read_input(self, column: pd.Series) -> dict[str, pd.Series]:
        """An input column as checked cells, or as the columns that a pretrained model makes."""
        name, size = str(column.name), self.image_size
        sides = (size, size) if isinstance(size, int) else size
        cells = read_inputs(column, (self.inputs or {})[name], self._folder, sides)
        if name not in (self.embed or ()):
            return {name: cells}
        return dict(embedded(cells, (self.embed or {})[name]).items())

    def _reading(self, names: Iterable[str]) -> Reading:
        codes = {*self.categorical, self.id, *(self.inputs or ())} - {None}
        wanted = {name for _, name in self._outcome_columns()} | codes | set(names)
        wanted |= {*(self.features or ()), *self.drop, *self.keep, self.visit} - {None}
        if isinstance(self.missing, Mapping):
            wanted |= set(self.missing)
        return Reading(
            wanted={str(name) for name in wanted},
            codes={str(name) for name in codes},
            identifier=self.id,
            verbatim=list(self.inputs or ()),
            unused=self.drop,
            only_wanted=self.features is not None,
            sheet=self.sheet,
            encoding=self.encoding,
            decimal=_MARKS.get(self.decimal),
            missing=None if isinstance(self.missing, Mapping) else self.missing,
        )

    def _origin(self) -> Path | pd.DataFrame:
        if self.path is not None:
            return Path(self.path).expanduser()
        if self.frame is not None:
            return self.frame
        if self.example is not None:
            return example_table(self.example)
        raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")
