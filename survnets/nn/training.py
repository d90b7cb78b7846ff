"""Running stacks through Lightning, quietly."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pytorch_lightning as pl
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.utilities.warnings import PossibleUserWarning

from survnets.nn.batches import Batches
from survnets.nn.device import keep_freed_memory, settings_per_stack
from survnets.nn.heads.base import Head
from survnets.nn.network import Network
from survnets.nn.stack import Progress, Stack


def train(
    network: Network,
    head: Head,
    batches: Batches,
    settings: Sequence[Mapping[str, float]],
    *,
    max_epochs: int,
    patience: int,
) -> Iterator[Progress]:
    """Train each of the ``settings``, in as few stacks as suit the device."""
    keep_freed_memory()
    n_stacks = -(-len(settings) // settings_per_stack(network, batches))
    for part in np.array_split(np.arange(len(settings)), n_stacks):
        stack = Stack(network, head, batches, [settings[index] for index in part], patience)
        _fit(stack, max_epochs)
        yield from stack.progress


def _fit(stack: Stack, max_epochs: int) -> None:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=PossibleUserWarning)
            warnings.filterwarnings("ignore", message=".*(LeafSpec|configure_optimizers)")
            pl.Trainer(
                accelerator=stack.batches.device.type,
                devices=1,
                max_epochs=max_epochs,
                barebones=True,
                # Nothing is written there. A reused worker's own folder may be gone.
                default_root_dir=tempfile.gettempdir(),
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
