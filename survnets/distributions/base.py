"""What a distribution of times defines, and what follows from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from survnets.errors import SurvnetsError, listing
from survnets.records import Record

# One float64 tensor for each parameter, on the scale of its link. They broadcast against times.
Theta = Sequence[Tensor]
Role = Literal["location", "shape", "threshold", "gap", "centre", "weight", "cure"]

_FARTHEST_LOG = 700.0


class Link(NamedTuple):
    """From a parameter's own range to the real line, and back."""

    apply: Callable[[Tensor], Tensor]
    invert: Callable[[Tensor], Tensor]


IDENTITY = Link(torch.clone, torch.clone)
LOG = Link(torch.log, torch.exp)
LOGIT = Link(torch.logit, torch.sigmoid)


class Parameter(NamedTuple):
    """A ``location`` is a log time scale, and a ``gap`` the log of a threshold's depth.

    A ``threshold`` and a ``centre``, which shifts a distribution on the whole line, are times.
    """

    name: str
    link: Link = LOG
    role: Role = "shape"


class RoughSample(NamedTuple):
    """Outcomes as plain times, for starting values. Each field is (start, row)."""

    time: Tensor
    weight: Tensor
    is_event: Tensor

    def log_moments(self) -> tuple[Tensor, Tensor]:
        """For each start, the mean and the standard deviation of the log of the positive times."""
        weight = self.weight * (self.time > 0) + 1e-300
        log_time = torch.where(self.time > 0, self.time, 1).log()
        share = weight / weight.sum(1, keepdim=True)
        mean = (share * log_time).sum(1)
        sd = (share * (log_time - mean[:, None]) ** 2).sum(1).sqrt()
        return mean, torch.where(sd > 1e-7, sd, 1)


class Piece(NamedTuple):
    """One of the distributions that a mixture, however nested, draws its events from."""

    log_weight: Tensor | float
    distribution: "Distribution"
    theta: Theta


class Distribution(Record, ABC):
    """A family of distributions. Its methods take times above 0, and tensors throughout."""

    @property
    @abstractmethod
    def name(self) -> str:
        """What it is called in tables and messages, such as ``cure_weibull``."""

    @property
    @abstractmethod
    def parameters(self) -> Sequence[Parameter]:
        """Its parameters, in the order of ``theta``."""

    @abstractmethod
    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        """The logarithm of the density at ``time``."""

    @abstractmethod
    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        """The logarithm of survival. It is precise near 0, so that it gives the left tail too."""

    @abstractmethod
    def moment(self, order: int, theta: Theta) -> Tensor:
        """The mean of ``T ** order``, which may be infinite."""

    @abstractmethod
    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        """Each parameter's starting values, one for each start. The first is not random."""

    @property
    def n_starts(self) -> int:
        """How many starting values a fit tries by default."""
        return 1

    @property
    def is_differentiable(self) -> bool:
        """Whether autograd sees into its formulas, as a network needs."""
        return True

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        """When the cumulative hazard is reached: quantiles that are precise in both tails."""
        origin = self.earliest(theta)
        low = torch.broadcast_tensors(cumulative_hazard, *theta)[0] * 0 - _FARTHEST_LOG
        width = 2 * _FARTHEST_LOG
        for _ in range(56):
            width /= 2
            log_survival = self.log_survival(origin + (low + width).exp(), theta)
            low = low + width * (-log_survival < cumulative_hazard).double()
        return torch.where(low > _FARTHEST_LOG - 1, torch.inf, origin + low.exp())

    def earliest(self, theta: Theta) -> Tensor:
        """Where the support begins."""
        return torch.zeros_like(theta[0])

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        """The unmixed distributions that it draws its events from, with their weights."""
        return [Piece(0.0, self, theta)]

    def ordered(self, coefficients: Theta) -> Theta:
        """With like components in the order of their medians. Each part is (fit, coefficient)."""
        return coefficients

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        """With every threshold kept below ``ceiling``, and no mass before time 0."""
        return self

    def natural(self, theta: Theta) -> Theta:
        """The parameters' usual values, from those on the scale of their links."""
        pairs = zip(self.parameters, theta, strict=True)
        return [parameter.link.invert(value) for parameter, value in pairs]

    def linked(self, values: Theta) -> Theta:
        """The parameters on the scale of their links, from their usual values."""
        pairs = zip(self.parameters, values, strict=True)
        return [parameter.link.apply(value) for parameter, value in pairs]

    def theta(self, values: Mapping[str, ArrayLike]) -> Theta:
        """As ``linked``, from values by name, which are checked."""
        names = [parameter.name for parameter in self.parameters]
        if set(values) != set(names):
            raise SurvnetsError(
                f"The parameters of {self.name} are {listing(names, 30)}. Give a value for each of "
                f"these, in place of {listing(values, 30) or 'none'}."
            )
        theta = self.linked([torch.tensor(np.array(values[name], float)) for name in names])
        for name, part in zip(names, theta, strict=True):
            if not part.isfinite().all():
                raise SurvnetsError(
                    f"{self.name} cannot have {name}={values[name]!r}. Scales and shapes are above "
                    "0; a cured fraction and the sum of the weights are between 0 and 1."
                )
        return theta

    def positions(self, *roles: Role) -> list[int]:
        """Where the parameters with these roles stand in ``theta``."""
        return [index for index, parameter in enumerate(self.parameters) if parameter.role in roles]

    def _integrated_moment(self, order: int, theta: Theta) -> Tensor:
        """By the trapezoid rule over the log of the cumulative hazard."""
        step = 0.2
        hazard = torch.arange(-32, 6, step, dtype=torch.float64).exp()
        time = self.time_at(hazard, [part[..., None] for part in theta])
        return (order * time.clamp(min=0).log() + hazard.log() - hazard).exp().sum(-1) * step


def log_survival_from(
    origin: Tensor | float, base: Distribution, time: Tensor, theta: Theta
) -> Tensor:
    """The log survival of ``origin`` plus a time from ``base``. Its gradient is always finite."""
    since = time - origin
    is_inside = since > base.earliest(theta)
    return torch.where(is_inside, base.log_survival(torch.where(is_inside, since, 1), theta), 0)


def log_density_from(
    origin: Tensor | float, base: Distribution, time: Tensor, theta: Theta
) -> Tensor:
    """The log density of ``origin`` plus a time from ``base``; minus infinity before it."""
    since = time - origin
    is_inside = since > base.earliest(theta)
    log_density = base.log_density(torch.where(is_inside, since, 1), theta)
    return torch.where(is_inside, log_density, -torch.inf)
