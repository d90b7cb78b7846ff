"""What every analysis takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import pandas as pd
from matplotlib.figure import Figure

from survnets.data.cells import typed
from survnets.data.columns import labels
from survnets.data.selection import matching_rows
from survnets.data.source import Source
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Outcome
from survnets.settings import Seed, Settings

ALL = "all"


@dataclass(frozen=True)
class Sample:
    """Rows of a table, whose parts are read when asked for. The index counts the file's rows."""

    source: Source
    cells: pd.DataFrame
    by: str | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def y(self) -> Outcome:
        return self.source.read_outcome(self.cells)

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features: all columns but the outcome, ``by``, and those the source leaves out."""
        roles = self.source.outcome_roles(self.cells) | ({self.by: "grouping"} if self.by else {})
        return self.source.read_features(self.cells, roles)[0]

    def column(self, name: str) -> pd.Series:
        """Any column, as numbers or as text."""
        if name not in self.cells:
            raise unknown("column", name, self.cells.columns)
        column = typed(self.cells[name], categorical=name in self.source.categorical)
        return column.set_axis(self.cells.index)

    @cached_property
    def group(self) -> pd.Series:
        """Each row's label in the column ``by``; "all" without one."""
        if self.by is None:
            return pd.Series(ALL, index=self.cells.index, name="group")
        column = self.column(self.by)
        if column.isna().any():
            raise SurvnetsError(
                f"Column '{self.by}' is empty in row {listing(column.index[column.isna()] + 1)}. "
                f"Fill it in, or leave those rows out with 'where={self.by} != missing'."
            )
        return labels(column).set_axis(self.cells.index).rename(self.by)

    def groups(self) -> Iterator[tuple[str, Self]]:
        """Each group's label and rows, in sorted order."""
        for label in sorted(self.group.unique()):
            yield label, replace(self, cells=self.cells[self.group == label])


@dataclass(frozen=True)
class Findings:
    """Tables are written without their index, and printed unless named in ``unprinted``.

    Everything goes to MLflow, but for the tables named in ``private``, which hold patients' rows.
    """

    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unprinted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()


class Analysis(Settings, ABC):
    """A subclass declares its settings as fields, and defines ``run``.

    ``by`` names a column of groups, and ``where`` filters the rows. ``data`` changes keys of the
    command's data section for this analysis alone.
    """

    by: str | None = None
    where: str | None = None
    data: dict[str, Any] | None = None
    random_state: Seed = 0

    reads_data: ClassVar[bool] = True

    @abstractmethod
    def run(self, sample: Sample) -> Findings: ...

    def sample(self, source: Source) -> Sample:
        source = Source.build(source.get_params() | (self.data or {}))
        cells = source.read_cells() if self.reads_data else pd.DataFrame()
        if self.where is not None and self.reads_data:
            cells = cells[matching_rows(cells, self.where)]
        return Sample(source, cells, self.by)
