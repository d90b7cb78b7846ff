"""From the columns of a table that are features or inputs to ``X``."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Self

import pandas as pd
from pydantic import Field

from survnets.data import identifiers
from survnets.data.codes import clean_numbers, gap_code_error, piled_codes
from survnets.data.features import check_column
from survnets.data.inputs import FileKind, file_of, read_inputs, refuse_shared_files
from survnets.data.patient_columns import column_of
from survnets.data.pretrained import embedded
from survnets.data.selection import ordered_columns
from survnets.data.table_file import TableFile
from survnets.errors import SurvnetsError, unknown
from survnets.io.columns import distinct_labels, numbers, typed
from survnets.io.dates import holds_dates
from survnets.io.spelling import matches
from survnets.outcome import Floats, Ints
from survnets.settings import Names, PathName

Side = Annotated[int, Field(ge=1, le=8192)]


class FeatureColumns(TableFile):
    """The keys of ``Source`` that choose the features, and say what they hold."""

    features: Names | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    inputs: Mapping[str, FileKind] | None = None
    image_size: Side | tuple[Side, Side] | None = None
    embed: Mapping[str, PathName] | None = None

    def check(self) -> Self:
        super().check()
        inputs = self.inputs or {}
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

    def filtered(self, cells: pd.DataFrame, conditions: str) -> pd.DataFrame:
        """The rows that meet a filter, none of which does so by a code such as 999."""
        kept = super().filtered(cells, conditions)
        # The outcome has a check of its own, with another remedy.
        exempt = {*self.keep, self.id, self.visit, *(name for _, name in self._outcome_columns())}
        for name in matches(ordered_columns(conditions), cells.columns).values():
            if name in exempt or holds_dates(cells[name]):
                continue
            column = pd.Series(numbers(typed(cells[name])), cells.index, name=name)
            codes = piled_codes(column.to_numpy())
            if column[kept.index].isin(codes).any():
                raise gap_code_error(column, *codes)
        return kept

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
        self._refuse_second_roles(roles)
        left_out = (
            dict.fromkeys(self._unlisted(cells), "not among the features")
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

    def with_inputs_read(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells, with the ``inputs`` as features, and all else as it is."""
        columns: dict[str, pd.Series] = {}
        for name in self.inputs or ():
            if name not in cells:
                raise unknown("column", name, cells.columns)
            columns |= self._read_input(cells[name])
        return cells.drop(columns=list(self.inputs or ())).assign(**columns)

    def _unlisted(self, cells: pd.DataFrame) -> list[str]:
        """The columns that ``features`` leaves out."""
        return [] if self.features is None else list(cells.columns.difference(self.features))

    def _refuse_second_roles(self, roles: Mapping[str, str]) -> None:
        # A column of times or dates may be kept, which says that a value such as 999 in it is true.
        clocks = ("time", "entry", "start", "end", "time of the visit")
        kept = [name for name in self.keep if roles.get(name) not in clocks]
        for key, names in (("features", self.features or ()), ("keep", kept)):
            for name in names:
                if name in roles:
                    raise SurvnetsError(
                        f"Column '{name}' is the {roles[name]}. Take it out of data.{key}."
                    )

    def _read_input(self, column: pd.Series) -> dict[str, pd.Series]:
        """An input column as checked cells, or as the columns that a pretrained model makes."""
        name, size = str(column.name), self.image_size
        sides = (size, size) if isinstance(size, int) else size
        cells = read_inputs(column, (self.inputs or {})[name], self._folder, sides)
        if name not in (self.embed or ()):
            return {name: cells}
        return dict(embedded(cells, (self.embed or {})[name]).items())

    def _refuse_shared_files(self, cells: pd.DataFrame, groups: Ints | None) -> None:
        used = set(self.features or cells.columns) - {*self.drop, *self.keep}
        for name, kind in (self.inputs or {}).items():
            if kind != "text" and name in used and name in cells:
                paths = cells[name].map(str, na_action="ignore")
                files = paths.map(partial(file_of, folder=self._folder), na_action="ignore")
                refuse_shared_files(files, groups)
