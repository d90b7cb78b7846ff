"""The rows that an analysis takes, and their groups."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from survnets.analyses.findings import Findings
from survnets.data.formula import named_columns
from survnets.data.identifiers import REASONS
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, noting, unknown, warn
from survnets.io.columns import labels, typed
from survnets.io.spelling import in_order
from survnets.outcome import Outcome
from survnets.study.leakage import audit

ALL = "all"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """Rows of a table, whose parts are read when asked for. The index counts the file's rows.

    A group takes its parts from the sample that it lies ``within``, so all groups read alike.
    """

    source: Source
    cells: pd.DataFrame
    by: str | None = None
    within: "Sample | None" = None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def y(self) -> Outcome:
        if self.within is not None:
            return self.within.y[self.within.cells.index.get_indexer(self.cells.index)]
        return self.source.read_outcome(self.cells)

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features: all columns but the outcome, ``by``, and those the source leaves out."""
        return self.predictors(None)

    def predictors(
        self,
        formula: str | None,
        reserved: Collection[str | None] = (),
        outcome: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """The columns that ``formula`` names, or else all features but the ``reserved``.

        ``outcome`` gives the part of each outcome column, where those are not the source's.
        """
        if self.within is not None:
            return self.within.predictors(formula, reserved, outcome).loc[self.cells.index]
        roles = dict(outcome or self.source.outcome_roles(self.cells))
        roles |= {self.by: "grouping"} if self.by else {}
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
        return pd.DataFrame({name: self.column(name) for name in names}, index=self.cells.index)

    def column(self, name: str) -> pd.Series:
        """Any column, as numbers or as text."""
        if self.within is not None:
            return self.within.column(name).loc[self.cells.index]
        column = typed(self.as_given(name), categorical=name in self.source.categorical)
        return column.set_axis(self.cells.index)

    def labels(self, name: str) -> pd.Series:
        """Any column as text, so that ``007`` stays ``007``."""
        return labels(self.as_given(name)).set_axis(self.cells.index).rename(name)

    def as_given(self, name: str) -> pd.Series:
        if name not in self.cells:
            raise unknown("column", name, self.cells.columns)
        return self.cells[name]

    @cached_property
    def group(self) -> pd.Series:
        """Each row's label in the column ``by``; "all" without one."""
        if self.by is None:
            return pd.Series(ALL, index=self.cells.index, name="group")
        column = self.labels(self.by)
        if pd.to_numeric(column, errors="coerce").count() == column.count():
            column = self.column(self.by)  # 1 and 1.0 are one group
        if column.isna().any():
            raise SurvnetsError(
                f"Column '{self.by}' is empty in row {listing(column.index[column.isna()] + 1)}. "
                f"Fill it in, or leave those rows out with 'where={self.by} != missing'."
            )
        return labels(column).set_axis(self.cells.index).rename(self.by)

    def groups(self) -> Iterator[tuple[str, Self]]:
        """Each group's label and rows, in sorted order."""
        for label in in_order(self.group.unique()):
            yield label, replace(self, cells=self.cells[self.group == label], within=self)

    def each_group(self, fit: Callable[[Self], Result], notes: list[str]) -> dict[str, Result]:
        """``fit`` of each group. Its warnings join ``notes``, as does a failure of only some."""
        results, failures = {}, []
        for label, part in self.groups():
            prefix = f"{self.title(label)}: " if self.by else ""
            try:
                with noting(notes, prefix):
                    results[label] = fit(part)
            except SurvnetsError as error:
                failures.append(error)
                notes.append(f"{prefix}these {len(part)} rows are left out. {error}")
        if not results:
            raise failures[0]
        return results

    def findings(self, analyse: Callable[[Self], Findings]) -> Findings:
        """``analyse`` of each group, as one."""
        notes: list[str] = []
        return self.merged(self.each_group(analyse, notes), notes)

    def merged(self, groups: Mapping[str, Findings], notes: list[str]) -> Findings:
        """Tables are stacked, figures and metrics are named apart, and a note is given once."""
        parts: dict[str, dict[str, pd.DataFrame]] = {}
        figures: dict[str, Figure] = {}
        metrics: dict[str, float] = {}
        for label, own in groups.items():
            for name, table in own.tables.items():
                parts.setdefault(name, {})[label] = table
            figures |= {self.named(name, label): figure for name, figure in own.figures.items()}
            metrics |= {self.named(name, label): value for name, value in own.metrics.items()}
            notes += [note for note in own.notes if note not in notes]
        tables = {name: self.stacked(own) for name, own in parts.items()}
        for table in tables.values():
            if "note" in table and not table["note"].any():
                del table["note"]
        first = next(iter(groups.values()))
        return Findings(tables, figures, notes, metrics, first.unprinted, first.private)

    @property
    def time_label(self) -> str:
        """For the time axis of a figure."""
        source = self.source
        name = source.time if source.start is None else f"{source.unit} since {source.start}"
        return name if source.landmark is None else f"{name}, from {source.landmark:g} on"

    @property
    def heading(self) -> str:
        """The title of one group's figures."""
        return self.title(self.group.iloc[0])

    def title(self, label: str) -> str:
        return f"{self.by} = {label}" if self.by else ""

    def stacked(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The groups' tables as one, with the column ``group`` in front if there is a ``by``."""
        table = pd.concat(tables, names=["group"]).reset_index(0).reset_index(drop=True)
        return table if self.by else table.drop(columns="group")

    def named(self, name: str, label: str) -> str:
        """A name for one group's figure or metric."""
        return name if self.by is None else file_name(name, label, self.group.unique())


def file_name(name: str, label: str, among: Collection[str]) -> str:
    """``name`` for one of several labels. A label may hold anything; a file name not."""
    plain = {own: re.sub(r"[^\w.+-]+", "_", own)[:60] for own in sorted(among)}
    alike = [own for own in plain if plain[own].lower() == plain[label].lower()]
    return f"{name}_{plain[label]}" + (f"_{alike.index(label) + 1}" if len(alike) > 1 else "")
