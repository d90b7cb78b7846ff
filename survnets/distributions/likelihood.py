"""The log likelihood of many fits at once, with its exact first and second derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, Theta
from survnets.distributions.observations import Observations
from survnets.newton import Objective
from survnets.outcome import Bools, Floats, Ints

_NUDGE = 1e-5
_BLOCK_CELLS = 2**16
_DIFFERENCE = 1e-4


@dataclass(frozen=True)
class Likelihood(Objective):
    """Coefficients are (fit, coefficient): for each parameter its intercept, and then its slopes.

    ``designs`` has for each parameter None, or (rows, columns) with a first column of ones. Fit i
    is of the sample ``i // n_copies``. ``penalty`` is the Hessian of a quadratic penalty.
    """

    distribution: Distribution
    observations: Observations
    designs: Sequence[Tensor | None]
    n_copies: int = 1
    penalty: Floats | None = None

    def copies(self, n_copies: int) -> Self:
        """The likelihood for this many fits of each sample."""
        return replace(self, n_copies=n_copies)

    @cached_property
    def widths(self) -> list[int]:
        """Each parameter's number of coefficients."""
        return [1 if design is None else design.shape[1] for design in self.designs]

    @cached_property
    def intercepts(self) -> list[int]:
        """Where each parameter's intercept stands among the coefficients."""
        return list(accumulate(self.widths[:-1], initial=0))

    @cached_property
    def time_unit(self) -> float:
        """A parameter that is a time counts in these, so no step depends on the user's unit."""
        time = self.observations.rough_sample().time
        return float(time.std(correction=0)) or float(time.mean())

    @cached_property
    def units(self) -> list[float]:
        """What each parameter's coefficients count in."""
        roles = [parameter.role for parameter in self.distribution.parameters]
        return [self.time_unit if role in ("threshold", "centre") else 1.0 for role in roles]

    @cached_property
    def _term_designs(self) -> list[Tensor]:
        """For each parameter (terms, columns), or (1, 1) if it is the same for all."""
        one = torch.ones(1, 1, dtype=torch.float64)
        return [
            unit * (one if design is None else design[self.observations.rows])
            for design, unit in zip(self.designs, self.units, strict=True)
        ]

    def all_but(self, parameter: int) -> Bools:
        """Marks every coefficient except the intercept of the parameter at this position."""
        return np.arange(sum(self.widths)) != self.intercepts[parameter]

    def coefficients(self, theta: Theta) -> Floats:
        """The coefficients with these intercepts, each (fit,), and slopes of 0."""
        coef = np.zeros((len(theta[0]), sum(self.widths)))
        coef[:, self.intercepts] = torch.stack(list(theta), 1).numpy() / self.units
        return coef

    def theta(self, coef: Floats) -> list[Tensor]:
        """Each parameter's values: (fit, term), or (fit, 1) without covariates."""
        blocks = zip(torch.from_numpy(coef).split(self.widths, 1), self._term_designs, strict=True)
        return [block @ design.T for block, design in blocks]

    def observed(self, fits: Ints) -> Observations:
        """The samples of these fits."""
        return self.observations.take(fits // self.n_copies)

    def total(self, theta: Theta, fits: Ints) -> Tensor:
        """Each fit's log likelihood, without the penalty."""
        observed = self.observed(fits)
        return (observed.log_terms(self.distribution, theta) * observed.weight).sum(1)

    def value(self, coef: Floats, fits: Ints) -> Floats:
        totals = [self.total(self.theta(coef[block]), fits[block]) for block in self._blocks(fits)]
        value = torch.cat(totals).numpy()
        return value if self.penalty is None else value - (coef @ self.penalty * coef).sum(1) / 2

    def derivatives(self, coef: Floats, fits: Ints) -> tuple[Floats, Floats, Floats]:
        parts = [self._derivatives(coef[block], fits[block]) for block in self._blocks(fits)]
        value, gradient, hessian = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
        if self.penalty is None:
            return value, gradient, -hessian
        pull = coef @ self.penalty
        return value - (pull * coef).sum(1) / 2, gradient - pull, self.penalty - hessian

    def term_scores(self, coef: Floats) -> Floats:
        """For a single fit, each term's part of the gradient, as (terms, coefficients).

        Central differences serve every family, and a variance needs few digits.
        """

        def terms(shift: Floats) -> Floats:
            observed, theta = self.observations, self.theta(coef + shift)
            return (observed.log_terms(self.distribution, theta) * observed.weight)[0].numpy()

        nudges = _NUDGE * np.eye(coef.shape[1])
        return np.transpose([terms(nudge) - terms(-nudge) for nudge in nudges]) / (2 * _NUDGE)

    def _blocks(self, fits: Ints) -> list[slice]:
        size = max(1, _BLOCK_CELLS // self.observations.time.shape[1])
        return [slice(start, start + size) for start in range(0, len(fits), size)]

    @torch.enable_grad()
    def _derivatives(self, coef: Floats, fits: Ints) -> tuple[Tensor, Tensor, Tensor]:
        """Terms are independent, so it takes a pass for each parameter, not each coefficient."""
        theta = [part.requires_grad_() for part in self.theta(coef)]
        designs = self._term_designs
        value = self.total(theta, fits)
        scores = torch.autograd.grad(value.sum(), theta, create_graph=True)
        spans = [slice(at, at + n) for at, n in zip(self.intercepts, self.widths, strict=True)]
        hessian = value.new_empty(*coef.shape, coef.shape[1])
        # A constant's score is summed over the terms, so constants must be differentiated first.
        order = sorted(range(len(theta)), key=lambda index: len(designs[index]))
        for position, i in enumerate(order):
            later = [theta[j] for j in order[position:]]
            seconds = torch.autograd.grad(
                scores[i].sum(), later, retain_graph=True, materialize_grads=True
            )
            for j, second in zip(order[position:], seconds, strict=True):
                block = (second[:, None, :] * designs[i].T) @ designs[j]
                hessian[:, spans[i], spans[j]], hessian[:, spans[j], spans[i]] = block, block.mT
        gradient = [score.detach() @ design for score, design in zip(scores, designs, strict=True)]
        return value.detach(), torch.cat(gradient, 1), hessian.detach()


class DifferencedLikelihood(Likelihood):
    """With derivatives by finite differences, for formulas that autograd cannot see into."""

    def _derivatives(self, coef: Floats, fits: Ints) -> tuple[Tensor, Tensor, Tensor]:
        def at(shift: Floats | float) -> Tensor:
            return self.total(self.theta(coef + _DIFFERENCE * shift), fits)

        value, axes = at(0.0), np.eye(coef.shape[1])
        up, down = (torch.stack([at(sign * axis) for axis in axes], 1) for sign in (1, -1))
        bends = up + down - 2 * value[:, None]
        hessian = bends.diag_embed()
        for i, j in combinations(range(len(axes)), 2):
            both = at(axes[i] + axes[j]) + at(-axes[i] - axes[j]) - 2 * value
            hessian[:, i, j] = hessian[:, j, i] = (both - bends[:, i] - bends[:, j]) / 2
        return value, (up - down) / (2 * _DIFFERENCE), hessian / _DIFFERENCE**2


def likelihood_of(
    distribution: Distribution,
    observations: Observations,
    designs: Sequence[Tensor | None] | None = None,
    penalty: Floats | None = None,
) -> Likelihood:
    """The ``Likelihood`` that suits the distribution, by default without covariates."""
    kind = Likelihood if distribution.is_differentiable else DifferencedLikelihood
    designs = designs or [None] * len(distribution.parameters)
    return kind(distribution, observations, designs, penalty=penalty)
