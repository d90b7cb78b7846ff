"""Where the patients come from, and the part that each column plays."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from survnets.data import identifiers
from survnets.data.cells import Reading, read_cells
from survnets.data.columns import labels, typed
from survnets.data.examples import example_table
from survnets.data.notation import Mark
from survnets.data.outcome_columns import OutcomeColumns
from survnets.data.spelling import renaming
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing, refuse_rows, unknown, warn
from survnets.outcome import Outcome
from survnets.settings import Names

_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}


class Source(OutcomeColumns):
    """The ``data`` section of a config: the file at ``path``, or else the named ``example``.

    docs/data.md describes each key.
    """

    path: str | None = None
    example: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: Names | None = None
    id: str | None = None
    features: Names | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()

    @property
    def name(self) -> str:
        return Path(self.path).stem if self.path else str(self.example)

    def read(self, reserved: Mapping[str, str] | None = None) -> Table:
        """A table to train on."""
        table = self.table(self.read_cells(reserved or ()), reserved)
        self.require_all_causes(table.cells)
        if self.id is None:
            identifiers.refuse_repeated_patients(table.cells, table.y, table.left_out, self.keep)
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
        return self._settled(cells)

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


def read_table(path: str | Path, **options: Any) -> tuple[pd.DataFrame, Outcome]:
    """The features and the outcome in a file. The options are those of ``Source``."""
    table = Source.build({"path": _file_name(path), **options}).read()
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
    return Source.build({"path": _file_name(path), **options, "landmark": None}).read_cells()


def _file_name(path: Any) -> str:
    if not isinstance(path, str | PathLike):
        raise SurvnetsError(
            "Give the name of a file. A DataFrame needs no reading: its features are X, and "
            "make_outcome(time, event) gives y."
        )
    return str(path)


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    table = Source(example=name).read()
    return table.X, table.y
