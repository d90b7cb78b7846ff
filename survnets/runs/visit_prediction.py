"""The rows to predict for, from patients' visits so far."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.data.landmarks import Landmarks
from survnets.data.later import TrainingTable
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError, counted, warn
from survnets.outcome import Floats, Ints


@dataclass(frozen=True)
class Moments:
    """Patients at times from which to predict: what was known then, who they are, and when."""

    X: pd.DataFrame
    ids: pd.Series
    times: Floats


@dataclass(frozen=True)
class VisitsSoFar:
    """A later table's visits, whose features ``X`` and ``ids`` are in their order."""

    X: pd.DataFrame
    visits: Visits
    ids: pd.Series
    landmarks: Landmarks
    asked_times: list[float] | None

    @classmethod
    def read(cls, training: TrainingTable, keys: dict[str, Any]) -> Self:
        """Read the table that the ``keys`` of ``Source`` name, as the run read its own."""
        assert training.landmarks is not None
        X, visits, ids = training.read_visits(keys)
        return cls(X, visits, ids, training.landmarks, training.landmarks_for(keys))

    def as_asked(self) -> Moments:
        """Each patient at each landmark that was asked for, or else at their latest visit."""
        if self.asked_times is None:
            latest, times = self.visits.lasts, self.visits.times[self.visits.lasts]
        else:
            latest, times = self._at_landmarks(self.asked_times)
        first, last = self.landmarks.times[0], self.landmarks.times[-1]
        if n_outside := int(((times < first) | (times > last)).sum()):
            warn(
                f"The models learnt landmarks from {first:g} to {last:g}. Outside that span "
                f"({counted(n_outside, 'prediction')}), nothing has checked them: they take what "
                "is known as if it were known at the nearest landmark."
            )
        return self._moments(latest, times)

    def at_each_visit(self) -> Moments:
        """Each patient at each visit, up to the last landmark that was asked for."""
        positions = np.flatnonzero(self.visits.times <= max(self.asked_times or [np.inf]))
        return self._moments(positions, self.visits.times[positions])

    def _at_landmarks(self, times: list[float]) -> tuple[Ints, Floats]:
        latest = [self.visits.latest_by(time) for time in times]
        if not len(latest[-1]):
            raise SurvnetsError(
                f"Nobody has had a visit by the landmark of {times[-1]:g}. Choose a later one, or "
                "leave data.landmark out to predict from each patient's latest visit."
            )
        if n_unseen := len(self.visits.firsts) - len(latest[0]):
            warn(
                f"There is no prediction at {times[0]:g} for {counted(n_unseen, 'patient')} "
                "whose first visit is later."
            )
        at = np.repeat(times, list(map(len, latest)))
        order = np.lexsort((at, np.concatenate(latest)))
        return np.concatenate(latest)[order], at[order]

    def _moments(self, latest: Ints, times: Floats) -> Moments:
        X = self.landmarks.features(self.X, self.visits, latest, times)
        return Moments(X, self.ids.iloc[latest], times)
