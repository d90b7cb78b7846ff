"""The training rows, kept on the device and sliced there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survnets.outcome import Bools, Floats

_N_NOISE_OFFSETS = 2**16
# Targets are prepared for several steps at once, and may then take a number for each time bin.
_ROWS_PREPARED_AT_A_TIME = 2**15

Prepare = Callable[[Sequence[Tensor]], Sequence[Tensor]]


@dataclass(frozen=True)
class Member:
    """One network of a setting. ``key`` seeds its first weights and the order of its rows."""

    key: int
    held_out: Bools


class Batch(NamedTuple):
    """``x`` is (member, feature, row), and ``targets`` are as an objective prepared them."""

    x: Tensor
    targets: Sequence[Tensor]


class Batches:
    """Every member gets batches of its own training rows, so no loss or statistic needs a mask.

    All batches are full: an epoch leaves out the few rows that would make a short one. Rows and
    noise depend on the seed, the member and the step, never on the settings in the stack.
    """

    def __init__(
        self,
        x: Floats,
        targets: Sequence[np.ndarray],
        members: Sequence[Member],
        *,
        batch_size: int,
        n_units: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self.members, self.seed, self.device = members, seed, device
        self.x = self._on_device(x)
        self.targets = [self._on_device(target) for target in targets]
        self.training_rows = [np.flatnonzero(~member.held_out) for member in members]
        n_rows = min(map(len, self.training_rows))
        self.n_steps = ceil(n_rows / batch_size)
        self.noise_shape = (n_units, n_rows // self.n_steps)
        # Drawing random numbers would dominate a step, so a step takes a window of this pool.
        n_draws = _N_NOISE_OFFSETS + n_units * self.batch_size
        self.noise = self._on_device(np.random.default_rng([seed, 0]).random(n_draws))

        # Members that hold out equally many rows are validated together.
        self.validation: list[tuple[Tensor, Tensor]] = []
        counts = np.array([member.held_out.sum() for member in members])
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            rows = np.stack([np.flatnonzero(members[index].held_out) for index in alike.tolist()])
            self.validation.append((self._on_device(alike), self._on_device(rows)))

    @property
    def batch_size(self) -> int:
        return self.noise_shape[1]

    def of_epoch(self, epoch: int, prepare: Prepare) -> Iterator[tuple[Batch, Tensor]]:
        """Each step's batch, and its uniform noise (hidden units, row)."""

        def rng(stream: int) -> np.random.Generator:
            return np.random.default_rng([self.seed, 1, stream, epoch])

        shuffled = [
            rng(1 + member.key).permutation(rows)[: self.n_steps * self.batch_size]
            for member, rows in zip(self.members, self.training_rows, strict=True)
        ]
        by_step = np.stack(shuffled).reshape(len(shuffled), self.n_steps, -1).swapaxes(0, 1)
        offsets = iter(rng(0).integers(_N_NOISE_OFFSETS, size=self.n_steps).tolist())
        n_at_a_time = max(1, _ROWS_PREPARED_AT_A_TIME // by_step[0].size)
        for steps in self._on_device(by_step).split(n_at_a_time):
            for rows, *targets in zip(steps, *prepare(self._targets_of(steps)), strict=True):
                noise = self.noise.as_strided(self.noise_shape, (self.batch_size, 1), next(offsets))
                yield Batch(self._features_of(rows), targets), noise

    def take(self, rows: Tensor, prepare: Prepare) -> Batch:
        """The batch of ``rows`` (member, row)."""
        return Batch(self._features_of(rows), prepare(self._targets_of(rows)))

    def _features_of(self, rows: Tensor) -> Tensor:
        return _rows_of(self.x, rows).mT  # a view, which a matrix product takes as it is

    def _targets_of(self, rows: Tensor) -> list[Tensor]:
        return [_rows_of(target, rows) for target in self.targets]

    def _on_device(self, values: np.ndarray) -> Tensor:
        dtype = np.float32 if values.dtype.kind == "f" else values.dtype
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(self.device)


def _rows_of(values: Tensor, rows: Tensor) -> Tensor:
    """``values[rows]``, by the quicker operation."""
    return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
