"""Lightning as a part of a library: silent, and with no hold on the process or its folders."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lightning_fabric.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning_fabric.utilities.warnings import PossibleUserWarning


def outside_any_cluster(plugins: Sequence[Any] = ()) -> list[Any]:
    """A Trainer's ``plugins``, with which it does not take itself for a rank of a SLURM job."""
    if any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        return list(plugins)
    return [*plugins, LightningEnvironment()]


@contextmanager
def quiet_lightning() -> Iterator[str]:
    """Silence Lightning's banners and hints within the block, and give it an empty folder.

    That is for ``default_root_dir``, from which Lightning would load any hpc_ckpt file.
    """
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(), tempfile.TemporaryDirectory() as empty_folder:
            warnings.filterwarnings("ignore", category=PossibleUserWarning)
            warnings.filterwarnings("ignore", message=".*(LeafSpec|configure_optimizers)")
            yield empty_folder
    except SystemExit as stop:
        # Lightning turns Ctrl-C into an exit, which would end the caller's interpreter.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise SystemExit(stop.code or 143) from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
