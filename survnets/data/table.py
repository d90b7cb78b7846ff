"""A table of patients as it was read."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from survnets.data import identifiers
from survnets.data.cohort import Cohort
from survnets.data.outcome_columns import N_ROWS
from survnets.errors import refuse_rows
from survnets.io.columns import labels
from survnets.outcome import SCORED_FIELDS, Ints, Outcome


@dataclass(frozen=True)
class Table:
    """A source as read. ``left_out`` gives the reason for each column that is no feature.

    The index of ``X`` and ``cells`` counts the file's rows from 0.
    """

    X: pd.DataFrame
    y: Outcome
    ids: pd.Series | None
    left_out: dict[str, str]
    cells: pd.DataFrame
    causes: Sequence[str] = ()

    def column(self, name: str) -> pd.Series:
        """Any column as labels, such as the folds."""
        refuse_rows(self.cells[name].isna(), f"Column '{name}' is empty")
        return labels(self.cells[name])

    def cohort(self) -> Cohort:
        """The rows as a comparison takes them."""
        return Cohort.of(
            self.X,
            self.y,
            self.groups,
            user="A comparison",
            supports=SCORED_FIELDS,
            causes=self.causes,
        )

    @property
    def unasked(self) -> list[str]:
        """The columns that were left out for what they hold, and not by a setting."""
        identifier = None if self.ids is None else self.ids.name
        return [
            name
            for name, why in self.left_out.items()
            if why in identifiers.REASONS and name != identifier
        ]

    @property
    def groups(self) -> Ints | None:
        """Each row's patient, as ``fit`` and ``compare`` take it."""
        return None if self.ids is None else identifiers.patient_numbers(self.ids)

    @property
    def n_before_landmark(self) -> int:
        """How many of the file's rows ended by the landmark, and are not here."""
        return self.cells.attrs.get(N_ROWS, len(self.y)) - len(self.y)
