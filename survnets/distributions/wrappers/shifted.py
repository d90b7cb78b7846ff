"""A threshold before which no event happens."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import (
    IDENTITY,
    Distribution,
    Link,
    Parameter,
    Piece,
    RoughSample,
    Theta,
    log_density_from,
    log_survival_from,
)
from survnets.distributions.wrappers.base import Wrapper
from survnets.distributions.wrappers.cure import Cure


class Shifted(Wrapper, saved_as="shifted"):
    """A distribution with a threshold: ``T - threshold`` follows ``base``.

    Args:
        base: A distribution or its name.
        ceiling: If given, the threshold stays below it, and T is conditioned on being above 0.
    """

    ceiling: float | None

    def __init__(self, base: str | Distribution, ceiling: float | None = None) -> None:
        Wrapper.__init__(self, base)
        object.__setattr__(self, "ceiling", ceiling)

    @property
    def name(self) -> str:
        is_plain = "+" not in self.base.name and not isinstance(self.base, Cure)
        return f"shifted_{self.base.name}" if is_plain else f"shifted_({self.base.name})"

    @property
    def parameters(self) -> Sequence[Parameter]:
        if (ceiling := self.ceiling) is None:
            return self._with(Parameter("threshold", IDENTITY, "threshold"))
        link = Link(lambda value: (ceiling - value).log(), lambda gap: ceiling - gap.exp())
        return self._with(Parameter("threshold", link, "gap"))

    def _threshold(self, theta: Theta) -> Tensor:
        return theta[-1] if self.ceiling is None else self.ceiling - theta[-1].exp()

    def _log_mass(self, theta: Theta) -> Tensor | float:
        """The share of the shifted ``base`` that is kept."""
        if self.ceiling is None:
            return 0.0
        zero = torch.zeros_like(theta[-1])
        return log_survival_from(self._threshold(theta), self.base, zero, theta[:-1])

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        untruncated = log_density_from(self._threshold(theta), self.base, time, theta[:-1])
        return untruncated - self._log_mass(theta)

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        untruncated = log_survival_from(self._threshold(theta), self.base, time, theta[:-1])
        return (untruncated - self._log_mass(theta)).clamp(max=0)

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        since = self.base.time_at(cumulative_hazard - self._log_mass(theta), theta[:-1])
        return torch.maximum(self._threshold(theta) + since, self.earliest(theta))

    def earliest(self, theta: Theta) -> Tensor:
        earliest = self._threshold(theta) + self.base.earliest(theta[:-1])
        return earliest if self.ceiling is None else earliest.clamp(min=0)

    def moment(self, order: int, theta: Theta) -> Tensor:
        highest = self.base.moment(order, theta[:-1])
        threshold = self._threshold(theta)
        if self.ceiling is not None:
            return torch.where(highest.isinf(), highest, self._integrated_moment(order, theta))
        total = highest + threshold**order
        for power in range(1, order):
            factor = math.comb(order, power) * threshold ** (order - power)
            total = total + factor * self.base.moment(power, theta[:-1])
        return torch.where(highest.isinf(), highest, total)

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        if self.ceiling is None:
            return [*self.base.start(sample, rng), sample.time.new_zeros(len(sample.time))]
        gap = sample.log_moments()[0] - 2
        since = sample.time - self.ceiling + gap.exp()[:, None]
        return [*self.base.start(sample._replace(time=since), rng), gap]

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        return [
            Piece(log_weight, Shifted(inner), [*parameters, self._threshold(theta)])
            for log_weight, inner, parameters in self.base.pieces(theta[:-1])
        ]

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        ceiling = ceiling if self.ceiling is None else self.ceiling
        return type(self)(self.base.for_prediction(), ceiling)
