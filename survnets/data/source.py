"""Where the patients come from, and the part that each column plays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from survnets.data.cells import read_cells, typed
from survnets.data.columns import labels
from survnets.data.dates import DateOrder
from survnets.data.events import read_outcome
from survnets.data.examples import example_table
from survnets.errors import SurvnetsError, unknown
from survnets.outcome import Outcome
from survnets.settings import Settings


@dataclass(frozen=True)
class Table:
    """A source as read. ``left_out`` gives the reason for each column that is no feature."""

    X: pd.DataFrame
    y: Outcome
    ids: pd.Series | None
    left_out: dict[str, str]
    cells: pd.DataFrame

    def column(self, name: str) -> pd.Series:
        """Any column as labels, such as the folds."""
        return labels(self.cells[name])


class Source(Settings):
    """The ``data`` section of a config: the file at ``path``, or else the named ``example``."""

    path: str | None = None
    example: str | None = None
    time: str = "time"
    event: str = "event"
    event_value: str | None = None
    entry: str | None = None
    upper: str | None = None
    date_order: DateOrder | None = None
    id: str | None = None
    features: Sequence[str] | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()

    @property
    def name(self) -> str:
        return Path(self.path).stem if self.path else str(self.example)

    def read(self, reserved: Mapping[str, str] | None = None) -> Table:
        return self.table(self.read_cells(), reserved)

    def table(self, cells: pd.DataFrame, reserved: Mapping[str, str] | None = None) -> Table:
        """``reserved`` names further columns that are no features, each with its use."""
        X, left_out = self.read_features(cells, {**self.outcome_roles(cells), **(reserved or {})})
        return Table(X, self.read_outcome(cells), self.read_ids(cells), left_out, cells)

    def outcome_roles(self, cells: pd.DataFrame) -> dict[str, str]:
        """The outcome's columns, each with its part. An interval needs no event column."""
        event = None if self.upper is not None and self.event not in cells else self.event
        parts = {"time": self.time, "event": event, "entry": self.entry, "upper": self.upper}
        roles = {name: part for part, name in parts.items() if name is not None}
        for name in roles:
            if name not in cells:
                raise unknown("column", name, cells.columns)
        return roles

    def read_outcome(self, cells: pd.DataFrame) -> Outcome:
        columns = {part: cells[name] for name, part in self.outcome_roles(cells).items()}
        return read_outcome(**columns, event_value=self.event_value)

    def read_cells(self) -> pd.DataFrame:
        self.check()
        if self.path is not None:
            cells = read_cells(Path(self.path).expanduser())
        elif self.example is not None:
            cells = example_table(self.example)
        else:
            raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")
        if cells.empty:
            raise SurvnetsError(f"{self.path} has no rows below its header.")
        return cells

    def read_features(
        self, cells: pd.DataFrame, roles: Mapping[str, str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """The features, and why each other column is none."""
        roles = {**roles, **({} if self.id is None else {self.id: "identifier"})}
        for name in (*roles, *self.drop, *self.categorical, *(self.features or ())):
            if name not in cells:
                raise unknown("column", name, cells.columns)
        for name in self.features or ():
            if name in roles:
                raise SurvnetsError(
                    f"Column '{name}' is the {roles[name]}. Take it out of data.features."
                )
        unlisted = [] if self.features is None else cells.columns.difference(self.features)
        left_out = (
            dict.fromkeys(unlisted, "not in data.features")
            | dict.fromkeys(self.drop, "dropped")
            | roles
        )
        columns = {
            name: typed(cells[name], categorical=name in self.categorical)
            for name in cells
            if name not in left_out
        }
        return pd.DataFrame(columns, index=range(len(cells))).set_axis(cells.index), left_out

    def read_ids(self, cells: pd.DataFrame) -> pd.Series | None:
        return None if self.id is None else labels(cells[self.id]).rename(self.id)


def read_table(path: str | Path, **options: Any) -> tuple[pd.DataFrame, Outcome]:
    """The features and the outcome in a file. The options are those of ``Source``."""
    table = Source.build({"path": str(path), **options}).read()
    return table.X, table.y


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    table = Source(example=name).read()
    return table.X, table.y
