"""The gate: from a table to patients.

``Source`` gets its keys from a chain of classes, each of which reads one part of the table:
``OutcomeColumns``, ``PatientColumns``, ``TableFile`` and ``FeatureColumns``.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from survnets.alignment import remember_index
from survnets.data import identifiers, intervals, patients
from survnets.data.codes import refuse_pile
from survnets.data.copies import refuse_copied_rows
from survnets.data.feature_columns import FeatureColumns
from survnets.data.features import check_other_columns
from survnets.data.landmarks import Landmarks
from survnets.data.outcome_doubts import refuse_ordered_endpoints
from survnets.data.patient_columns import column_of
from survnets.data.placeholder_dates import refuse_placeholder_dates
from survnets.data.round_landmarks import round_landmarks, round_window
from survnets.data.table import Table, counting_loss
from survnets.data.table_file import EVERY_COLUMN
from survnets.data.visit_table import VisitTable
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, refuse_rows
from survnets.io.cells import Reading, read_cells
from survnets.io.columns import labels
from survnets.io.notation import Mark
from survnets.outcome import Outcome

_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
_REMEDY_FOR_A_TIME_CODE = (
    "If it stands for a follow-up without the event, give those rows their true time. If nothing "
    "is known of them, leave them out with data.where."
)


class Source(FeatureColumns):
    """A table of patients, and the part that each column plays: the ``data`` keys of a command.

    Args:
        path: A CSV, TSV, Excel, OpenDocument, Parquet, SAS, SPSS or Stata file, packed or not.
        frame: A DataFrame, in place of a file.
        example: The name of an example data set, in place of both.
        sheet: A workbook's sheet, by name or by its number from 1.
        encoding: A code page other than UTF-8, UTF-16 and Windows-1252.
        decimal: The decimal mark, where the file leaves doubt.
        missing: The spellings of an empty cell, in place of the usual ones; or further codes for a
            gap in some columns, as in ``{"size": [999]}``, where ``"(all)"`` may hold the former.
        where: A row filter, as in ``PARAMCD == OS and age >= 65``.
        time: The column of times; or two, for the rows with the event and for the others.
        event: The column that says whether the event happened.
        event_value: The value that marks the event, or several; by default 1, true or yes.
        causes: The event values that compete, or for each cause's name its values.
        censored: The values that mean censoring. They are needed where there is more than one.
        start, end: Two columns of dates in place of ``time``.
        unit: The unit of the times. Dates and durations are counted in it, or else in days.
        date_order: The order of day and month, where the dates leave doubt.
        entry: The column of entry times.
        upper: The column of an interval's upper bound.
        id: The column that names the patient.
        per_patient: Makes one row of a patient's rows: the ``first``, or their ``mean``.
        visit: The column of each row's time or date. Without ``per_patient``, a row is a visit.
        landmark: Keep those who are at risk at this time, and count from there. With visits there
            may be several; by default about five round ones.
        window: With visits, how far beyond a landmark to predict; by default a round time.
        sequence: With visits, whether neural models read the visits themselves too.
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
        >>> compare({"cox": CoxPH()}, table.X, table.y, table.groups)
    """

    def read(self, reserved: Mapping[str, str] | None = None) -> Table:
        """Read and check a table to train on. Visits become stacked landmarks.

        Args:
            reserved: Columns that are no features, each with its use, as in ``{"site": "fold"}``.

        Returns:
            A ``Table``, with the features ``X``, the outcome ``y``, each row's patient as
            ``groups``, and in ``left_out`` why each other column is no feature.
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
        return Table(
            X=X,
            y=y,
            ids=self.read_ids(cells),
            left_out=left_out,
            cells=cells,
            causes=list(self.cause_values),
        )

    def visit_table(
        self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None
    ) -> VisitTable:
        """As ``table``, for ``cells`` that hold visits."""
        cells, roles = self.with_outcome_in_every_row(cells), self.outcome_roles(cells)
        X, left_out = self.read_features(cells, {**roles, **(reserved or {})})
        cells, visits, outcomes = self.follow_up_of(cells, X)
        self._refuse_shared_files(cells, visits.patients)
        ids = labels(cells[self.id].iloc[visits.firsts[visits.patients]]).rename(self.id)
        return VisitTable(
            X=X.loc[visits.rows],
            y=outcomes[visits.patients],
            ids=ids,
            left_out=left_out,
            cells=cells,
            causes=list(self.cause_values),
            visits=visits,
        )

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
        self._empty_gap_codes(cells)
        self._settle_dates(cells)
        self._remember_event_labels(cells)
        if self.where is not None:
            if self.has_one_row_a_visit(cells):  # the row with the outcome may be filtered out
                cells = self.with_outcome_in_every_row(cells)
            cells = self.filtered(cells, self.where)
        for name, dates in self._dates(cells).items():
            if name not in self.keep:
                refuse_placeholder_dates(dates)
        if self.per_patient is not None:
            merged = self._one_row_each(cells, self.per_patient, self.categorical, self.drop)
            cells = counting_loss(cells, merged, "repeat a patient")
        if self.landmark is None or self.holds_visits(cells):
            return cells
        return self.from_landmark(cells)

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
        unused = [*self.drop, *self._unlisted(cells)]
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
            refuse_copied_rows(others, y)
        else:
            patients.refuse_counting_twice(ids, y)
        if groups is not None and self.start is not None and self.end is not None:
            intervals.refuse_dated_intervals(cells[self.start], cells[self.end], y, groups)
        if groups is not None:
            refuse_ordered_endpoints(others, y, groups)
        return y

    def read_ids(self, cells: pd.DataFrame) -> pd.Series | None:
        """Each row's identifier as text, or None without the key ``id``."""
        return None if self.id is None else labels(cells[self.id]).rename(self.id)

    def _landmarks_for(self, table: VisitTable) -> Landmarks:
        times, unit = self.landmark_times, self.time_unit
        window = self.window or round_window(table.outcomes, times, unit)
        times = times or round_landmarks(table.visits, table.outcomes, window, unit)
        return Landmarks.of(table.X, table.visits, times, window, self.sequence)

    def _reading(self, names: Iterable[str]) -> Reading:
        codes = {*self.categorical, *(self.inputs or ()), self.id}
        wanted = {*codes, *names, *(self.features or ()), *self.drop, *self.keep, self.visit}
        wanted |= {name for _, name in self._outcome_columns()}
        wanted |= self.gap_codes.keys() - {EVERY_COLUMN}
        return Reading(
            wanted={str(name) for name in wanted if name is not None},
            codes={str(name) for name in codes if name is not None},
            identifier=self.id,
            verbatim=list(self.inputs or ()),
            unused=self.drop,
            only_wanted=self.features is not None,
            sheet=self.sheet,
            encoding=self.encoding,
            decimal=_MARKS.get(self.decimal),
            missing=self.gap_codes.get(EVERY_COLUMN),
        )
