"""AdamW for a whole stack."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survnets.nn.stack import kernels

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_LONGEST_GRADIENT = 10.0


class _Constants(NamedTuple):
    """Those of one step, in the order that the kernel takes them."""

    longest: float
    mean_pace: float
    square_pace: float
    floor: float
    size: float


class StackedAdamW:
    """AdamW on weights (setting, member, size), with each setting's own rate and decay.

    Gradients are clipped member by member, so nothing passes from one member to another. They are
    counted in units of the longest allowed, which makes clipping one division.
    """

    def __init__(self, weights: Tensor, learning_rate: Tensor, weight_decay: Tensor) -> None:
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.rate, self.shrink = learning_rate, 1 - learning_rate * weight_decay
        self.n_steps = 0

    def step(self, weights: Tensor, gradient: Tensor) -> None:
        """Update ``weights`` in place. ``gradient`` may be used up as scratch space."""
        self.n_steps += 1
        correction = (1 - _BETA_2**self.n_steps) ** 0.5
        constants = _Constants(
            longest=_LONGEST_GRADIENT,
            mean_pace=1 - _BETA_1,
            square_pace=1 - _BETA_2,
            floor=_EPSILON / _LONGEST_GRADIENT * correction,
            size=correction / (1 - _BETA_1**self.n_steps),
        )
        update = self._update_by_kernel if weights.is_cpu else self._update
        update(weights.detach(), gradient, constants)

    def narrow(self, kept: Tensor) -> None:
        """Go on with only some settings."""
        self.mean, self.square = self.mean[kept], self.square[kept]
        self.rate, self.shrink = self.rate[kept], self.shrink[kept]

    def _update(self, weights: Tensor, gradient: Tensor, constants: _Constants) -> None:
        length = torch.linalg.vector_norm(gradient, dim=-1, keepdim=True)
        gradient.div_(length.clamp_(min=constants.longest))
        self.mean.lerp_(gradient, constants.mean_pace)
        self.square.lerp_(gradient.square_(), constants.square_pace)
        spread = torch.sqrt(self.square, out=gradient).add_(constants.floor)
        update = torch.div(self.mean, spread, out=gradient)
        weights.mul_(self.shrink).addcmul_(update, self.rate, value=-constants.size)

    def _update_by_kernel(self, weights: Tensor, gradient: Tensor, constants: _Constants) -> None:
        tensors = (weights, gradient, self.mean, self.square, self.rate, self.shrink)
        kernels.adamw(*(tensor.numpy() for tensor in tensors), np.array(constants, np.float32))
