"""Kaplan-Meier as an estimator."""

import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.errors import warn
from survnets.models.base import Model


class KaplanMeier(Model, saved_as="kaplan_meier"):
    """The same curve for everyone: the baseline that a model with features must beat.

    With competing risks, it is the estimate of Aalen and Johansen.
    """

    outcome_fields = ("entry", "cause")
    uses_features = False

    def _fit(self, cohort: Cohort) -> None:
        curves = StepCurves.of(cohort.y)
        self.times_, self.survival_ = curves.times, curves.values
        self.incidences_ = curves.incidences
        if len(ends := self.times_[self.survival_ == 0]) and ends[0] < cohort.y["time"].max():
            warn(
                f"Kaplan-Meier falls to 0 at time {ends[0]:g}, when all of the few who had entered "
                "had their event. Start from a time when more have entered, with data.landmark."
            )

    def _curves(self, X: pd.DataFrame) -> Curves:
        return StepCurves(self.times_, self.survival_, len(X), self.incidences_)
