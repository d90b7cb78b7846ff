"""What Cox's model and the elastic net share: a log risk that is linear, and a baseline hazard."""

from itertools import product
from typing import ClassVar

import numpy as np
import pandas as pd

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.data.encoding import Encoding
from survnets.data.terms import Terms
from survnets.models.encoded import EncodedModel
from survnets.outcome import Floats, Ints, Outcome, causes_of, one_cause
from survnets.stats.baseline import pooled_baseline
from survnets.stats.partial_likelihood import Likelihood, PartialLikelihood, Ties

_NO_EVENTS: tuple[Floats, Floats] = np.zeros(1), np.full(1, -np.inf)  # as a baseline


class LinearHazards(EncodedModel):
    """Proportional hazards for each cause. A subclass learns ``weights_``, (causes, features).

    Attributes:
        times_, log_baselines_: The event times, and the log cumulative hazard there at a log risk
            of 0: for each cause of the first stratum, then for each of the next, and so on.
    """

    ties: Ties = "efron"

    outcome_fields: ClassVar[tuple[str, ...]] = ("entry", "cause")

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Log hazard ratios, for one unit of each column as given.

        With competing risks, there is a column for each cause.
        """
        return self._as_given(self.weights_)

    @property
    def features(self) -> Encoding | Terms:
        """What ``weights_`` multiply: the features' design, names, centres and scales."""
        return self.encoding_

    def _as_given(self, coef: Floats) -> pd.Series | pd.DataFrame:
        causes = range(1, len(coef) + 1)
        table = pd.DataFrame((coef / self.features.scale).T, self.features.feature_names, causes)
        return table if len(causes) > 1 else table[1].rename(None)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        """One for each set of coefficients."""
        return [(one_cause(y, cause), PartialLikelihood) for cause in causes_of(y)]

    def _learn_baselines(
        self, log_risks: Floats, y: Outcome, has_coarse_times: bool, strata: Ints | None = None
    ) -> None:
        self.times_, self.log_baselines_ = [], []
        problems = enumerate(self._problems(y))
        for rows, (index, (outcome, kind)) in product(rows_by_stratum(strata, len(y)), problems):
            likelihood = kind(outcome[rows], self.ties, None)
            log_risk = log_risks[index][rows]
            if not len(likelihood.sets.times):
                times, log_baseline = _NO_EVENTS
            elif self.ties == "efron" and has_coarse_times:
                times, log_baseline = pooled_baseline(y[rows], log_risk, index + 1)
            else:
                times = likelihood.sets.times
                log_baseline = likelihood.log_baseline(log_risk)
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

    def _risk_curves(self, log_risks: Floats, stratum: int = 0) -> Curves:
        return competing(self.cause_curves(log_risks, stratum))

    def cause_curves(self, log_risks: Floats, stratum: int = 0) -> list[ProportionalCurves]:
        """Each cause's ``exp(-cumulative hazard)`` in one stratum, at (causes, rows) log risks."""
        first = stratum * len(log_risks)
        return [
            ProportionalCurves(self.times_[index], self.log_baselines_[index], log_risk)
            for index, log_risk in enumerate(log_risks, start=first)
        ]


def rows_by_stratum(strata: Ints | None, n_rows: int) -> list[Ints]:
    """The rows of each code in rising order; without ``strata``, all rows as one."""
    if strata is None:
        return [np.arange(n_rows)]
    return [np.flatnonzero(strata == code) for code in np.unique(strata)]
