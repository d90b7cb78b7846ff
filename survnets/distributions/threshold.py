"""A threshold, by the interior maximum of its profile likelihood (Cohen's local estimate).

The likelihood grows without bound as the threshold nears the first event, so its supremum is no
estimate.
"""

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.likelihood import Likelihood
from survnets.distributions.newton import TOLERANCE, Maxima, maximise
from survnets.distributions.observations import BEYOND, EXACT

# How far below the first event to look, in standard deviations of the times.
_GAPS = torch.logspace(-6, 2, 41, dtype=torch.float64)


def profile(likelihood: Likelihood, thresholds: Tensor, tolerance: float = TOLERANCE) -> Maxima:
    """The best fit at each of ``thresholds`` (sample, k), with the samples' fits in turn."""
    (position,), n_points = likelihood.distribution.positions("threshold"), thresholds.shape[1]
    sketch = likelihood.observations.sketch(n_points)
    since = sketch._replace(time=sketch.time - thresholds.reshape(-1, 1))
    theta = list(likelihood.distribution.start(since, np.random.default_rng(0)))
    theta[position] = thresholds.flatten()
    start, fixed = likelihood.coefficients(theta), likelihood.intercepts[position]
    return maximise(likelihood.copies(n_points), start, fixed=fixed, tolerance=tolerance)


def interior_maxima(likelihood: Likelihood) -> Maxima:
    """Each sample's maximum, not ``converged`` if it has none.

    Of several maxima, the one whose mean is nearest the sample's. If censoring or covariates hide
    that mean, the highest.
    """
    observations = likelihood.observations
    (position,) = likelihood.distribution.positions("threshold")
    grid = profile(
        likelihood, observations.first_event()[:, None] - likelihood.time_unit * _GAPS, 1e-5
    )
    slopes = grid.gradient[:, likelihood.intercepts[position]].view(len(observations), -1)
    # The grid runs towards lower thresholds, so a peak lies where the slope turns positive.
    is_peak = (slopes[:, :-1] < 0) & (slopes[:, 1:] >= 0)
    n_peaks = max(int(is_peak.sum(1).max()), 1)
    peaks = is_peak.int().argsort(dim=1, descending=True, stable=True)[:, :n_peaks]
    samples = torch.arange(len(observations))
    start = grid.coef[(samples[:, None] * len(_GAPS) + peaks + 1).flatten()]
    start[~is_peak.gather(1, peaks).flatten()] = torch.nan
    found = maximise(likelihood.copies(n_peaks), start, max_steps=60)

    score = found.loglik
    if n_peaks > 1 and _shows_its_mean(likelihood):
        time, weight, _ = observations.sketch(n_peaks)
        mean = likelihood.distribution.moment(1, likelihood.theta(found.coef))[:, 0]
        score = -(mean - (time * weight).sum(1) / weight.sum(1)).abs().clamp(max=1e300)
    best = torch.where(found.converged, score, -torch.inf).view(-1, n_peaks).argmax(1)
    return found.take(samples * n_peaks + best)


def _shows_its_mean(likelihood: Likelihood) -> bool:
    sizes = likelihood.observations.sizes
    return not any(sizes[EXACT + 1 : BEYOND + 1]) and max(likelihood.widths) == 1
