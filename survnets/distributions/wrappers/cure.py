"""A fraction that never has the event."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from survnets.distributions.base import (
    LOGIT,
    Distribution,
    Parameter,
    Piece,
    RoughSample,
    Theta,
)
from survnets.distributions.wrappers.base import Wrapper
from survnets.distributions.wrappers.mixture import mixed_log_survival


class Cure(Wrapper, saved_as="cure"):
    """A distribution with a cured fraction: ``S = cure + (1 - cure) * S_base``.

    Covariates act on the logit of that fraction.

    Args:
        base: The distribution of the uncured, or its name.
    """

    def __init__(self, base: str | Distribution) -> None:
        Wrapper.__init__(self, base)

    @property
    def name(self) -> str:
        return f"cure_{self.base.name}"

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self._with(Parameter("cure", LOGIT, "cure"))

    @property
    def n_starts(self) -> int:
        return max(self.base.n_starts, 3)

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        return logsigmoid(-theta[-1]) + self.base.log_density(time, theta[:-1])

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        uncured = self.base.log_survival(time, theta[:-1])
        log_weights = [logsigmoid(theta[-1]), logsigmoid(-theta[-1])]
        return mixed_log_survival(log_weights, [uncured.new_zeros(()), uncured])

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        failed = -(-cumulative_hazard).expm1() / (-theta[-1]).sigmoid()
        time = self.base.time_at(-torch.where(failed < 1, -failed, -0.5).log1p(), theta[:-1])
        return torch.where(failed < 1, time, torch.inf)

    def earliest(self, theta: Theta) -> Tensor:
        return self.base.earliest(theta[:-1])

    def moment(self, order: int, theta: Theta) -> Tensor:
        return torch.full_like(torch.broadcast_tensors(*theta)[0], torch.inf)

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        events = sample.weight * sample.is_event
        censored = 1 - events.sum(1) / sample.weight.sum(1)
        taken_for_cured = events.new_tensor([0.5, 0.9, 0.1])[torch.arange(len(events)) % 3]
        uncured = events + (sample.weight - events) * (1 - taken_for_cured[:, None])
        cure = (censored * taken_for_cured).clamp(min=0.01)
        return [*self.base.start(sample._replace(weight=uncured), rng), cure.logit()]

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        return [
            piece._replace(log_weight=piece.log_weight + logsigmoid(-theta[-1]))
            for piece in self.base.pieces(theta[:-1])
        ]

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        return replace(self, base=self.base.for_prediction(ceiling))
