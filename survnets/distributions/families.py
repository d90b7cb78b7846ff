"""The families with elementary formulas, and what every family shares."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from survnets.distributions.base import IDENTITY, Distribution, Link, Parameter, RoughSample, Theta
from survnets.distributions.special import LOG_ROOT_2PI, capped_exp, exp_remainder, log1mexp
from survnets.errors import warn

SCALE = Parameter("scale", role="location")
SHAPE = Parameter("shape")
MU = Parameter("mu", IDENTITY, "location")
SIGMA = Parameter("sigma")


class Family(Distribution):
    """A distribution with ``log T = location + X``. A subclass defines X: see docs/extending.md.

    Attributes:
        called: The name by which fits, models and the command line take it.
        location: The first parameter, a log time scale.
        shapes: The other parameters. The formulas receive them on the scale of their links.
    """

    by_family_name: ClassVar[dict[str, type["Family"]]] = {}
    called: ClassVar[str]
    location: ClassVar[Parameter] = SCALE
    shapes: ClassVar[tuple[Parameter, ...]] = (SHAPE,)

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        super().__init_subclass__(saved_as)
        if "called" not in vars(cls):
            return
        earlier = Family.by_family_name.get(cls.called, cls)
        # Saved models hold their family's name too, so a built-in one must keep its meaning.
        if _is_built_in(cls) or not _is_built_in(earlier):
            Family.by_family_name[cls.called] = cls
        if _is_built_in(cls) != _is_built_in(earlier):
            warn(
                f"The name '{cls.called}' still means survnets' built-in family. To use yours, "
                "give it another name in `called`, or pass an instance of it."
            )

    @abstractmethod
    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor: ...

    @abstractmethod
    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor: ...

    @abstractmethod
    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        """Parameters that give log time about this mean and standard deviation."""

    def _x_at(self, cumulative_hazard: Tensor, shapes: Theta) -> Tensor:
        location = cumulative_hazard.new_zeros(())
        return super().time_at(cumulative_hazard, [location, *shapes]).log()

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        return self._integrated_moment(order, [shapes[0].new_zeros(()), *shapes]).log()

    @property
    def name(self) -> str:
        return self.called

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.location, *self.shapes

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        log_time = time.log()
        return self._log_density(log_time - theta[0], theta[1:]) - log_time

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        return self._log_survival(time.log() - theta[0], theta[1:])

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        return (theta[0] + self._x_at(cumulative_hazard, theta[1:])).exp()

    def moment(self, order: int, theta: Theta) -> Tensor:
        return (order * theta[0] + self._log_moment(order, theta[1:])).exp()

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        return self.matching(*sample.log_moments())


def _is_built_in(family: type) -> bool:
    return family.__module__.startswith("survnets.")


class Weibull(Family, saved_as="weibull"):
    """``S = exp(-(t / scale)^shape)``."""

    called = "weibull"

    def _log_shape(self, shapes: Theta) -> Any:
        return shapes[0]

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        z = x * self._log_shape(shapes).exp()
        return self._log_shape(shapes) + z - capped_exp(z)

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        return -capped_exp(x * self._log_shape(shapes).exp())

    def _x_at(self, cumulative_hazard: Tensor, shapes: Theta) -> Tensor:
        return cumulative_hazard.log() / self._log_shape(shapes).exp()

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        return (1 + order / self._log_shape(shapes).exp()).lgamma()

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        return [mean + 0.45 * sd, (1.28 / sd).log()][: len(self.parameters)]


class Exponential(Weibull, saved_as="exponential"):
    """``S = exp(-t / scale)``."""

    called, shapes = "exponential", ()

    def _log_shape(self, shapes: Theta) -> Tensor:
        return torch.tensor(0, dtype=torch.float64)


class Rayleigh(Weibull, saved_as="rayleigh"):
    """``S = exp(-(t / scale)^2)``."""

    called, shapes = "rayleigh", ()

    def _log_shape(self, shapes: Theta) -> Tensor:
        return torch.tensor(math.log(2), dtype=torch.float64)


class LogNormal(Family, saved_as="lognormal"):
    """``log T`` is normal, with mean mu and standard deviation sigma."""

    called, location, shapes = "lognormal", MU, (SIGMA,)

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        return -((x / shapes[0].exp()) ** 2) / 2 - (shapes[0] + LOG_ROOT_2PI)

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        return torch.special.log_ndtr(-x / shapes[0].exp())

    def _x_at(self, cumulative_hazard: Tensor, shapes: Theta) -> Tensor:
        early = torch.special.ndtri(-(-cumulative_hazard).expm1())
        late = -torch.special.ndtri((-cumulative_hazard).exp())
        return shapes[0].exp() * torch.where(cumulative_hazard < 0.7, early, late)

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        return (order * shapes[0].exp()) ** 2 / 2

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        return mean, sd.log()


class LogLogistic(Family, saved_as="loglogistic"):
    """``S = 1 / (1 + (t / scale)^shape)``."""

    called = "loglogistic"

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        z = x * shapes[0].exp()
        return shapes[0] + z + 2 * logsigmoid(-z)

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        return logsigmoid(-x * shapes[0].exp())

    def _x_at(self, cumulative_hazard: Tensor, shapes: Theta) -> Tensor:
        return (cumulative_hazard + log1mexp(-cumulative_hazard)) / shapes[0].exp()

    def _log_moment(self, order: int, shapes: Theta) -> Tensor:
        ratio = order / shapes[0].exp()
        return torch.where(ratio < 1, -ratio.sinc().log(), torch.inf)

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        return mean, (1.81 / sd).log()


class Gompertz(Family, saved_as="gompertz"):
    """The hazard is ``exp(shape * t / scale) / scale``. Under a negative shape, some never fail."""

    # The shape has either sign, and runs into the thousands for ages at death.
    called, shapes = "gompertz", (Parameter("shape", Link(torch.asinh, torch.sinh)),)

    def _log_density(self, x: Tensor, shapes: Theta) -> Tensor:
        return x + shapes[0].sinh() * x.clamp(max=60).exp() + self._log_survival(x, shapes)

    def _log_survival(self, x: Tensor, shapes: Theta) -> Tensor:
        time, shape = x.clamp(max=60).exp(), shapes[0].sinh()
        growth = (shape * time).clamp(max=150)
        is_slow = growth.abs() < 1
        slow = time * (1 + growth * exp_remainder(growth))
        return -torch.where(is_slow, slow, growth.expm1() / torch.where(is_slow, 1, shape))

    def _x_at(self, cumulative_hazard: Tensor, shapes: Theta) -> Tensor:
        shape = shapes[0].sinh()
        time = (shape * cumulative_hazard).clamp(min=-1).log1p() / shape
        return torch.where(shape == 0, cumulative_hazard, time).log()

    def matching(self, mean: Tensor, sd: Tensor) -> Theta:
        """Near the Weibull start, where its cumulative hazard is 1."""
        shape = (1.28 / sd - 1).clamp(0, 40).expm1().asinh()
        return mean + 0.45 * sd - self._x_at(torch.ones_like(mean), [shape]), shape
