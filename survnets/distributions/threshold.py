"""A threshold, by the interior maximum of its profile likelihood (Cohen's local estimate).

The likelihood grows without bound as the threshold nears the first event, so its supremum is no
estimate.
"""

import numpy as np
import torch

from survnets.distributions.censoring import Kind
from survnets.distributions.likelihood import Likelihood
from survnets.newton import TOLERANCE, Maxima, maximise
from survnets.outcome import Bools, Floats

# How far below the first event to look, in standard deviations of the times.
_GAPS = np.logspace(-6, 2, 41)


def profile(likelihood: Likelihood, thresholds: Floats, tolerance: float = TOLERANCE) -> Maxima:
    """The best fit at each of ``thresholds`` (sample, k), with the samples' fits in turn."""
    (position,) = likelihood.distribution.positions("threshold")
    n_points = thresholds.shape[1]
    sample = likelihood.observations.rough_sample(n_points)
    held = torch.tensor(thresholds.ravel())
    since = sample._replace(time=sample.time - held[:, None])
    theta = list(likelihood.distribution.start(since, np.random.default_rng(0)))
    theta[position] = held
    start = likelihood.coefficients(theta)
    is_free = likelihood.all_but(position)
    return maximise(likelihood.copies(n_points), start, is_free=is_free, tolerance=tolerance)


def interior_maxima(likelihood: Likelihood) -> Maxima:
    """Each sample's maximum, not ``converged`` if it has none.

    Of several maxima, the one whose mean is nearest the sample's. If censoring or covariates hide
    that mean, the highest.
    """
    observations = likelihood.observations
    (position,) = likelihood.distribution.positions("threshold")
    n_samples = len(observations)
    thresholds = observations.first_event()[:, None] - likelihood.time_unit * _GAPS
    grid = profile(likelihood, thresholds, tolerance=1e-5)
    slopes = grid.gradient[:, likelihood.intercepts[position]].reshape(thresholds.shape)
    # The grid runs towards lower thresholds, so a peak lies where the slope turns positive.
    is_peak = (slopes[:, :-1] < 0) & (slopes[:, 1:] >= 0)
    start = marked_starts(grid.coef.reshape(*thresholds.shape, -1)[:, 1:], is_peak)
    n_peaks = start.shape[1]
    found = maximise(likelihood.copies(n_peaks), np.concatenate(start), max_steps=60)

    score = found.loglik
    is_complete = observations.sizes[Kind.EXACT] == sum(observations.sizes)
    if n_peaks > 1 and is_complete and max(likelihood.widths) == 1:
        time, weight, _ = observations.rough_sample(n_peaks)
        mean = likelihood.distribution.moment(1, likelihood.theta(found.coef))[:, 0]
        score = -(mean - (time * weight).sum(1) / weight.sum(1)).abs().clamp(max=1e300).numpy()
    best = np.where(found.converged, score, -np.inf).reshape(-1, n_peaks).argmax(1)
    return found.take(np.arange(n_samples) * n_peaks + best)


def marked_starts(coef: Floats, is_marked: Bools) -> Floats:
    """The marked ones of ``coef`` (sample, start, coefficient), padded with NaN to one number."""
    n_kept = max(is_marked.sum(1).max(), 1)
    kept = np.argsort(~is_marked, axis=1, kind="stable")[:, :n_kept, None]
    return np.take_along_axis(np.where(is_marked[..., None], coef, np.nan), kept, axis=1)
