"""The gamma family and its generalisations, in Prentice's parameters, as in flexsurv."""

import torch
from torch import Tensor

from survnets.distributions.base import IDENTITY, Parameter, Theta
from survnets.distributions.families import MU, SIGMA, Family
from survnets.distributions.special import (
    LOG_ROOT_2PI,
    capped_exp,
    exp_remainder,
    log_beta_density,
    log_beta_tail,
    log_gamma_tail,
    stirling_remainder,
)

_Q = Parameter("Q", IDENTITY)
_P = Parameter("P")
_NEARLY_LOGNORMAL = 1e-3


class Gamma(Family, saved_as="gamma"):
    """The mean is ``shape * scale``."""

    called = "gamma"

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        shape = shapes[0].exp()
        return shape * x - capped_exp(x) - shape.lgamma()

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        return log_gamma_tail(shapes[0].exp(), x - shapes[0])

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        return torch.stack([shapes[0].exp() + step for step in range(order)]).log().sum(0)

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        shape = (1 + (1 + 2 * sd**2).sqrt()) / (2 * sd**2)
        return mean - shape.digamma(), shape.log()


class GeneralizedGamma(Family, saved_as="generalized_gamma"):
    """``Q = 1`` is the Weibull, ``Q = 0`` the lognormal and ``Q = sigma`` the gamma."""

    called, location, shapes = "gengamma", MU, (SIGMA, _Q)

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        w, q = x / shapes[0].exp(), shapes[1]
        log_constant = stirling_remainder(q**2) + LOG_ROOT_2PI + shapes[0]
        return -(w**2) * exp_remainder(q * w) - log_constant

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        w, q = x / shapes[0].exp(), shapes[1]
        is_near = q.abs() < _NEARLY_LOGNORMAL
        far = torch.where(is_near, 1, q)
        log_survival = log_gamma_tail(far**-2, far * w, upper=far > 0)
        if q.is_cpu and not is_near.any():
            return log_survival
        # The gamma shape is infinite at Q = 0. This saddlepoint formula errs by Q^3 / 500.
        near = q * is_near
        root = w * (2 * exp_remainder(near * w)).sqrt()
        normal = torch.special.log_ndtr(-root * (1 - near**2 / 36) - near / 3)
        return torch.where(is_near, normal, log_survival)

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        power, q = order * shapes[0].exp(), shapes[1]
        log_ratio = (power * q).log1p()
        # Stirling's formula for both gamma functions, arranged to stay finite at Q = 0.
        shrunk = torch.where(q == 0, power, log_ratio / q)
        leading = shrunk**2 * log_ratio.exp() * exp_remainder(-log_ratio) - log_ratio / 2
        rest = stirling_remainder(q**2 / log_ratio.exp()) - stirling_remainder(q**2)
        return torch.where(power * q > -1, leading + rest, torch.inf)

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        return mean + 0.15 * sd, sd.log(), torch.full_like(mean, 0.3)


class GeneralizedF(Family, saved_as="generalized_f"):
    """``P`` near 0 is the generalized gamma; ``Q = 0, P = 1`` is the loglogistic."""

    called, location = "genf", MU
    shapes = (SIGMA, _Q, _P)

    @property
    def n_starts(self) -> int:
        return 4

    def _beta(self, shapes: Theta) -> tuple[Tensor, Tensor, Tensor]:
        """The two shapes of a beta distribution, and the factor from X to its centred logit."""
        q, p = self._q(shapes), shapes[-1].exp()
        balance = 2 * (q / (2 * p).sqrt()).asinh()
        rate = (q**2 + 2 * p).sqrt() / shapes[0].exp()
        return 2 / p / (1 + balance.exp()), 2 / p / (1 + (-balance).exp()), rate

    def _q(self, shapes: Theta) -> Tensor:
        return shapes[1]

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        a, b, rate = self._beta(shapes)
        return log_beta_density(a, b, rate * x) + rate.log()

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        a, b, rate = self._beta(shapes)
        return log_beta_tail(a, b, rate * x)

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        a, b, rate = self._beta(shapes)
        power = order / rate
        return torch.where(power < b, _log_rise(a, power) + _log_rise(b, -power), torch.inf)

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        """The loglogistic, a skew to either side, and nearly the lognormal."""
        kinds = mean.new_tensor([[0, 0], [1, 0], [-1, 0], [0, -6]])
        q, log_p = kinds[torch.arange(len(mean)) % len(kinds)].T
        return mean + 0.4 * q * sd, (0.7 * sd).log(), q, log_p


class GeneralizedLogLogistic(GeneralizedF, saved_as="generalized_loglogistic"):
    """The generalized F with ``Q = 0``. ``P`` near 0 is the lognormal."""

    called, shapes = "genloglogistic", (SIGMA, _P)  # type: ignore[assignment]

    @property
    def n_starts(self) -> int:
        return 1

    def _q(self, shapes: Theta) -> Tensor:
        return torch.zeros_like(shapes[-1])

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        return mean, (0.78 * sd).log(), 0 * mean


def _log_rise(a: Tensor, power: Tensor) -> Tensor:
    """``log(gamma(a + power) / (gamma(a) a^power))``, precise for a huge a."""
    leading = (a + power - 0.5) * (power / a).log1p() - power
    return leading + stirling_remainder(1 / (a + power)) - stirling_remainder(1 / a)
