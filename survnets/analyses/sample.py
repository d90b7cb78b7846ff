"""The rows that an analysis takes, and their groups."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survnets.analyses.findings import Findings
from survnets.data.codes import refuse_pile, refuse_stray_marks
from survnets.data.fit_inputs import as_numbers
from survnets.data.formula import named_columns, parse_formula
from survnets.data.identifiers import REASONS, patient_numbers
from survnets.data.intervals import continuing_rows, joined_patients
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, noting, unknown, warn
from survnets.io.columns import distinct_labels, labels
from survnets.outcome import Bools, Floats, Ints, Outcome, make_outcome
from survnets.report.tables import axis_label, stacked
from survnets.study.leakage import audit

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """Rows of a table, whose parts are read when asked for.

    Attributes:
        source: How to read the table.
        cells: The rows, whose index counts those of the file.
        by: The column of groups.
        within: For one group, the sample of all. Its parts come from there, so groups read alike.
        groupings: The columns of groups and strata, whose codes are meant to repeat.
        intervals: For visits, the outcome of the time at risk that each begins, by its row.
    """

    source: Source
    cells: pd.DataFrame
    by: str | None = None
    within: "Sample | None" = None
    groupings: Sequence[str] = ()
    intervals: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def y(self) -> Outcome:
        """The outcome."""
        if self.within is not None:
            return self.within.y[self.within.cells.index.get_indexer(self.cells.index)]
        if self.intervals is not None:
            return make_outcome(**self.intervals.loc[self.cells.index])
        return self.source.read_patients(self.cells, self.groupings)

    @property
    def ids(self) -> pd.Series | None:
        """Each row's patient, if the source has a column of them."""
        return self.source.read_ids(self.cells)

    @cached_property
    def patients(self) -> pd.Series:
        """A number for each row's patient: by ``data.id``, or else by intervals that join."""
        if self.within is not None:
            return self.within.patients.loc[self.cells.index]
        numbers: Ints = np.arange(len(self))
        if self.ids is not None:
            known = patient_numbers(self.ids)
            numbers = np.where(known < 0, len(self) + numbers, known)
        elif self.source.entry is not None and self.source.event in self.cells:
            numbers = joined_patients(self.y)
        return pd.Series(numbers, self.cells.index)

    @property
    def n_patients(self) -> int:
        """How many people the rows are of."""
        return int(self.patients.nunique())

    @property
    def has_repeats(self) -> bool:
        """Whether the table, in any group, has a patient in several rows."""
        whole = self.within or self
        return whole.n_patients < len(whole)

    @property
    def has_intervals(self) -> bool:
        """Whether these are start-stop rows, of which one goes on where another ends."""
        return bool(continuing_rows(self.y, self.patients.to_numpy()).any())

    def with_patients(self, table: pd.DataFrame, rows: Sequence[Bools] = ()) -> pd.DataFrame:
        """Add a column ``patients`` after ``n``, if the two can differ.

        Args:
            table: A table in which ``n`` counts rows of this sample.
            rows: For each line of the table, marks the rows that it counts; by default all.
        """
        if self.has_repeats:
            counts = [self.patients[is_counted].nunique() for is_counted in rows]
            table = table.copy()
            table.insert(table.columns.get_loc("n") + 1, "patients", counts or self.n_patients)
        return table

    def predictors(
        self,
        formula: str | None,
        reserved: Collection[str | None] = (),
        outcome: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Read the columns that ``formula`` names, or else all features.

        Args:
            formula: The right side of a formula, or None.
            reserved: Columns with another use, such as weights, which are no features.
            outcome: The part of each outcome column, where those are not the source's.
        """
        if self.within is not None:
            return self.within.predictors(formula, reserved, outcome).loc[self.cells.index]
        roles = dict(outcome or self.source.outcome_roles(self.cells))
        if self.by:
            roles[self.by] = "grouping"
        if (names := named_columns(formula, list(self.cells.columns))) is None:
            X, left_out = self.source.read_features(self.cells, roles)
            if unasked := [
                f"{name} ({why})"
                for name, why in left_out.items()
                if why in REASONS and name not in (self.source.id, *reserved)
            ]:
                warn(f"These columns are no features, unless in data.keep: {listing(unasked, 40)}.")
            X = X[[name for name in X if name not in reserved]]
            if outcome is None and self.source.upper is None:
                self._warn_of_leaks(X)
            return X
        for name, role in roles.items():
            if name in names:
                raise SurvnetsError(f"Column '{name}' is the {role}. Take it out of the formula.")
        return self.columns(names)

    def _warn_of_leaks(self, X: pd.DataFrame) -> None:
        asked_for = [name for name in X if name in self.source.keep]
        if leaks := audit(X.drop(columns=asked_for), self.y).findings:
            warn(
                "These columns all but restate the outcome, and may distort every other effect: "
                f"{listing(leaks)}. Put them in data.drop, or choose the predictors by a formula."
            )

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """Read several columns, as ``column`` does."""
        return pd.DataFrame({name: self.column(name) for name in names}, index=self.cells.index)

    def column(self, name: str) -> pd.Series:
        """Read any column, as numbers or as text."""
        if self.within is not None:
            return self.within.column(name).loc[self.cells.index]
        return self.source.read_column(self.cells, name)

    def weights(self, name: str | None) -> Floats | None:
        """Read a column of case weights, if one is named."""
        if name is None:
            return None
        if name in self.source.outcome_roles(self.cells) or name in (self.by, self.source.id):
            raise SurvnetsError(f"Column '{name}' has another use. Name a column of weights.")
        weights = as_numbers(name, self.as_given(name))
        if name not in self.source.keep:
            whole = self.within or self
            refuse_pile(pd.to_numeric(whole.as_given(name), errors="coerce"), 1)
        return weights

    def clusters(self, is_robust: bool) -> pd.Series | None:
        """The patients over which a robust variance is summed; None if each has one row."""
        if not is_robust or not self.has_repeats:
            return None
        if self.ids is None:
            raise SurvnetsError(
                "These are start-stop rows, and a robust variance must know whose they are. Name "
                "the patients' column as data.id."
            )
        return self.patients

    def labels(self, name: str) -> pd.Series:
        """Read any column as text, so that ``007`` stays ``007``."""
        return labels(self.as_given(name)).set_axis(self.cells.index).rename(name)

    def as_given(self, name: str) -> pd.Series:
        """Give a column's cells as they are."""
        if name not in self.cells:
            raise unknown("column", name, self.cells.columns)
        return self.cells[name]

    @cached_property
    def group(self) -> pd.Series:
        """Each row's label in the column ``by``, or "all", as a Categorical.

        The groups are in a declared order of categories, or else sorted.
        """
        if self.by is None:
            return pd.Series("all", index=self.cells.index, name="group", dtype="category")
        column = self.as_given(self.by)
        if pd.to_numeric(labels(column), errors="coerce").count() == column.count():
            column = self.column(self.by)  # 1 and 1.0 are one group
        elif self.by not in self.source.keep:
            refuse_stray_marks(column)
        if column.isna().any():
            raise SurvnetsError(
                f"Column '{self.by}' is empty in row {listing(column.index[column.isna()] + 1)}. "
                f"Fill it in, or leave those rows out with 'where={self.by} != missing'."
            )
        groups = pd.Categorical(labels(column), categories=distinct_labels(column))
        return pd.Series(groups, index=self.cells.index, name=self.by)

    def each_group(self, fit: Callable[[Self], Result], notes: list[str]) -> dict[str, Result]:
        """Call ``fit`` on each group. Its warnings join ``notes``, as does a failure of some."""
        results, failures = {}, []
        for label, cells in self.cells.groupby(self.group, observed=True):
            prefix = f"{self._title(label)}: " if self.by else ""
            try:
                with noting(notes, prefix):
                    results[label] = fit(replace(self, cells=cells, within=self))
            except SurvnetsError as error:
                failures.append(error)
                notes.append(f"{prefix}these {len(cells)} rows are left out. {error}")
        if not results:
            raise failures[0]
        return results

    def findings(self, analyse: Callable[[Self], Findings]) -> Findings:
        """Call ``analyse`` on each group, and merge the findings."""
        notes: list[str] = []
        return self.merged(self.each_group(analyse, notes), notes)

    def merged(self, groups: Mapping[str, Findings], notes: list[str]) -> Findings:
        """Make one of the groups' findings, after any ``notes`` on them all.

        Tables are stacked under a column ``group``, figures and metrics are named apart, and a
        note is given once.
        """
        parts: dict[str, dict[str, pd.DataFrame]] = {}
        figures: dict[str, Figure] = {}
        metrics: dict[str, float] = {}
        group_of: dict[str, str] = {}
        for label, found in groups.items():
            for name in (*found.figures, *found.metrics):
                group_of[self._named(name, label)] = label
            for name, table in found.tables.items():
                parts.setdefault(name, {})[label] = table
            figures |= {self._named(name, label): figure for name, figure in found.figures.items()}
            metrics |= {self._named(name, label): value for name, value in found.metrics.items()}
            notes = notes + [note for note in found.notes if note not in notes]
        tables = {name: without_empty_note(stacked(part, "group")) for name, part in parts.items()}
        if self.by is None:
            tables = {name: table.drop(columns="group") for name, table in tables.items()}
        first = next(iter(groups.values()))
        return Findings(tables, figures, notes, metrics, first.unprinted, first.private, group_of)

    @property
    def time_label(self) -> str:
        """The label of a figure's time axis."""
        source = self.source
        if source.end is None:
            clock = source.time if isinstance(source.time, str) else "Time"
            name = axis_label(clock, source.time_unit)
        else:
            name = f"{source.time_unit} since {source.start or 'the first visit'}"
        return name if source.landmark is None else f"{name}, from {source.origin:g} on"

    @property
    def heading(self) -> str:
        """The title of one group's figures."""
        return self._title(self.group.iloc[0])

    def _title(self, label: str) -> str:
        return f"{self.by} = {label}" if self.by else ""

    def _named(self, name: str, label: str) -> str:
        return name if self.by is None else file_name(name, label, self.group.cat.categories)


def formula_strata(formula: str | None, columns: Sequence[str]) -> list[str]:
    """List the columns within the ``strata()`` of a formula."""
    variables = parse_formula(formula, columns)[0]
    return [variable.column for variable in variables if variable.function == "strata"]


def without_empty_note(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the column ``note`` if it says nothing."""
    return table.drop(columns="note") if "note" in table and not table["note"].any() else table


def file_name(name: str, label: str, among: Collection[str]) -> str:
    """Join ``name`` and one label ``among`` several. A label may hold anything; a file name not."""
    plain = {other: re.sub(r"[^\w.+-]+", "_", other)[:60] for other in sorted(among)}
    alike = [other for other in plain if plain[other].lower() == plain[label].lower()]
    return f"{name}_{plain[label]}" + (f"_{alike.index(label) + 1}" if len(alike) > 1 else "")
