"""Mixtures: who belongs to which component, EM, and the guard against collapsed components."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from survnets.distributions.base import Distribution, Theta
from survnets.distributions.likelihood import Likelihood
from survnets.distributions.newton import maximise
from survnets.distributions.observations import Observations
from survnets.distributions.wrappers import Mixture

_NARROW = 0.1  # as a standard deviation of log time
_FEW_EVENTS, _FEW_SHARE = 10, 0.05


def log_joint(mixture: Mixture, observed: Observations, theta: Theta) -> Tensor:
    """(component, fit, term). An event counts by its density, a censored row by its survival."""
    parts = zip(mixture.log_weights(theta), mixture.split(theta), strict=True)
    joint = [weight + observed.log_terms(own, part) for weight, (own, part) in parts]
    return torch.stack(joint).clamp(min=-1e100)


@dataclass(frozen=True)
class _Expected(Likelihood):
    """The complete data's log likelihood, expected under ``memberships``."""

    memberships: Tensor = field(kw_only=True)

    def total(self, theta: Theta, fits: Tensor) -> Tensor:
        assert isinstance(self.distribution, Mixture)
        observed = self.observed(fits)
        joint = log_joint(self.distribution, observed, theta)
        terms = (self.memberships[:, fits] * joint).sum(0)
        if (observed.weight < 0).any():  # reaching one's entry is not split by component
            terms = torch.where(observed.weight < 0, joint.logsumexp(0), terms)
        return (terms * observed.weight).sum(1)


def expectation_maximisation(likelihood: Likelihood, coef: Tensor, n_rounds: int) -> Tensor:
    """Each M step is one Newton step, shortened until it climbs, so the likelihood never falls."""
    mixture, observed = likelihood.distribution, likelihood.observed(torch.arange(len(coef)))
    assert isinstance(mixture, Mixture)
    own = (likelihood.observations, likelihood.designs, likelihood.n_copies, likelihood.penalty)
    for _ in range(n_rounds):
        memberships = log_joint(mixture, observed, likelihood.theta(coef)).softmax(0)
        coef = maximise(_Expected(mixture, *own, memberships=memberships), coef, max_steps=1).coef
    return coef


class Components(NamedTuple):
    """(component, fit): the events that each holds, and its spread of log time relative to narrow.

    The spread is that of a normal distribution which gives those events the same mean log density.
    """

    n_events: Tensor
    breadth: Tensor
    n_slopes: int

    @classmethod
    def of(cls, likelihood: Likelihood, coef: Tensor, fits: Tensor) -> "Components":
        observed = likelihood.observed(fits)
        sketch, events = observed.sketch(), slice(observed.n_event_terms)
        time, weight = sketch.time[:, events], sketch.weight[:, events]
        pieces = likelihood.distribution.pieces([own[:, events] for own in likelihood.theta(coef)])
        log_densities = [own.log_density(time, part).clamp(min=-1e100) for _, own, part in pieces]
        joint = [own.log_weight + part for own, part in zip(pieces, log_densities, strict=True)]
        held = torch.stack(joint).softmax(0) * weight / weight.sum(1, keepdim=True)
        share = held.sum(2)
        mean = (held * (torch.stack(log_densities) + time.log())).sum(2) / share.clamp(min=1e-300)
        narrow = _NARROW * (2 * sketch.log_moments()[1]).clamp(max=1)
        spread = (-mean).exp() / math.sqrt(2 * math.pi * math.e)
        return cls(share * (weight > 0).sum(1), spread / narrow, max(likelihood.widths) - 1)

    def is_narrow(self) -> Tensor:
        return ((self.breadth < 1) & (self.n_events > 0.5)).any(0)

    def has_spike(self) -> Tensor:
        """Whether a component is on its way to a single time, where the likelihood is infinite."""
        return ((self.breadth < 0.02) & (self.n_events > 0.5)).any(0)

    def has_collapsed(self) -> Tensor:
        """Or has settled, narrowly, on a few events that happen to lie close together."""
        few = (_FEW_SHARE * self.n_events.sum(0)).clamp(min=_FEW_EVENTS) + 2 * self.n_slopes
        is_sliver = (self.breadth < 1) & (self.n_events > 0.5) & (self.n_events < few)
        return self.has_spike() | is_sliver.any(0)


def is_mixed(distribution: Distribution) -> bool:
    return bool(distribution.positions("weight"))
