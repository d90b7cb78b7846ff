"""Where the patients come from, and the part that each column plays."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd
from pydantic import InstanceOf

from survnets.data import identifiers
from survnets.data.examples import example_table
from survnets.data.outcome_columns import OutcomeColumns
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing, refuse_rows, unknown, warn
from survnets.io.cells import Reading, read_cells
from survnets.io.columns import labels, typed
from survnets.io.notation import Mark
from survnets.outcome import Outcome
from survnets.settings import Names, PathName

Origin: TypeAlias = str | Path | pd.DataFrame

_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}


class Source(OutcomeColumns):
    """A table of patients, and the part that each column plays: the ``data`` keys of a command.

    The keys of the outcome are those of ``OutcomeColumns``.

    Args:
        path: A CSV, TSV, Excel, OpenDocument or Parquet file.
        frame: A DataFrame, in place of a file.
        example: The name of an example data set, in place of both.
        sheet: A workbook's sheet, by name or by its number from 1.
        encoding: A code page other than UTF-8, UTF-16 and Windows-1252.
        decimal: The decimal mark, where the file leaves doubt.
        missing: The spellings of an empty cell, in place of the usual ones.
        id: The column that names the patient.
        features, drop: The only columns to use, and columns to leave out.
        keep: Columns to use although they look like a leak or an identifier, or in a later table
            like another unit.
        categorical: Columns of numbers that are codes.

    Example:
        >>> table = Source(path="cohort.csv", time="os_months", event="dead").read()
        >>> table.X, table.y, table.groups
    """

    path: PathName | None = None
    frame: InstanceOf[pd.DataFrame] | None = None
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
        return Path(self.path).stem if self.path else self.example or "table"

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
        reading = Reading(
            wanted=set(wanted),
            codes=set(codes),
            identifier=self.id,
            unused=self.drop,
            only_wanted=self.features is not None,
            sheet=self.sheet,
            encoding=self.encoding,
            decimal=_MARKS.get(self.decimal),
            missing=self.missing,
        )
        cells = read_cells(self._origin(), reading)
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

    def _origin(self) -> Path | pd.DataFrame:
        if self.path is not None:
            return Path(self.path).expanduser()
        if self.frame is not None:
            return self.frame
        if self.example is not None:
            return example_table(self.example)
        raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")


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
    return {"frame": origin} if isinstance(origin, pd.DataFrame) else {"path": origin}


def load_example(name: str = "gbsg2") -> tuple[pd.DataFrame, Outcome]:
    """The features and the outcome of an example data set, such as ``veteran``."""
    table = Source(example=name).read()
    return table.X, table.y
