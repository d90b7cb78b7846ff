"""A multilayer perceptron for a whole stack of members at once.

All of a member's weights lie in one vector, so that a step of the optimiser, keeping the best
weights and dropping a finished setting each act on one tensor.
"""

from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survnets.outcome import Floats
from survnets.records import Record

Activation = Literal["relu", "silu"]

_SKIP_INPUTS = 64
EPSILON, MOMENTUM = 1e-5, 0.1


class Network(Record, saved_as="network"):
    """Each hidden layer is linear, activation, optional batch normalisation, dropout.

    With ``linear_skip``, a linear function of the inputs is added to the outputs. Each of
    ``n_branches`` equal parts of the outputs reads its own part of the last hidden layer.
    """

    d_in: int
    d_hidden: list[int]
    d_out: int
    activation: Activation
    batch_norm: bool
    linear_skip: bool = False
    n_branches: int = 1

    @cached_property
    def sizes(self) -> list[int]:
        """The parts of a weight vector: each layer's matrix, bias, and any scale and shift."""
        sizes = []
        for layer, (d_from, d_to) in enumerate(pairwise([self.d_in, *self.d_hidden, self.d_out])):
            sizes += [d_to * d_from, d_to]
            if self.batch_norm and layer < len(self.d_hidden):
                sizes += [d_to, d_to]
        sizes[-2] //= self.n_branches
        if self.linear_skip:
            sizes.append(self.d_out * self.d_in)
        return sizes

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        """He's uniform matrices. All else is 0, so that an untrained network puts out 0."""
        parts = [np.zeros(size, np.float32) for size in self.sizes]
        matrices = parts[:: 4 if self.batch_norm else 2][: len(self.d_hidden)]
        for matrix, d_from in zip(matrices, [self.d_in, *self.d_hidden], strict=False):
            matrix[:] = rng.uniform(-1, 1, len(matrix)) * np.sqrt(6 / d_from)
        return np.concatenate(parts)

    def initial_moments(self) -> Floats:
        """The running mean and variance of the normalised units, as (2, units)."""
        n_units = sum(self.d_hidden) if self.batch_norm else 0
        return np.stack([np.zeros(n_units, np.float32), np.ones(n_units, np.float32)])

    def __call__(
        self, weights: Tensor, moments: Tensor, x: Tensor, keep: Tensor | None = None
    ) -> Tensor:
        """Give the outputs (setting, member, d_out, row) of ``weights`` (setting, member, size).

        ``x`` is (member or 1, d_in, row). ``keep`` (setting, 1, hidden units, row) is dropout's
        factor, and marks a training step, which also updates ``moments`` in place.
        """
        stack = weights.shape[:2]
        parts = iter(weights.flatten(0, 1).split(self.sizes, dim=1))
        hidden = x = x.expand(*stack, -1, -1).flatten(0, 1)
        running, start = moments.flatten(0, 1), 0
        statistics = []
        for width in self.d_hidden:
            units = slice(start, start := start + width)
            hidden = _linear(hidden, next(parts), next(parts))
            hidden = hidden.relu_() if self.activation == "relu" else functional.silu(hidden)
            if self.batch_norm and keep is None:
                hidden = _by_moments(hidden, 1 + next(parts), next(parts), running[..., units])
            elif self.batch_norm:
                hidden, observed = _by_batch(hidden, 1 + next(parts), next(parts))
                statistics.append(observed)
            if keep is not None:
                hidden = (hidden.unflatten(0, stack) * keep[:, :, units]).flatten(0, 1)
        if statistics:
            _update_moments(running, statistics, n_rows=x.shape[2])
        branches = (
            part.unflatten(1, (self.n_branches, -1)).flatten(0, 1)
            for part in (hidden, next(parts), next(parts))
        )
        output = _linear(*branches).view(len(hidden), self.d_out, -1)
        if self.linear_skip:
            skip = next(parts).view(-1, self.d_out, self.d_in)
            output = torch.baddbmm(output, skip, x, alpha=skip_scale(self.d_in))
        return output.unflatten(0, stack)


def skip_scale(d_in: int) -> float:
    """The factor on the linear skip. Adam moves all weights at one pace, which inputs multiply."""
    return min(1, _SKIP_INPUTS / d_in) ** 0.5


def _linear(hidden: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    return torch.baddbmm(bias.unsqueeze(2), matrix.view(*bias.shape, hidden.shape[1]), hidden)


def _by_moments(hidden: Tensor, scale: Tensor, shift: Tensor, moments: Tensor) -> Tensor:
    factor = scale * torch.rsqrt(moments[:, 1] + EPSILON)
    return torch.addcmul((shift - moments[:, 0] * factor)[..., None], hidden, factor[..., None])


def _by_batch(hidden: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The normalised values, and each unit's mean and inverse standard deviation.

    Every member's unit is a channel. CUDA lays this operation's channels along the grid's first
    axis. Group normalisation puts them on the second, which ends at 65,535.
    """
    channels = hidden.view(1, scale.numel(), -1)
    result, *observed = torch.native_batch_norm(
        channels, scale.flatten(), shift.flatten(), None, None, True, 0.0, EPSILON
    )
    return result.view_as(hidden), [values.detach().view_as(scale) for values in observed]


def _update_moments(moments: Tensor, statistics: list[list[Tensor]], n_rows: int) -> None:
    mean, inverse_sd = (torch.cat(of_layers, dim=1) for of_layers in zip(*statistics, strict=True))
    variance = inverse_sd.pow_(-2).sub_(EPSILON).mul_(n_rows / max(n_rows - 1, 1))
    moments[:, 0].lerp_(mean, MOMENTUM)
    moments[:, 1].lerp_(variance, MOMENTUM)
