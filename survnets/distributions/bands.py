"""Limits for a fitted distribution's survival, by the delta method."""

from typing import Any

import numpy as np
import torch

from survnets.distributions.base import log_survival_from
from survnets.distributions.predictors import LinearPredictors
from survnets.normal import normal_quantile
from survnets.outcome import Floats


def survival_band(
    predictors: LinearPredictors,
    covariance: Floats,
    X: Any,
    times: Floats,
    confidence: float,
    since: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The lower and the upper limit, each (rows, times), symmetric in ``log(-log S)``.

    With ``since``, they are for survival given no event by each row's time.
    """
    z, theta, matrices = (
        normal_quantile(confidence),
        predictors.curves(X).theta,
        predictors.matrices(X),
    )

    def hazard_and_gradient(at: Floats) -> tuple[Floats, Floats]:
        """Each row's cumulative hazard at its own time, and its slope in each coefficient."""
        free = torch.tensor(theta, requires_grad=True)
        hazard = -log_survival_from(0.0, predictors.distribution, torch.tensor(at), free.unbind())
        slopes = torch.autograd.grad(hazard.sum(), free)[0].numpy()
        parts = [slope[:, None] * x for slope, x in zip(slopes, matrices, strict=True)]
        return hazard.detach().numpy(), np.hstack(parts)

    since = np.zeros(theta.shape[1]) if since is None else since
    past_hazard, past_gradient = hazard_and_gradient(since)
    hazards, errors = np.empty((2, len(since), len(times)))
    for column, time in enumerate(times):
        hazard, gradient = hazard_and_gradient(np.maximum(time, since))
        gradient -= past_gradient
        hazards[:, column] = hazard - past_hazard
        errors[:, column] = np.sqrt((gradient @ covariance * gradient).sum(axis=1).clip(0))
    spread = np.exp((z * errors / np.where(hazards > 0, hazards, 1)).clip(max=200))
    return np.exp(-hazards * spread), np.exp(-hazards / spread)
