"""Running stacks through Lightning, quietly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pytorch_lightning as pl

from survnets.nn.device import keep_freed_memory
from survnets.nn.heads.base import Head
from survnets.nn.quiet import quiet_lightning, trainer_defaults
from survnets.nn.stack.batches import Batches
from survnets.nn.stack.capacity import settings_per_stack
from survnets.nn.stack.module import Progress, Stack
from survnets.nn.stack.network import Network


@dataclass
class Training:
    """The training of several ``settings`` of one network, in as few stacks as suit the device.

    A stack is trained when the first of its settings is asked for.
    """

    network: Network
    head: Head
    batches: Batches
    settings: Sequence[Mapping[str, float]]
    max_epochs: int
    patience: int

    def __post_init__(self) -> None:
        self._waiting = self._trained()
        self._finished: dict[str, Progress] = {}

    def finish(self, setting: Mapping[str, float]) -> Progress:
        """How one of the settings ended. Each is handed over once, which frees its weights."""
        while repr(setting) not in self._finished:
            trained, progress = next(self._waiting)
            self._finished[repr(trained)] = progress
        return self._finished.pop(repr(setting))

    def _trained(self) -> Iterator[tuple[Mapping[str, float], Progress]]:
        keep_freed_memory()
        n_stacks = ceil(len(self.settings) / settings_per_stack(self.network, self.batches))
        for part in np.array_split(np.arange(len(self.settings)), n_stacks):
            settings = [self.settings[index] for index in part]
            stack = Stack(self.network, self.head, self.batches, settings, self.patience)
            _fit(stack, self.max_epochs)
            yield from zip(settings, stack.progress, strict=True)


def _fit(stack: Stack, max_epochs: int) -> None:
    with quiet_lightning() as empty_folder:
        trainer = pl.Trainer(
            accelerator=stack.batches.device.type,
            devices=1,
            max_epochs=max_epochs,
            barebones=True,
            **trainer_defaults(empty_folder),
        )
        trainer.fit(stack, train_dataloaders=[0])
