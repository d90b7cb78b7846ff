import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.models.base import Model
from survnets.outcome import product_limit


class KaplanMeier(Model):
    """The same curve for everyone: the baseline that a model with features must beat."""

    outcome_fields = ("entry",)

    def _fit(self, cohort: Cohort) -> None:
        self.times_, self.survival_ = product_limit(cohort.y)

    def _curves(self, X: pd.DataFrame) -> Curves:
        return StepCurves(self.times_, self.survival_, len(X))
