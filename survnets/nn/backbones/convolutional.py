"""A small convolutional network, for images, signals and volumes."""

from collections.abc import Sequence
from math import ceil, prod

import torch
from torch import Tensor, nn

from survnets.errors import SurvnetsError
from survnets.nn.backbones.scaling import Standardise

_CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}
_POOLINGS = {1: nn.MaxPool1d, 2: nn.MaxPool2d, 3: nn.MaxPool3d}
_KERNELS = {1: 7, 2: 5, 3: 3}
_CHANNELS = (16, 32, 32, 64)  # further layers keep the last
_MOST_PLACES = 64
_DROPOUT = 0.5


class ConvNet(nn.Module):
    """Strided convolutions halve the input until it is small, and a linear layer reads the result.

    That layer sees each place, and each channel's mean and maximum over the places. So it can learn
    both what lies where, and what occurs anywhere.

    Args:
        shape: One row's (channels, ...), with one, two or three further axes.
        width: The number of outputs.
    """

    def __init__(self, shape: Sequence[int], width: int = 32) -> None:
        super().__init__()
        self.shape = tuple(shape)
        n_channels, *sides = shape
        if len(sides) not in _CONVOLUTIONS:
            raise SurvnetsError(
                f"No built-in backbone takes the shape {self.shape}. Give your own."
            )
        self.standardise = Standardise(n_channels, dim=1)
        convolution, kernel = _CONVOLUTIONS[len(sides)], _KERNELS[len(sides)]
        layers: list[nn.Module] = []
        while not layers or prod(sides) > _MOST_PLACES:
            n_out = _CHANNELS[min(len(layers) // 2, len(_CHANNELS) - 1)]
            layer = convolution(n_channels, n_out, kernel, stride=2, padding=kernel // 2)
            layers += [layer, nn.ReLU()]
            n_channels, sides = n_out, [ceil(side / 2) for side in sides]
        self.convolutions = nn.Sequential(*layers, _POOLINGS[len(sides)](2, ceil_mode=True))
        n_places = prod(ceil(side / 2) for side in sides)
        self.read_out = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(n_channels * (n_places + 2), width), nn.ReLU()
        )

    def learn_scale(self, rows: Sequence[Tensor]) -> None:
        """Learn the mean and SD of each channel from some training rows."""
        self.standardise.learn([self._channels_first(row[None]) for row in rows])

    def forward(self, rows: Tensor) -> Tensor:
        """From ``rows`` (rows, channels, ...) to (rows, width)."""
        maps = self.convolutions(self.standardise(self._channels_first(rows))).flatten(2)
        return self.read_out(torch.cat([maps.flatten(1), maps.mean(2), maps.amax(2)], dim=1))

    def _channels_first(self, rows: Tensor) -> Tensor:
        found = tuple(rows.shape[1:])
        if self.shape in (found, (1, *found)):
            return rows.view(len(rows), *self.shape)
        if len(found) == 2 and found[::-1] == self.shape:  # signals of (length, channels)
            return rows.mT
        raise SurvnetsError(
            f"The built-in backbone takes the shape {self.shape}, and gets {found}. Have augment "
            "keep the shape, or give a backbone of your own."
        )


def channels_first(shape: Sequence[int]) -> tuple[int, ...]:
    """How ``ConvNet`` takes an array: as a signal with one or two axes, and else as a volume."""
    if len(shape) in (1, 3):
        return 1, *shape
    return tuple(sorted(shape) if len(shape) == 2 else shape)
