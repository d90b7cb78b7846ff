"""What a model's fit does between epochs: seeding, early stopping and checkpoints."""

from dataclasses import dataclass, field
from math import inf, isfinite, isnan, nan
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from survnets.nn.randomness import seed_generators
from survnets.workspace import tell_of_epoch

_LOGGED = ("train_loss", "val_loss", "val_c", "learning_rate")


@dataclass(eq=False)
class EpochKeeper(pl.Callback):
    """Keeps the best weights, stops when they no longer improve, and saves after each epoch.

    Attributes:
        seed: Each epoch's random numbers follow from it, so a resumed fit ends as an unbroken one.
        patience: The epochs to wait for a lower held-out loss.
        checkpoint: The file to save to, beside which each epoch is told of; or None.
    """

    seed: int
    patience: int
    checkpoint: Path | None
    losses: list[tuple[float, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_loss: float = inf
    best_state: dict[str, Tensor] = field(default_factory=dict)
    has_diverged: bool = False

    @property
    def is_done(self) -> bool:
        """Whether the fit has diverged, or its patience has run out."""
        return self.has_diverged or len(self.losses) - 1 - self.best_epoch >= self.patience

    def state_dict(self) -> dict[str, Any]:
        kept = ("losses", "best_epoch", "best_loss", "best_state", "has_diverged")
        return {name: getattr(self, name) for name in kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trainer.should_stop |= self.is_done

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        seeds = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        seed = int(seeds.generate_state(1)[0])
        seed_generators(seed)
        torch.cuda.manual_seed_all(seed)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        logged = {name: float(trainer.callback_metrics.get(name, nan)) for name in _LOGGED}
        held_out, epoch = logged["val_loss"], len(self.losses)
        self.losses.append((logged["train_loss"], held_out))
        # A loss that was not logged, as without held-out rows, is no sign of divergence.
        losses = [trainer.callback_metrics.get(name, 0) for name in ("train_loss", "val_loss")]
        self.has_diverged = not isfinite(float(sum(losses)))
        if isnan(held_out) or held_out < self.best_loss:
            self.best_epoch = epoch
            self.best_loss = inf if isnan(held_out) else held_out
            state = pl_module.state_dict().items()
            self.best_state = {name: values.detach().to("cpu", copy=True) for name, values in state}
        trainer.should_stop |= self.is_done
        if self.checkpoint is not None:
            trainer.save_checkpoint(self.checkpoint, weights_only=False)
            if trainer.is_global_zero:
                about = {"network": self.checkpoint.stem, "epoch": epoch + 1}
                tell_of_epoch(self.checkpoint.parent, about | logged)
