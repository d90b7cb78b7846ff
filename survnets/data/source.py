"""Where the patients come from, and the part that each column plays."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import pandas as pd
from pydantic import BeforeValidator, Field, InstanceOf

from survnets.alignment import remember_index
from survnets.data import identifiers, intervals, patients
from survnets.data.codes import refuse_pile, with_gaps
from survnets.data.examples import example_table
from survnets.data.features import check_column, check_other_columns
from survnets.data.inputs import Kind, file_of, read_inputs, refuse_shared_files
from survnets.data.outcome_columns import OutcomeColumns, as_mapping
from survnets.data.pretrained import embedded
from survnets.data.selection import filtered_columns, matching_rows
from survnets.data.table import ROWS_LEFT_OUT, Table, describe_rows_left_out, rows_left_out
from survnets.errors import SurvnetsError, listing, refuse_rows, unknown, warn
from survnets.io.cells import Reading, read_cells
from survnets.io.columns import as_pandas, distinct_labels, labels, numbers, typed
from survnets.io.dates import holds_dates, read_dates
from survnets.io.notation import Mark
from survnets.io.spelling import matches
from survnets.outcome import Outcome
from survnets.settings import Names, PathName

Origin: TypeAlias = str | Path | pd.DataFrame

Side = Annotated[int, Field(ge=1, le=8192)]
_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
_REMEDY_FOR_A_TIME_CODE = (
    "If it stands for a follow-up without the event, give those rows their true time. If nothing "
    "is known of them, leave them out with data.where."
)


class Source(OutcomeColumns):
    """A table of patients, and the part that each column plays: the ``data`` keys of a command.

    The keys of the outcome are those of ``OutcomeColumns``.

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
        id: The column that names the patient.
        per_patient: Makes one row of a patient's rows: the ``first``, or their ``mean``.
        visit: The column of each row's time or date, by which the first is found.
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
    id: str | None = None
    per_patient: patients.PerPatient | None = None
    visit: str | None = None
    features: Names | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    inputs: Mapping[str, Kind] | None = None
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
        """A table to train on. ``reserved`` names columns that are no features, with their use."""
        cells = self.read_cells(reserved or ())
        if self.event in cells:  # first, or a mistyped cause would be told as an undeclared value
            self.require_all_causes(cells)
        table = self.table(cells, reserved)
        if self.id is not None:
            refuse_rows(table.cells[self.id].isna(), f"The identifier '{self.id}' is missing")
        remember_index(table.y, table.X.index)
        return table

    def table(self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None) -> Table:
        """The patients of the ``cells`` that ``read_cells`` gave."""
        y, roles = self.read_patients(cells), self.outcome_roles(cells)
        if not y["event"].any():
            after = "" if self.landmark is None else f" after the landmark of {self.landmark:g}"
            raise SurvnetsError(
                f"No row has an event{after} in column '{self.event}', so nothing can be learnt "
                "or scored. Check data.event, and data.event_value or data.causes."
            )
        X, left_out = self.read_features(cells, {**roles, **(reserved or {})})
        return Table(X, y, self.read_ids(cells), left_out, cells, list(self.cause_values))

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
                cells[name] = with_gaps(_column(cells, name), codes)
        self._settle_dates(cells)
        self._remember_event_labels(cells)
        if self.where is not None:
            cells = self.filtered(cells, self.where)
        if self.visit is not None and self.per_patient != "first":
            raise SurvnetsError(
                "data.visit finds each patient's first row. Add data.per_patient=first."
            )
        if self.per_patient is not None:
            merged = self._one_row_each(cells, self.per_patient)
            cells = _counting_loss(cells, merged, "repeat a patient")
        if self.landmark is not None:
            at_risk = self._at_risk(cells, self.landmark)
            cells = _counting_loss(cells, at_risk, "had ended by the landmark")
        return cells

    def filtered(self, cells: pd.DataFrame, conditions: str) -> pd.DataFrame:
        """The rows that meet a filter. An event value that it rules out no longer counts."""
        kept = cells[matching_rows(cells, conditions)].copy()
        if matches([self.event], filtered_columns(conditions)):
            self._remember_event_labels(kept)
        return _counting_loss(cells, kept, f"do not meet {conditions}")

    def read_patients(self, cells: pd.DataFrame, groupings: Iterable[str] = ()) -> Outcome:
        """As ``read_outcome``, once nothing in the table says that it means something else.

        ``groupings`` are columns whose codes are meant to repeat, such as those of centres.
        """
        y, roles = self.read_outcome(cells), self.outcome_roles(cells)
        ids = None if self.id is None else _column(cells, self.id)
        for name, part in roles.items():
            is_time = part in ("time", "entry") and cells[name].dtype.kind in "iuf"
            if is_time and name not in self.keep:
                refuse_pile(self.used_cells(cells, name, y), 1, _REMEDY_FOR_A_TIME_CODE)
        others = cells.drop(columns=[*roles, *self.keep, self.id, self.visit], errors="ignore")
        unused = [*self.drop, *([] if self.features is None else set(cells) - set(self.features))]
        groups = None if ids is None else identifiers.patient_numbers(ids)
        check_other_columns(others, y, groups, cells.get(self.event), unused)
        for name, kind in (self.inputs or {}).items():
            if kind != "text" and name in others and name not in unused:
                refuse_shared_files(self._files(others[name]), groups)
        if ids is None:
            used = others.drop(
                columns=[*unused, *self.categorical, *(self.inputs or ())], errors="ignore"
            )
            reasons = {name: identifiers.kind_of_identifier(used[name]) for name in used}
            for name in (*(self.features or ()), *groupings):
                reasons.pop(name, None)
            patients.refuse_unnamed_patients(others, y, reasons, self.keep)
        else:
            patients.refuse_counting_twice(ids, y)
        if groups is not None and self.start is not None:
            intervals.refuse_dated_intervals(cells[self.start], cells[self.end], y, groups)
        return y

    def read_column(self, cells: pd.DataFrame, name: str) -> pd.Series:
        """Any column, as checked numbers or as labels."""
        is_declared = name in self.categorical
        column = typed(_column(cells, name), categorical=is_declared).set_axis(cells.index)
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
        columns: dict[str, pd.Series] = {}
        for name, column in cells.items():
            if name in left_out:
                continue
            if name not in asked_for and (reason := identifiers.why_no_feature(column)):
                left_out[name] = reason
            elif name in (self.inputs or ()):
                columns |= self._read_input(column)
            else:
                columns[name] = self.read_column(cells, name)
        return pd.DataFrame(columns, index=cells.index), left_out

    def read_ids(self, cells: pd.DataFrame) -> pd.Series | None:
        return None if self.id is None else labels(cells[self.id]).rename(self.id)

    @property
    def _folder(self) -> Path:
        return Path() if self.path is None else Path(self.path).expanduser().parent

    def _files(self, column: pd.Series) -> pd.Series:
        return column.map(lambda cell: str(file_of(str(cell), self._folder)), na_action="ignore")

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

    def _one_row_each(self, cells: pd.DataFrame, how: patients.PerPatient) -> pd.DataFrame:
        if self.id is None:
            raise SurvnetsError("data.per_patient needs the patients' column. Name it as data.id.")
        refuse_rows(_column(cells, self.id).isna(), f"The identifier '{self.id}' is missing")
        if (clock := self.visit or self.entry) is not None:
            column = _column(cells, clock)
            times = read_dates(column, self.date_order) if holds_dates(column) else numbers(column)
            times = pd.Series(times, cells.index)
            refuse_rows(times.isna(), f"The time in column '{clock}' is missing", "Fill it in.")
            cells = cells.loc[times.sort_values(kind="stable").index]
        ids, outcome = cells[self.id], [name for _, name in self._outcome_columns()]
        groups = identifiers.patient_numbers(ids)
        if self.event in cells or self.upper is not None:  # new patients have no outcome
            y = replace(self, landmark=None).read_outcome(cells)
            by_stem = patients.patients_by_stem(ids, y)
            groups = groups if by_stem is None else by_stem
            last = patients.last_rows(ids, y, groups, how)
            ends = [name for name in outcome if name in cells and name != self.entry]
            cells = cells.assign(**{name: cells[name].array[last] for name in ends})
            if clock is None and how == "first":
                # Rows that differ in their time are visits, and that time orders them.
                order = y["time"].argsort(kind="stable")
                cells, groups = cells.iloc[order], groups[order]
                features = cells.drop(columns=[*outcome, *self.drop], errors="ignore")
                patients.refuse_unordered_visits(features, groups, self.date_order)
        fixed = [*outcome, *self.categorical, self.id]
        return patients.one_row_each(cells, groups, how, fixed).sort_index()

    def _origin(self) -> Path | pd.DataFrame:
        if self.path is not None:
            return Path(self.path).expanduser()
        if self.frame is not None:
            return self.frame
        if self.example is not None:
            return example_table(self.example)
        raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")


