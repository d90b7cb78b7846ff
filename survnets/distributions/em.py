"""Mixtures: who belongs to which component, EM, and the guard against collapsed components."""

import math
from dataclasses import dataclass, field, fields

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, Theta
from survnets.distributions.likelihood import Likelihood
from survnets.distributions.observations import Observations
from survnets.distributions.wrappers import Mixture
from survnets.newton import maximise
from survnets.outcome import Bools, Floats, Ints

_NARROW = 0.1  # as a standard deviation of log time
_FEW_EVENTS, _FEW_SHARE = 10, 0.05


def log_joint(mixture: Mixture, observed: Observations, theta: Theta) -> Tensor:
    """The log chance of each term and component together, (component, fit, term)."""
    parts = zip(mixture.log_weights(theta), mixture.split(theta), strict=True)
    joint = [weight + observed.log_terms(component, part) for weight, (component, part) in parts]
    return torch.stack(joint).clamp(min=-1e100)


@dataclass(frozen=True)
class _Expected(Likelihood):
    """The complete data's log likelihood, expected under ``memberships``."""

    memberships: Tensor = field(kw_only=True)

    def total(self, theta: Theta, fits: Ints) -> Tensor:
        assert isinstance(self.distribution, Mixture)
        observed = self.observed(fits)
        joint = log_joint(self.distribution, observed, theta)
        terms = (self.memberships[:, fits] * joint).sum(0)
        if (observed.weight < 0).any():  # reaching one's entry is not split by component
            terms = torch.where(observed.weight < 0, joint.logsumexp(0), terms)
        return (terms * observed.weight).sum(1)


def expectation_maximisation(likelihood: Likelihood, coef: Floats, n_rounds: int) -> Floats:
    """Each M step is one Newton step, shortened until it climbs, so the likelihood never falls."""
    mixture = likelihood.distribution
    observed = likelihood.observed(np.arange(len(coef)))
    assert isinstance(mixture, Mixture)
    settings = {part.name: getattr(likelihood, part.name) for part in fields(likelihood)}
    for _ in range(n_rounds):
        memberships = log_joint(mixture, observed, likelihood.theta(coef)).softmax(0)
        coef = maximise(_Expected(**settings, memberships=memberships), coef, max_steps=1).coef
    return coef


@dataclass(frozen=True, eq=False)
class Components:
    """The events that each component holds, and their spread. Arrays are (component, fit).

    The spread is that of a normal distribution which gives those events' log times the same mean
    log density. ``breadth`` is the spread as a multiple of what counts as narrow.
    """

    n_events: Floats
    breadth: Floats
    n_slopes: int

    @classmethod
    def of(cls, likelihood: Likelihood, coef: Floats, fits: Ints) -> "Components":
        """Those of some ``fits``, at their coefficients ``coef``."""
        observed = likelihood.observed(fits)
        sample = observed.rough_sample()
        events = slice(observed.n_event_terms)
        time, weight = sample.time[:, events], sample.weight[:, events]
        theta = [values[:, events] for values in likelihood.theta(coef)]
        log_densities, joint = [], []
        for piece in likelihood.distribution.pieces(theta):
            log_density = piece.distribution.log_density(time, piece.theta).clamp(min=-1e100)
            log_densities.append(log_density)
            joint.append(piece.log_weight + log_density)
        held = torch.stack(joint).softmax(0) * weight / weight.sum(1, keepdim=True)
        share = held.sum(2)
        mean = (held * (torch.stack(log_densities) + time.log())).sum(2) / share.clamp(min=1e-300)
        narrow = _NARROW * (2 * sample.log_moments()[1]).clamp(max=1)
        spread = (-mean).exp() / math.sqrt(2 * math.pi * math.e)
        n_events = share * (weight > 0).sum(1)
        return cls(n_events.numpy(), (spread / narrow).numpy(), max(likelihood.widths) - 1)

    def is_narrow(self, breadth: float = 1.0, n_events: Floats | float = np.inf) -> Bools:
        """Whether any component that holds events is below this breadth and number of them."""
        holds_events = (self.n_events > 0.5) & (self.n_events < n_events)
        return np.asarray((holds_events & (self.breadth < breadth)).any(0))

    def has_spike(self) -> Bools:
        """Whether a component is on its way to a single time, where the likelihood is infinite."""
        return self.is_narrow(breadth=0.02)

    def has_collapsed(self) -> Bools:
        """Whether one is a spike, or has settled on a few events that happen to lie close."""
        few = np.maximum(_FEW_SHARE * self.n_events.sum(0), _FEW_EVENTS) + 2 * self.n_slopes
        return self.has_spike() | self.is_narrow(n_events=few)


def is_mixed(distribution: Distribution) -> bool:
    """Whether it is a mixture, or wraps one."""
    return bool(distribution.positions("weight"))
