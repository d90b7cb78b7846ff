"""What a threshold and a cured fraction share."""

from collections.abc import Sequence

from survnets.distributions.base import (
    Distribution,
    Parameter,
    Theta,
)
from survnets.distributions.wrappers.names import named
from survnets.errors import SurvnetsError


class Wrapper(Distribution):
    """A distribution that adds one parameter, after those of its ``base``."""

    base: Distribution

    def __init__(self, base: str | Distribution) -> None:
        object.__setattr__(self, "base", named(base))

    @property
    def n_starts(self) -> int:
        return self.base.n_starts

    def ordered(self, coefficients: Theta) -> Theta:
        return [*self.base.ordered(coefficients[:-1]), coefficients[-1]]

    def natural(self, theta: Theta) -> Theta:
        return [*self.base.natural(theta[:-1]), self.parameters[-1].link.invert(theta[-1])]

    def linked(self, values: Theta) -> Theta:
        return [*self.base.linked(values[:-1]), self.parameters[-1].link.apply(values[-1])]

    def _with(self, added: Parameter) -> Sequence[Parameter]:
        if added.name in [inner.name for inner in self.base.parameters]:
            raise SurvnetsError(f"{self.base.name} has the parameter '{added.name}' already.")
        return *self.base.parameters, added
