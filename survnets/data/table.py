"""A table of patients as it was read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from survnets.data import identifiers
from survnets.data.cohort import Cohort
from survnets.data.intervals import refuse_scoring_intervals
from survnets.data.landmarks import Landmarks
from survnets.errors import refuse_rows
from survnets.io.columns import labels
from survnets.outcome import SCORED_FIELDS, Bools, Ints, Outcome

ROWS_LEFT_OUT = "rows left out"  # in the attrs of the cells, which any part of them keeps


@dataclass(frozen=True)
class Table:
    """A table as ``Source.read`` gives it.

    Attributes:
        X: The raw features. Its index counts the file's rows from 0.
        y: The outcome.
        ids: Each row's identifier, if the source names one.
        left_out: The reason for each column that is no feature.
        cells: All columns of these rows, under the index of ``X``.
        causes: The names of any competing causes, in order.
        landmarks: For a table of visits, how they became a row for each patient at risk at each
            landmark. Such a row has the index of the latest visit.
    """

    X: pd.DataFrame
    y: Outcome
    ids: pd.Series | None
    left_out: dict[str, str]
    cells: pd.DataFrame
    causes: Sequence[str] = ()
    landmarks: Landmarks | None = None

    def column(self, name: str) -> pd.Series:
        """Any column as labels, such as the folds."""
        refuse_rows(self.cells[name].isna(), f"Column '{name}' is empty")
        return labels(self.cells[name]).set_axis(self.cells.index)

    def restricted(self, is_kept: Bools, why: str) -> Self:
        """Some of the rows. The others are counted as left out, for the reason ``why``."""
        cells = counting_loss(self.cells, self.cells[is_kept].copy(), why)
        ids = None if self.ids is None else self.ids[is_kept].reset_index(drop=True)
        return replace(self, X=self.X[is_kept], y=self.y[is_kept], ids=ids, cells=cells)

    def cohort(self) -> Cohort:
        """The rows as a comparison takes them."""
        refuse_scoring_intervals(self.y, self.groups)
        return Cohort.of(
            self.X,
            self.y,
            self.groups,
            user="A comparison",
            supports=SCORED_FIELDS,
            causes=self.causes,
        )

    @property
    def recorded(self) -> "Table":
        """The rows as the file has them, from which any others were made."""
        return self

    @property
    def at_outset(self) -> "Table":
        """The rows as they were when follow-up began, with their whole outcome."""
        return self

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


def rows_left_out(cells: pd.DataFrame) -> dict[str, int]:
    """How many of the file's rows are not among the ``cells``, for each reason."""
    return cells.attrs.get(ROWS_LEFT_OUT, {})


def describe_rows_left_out(cells: pd.DataFrame) -> str:
    """As in ``12 do not meet age >= 18; 240 repeat a patient``. Empty if all rows are there."""
    return "; ".join(f"{count:,} {why}" for why, count in rows_left_out(cells).items() if count)


def counting_loss(before: pd.DataFrame, after: pd.DataFrame, why: str) -> pd.DataFrame:
    """The rows that are left, which remember how many were lost, and why."""
    lost = rows_left_out(before) | {why: len(before) - len(after)}
    after.attrs = before.attrs | after.attrs | {ROWS_LEFT_OUT: lost}
    return after
