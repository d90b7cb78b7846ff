"""From no starting values to the maximum, for one sample or a batch of them."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from survnets.distributions.base import Distribution
from survnets.distributions.em import Components, expectation_maximisation, is_mixed
from survnets.distributions.families import Family, LogNormal
from survnets.distributions.likelihood import Likelihood, likelihood_of
from survnets.distributions.observations import Observations
from survnets.distributions.threshold import interior_maxima, marked_starts
from survnets.distributions.wrappers import Mixture
from survnets.newton import TOLERANCE, Maxima, maximise
from survnets.outcome import Bools, Floats, Ints, Outcome

_N_EM_ROUNDS = 4
_ROUGH = 1e-3
_SCREENING_ROWS = 500
_N_SETTLED, _N_CLIMBING = 4, 2
# A mixture's ridge has parameters that mean nothing, so it must beat the best peak by this much.
_RIDGE_HANDICAP = 5.0


@dataclass(frozen=True, eq=False)
class Found:
    """For each sample: the fit, and the log likelihood of any higher ridge that was passed over.

    A fit's log likelihood is minus infinity if there is no maximum to report.
    """

    best: Maxima
    ridge: Floats


def search(likelihood: Likelihood, rng: np.random.Generator, n_starts: int | None = None) -> Found:
    """Climb from ``n_starts`` starts for each sample, by default the distribution's number."""
    distribution = likelihood.distribution
    n_samples = len(likelihood.observations)
    if distribution.positions("threshold") and not is_mixed(distribution):
        best = interior_maxima(likelihood)
        best = replace(best, loglik=np.where(best.converged, best.loglik, -np.inf))
        return Found(best, np.full(n_samples, np.nan))

    n_starts = n_starts or distribution.n_starts
    coef = starts(likelihood, n_starts, rng)
    if n_starts > 1:
        coef, n_starts = _finalists(likelihood, coef, n_starts, rng)
    many = likelihood.copies(n_starts)
    found = _climb(many, coef)
    loglik = found.loglik.reshape(n_samples, -1)
    is_ridge = (~found.is_regular() & is_mixed(distribution)).reshape(n_samples, -1)
    chosen = (loglik - _RIDGE_HANDICAP * is_ridge).argmax(1)
    best = found.take(np.arange(n_samples) * n_starts + chosen)
    highest = loglik.max(1)
    return Found(best, np.where(highest > best.loglik + _ROUGH, highest, np.nan))


def rough_fit(distribution: Distribution, y: Outcome) -> Floats:
    """Parameters near a maximum, as a start for a network.

    It stops short of a boundary or a collapsed component, where gradients would vanish or explode.
    """
    rng = np.random.default_rng(0)
    likelihood = likelihood_of(distribution, Observations.of([y]).thinned(2 * _SCREENING_ROWS, rng))
    first = starts(likelihood, 1, rng)
    coef = maximise(likelihood, first, tolerance=0.5, max_steps=12).coef
    if is_mixed(distribution) and Components.of(likelihood, coef, np.arange(1)).is_narrow():
        coef = first
    return coef[0]


def starts(likelihood: Likelihood, n_starts: int, rng: np.random.Generator) -> Floats:
    """Starting coefficients, ``n_starts`` for each sample in turn."""
    distribution, observations = likelihood.distribution, likelihood.observations
    if not isinstance(distribution, Family) or len(distribution.shapes) < 2:
        return likelihood.coefficients(distribution.start(observations.rough_sample(n_starts), rng))
    # Censoring shrinks the plain moments, and from those a flexible family strays onto a ridge.
    pilot = likelihood_of(LogNormal(), observations)
    coef = maximise(pilot, starts(pilot, 1, rng), tolerance=0.1, max_steps=15).coef
    mu, log_sigma = torch.tensor(coef).repeat_interleave(n_starts, 0).T
    return likelihood.coefficients(distribution.matching(mu, log_sigma.exp()))


def in_order(likelihood: Likelihood, coef: Floats) -> Floats:
    """With like components sorted by their medians at the average covariates."""
    units = np.repeat(likelihood.units, likelihood.widths)
    blocks = torch.tensor(coef * units).split(likelihood.widths, 1)
    return torch.cat(list(likelihood.distribution.ordered(blocks)), 1).numpy() / units


def _climb(
    likelihood: Likelihood, start: Floats, tolerance: float = TOLERANCE, max_steps: int = 100
) -> Maxima:
    """A mixture that gains its likelihood from a singularity gets minus infinity in its place."""
    if not is_mixed(likelihood.distribution):
        return maximise(likelihood, start, tolerance=tolerance, max_steps=max_steps)

    def has_spike(coef: Floats, fits: Ints) -> Bools:
        return Components.of(likelihood, coef, fits).has_spike()

    found = maximise(
        likelihood, start, tolerance=tolerance, max_steps=max_steps, is_hopeless=has_spike
    )
    is_singular = Components.of(likelihood, found.coef, np.arange(len(start))).has_collapsed()
    if likelihood.distribution.positions("threshold"):
        is_singular |= ~found.converged
    return replace(found, loglik=np.where(is_singular, -np.inf, found.loglik))


def _finalists(
    likelihood: Likelihood, coef: Floats, n_starts: int, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Climb roughly from every start, on a part of a large sample, and keep the distinct best."""
    observations = likelihood.observations
    n_samples = len(likelihood.observations)
    is_thinned = n_samples == 1 and observations.time.shape[1] > 3 * _SCREENING_ROWS
    if is_thinned:
        observations = observations.thinned(_SCREENING_ROWS, rng)
    rough = replace(likelihood, observations=observations, n_copies=n_starts)
    if isinstance(rough.distribution, Mixture):
        coef = expectation_maximisation(rough, coef, _N_EM_ROUNDS)
    found = _climb(rough, coef, tolerance=_ROUGH, max_steps=40)

    # Each sample's fits, from the highest likelihood down.
    order = np.argsort(-found.loglik.reshape(n_samples, -1), axis=1, kind="stable")
    fits = np.arange(n_samples)[:, None] * n_starts + order
    loglik, has_settled = found.loglik[fits], found.converged[fits]
    with np.errstate(invalid="ignore"):
        is_repeat = np.abs(np.diff(loglik, prepend=np.inf)) < 10 * _ROUGH
    is_wanted = ~is_repeat & np.isfinite(loglik)
    if not is_thinned:
        highest = np.where(has_settled, loglik, -np.inf).max(1, keepdims=True)
        is_wanted &= loglik > highest - _RIDGE_HANDICAP - 1
    # Fits that still climb may be about to collapse, so they must not crowd out the settled ones.
    n_settled, n_climbing = (
        (is_wanted & has_settled).cumsum(1),
        (is_wanted & ~has_settled).cumsum(1),
    )
    is_wanted &= np.where(has_settled, n_settled <= _N_SETTLED, n_climbing <= _N_CLIMBING)
    coef = found.coef[fits]
    finalists = marked_starts(coef, is_wanted)
    has_none = ~is_wanted.any(1)
    finalists[has_none, 0] = coef[has_none, 0]
    return finalists.reshape(-1, coef.shape[2]), finalists.shape[1]
