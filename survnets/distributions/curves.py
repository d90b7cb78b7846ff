"""The parametric form of ``Curves``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.curves.base import require_share
from survnets.distributions.base import Distribution, Theta, log_density_from, log_survival_from
from survnets.distributions.wrappers import Mixture, named
from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Ints, refuse_durations

_BLOCK_CELLS = 2**16
# One lattice for all curves, so that an average of them has no more knots than its widest member.
_KNOTS_PER_DOUBLING = 5


@dataclass(frozen=True)
class ParametricCurves(Curves):
    """A distribution for each row. ``theta`` is (parameters, rows), on the scale of the links."""

    distribution: Distribution
    theta: Floats

    @cached_property
    def knots(self) -> Floats:
        locations = self.theta[self.distribution.positions("location")] / np.log(2)
        first, last = np.percentile(locations, [5, 95]).clip(-900, 900) if len(self) else (0, 0)
        fine = np.arange(round(first - 8) * _KNOTS_PER_DOUBLING, (last + 12) * _KNOTS_PER_DOUBLING)
        coarse = np.arange(round(first / 2) - 12, last / 2 + 20) * 2
        return 2 ** np.union1d(fine / _KNOTS_PER_DOUBLING, coarse)

    def log_survival(self, times: ArrayLike) -> Floats:
        """The logarithm of survival, as (rows, times)."""
        refuse_durations("times", times)
        return self._evaluate(log_survival_from, np.array(times, float, ndmin=2))

    def log_density(self, times: ArrayLike) -> Floats:
        """The logarithm of the density, as (rows, times)."""
        refuse_durations("times", times)
        return self._evaluate(log_density_from, np.array(times, float, ndmin=2))

    def density(self, times: ArrayLike) -> Floats:
        """The density of the time of the event, as (rows, times)."""
        return np.exp(self.log_density(times))

    def hazard(self, times: ArrayLike) -> Floats:
        """The hazard, as (rows, times)."""
        return np.exp(self.log_density(times) - self.log_survival(times))

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        return 0.0 - self.log_survival(times)

    def quantile(self, share: float) -> Floats:
        """When each row's chance of the event reaches ``share``; infinite if it never does.

        A free threshold may put it below 0.
        """
        require_share(share)
        return self.time_at([-np.log1p(-share)])[:, 0]

    def time_at(self, cumulative_hazards: ArrayLike) -> Floats:
        """When each row reaches each of the cumulative hazards, as (rows, hazards)."""
        hazards = torch.tensor(np.array(cumulative_hazards, float, ndmin=2))
        return self.distribution.time_at(hazards, self._theta()).numpy()

    def moment(self, order: int) -> Floats:
        """Each row's mean of ``T ** order``; infinite under a heavy tail or a cure."""
        return self.distribution.moment(order, self._theta())[:, 0].numpy()

    def mean(self) -> Floats:
        """Each row's mean time; infinite under a heavy tail or a cure."""
        return self.moment(1)

    def sample(self, n_draws: int, random_state: int | np.random.Generator = 0) -> Floats:
        """Random times of the event, as (rows, ``n_draws``); infinite for the cured."""
        rng = np.random.default_rng(random_state)
        return self.time_at(rng.standard_exponential((len(self), n_draws)))

    def components(self) -> list[tuple[Floats, "ParametricCurves"]]:
        """For each component of a mixture, its weight in each row, and its curves."""
        if not isinstance(self.distribution, Mixture):
            raise SurvnetsError(f"{self.distribution.name} is no mixture, so it has no components.")
        theta = torch.tensor(self.theta).unbind()
        parts = zip(
            self.distribution.log_weights(theta), self.distribution.split(theta), strict=True
        )
        return [
            (log_weight.exp().numpy(), ParametricCurves(component, np.stack(part)))
            for log_weight, (component, part) in parts
        ]

    def _theta(self, rows: slice = slice(None)) -> Theta:
        return torch.tensor(self.theta[:, rows, None]).unbind()

    def _evaluate(self, function: Callable[..., Tensor], times: Floats) -> Floats:
        values = np.empty((len(self), times.shape[1]))
        n_rows = max(1, _BLOCK_CELLS // max(times.shape[1], 1))
        for start in range(0, len(self), n_rows):
            rows = slice(start, start + n_rows)
            at = torch.tensor(times if len(times) == 1 else times[rows]).clamp(max=1e300)
            values[rows] = function(0.0, self.distribution, at, self._theta(rows)).numpy()
        return values

    def survival_at(self, times: Floats) -> Floats:
        return np.exp(self._evaluate(log_survival_from, times))

    def take(self, rows: Ints) -> Self:
        return replace(self, theta=self.theta[:, rows])

    def __len__(self) -> int:
        return self.theta.shape[1]


def given(distribution: str | Distribution, **values: ArrayLike) -> ParametricCurves:
    """The curves of a distribution with known parameters.

    Args:
        distribution: A distribution or its name.
        **values: Each parameter's value, or one for each row, as in ``scale=30, shape=[1, 2]``.
    """
    require_same_index(**values)
    for name, value in values.items():
        refuse_durations(name, value)
    distribution = named(distribution)
    theta = torch.stack(torch.broadcast_tensors(*distribution.theta(values)))
    return ParametricCurves(distribution, theta.reshape(len(theta), -1).numpy())
