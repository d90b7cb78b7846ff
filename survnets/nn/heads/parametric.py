"""Any distribution as a head: the outputs move its parameters away from the featureless fit."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.distributions.base import Distribution, Theta
from survnets.distributions.curves import ParametricCurves
from survnets.distributions.fitting import OUTCOME_FIELDS
from survnets.distributions.observations import upper_bounds, without_zeros
from survnets.distributions.search import rough_fit
from survnets.nn.heads.base import Head, require_supported
from survnets.nn.losses.parametric import censored_likelihood_loss, censored_targets, trainable
from survnets.outcome import Floats, Outcome, has, require_events, require_fields

# How far a parameter may move on its link's scale. Within this, every term of the loss is finite.
_FARTHEST = {"location": 12.0, "shape": 3.0}
_FARTHEST_OTHER = 6.0


class ParametricHead(Head, saved_as="parametric_head"):
    """Every parameter of a distribution, trained by ``parametric_loss``.

    Make it with ``ParametricHead.of("weibull", y)``.

    Attributes:
        centre: The fit without features. The parameters are this plus the outputs, softly bounded.
        time_for_zero: What a time of 0 counts as: half the smallest positive training time.
    """

    distribution: Distribution
    centre: Floats
    time_for_zero: float = 0.0

    @classmethod
    def of(cls, family: str | Distribution, y: Outcome) -> Self:
        """A head that starts from a rough fit of the ``family`` without features.

        Args:
            family: A distribution or its name, such as ``weibull``, ``weibull+lognormal`` or
                ``cure_weibull``. A threshold stays below 0, unless it has a ceiling of its own.
            y: The training outcomes, with any delayed entry and interval censoring.
        """
        require_fields(y, cls.__name__, OUTCOME_FIELDS)
        require_events(y)
        distribution = trainable(family)
        centre = rough_fit(distribution, without_zeros(y)[0])
        times = np.append(y["time"], upper_bounds(y))
        return cls(distribution, centre, float(times[times > 0].min() / 2))

    @property
    def farthest(self) -> list[float]:
        """How far each parameter may move from the ``centre``, on its link's scale."""
        return [
            _FARTHEST.get(parameter.role, _FARTHEST_OTHER)
            for parameter in self.distribution.parameters
        ]

    def centre_and_bounds(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """``centre`` and ``farthest`` as (parameter, 1), of the type and device of ``like``."""
        centre, farthest = self.constants(like, "centre", "farthest")
        return centre[:, None], farthest[:, None]

    def start(self) -> Floats:
        return np.zeros(len(self.centre))

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        require_supported(self, y, OUTCOME_FIELDS)
        is_zero = (y["time"] == 0) & ((upper_bounds(y) == 0) | ~y["event"])
        y = y.copy()
        y["time"][is_zero] = self.time_for_zero
        if has(y, "upper"):
            y["upper"][is_zero & y["event"]] = self.time_for_zero
        return censored_targets(y)

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        return censored_likelihood_loss(self.distribution, self._theta(output.double()), targets)

    def curves(self, output: Floats) -> Curves:
        theta = torch.stack(list(self._theta(torch.tensor(output))))
        return ParametricCurves(self.distribution, theta.numpy())

    def _theta(self, output: Tensor) -> Theta:
        """The parameters, from outputs of the shape (..., d_out, row)."""
        centre, farthest = self.centre_and_bounds(output)
        return (centre + farthest * (output / farthest).tanh()).unbind(-2)
