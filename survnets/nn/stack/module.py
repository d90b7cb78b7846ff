"""The stack's LightningModule: every setting of one shape, each with all its members."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from survnets.nn.heads.base import Head
from survnets.nn.stack.batches import Batch, Batches
from survnets.nn.stack.network import Network
from survnets.nn.stack.objectives.choice import objective_of
from survnets.nn.stack.optimizer import StackedAdamW
from survnets.nn.stack.passes import Passes, passes_of


@dataclass(eq=False)
class Progress:
    """One setting's losses by epoch, as (training, held out), and its members at their best."""

    weights: Tensor
    moments: Tensor
    losses: list[tuple[float, float]] = field(default_factory=list)
    best_epoch: int = 0
    has_diverged: bool = False
    is_pruned: bool = False


class Stack(pl.LightningModule):
    """Each of the ``settings`` has a learning_rate, weight_decay, dropout and the head's own.

    A setting's members stop together, once their pooled held-out loss has not improved for
    ``patience`` epochs. It then leaves the stack, as does one whose loss is not finite.
    """

    def __init__(
        self,
        network: Network,
        head: Head,
        batches: Batches,
        settings: Sequence[Mapping[str, float]],
        patience: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.head, self.batches, self.patience = network, head, batches, patience

        def tensor(values: Any) -> Tensor:
            return torch.tensor(np.asarray(values), dtype=torch.float32, device=batches.device)

        rngs = [np.random.default_rng([batches.seed, 2, member.key]) for member in batches.members]
        weights = tensor([network.initial_weights(rng) for rng in rngs])
        moments = tensor([network.initial_moments() for _ in rngs])
        self.weights = nn.Parameter(weights.repeat(len(settings), 1, 1))
        self.moments = moments.repeat(len(settings), 1, 1, 1)
        self.start = tensor(head.start())[:, None]
        self.settings = {
            name: tensor([setting[name] for setting in settings]).view(-1, 1, 1)
            for name in settings[0]
        }
        self.optimizer = StackedAdamW(
            self.weights, self.settings["learning_rate"], self.settings["weight_decay"]
        )
        self.objective = objective_of(head, len(batches.targets), self.settings)
        self.held_out = [
            batches.take(rows, self.objective.prepare) for _, rows in batches.validation
        ]
        self.progress = [Progress(weights, moments) for _ in settings]
        self.running = list(self.progress)
        self.epoch = 0  # a Trainer that goes on with this stack counts from 0 again

    def configure_optimizers(self) -> None:
        """None that Lightning could drive: the weights change shape as settings leave."""

    def training_step(self, _: Any) -> None:
        """A whole epoch, since Lightning's hooks around a step cost a third of a small step."""
        passes = passes_of(self.network, self.weights, self.moments)
        passes.set_dropout(self.settings["dropout"])
        steps = self.batches.of_epoch(self.epoch, self.objective.prepare)
        losses = [self.descend(passes, *step) for step in steps]
        self.training_loss = torch.stack(losses).mean(dim=(0, 2))

    def descend(self, passes: Passes, batch: Batch, noise: Tensor) -> Tensor:
        """Take one step, and give the loss before it."""
        output = passes.forward(batch.x, noise) + self.start
        loss, by_output = self.objective.loss_and_gradient(output, batch.targets)
        self.optimizer.step(self.weights, passes.backward(by_output))
        return loss

    @torch.no_grad()
    def epoch_losses(self) -> Tensor:
        """Each setting's mean training loss and pooled held-out loss, as (setting, 2)."""
        total, n_rows = torch.zeros_like(self.training_loss), 0
        for (members, rows), batch in zip(self.batches.validation, self.held_out, strict=True):
            state = (part.index_select(1, members) for part in (self.weights, self.moments))
            output = passes_of(self.network, *state).evaluate(batch.x) + self.start
            loss = self.objective.loss(output, batch.targets)
            total += loss.sum(1) * rows.shape[1]
            n_rows += rows.numel()
        return torch.stack([self.training_loss, total / n_rows], dim=1)

    def on_train_epoch_end(self) -> None:
        epoch, is_validated = self.epoch, bool(self.batches.validation)
        losses = self.epoch_losses().tolist()  # the one wait for the device in an epoch
        kept = []
        for index, progress in enumerate(self.running):
            training, held_out = losses[index]
            progress.losses.append((training, held_out))
            progress.has_diverged = not np.isfinite(training + (held_out if is_validated else 0))
            if epoch == 0 or not is_validated or held_out < progress.losses[progress.best_epoch][1]:
                progress.best_epoch = epoch
                progress.weights = self.weights[index].detach().clone()
                progress.moments = self.moments[index].clone()
            if not progress.has_diverged and epoch - progress.best_epoch < self.patience:
                kept.append(index)
        self.epoch += 1
        self.trainer.should_stop = not kept
        if len(kept) < len(self.running):
            self.narrow(kept)

    def prune(self, behind: Sequence[Progress]) -> None:
        """Stop those of these settings that are still running here."""
        for progress in self.running:
            progress.is_pruned = progress in behind
        self.narrow([at for at, progress in enumerate(self.running) if not progress.is_pruned])

    def narrow(self, kept: list[int]) -> None:
        """Go on with only the running settings at these positions."""
        index = torch.tensor(kept, dtype=torch.long, device=self.batches.device)
        self.running = [self.running[position] for position in kept]
        self.weights, self.moments = nn.Parameter(self.weights.detach()[index]), self.moments[index]
        self.optimizer.narrow(index)
        self.settings = {name: values[index] for name, values in self.settings.items()}
        self.objective = objective_of(self.head, len(self.batches.targets), self.settings)
