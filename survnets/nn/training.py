"""Running stacks through Lightning, quietly."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pytorch_lightning as pl
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.utilities.warnings import PossibleUserWarning

from survnets.nn.batches import Batches
from survnets.nn.device import keep_freed_memory, settings_per_stack
from survnets.nn.heads.base import Head
from survnets.nn.network import Network
from survnets.nn.stack import Progress, Stack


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
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(), tempfile.TemporaryDirectory() as empty_folder:
            warnings.filterwarnings("ignore", category=PossibleUserWarning)
            warnings.filterwarnings("ignore", message=".*(LeafSpec|configure_optimizers)")
            pl.Trainer(
                accelerator=stack.batches.device.type,
                devices=1,
                max_epochs=max_epochs,
                barebones=True,
                # Under SLURM, Lightning would load any hpc_ckpt file that lay there.
                default_root_dir=empty_folder,
                # Inside a SLURM job, Lightning would take itself for one rank of many.
                plugins=[LightningEnvironment()],
            ).fit(stack, train_dataloaders=[0])
    except SystemExit as stop:
        # Lightning turns Ctrl-C into an exit, which would end the caller's interpreter.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise SystemExit(stop.code or 143) from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
