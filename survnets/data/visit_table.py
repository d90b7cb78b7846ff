"""A table of visits as it was read, and the stacked landmarks that are made of it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from survnets.data.landmarks import Landmarks, window_of
from survnets.data.table import Table
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError
from survnets.outcome import Bools, Outcome


@dataclass(frozen=True)
class VisitTable(Table):
    """A row for each of the ``visits``, in their order. ``y`` repeats the patient's outcome."""

    visits: Visits = field(kw_only=True)

    @property
    def outcomes(self) -> Outcome:
        """One for each patient."""
        return self.y[self.visits.firsts]

    @property
    def at_outset(self) -> Table:
        assert self.ids is not None
        rows = self.visits.firsts
        ids = self.ids.iloc[rows].reset_index(drop=True)
        cells = self.cells.iloc[rows]
        return Table(self.X.iloc[rows], self.outcomes, ids, self.left_out, cells, self.causes)

    def restricted(self, is_kept: Bools, why: str) -> Self:
        return replace(super().restricted(is_kept, why), visits=self.visits.take(is_kept))

    def stacked_as_followed(self, landmarks: Landmarks, horizon: float) -> "LandmarkTable":
        """As ``stacked``, less the landmarks and times that these patients do not reach."""
        return self.stacked(*landmarks.as_followed(self.visits, self.outcomes, horizon))

    def stacked(self, landmarks: Landmarks, horizon: float | None = None) -> "LandmarkTable":
        """A row for each patient at each landmark at which they are at risk.

        Outcomes are cut at the ``horizon``; by default at the window.
        """
        assert self.ids is not None
        horizon = horizon or landmarks.window
        latest, at, y = landmarks.stack(self.visits, self.outcomes, horizon)
        if not y["event"].any():
            raise SurvnetsError(
                f"No event falls within the window of {horizon:g} after a landmark, so "
                "nothing can be learnt or scored. Check data.event, data.landmark and data.window."
            )
        return LandmarkTable(
            X=landmarks.features(self.X, self.visits, latest, at),
            y=y,
            ids=self.ids.iloc[latest].reset_index(drop=True),
            left_out=self.left_out,
            cells=self.visits.carried_forward(self.cells).iloc[latest],
            causes=self.causes,
            landmarks=landmarks,
            visit_table=self,
        )


@dataclass(frozen=True)
class LandmarkTable(Table):
    """Stacked landmarks, with the ``visit_table`` that they were made of."""

    visit_table: VisitTable = field(kw_only=True)

    @property
    def recorded(self) -> VisitTable:
        return self.visit_table

    @property
    def at_outset(self) -> Table:
        return self.visit_table.at_outset

    def restricted(self, is_kept: Bools, why: str) -> "LandmarkTable":
        """Some of the patients. ``is_kept`` has an entry for each row of ``at_outset``."""
        assert self.landmarks is not None
        visits = np.asarray(is_kept)[self.visit_table.visits.patients]
        kept = self.visit_table.restricted(visits, why)
        return kept.stacked_as_followed(self.landmarks, window_of(self.y))
