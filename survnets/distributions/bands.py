"""Limits for a fitted distribution's survival, by the delta method."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, log_survival_from
from survnets.distributions.predictors import LinearPredictors
from survnets.normal import normal_quantile
from survnets.outcome import Floats

_NUDGE = 1e-6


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
    theta = predictors.curves(X).theta
    matrices = predictors.matrices(X)
    n_rows = theta.shape[1]

    def hazard_and_gradient(at: Floats) -> tuple[Floats, Floats]:
        """Each row's cumulative hazard at its own time, and its slope in each coefficient."""
        hazard, slopes = _hazard_and_slopes(predictors.distribution, theta, at)
        parts = [slope[:, None] * x for slope, x in zip(slopes, matrices, strict=True)]
        return hazard, np.hstack(parts)

    # Not ``since=0``, which would leave out any mass that a distribution has before time 0.
    past_hazard, past_gradient = (0.0, 0.0) if since is None else hazard_and_gradient(since)
    hazards, errors = np.empty((2, n_rows, len(times)))
    for column, time in enumerate(times):
        until = np.full(n_rows, time) if since is None else np.maximum(time, since)
        hazard, gradient = hazard_and_gradient(until)
        gradient -= past_gradient
        hazards[:, column] = hazard - past_hazard
        errors[:, column] = np.sqrt((gradient @ covariance * gradient).sum(axis=1).clip(0))
    margins = normal_quantile(confidence) * errors / np.where(hazards > 0, hazards, 1)
    spread = np.exp(margins.clip(max=200))
    return np.exp(-hazards * spread), np.exp(-hazards / spread)


def _hazard_and_slopes(
    distribution: Distribution, theta: Floats, times: Floats
) -> tuple[Floats, Floats]:
    """Each row's cumulative hazard at its time, and the slopes in ``theta`` (parameters, rows)."""

    def hazard_at(parameters: Tensor) -> Tensor:
        return -log_survival_from(0.0, distribution, torch.tensor(times), parameters.unbind())

    parameters = torch.tensor(theta, requires_grad=distribution.is_differentiable)
    hazard = hazard_at(parameters)
    if distribution.is_differentiable:
        slopes = torch.autograd.grad(hazard.sum(), parameters)[0]
        return hazard.detach().numpy(), slopes.numpy()
    steps = _NUDGE * (1 + parameters.abs())
    nudges = torch.eye(len(theta))[:, :, None] * steps
    rises = [hazard_at(parameters + nudge) - hazard_at(parameters - nudge) for nudge in nudges]
    # Beyond the end of a bounded distribution the hazard is infinite, and has no slope.
    slopes = (torch.stack(rises) / (2 * steps)).nan_to_num(posinf=0, neginf=0)
    return hazard.numpy(), slopes.numpy()
