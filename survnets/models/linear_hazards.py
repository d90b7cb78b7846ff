"""What Cox's model and the elastic net share: a log risk that is linear, and a baseline hazard."""

from typing import ClassVar

import numpy as np
import pandas as pd

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.models.base import EncodedModel
from survnets.outcome import Floats, Outcome, causes_of, one_cause
from survnets.stats.baseline import pooled_baseline
from survnets.stats.partial_likelihood import Likelihood, PartialLikelihood, Ties


class LinearHazards(EncodedModel):
    """Proportional hazards for each cause. A subclass learns ``weights_``, (causes, features)."""

    ties: Ties = "efron"

    outcome_fields: ClassVar[tuple[str, ...]] = ("entry", "cause")

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Log hazard ratios, for one unit of each column as given.

        With competing risks, there is a column for each cause.
        """
        return self._as_given(self.weights_)

    def _as_given(self, coef: Floats) -> pd.Series | pd.DataFrame:
        causes = range(1, len(coef) + 1)
        table = pd.DataFrame((coef / self.encoding_.scale).T, self.encoding_.feature_names, causes)
        return table if len(causes) > 1 else table[1].rename(None)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        """One for each set of coefficients."""
        return [(one_cause(y, cause), PartialLikelihood) for cause in causes_of(y)]

    def _learn_baselines(self, log_risks: Floats, y: Outcome, has_coarse_times: bool) -> None:
        self.times_, self.log_baselines_ = [], []
        for index, (outcome, kind) in enumerate(self._problems(y)):
            if self.ties == "efron" and has_coarse_times:
                times, log_baseline = pooled_baseline(y, log_risks[index], index + 1)
            else:
                likelihood = kind(outcome, self.ties, None)
                times = likelihood.sets.times
                log_baseline = likelihood.log_baseline(log_risks[index])
            self.times_.append(times)
            self.log_baselines_.append(log_baseline)

    def _risk(self, X: pd.DataFrame) -> Floats:
        if len(self.weights_) > 1:
            return super()._risk(X)
        return self.encoding_.transform(X) @ self.weights_[0]

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self._risk_curves(self._log_risks(self.encoding_.transform(X)))

    def _log_risks(self, x: Floats) -> Floats:
        return np.array([x @ coef for coef in self.weights_])

    def _risk_curves(self, log_risks: Floats) -> Curves:
        causes = zip(self.times_, self.log_baselines_, log_risks, strict=True)
        return competing([ProportionalCurves(*parts) for parts in causes])
