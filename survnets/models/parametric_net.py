"""A network that puts out the parameters of a distribution."""

from typing import Self

from survnets.distributions.fitting import OUTCOME_FIELDS
from survnets.distributions.wrappers import named
from survnets.models.neural import NeuralModel
from survnets.models.parametric import FamilySetting, predicting
from survnets.nn.heads.base import Head
from survnets.nn.heads.parametric import ParametricHead
from survnets.outcome import Outcome


class ParametricNet(NeuralModel, saved_as="parametric_net"):
    """A network that gives each row every parameter of a ``family``, by maximum likelihood.

    It takes the settings of ``NeuralModel``, and these.

    Args:
        family, positive_threshold: As for ``Parametric``.
    """

    family: FamilySetting = "weibull+lognormal"
    positive_threshold: bool = False

    outcome_fields = OUTCOME_FIELDS

    @property
    def extrapolates(self) -> bool:
        return True

    def check(self) -> Self:
        super().check()
        named(self.family)  # refuses an unknown name
        return self

    def _head(self, y: Outcome) -> Head:
        return ParametricHead.of(predicting(self.family, y, self.positive_threshold), y)
