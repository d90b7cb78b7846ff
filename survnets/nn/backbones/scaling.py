"""Standardising an input by what some training rows show."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Subtracts a mean and divides by an SD, for each of ``n_channels`` along the axis ``dim``."""

    mean: Tensor
    sd: Tensor

    def __init__(self, n_channels: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.register_buffer("mean", torch.zeros(n_channels))
        self.register_buffer("sd", torch.ones(n_channels))

    def learn(self, samples: Sequence[Tensor], are_alike: bool = False) -> None:
        """Take both from some batches of training rows.

        Channels that ``are_alike`` share a unit, so one that hardly varies is not blown up.
        """
        values = torch.cat([part.movedim(self.dim, -1).flatten(0, -2) for part in samples]).double()
        sd = values.std(0, correction=0)
        self.mean.copy_(values.mean(0))
        sd = sd.clamp(min=sd.median()) if are_alike else sd
        self.sd.copy_(sd.where(sd > 0, 1))

    def forward(self, values: Tensor) -> Tensor:
        shape = [1] * values.ndim
        shape[self.dim] = -1
        return (values - self.mean.view(shape)) / self.sd.view(shape)
