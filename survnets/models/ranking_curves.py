"""Curves for a model that only ranks patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from survnets.curves import Curves, ProportionalCurves
from survnets.metrics import harrell_c
from survnets.models.cox import CoxPH
from survnets.outcome import Floats, Outcome
from survnets.stats.baseline import pooled_baseline

# Enough to keep the order of the scores, and too little to move a curve.
_SLIGHT = 1e-3


@dataclass(frozen=True)
class RiskScale:
    """Turns one fit's scores into normal scores of risk, whatever their scale and direction.

    Attributes:
        scores, normal_scores: The distinct scores of the training rows, and those of their ranks.
        direction: 1 if a higher score is worse, and -1 if it is better, as a predicted time is.
    """

    scores: Floats
    normal_scores: Floats
    direction: int

    @classmethod
    def of(cls, y: Outcome, scores: Floats) -> Self:
        """From the outcomes and the scores of the rows that the model was fitted on."""
        distinct, counts = np.unique(scores, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / len(scores)
        return cls(distinct, ndtri(ranks), -1 if harrell_c(y, scores) < 0.5 else 1)

    def risk(self, scores: Floats) -> Floats:
        """Higher is worse. Scores beyond those of training keep their order."""
        beyond = scores - np.clip(scores, self.scores[0], self.scores[-1])
        within = np.interp(scores, self.scores, self.normal_scores)
        return self.direction * (within + _SLIGHT * np.arctan(beyond / (np.ptp(self.scores) or 1)))


@dataclass(frozen=True)
class RiskCalibration:
    """A Cox model of one risk score, which never turns its order round."""

    slope: float
    times: Floats
    log_baseline: Floats

    @classmethod
    def of(cls, y: Outcome, risk: Floats) -> Self:
        """From held-out risks, since a model's own rows would make it overconfident."""
        slope = _SLIGHT
        if np.ptp(risk) > 0:
            at_0, at_1 = CoxPH(alpha=1).fit(risk[:, None], y).predict([[0], [1]], keep=["x0"])
            slope = max(at_1 - at_0, _SLIGHT)
        return cls(slope, *pooled_baseline(y, slope * risk))

    def curves(self, risk: Floats) -> Curves:
        """The curve of each risk."""
        return ProportionalCurves(self.times, self.log_baseline, self.slope * risk)
