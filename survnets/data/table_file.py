"""The keys that say which table to read, and which of its rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import BeforeValidator, InstanceOf

from survnets.data.codes import with_gaps
from survnets.data.examples import example_table
from survnets.data.outcome_columns import as_mapping
from survnets.data.patient_columns import PatientColumns, column_of
from survnets.data.selection import filtered_columns, matching_rows
from survnets.data.table import counting_loss
from survnets.errors import SurvnetsError
from survnets.io.columns import as_pandas
from survnets.io.spelling import matches
from survnets.settings import Names, PathName

EVERY_COLUMN = "(all)"  # where codes for a gap go by column, the name for what a plain list gives


class TableFile(PatientColumns):
    """The keys of ``Source`` that name the table, say how it is saved, and filter its rows."""

    path: PathName | None = None
    frame: Annotated[InstanceOf[pd.DataFrame] | None, BeforeValidator(as_pandas)] = None
    example: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: Annotated[Names | Mapping[str, Names] | None, BeforeValidator(as_mapping)] = None
    where: str | None = None

    @property
    def name(self) -> str:
        """What results call the table."""
        return Path(self.path).stem if self.path else self.example or "table"

    @property
    def gap_codes(self) -> dict[str, Sequence[str]]:
        """``missing`` as a mapping, which has a plain list under ``EVERY_COLUMN``."""
        if self.missing is None:
            return {}
        if isinstance(self.missing, Mapping):
            return dict(self.missing)
        return {EVERY_COLUMN: self.missing}

    @property
    def _folder(self) -> Path:
        return Path() if self.path is None else Path(self.path).expanduser().parent

    def filtered(self, cells: pd.DataFrame, conditions: str) -> pd.DataFrame:
        """The rows that meet a filter. An event value that it rules out no longer counts."""
        known = self.as_known_at_visits(cells, filtered_columns(conditions))
        kept = cells[matching_rows(known, conditions, self.date_order)].copy()
        if matches([self.event], filtered_columns(conditions)):
            self._remember_event_labels(kept)
        return counting_loss(cells, kept, f"do not meet {conditions}")

    def from_landmark(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The rows that are at risk at the one landmark."""
        self.refuse_keys_of_visits()
        return counting_loss(cells, self._at_risk(cells), "had ended by the landmark")

    def _origin(self) -> Path | pd.DataFrame:
        if self.path is not None:
            return Path(self.path).expanduser()
        if self.frame is not None:
            return self.frame
        if self.example is not None:
            return example_table(self.example)
        raise SurvnetsError("Name a table of patients, as in data.path=cohort.csv.")

    def _empty_gap_codes(self, cells: pd.DataFrame) -> None:
        for name, codes in self.gap_codes.items():
            if name != EVERY_COLUMN:
                cells[name] = with_gaps(column_of(cells, name), codes)
