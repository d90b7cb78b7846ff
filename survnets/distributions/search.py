"""From no starting values to the maximum, for one sample or a batch of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution
from survnets.distributions.em import Components, expectation_maximisation, is_mixed
from survnets.distributions.families import Family, LogNormal
from survnets.distributions.likelihood import Likelihood, likelihood_of
from survnets.distributions.newton import Maxima, maximise
from survnets.distributions.observations import Observations
from survnets.distributions.threshold import interior_maxima
from survnets.distributions.wrappers import Mixture
from survnets.outcome import Floats, Outcome

_N_EM_ROUNDS = 4
_ROUGH = 1e-3
_SCREENING_ROWS = 500
_N_SETTLED, _N_CLIMBING = 4, 2
# A mixture's ridge has parameters that mean nothing, so it must beat the best peak by this much.
_RIDGE_HANDICAP = 5.0


class Found(NamedTuple):
    """For each sample: the fit, and the log likelihood of any higher ridge that was passed over.

    A fit's log likelihood is minus infinity if there is no maximum to report.
    """

    best: Maxima
    ridge: Tensor


def search(likelihood: Likelihood, rng: np.random.Generator, n_starts: int | None = None) -> Found:
    distribution, n_samples = likelihood.distribution, len(likelihood.observations)
    if distribution.positions("threshold") and not is_mixed(distribution):
        best = interior_maxima(likelihood)
        best = best._replace(loglik=torch.where(best.converged, best.loglik, -torch.inf))
        return Found(best, torch.full_like(best.loglik, torch.nan))

    n_starts = n_starts or distribution.n_starts
    coef = starts(likelihood, n_starts, rng)
    if n_starts > 1:
        coef, n_starts = _finalists(likelihood, coef, n_starts, rng)
    many = likelihood.copies(n_starts)
    found = _climb(many, coef)
    loglik = _admitted(many, found).view(n_samples, -1)
    is_ridge = (~found.is_regular() & is_mixed(distribution)).view(n_samples, -1)
    chosen = (loglik - _RIDGE_HANDICAP * is_ridge).argmax(1, keepdim=True)
    best = found.take(torch.arange(n_samples) * n_starts + chosen[:, 0])
    best = best._replace(loglik=loglik.gather(1, chosen)[:, 0])
    highest = loglik.amax(1)
    return Found(best, torch.where(highest > best.loglik + _ROUGH, highest, torch.nan))


def rough_fit(distribution: Distribution, y: Outcome) -> Floats:
    """Parameters near a maximum, as a start for a network.

    It stops short of a boundary or a collapsed component, where gradients would vanish or explode.
    """
    rng = np.random.default_rng(0)
    likelihood = likelihood_of(distribution, Observations.of([y]).thinned(2 * _SCREENING_ROWS, rng))
    first = starts(likelihood, 1, rng)
    coef = maximise(likelihood, first, tolerance=0.5, max_steps=12).coef
    if is_mixed(distribution) and Components.of(likelihood, coef, torch.arange(1)).is_narrow():
        coef = first
    return coef[0].numpy()


def starts(likelihood: Likelihood, n_starts: int, rng: np.random.Generator) -> Tensor:
    distribution, observations = likelihood.distribution, likelihood.observations
    if not isinstance(distribution, Family) or len(distribution.shapes) < 2:
        return likelihood.coefficients(distribution.start(observations.sketch(n_starts), rng))
    # Censoring shrinks the plain moments, and from those a flexible family strays onto a ridge.
    pilot = likelihood_of(LogNormal(), observations)
    coef = maximise(pilot, starts(pilot, 1, rng), tolerance=0.1, max_steps=15).coef
    mu, log_sigma = coef.repeat_interleave(n_starts, 0).T
    return likelihood.coefficients(distribution.matching(mu, log_sigma.exp()))


def in_order(likelihood: Likelihood, coef: Tensor) -> Tensor:
    """With like components sorted by their medians at the average covariates."""
    units = likelihood.units
    blocks = [own * unit for own, unit in zip(coef.split(likelihood.widths, 1), units, strict=True)]
    ordered = likelihood.distribution.ordered(blocks)
    return torch.cat([own / unit for own, unit in zip(ordered, units, strict=True)], 1)


def _climb(likelihood: Likelihood, coef: Tensor, **options: float) -> Maxima:
    def has_spike(coef: Tensor, fits: Tensor) -> Tensor:
        return Components.of(likelihood, coef, fits).has_spike()

    guard = has_spike if is_mixed(likelihood.distribution) else None
    return maximise(likelihood, coef, is_hopeless=guard, **options)  # type: ignore[arg-type]


def _admitted(likelihood: Likelihood, found: Maxima) -> Tensor:
    """The log likelihoods, but minus infinity for fits that gain theirs from a singularity."""
    if not is_mixed(likelihood.distribution):
        return found.loglik
    fits = torch.arange(len(found.coef))
    is_singular = Components.of(likelihood, found.coef, fits).has_collapsed()
    if likelihood.distribution.positions("threshold"):
        is_singular |= ~found.converged
    return torch.where(is_singular, -torch.inf, found.loglik)


def _finalists(
    likelihood: Likelihood, coef: Tensor, n_starts: int, rng: np.random.Generator
) -> tuple[Tensor, int]:
    """Climb roughly from every start, on a part of a large sample, and keep the distinct best."""
    observations, n_samples = likelihood.observations, len(likelihood.observations)
    is_thinned = n_samples == 1 and observations.time.shape[1] > 3 * _SCREENING_ROWS
    if is_thinned:
        observations = observations.thinned(_SCREENING_ROWS, rng)
    rough = replace(likelihood, observations=observations, n_copies=n_starts)
    if isinstance(rough.distribution, Mixture):
        coef = expectation_maximisation(rough, coef, _N_EM_ROUNDS)
    found = _climb(rough, coef, tolerance=_ROUGH, max_steps=40)
    loglik, order = _admitted(rough, found).view(n_samples, -1).sort(dim=1, descending=True)
    is_repeat = loglik.diff(dim=1, prepend=loglik[:, :1] + 1).abs() < 10 * _ROUGH
    is_wanted = ~is_repeat & loglik.isfinite()
    has_settled = found.converged.view_as(order).gather(1, order)
    if not is_thinned:
        highest = torch.where(has_settled, loglik, -torch.inf).amax(1, keepdim=True)
        is_wanted &= loglik > highest - _RIDGE_HANDICAP - 1
    # Fits that still climb may be about to collapse, so they must not crowd out the settled ones.
    settled, climbing = is_wanted & has_settled, is_wanted & ~has_settled
    is_wanted = (
        torch.where(has_settled, settled.cumsum(1) <= _N_SETTLED, climbing.cumsum(1) <= _N_CLIMBING)
        & is_wanted
    )
    n_kept = max(int(is_wanted.sum(1).max()), 1)
    kept = is_wanted.int().argsort(dim=1, descending=True, stable=True)[:, :n_kept]
    fits = torch.arange(n_samples)[:, None] * n_starts + order.gather(1, kept)
    is_idle = ~is_wanted.gather(1, kept) & (torch.arange(n_kept) > 0)
    return found.coef[fits].masked_fill(is_idle[..., None], torch.nan).flatten(0, 1), n_kept