def _column(cells: pd.DataFrame, name: str) -> pd.Series:
    if name not in cells:
        raise unknown("column", name, cells.columns)
    return cells[name]


def _counting_loss(before: pd.DataFrame, after: pd.DataFrame, why: str) -> pd.DataFrame:
    """The rows that are left, which remember how many were lost, and why."""
    lost = rows_left_out(before) | {why: len(before) - len(after)}
    after.attrs = before.attrs | after.attrs | {ROWS_LEFT_OUT: lost}
    return after


def read_table(path: Origin, **options: Any) -> tuple[pd.DataFrame, Outcome]:
    """Read the features ``X`` and the outcome ``y`` of a table, as every command does.

    Args:
        path: A file, or a DataFrame.
        **options: The keys of ``Source``, such as ``time``, ``event`` and ``drop``.
    """
    table = Source.build(origin_key(path) | options).read()
    if table.unasked:
        named = listing((f"{name} ({table.left_out[name]})" for name in table.unasked), 40)
        warn(f"These columns are left out, unless they are named in keep: {named}.")
    if lost := describe_rows_left_out(table.cells):
        warn(f"Rows are left out: {lost}.")
    if table.groups is not None and table.groups.max() + 1 < len(table.y):
        warn(
            f"Some patients have several rows. Pass their '{options['id']}' to fit and compare as "
            "groups; Source(...).read() gives X, y and groups."
        )
    return table.X, table.y


def read_features(path: Origin, **options: Any) -> pd.DataFrame:
    """Read a table that needs no outcome, as ``read_table`` does, for a model to choose from."""
    return Source.build(origin_key(path) | options | {"landmark": None}).read_cells()


def origin_key(origin: Origin) -> dict[str, Any]:
    """The key of ``Source`` that gives this file or DataFrame."""
    return {"path": origin} if isinstance(origin, str | Path) else {"frame": origin}


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    """The features and the outcome of an example data set, such as ``veteran``."""
    table = Source(example=name).read()
    return table.X, table.y
