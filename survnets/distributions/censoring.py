"""The log likelihood of a censored row, for classical fits and neural heads alike."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from torch import Tensor

from survnets.distributions.base import Distribution, Theta
from survnets.distributions.special import log1mexp


class Kind(IntEnum):
    """What is known of the time T of a row's event."""

    EXACT = 0  # T = time
    LEFT = 1  # T <= upper
    INTERVAL = 2  # time < T <= upper
    RIGHT = 3  # time < T


@dataclass(frozen=True, eq=False)
class CensoredRows:
    """Rows with their parameters. A bound that a kind needs must be finite and above 0.

    A row that entered late is known to have outlived its entry. From its log likelihood,
    subtract that of a row which is right-censored there.
    """

    distribution: Distribution
    theta: Theta
    time: Tensor
    upper: Tensor

    def log_likelihood(self, kind: Kind) -> Tensor:
        """Each row's log likelihood, were it of this kind. Kinds share what they evaluate."""
        match kind:
            case Kind.EXACT:
                return self.distribution.log_density(self.time, self.theta)
            case Kind.LEFT:
                return log1mexp(self._log_survival_at_upper)
            case Kind.INTERVAL:
                fall = self._log_survival_at_upper - self._log_survival_at_time
                return self._log_survival_at_time + log1mexp(fall)
            case Kind.RIGHT:
                return self._log_survival_at_time

    @cached_property
    def _log_survival_at_time(self) -> Tensor:
        return self.distribution.log_survival(self.time, self.theta)

    @cached_property
    def _log_survival_at_upper(self) -> Tensor:
        return self.distribution.log_survival(self.upper, self.theta)
