"""A running average of the weights, which is steadier than those of any one step."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor


class RunningAverage(pl.Callback):
    """Between epochs the module holds the average, so it is what is validated, kept and saved.

    Args:
        n_epochs: About how far back the average reaches.
    """

    def __init__(self, n_epochs: float) -> None:
        self.n_epochs = n_epochs
        self.aside: list[Tensor] = []  # within an epoch the average, and else the last step's

    def state_dict(self) -> dict[str, Any]:
        return {"aside": self.aside}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.aside = state_dict["aside"]

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.aside = self.aside or [weights.detach().clone() for weights in pl_module.parameters()]
        self._swap(pl_module)

    @torch.no_grad()
    def on_train_batch_end(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, *results: Any
    ) -> None:
        n_steps = min(trainer.global_step, self.n_epochs * trainer.num_training_batches)
        for average, weights in zip(self.aside, pl_module.parameters(), strict=True):
            average.lerp_(weights, 1 / max(n_steps, 1))
        *_, batch_index = results
        if batch_index + 1 == trainer.num_training_batches:
            self._swap(pl_module)

    @torch.no_grad()
    def _swap(self, module: pl.LightningModule) -> None:
        for index, weights in enumerate(module.parameters()):
            held = weights.detach().clone()
            weights.copy_(self.aside[index])
            self.aside[index] = held
