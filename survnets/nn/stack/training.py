"""Running stacks through Lightning, quietly."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import numpy as np
import pytorch_lightning as pl

from survnets.nn.device import keep_freed_memory
from survnets.nn.heads.base import Head
from survnets.nn.quiet import outside_any_cluster, quiet_lightning
from survnets.nn.stack import pruning
from survnets.nn.stack.batches import Batches
from survnets.nn.stack.capacity import settings_per_stack
from survnets.nn.stack.module import Progress, Stack
from survnets.nn.stack.network import Network

Item = TypeVar("Item")


@dataclass
class Training:
    """The training of several ``settings`` of one network, in as few stacks as suit the device.

    A stack is trained when the first of its settings is asked for.

    Attributes:
        judge: For pruning, what scores a setting's best members so far; lower is better.
    """

    network: Network
    head: Head
    batches: Batches
    settings: Sequence[Mapping[str, float]]
    max_epochs: int
    patience: int
    judge: Callable[[Progress], float] | None = None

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
        n_groups = 1 if self.judge is None else ceil(len(self.settings) / pruning.MOST_JUDGED)
        for settings in _parts(self.settings, n_groups):
            stacks: Iterable[Stack] = self._stacks(settings)
            if self.judge is not None:
                stacks = list(stacks)
                self._prune(stacks, settings, self.judge)
            waiting = iter(settings)
            for stack in stacks:
                _fit(stack, self.max_epochs)
                yield from ((next(waiting), progress) for progress in stack.progress)

    def _stacks(self, settings: Sequence[Mapping[str, float]]) -> Iterator[Stack]:
        n_stacks = ceil(len(settings) / settings_per_stack(self.network, self.batches))
        for part in _parts(settings, n_stacks):
            yield Stack(self.network, self.head, self.batches, part, self.patience)

    def _prune(
        self,
        stacks: list[Stack],
        settings: Sequence[Mapping[str, float]],
        judge: Callable[[Progress], float],
    ) -> None:
        """All stacks reach each epoch together, so it does not matter which holds a setting."""
        progress = [progress for stack in stacks for progress in stack.progress]
        rates = np.array([setting["learning_rate"] for setting in settings])
        for epoch in pruning.EPOCHS:
            if epoch * self.batches.n_steps < pruning.FEWEST_STEPS:
                continue
            left = [
                index
                for index, of_setting in enumerate(progress)
                if not (of_setting.is_pruned or of_setting.has_diverged)
            ]
            if epoch >= self.max_epochs or len(left) < 2:
                return
            for stack in stacks:
                _fit(stack, epoch)
            losses = [np.inf if progress[at].has_diverged else judge(progress[at]) for at in left]
            behind = np.array(left)[pruning.is_behind(np.array(losses), rates[left])]
            for stack in stacks:
                stack.prune([progress[at] for at in behind])


def _parts(items: Sequence[Item], n_parts: int) -> list[list[Item]]:
    return [[items[at] for at in part] for part in np.array_split(np.arange(len(items)), n_parts)]


def _fit(stack: Stack, max_epochs: int) -> None:
    """Go on until the stack has trained for so many epochs in all, or has no setting left."""
    if not stack.running:
        return
    with quiet_lightning() as empty_folder:
        trainer = pl.Trainer(
            accelerator=stack.batches.device.type,
            devices=1,
            max_epochs=max_epochs - stack.epoch,
            barebones=True,
            default_root_dir=empty_folder,
            plugins=outside_any_cluster(),
        )
        trainer.fit(stack, train_dataloaders=[0])
