"""Any distribution as a head: the outputs move its parameters away from the featureless fit."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.distributions.base import Distribution, Theta
from survnets.distributions.curves import ParametricCurves
from survnets.distributions.observations import is_right_censored, upper_bounds, without_zeros
from survnets.distributions.search import rough_fit
from survnets.distributions.special import log1mexp
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, entries

# How far a parameter may move on its link's scale. Within this, every term of the loss is finite.
_FARTHEST = {"location": 12.0, "shape": 3.0}
_FARTHEST_OTHER = 6.0


class ParametricHead(Head, saved_as="parametric_head"):
    """The parameters are ``centre`` plus the outputs, softly bounded."""

    distribution: Distribution
    centre: Floats

    @classmethod
    def of(cls, distribution: Distribution, y: Outcome) -> Self:
        return cls(distribution, rough_fit(distribution, without_zeros(y)[0]))

    @property
    def farthest(self) -> list[float]:
        return [_FARTHEST.get(own.role, _FARTHEST_OTHER) for own in self.distribution.parameters]

    def start(self) -> Floats:
        return np.zeros(len(self.centre))

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        y = without_zeros(y)[0]
        upper = upper_bounds(y)
        own = [y["time"], upper == y["time"]]
        if not is_right_censored(y):
            own += [np.where(y["event"], upper, 0), np.maximum(entries(y), 0)]
        return own

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        """Both branches of every choice are finite, so the unused one adds no NaN to a gradient."""
        theta, (time, is_exact, *rest) = self._theta(output.double()), targets
        reached = self._log_survival(time, theta)
        # Only a censored row can lie before a positive threshold, and its density is unused.
        log_density = self.distribution.log_density(_above_zero(time), theta)
        terms = torch.where(is_exact, log_density, reached)
        if rest:
            upper, entry = rest
            within = log1mexp(self._log_survival(upper, theta) - reached)
            terms = terms + within * ((upper > 0) & ~is_exact) - self._log_survival(entry, theta)
        return -terms.mean(-1)

    def curves(self, output: Floats) -> Curves:
        theta = torch.stack(list(self._theta(torch.tensor(output))))
        return ParametricCurves(self.distribution, theta.numpy())

    def _theta(self, output: Tensor) -> Theta:
        """From (..., d_out, row)."""
        centre, farthest = (own[:, None] for own in self.constants(output, "centre", "farthest"))
        return (centre + farthest * (output / farthest).tanh()).unbind(-2)

    def _log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        return self.distribution.log_survival(_above_zero(time), theta) * (time > 0)


def _above_zero(time: Tensor) -> Tensor:
    return torch.where(time > 0, time, time.amax()).double().clamp(min=1e-30)
