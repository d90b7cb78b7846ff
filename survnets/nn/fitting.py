"""Training one ``SurvivalModule`` for a model, with a Trainer that is made of its settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from survnets.errors import SurvnetsError, unknown
from survnets.nn.architecture import Weights, weights_of
from survnets.nn.averaging import RunningAverage
from survnets.nn.device import torch_threads
from survnets.nn.epochs import EpochKeeper
from survnets.nn.examples import Batches, Examples, loader_of
from survnets.nn.module import SurvivalModule
from survnets.nn.quiet import outside_any_cluster, quiet_lightning
from survnets.nn.ranks import on_ranks, rank_and_count
from survnets.outcome import Bools
from survnets.settings import TRAINER_SETTINGS

_DDP_NAMES = ("auto", "ddp", "ddp_spawn", "ddp_fork", "ddp_notebook")


@dataclass(frozen=True)
class Trained:
    """A network's best weights, and its losses by epoch as (training, held out)."""

    weights: Weights
    losses: list[tuple[float, float]]
    best_epoch: int
    has_diverged: bool


@dataclass(frozen=True)
class Fit:
    """One network's training.

    Attributes:
        module, examples: What is trained, and on what. Each layer keeps the mode that it has.
        held_out: The rows on which it stops.
        trainer: The arguments of Lightning's Trainer.
        averaged_epochs: How far back the weights are averaged; 0 is not at all.
        checkpoint: Where it saves each epoch, and from where it goes on if that exists; or None.
    """

    module: SurvivalModule
    examples: Examples
    held_out: Bools
    seed: int
    batch_size: int
    patience: int
    num_workers: int
    trainer: Mapping[str, Any]
    averaged_epochs: int
    checkpoint: Path | None

    def run(self) -> Trained:
        """Train in this process, which may be one rank of several."""
        ranks = rank_and_count()
        training = Batches(np.flatnonzero(~self.held_out), self.batch_size, self.seed, *ranks)
        validation = Batches(np.flatnonzero(self.held_out), self.batch_size, None, *ranks)
        keeper = EpochKeeper(self.seed, self.patience, self.checkpoint)
        resumed = self.checkpoint if self.checkpoint and self.checkpoint.exists() else None
        with quiet_lightning() as empty_folder:
            trainer = self._trainer(keeper, empty_folder)
            try:
                trainer.fit(
                    self.module,
                    loader_of(self.examples, training, self.num_workers),
                    loader_of(self.examples, validation, self.num_workers),
                    ckpt_path=resumed,
                    weights_only=True,
                )
            except MisconfigurationException as error:
                raise SurvnetsError(f"Lightning refuses these settings: {error}") from None
        self.module.float().cpu().load_state_dict(keeper.best_state or self.module.state_dict())
        return Trained(
            weights=weights_of(self.module),
            losses=keeper.losses,
            best_epoch=keeper.best_epoch,
            has_diverged=keeper.has_diverged,
        )

    def _trainer(self, keeper: EpochKeeper, empty_folder: str) -> pl.Trainer:
        given = dict(self.trainer)
        callbacks = _listed(given.pop("callbacks", None))
        if self.averaged_epochs:
            callbacks.insert(0, RunningAverage(self.averaged_epochs))
        options = {
            "devices": 1,
            "logger": False,
            "enable_checkpointing": any(isinstance(added, Checkpoint) for added in callbacks),
            "enable_progress_bar": any(isinstance(added, ProgressBar) for added in callbacks),
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "limit_val_batches": None if self.held_out.any() else 0,
            "use_distributed_sampler": False,  # Batches shares the rows out, and repeats none
            "plugins": outside_any_cluster(_listed(given.pop("plugins", None))),
            **given,
        }
        writes_files = options["logger"] or options["enable_checkpointing"]
        if not writes_files:  # what the user asks to be written must stay
            options.setdefault("default_root_dir", empty_folder)
        if rank_and_count()[1] > 1 and options.get("strategy", "auto") in _DDP_NAMES:
            options["strategy"] = "ddp_find_unused_parameters_true"  # as where an input is absent
        try:
            return pl.Trainer(callbacks=[keeper, *callbacks], **options)
        except (TypeError, ValueError, MisconfigurationException) as error:
            raise SurvnetsError(f"Lightning's Trainer refuses these settings: {error}") from None


def _listed(argument: Any) -> list[Any]:
    """An argument of the Trainer that may be None, one item or several."""
    if argument is None:
        return []
    return list(argument) if isinstance(argument, Sequence) else [argument]


def require_trainer_keys(keys: Iterable[str]) -> None:
    """Refuse a key that Lightning's Trainer does not take, or that a model's fit cannot."""
    known = [*signature(pl.Trainer).parameters, *TRAINER_SETTINGS]
    for key in keys:
        if key not in known:
            raise unknown("key of trainer called", key, known)
        if key in ("num_nodes", "use_distributed_sampler"):
            raise SurvnetsError(
                f"A model trains on one machine, with a sampler of its own. Leave trainer.{key} "
                "out, or train a SurvivalModule with your own Trainer."
            )
        if key == "overfit_batches":
            raise SurvnetsError(
                "trainer.overfit_batches would replace the model's own sampler. To fit a few rows "
                "by heart, give it just those, with inner_folds=1; for a short trial, set "
                "trainer.limit_train_batches."
            )


def count_ranks(trainer: Mapping[str, Any]) -> int:
    """How many processes the Trainer's ``devices`` ask for."""
    devices = trainer.get("devices", 1)
    if devices in ("auto", -1, "-1"):
        return torch.cuda.device_count() if trainer["accelerator"] == "cuda" else 1
    if isinstance(devices, str) and "," in devices:
        devices = devices.strip(",").split(",")
    count = str(len(devices) if isinstance(devices, list | tuple) else devices)
    if not count.isdecimal() or int(count) == 0:
        raise SurvnetsError(
            f"trainer.devices cannot be {devices!r}. Give a number from 1, a list of GPUs or auto."
        )
    return int(count)


def run_fits(fits: Sequence[Fit]) -> list[Trained]:
    """Train each network in turn: here, or on the ranks that their Trainer asks for."""
    trainer, n_threads = fits[0].trainer, torch.get_num_threads()

    def work() -> list[Trained]:
        with torch_threads(n_threads):
            return [fit.run() for fit in fits]

    n_ranks = count_ranks(trainer)
    if n_ranks == 1 and "ddp" not in str(trainer.get("strategy", "")).lower():
        return work()
    for fit in fits:
        if min(fit.batch_size, fit.held_out.sum() or n_ranks) < n_ranks:
            raise SurvnetsError(
                f"A batch and the held-out part each need a row for each of the {n_ranks} devices. "
                "Raise batch_size, or use fewer."
            )
    return on_ranks(work, n_ranks, "nccl" if trainer["accelerator"] == "cuda" else "gloo")
