"""A backbone and a head as an ordinary LightningModule."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from lightning_fabric.utilities import move_data_to_device
from lightning_utilities import apply_to_collection
from torch import Tensor, nn
from torch.optim import Optimizer

from survnets.curves import Curves
from survnets.errors import SurvnetsError, unknown
from survnets.metrics import harrell_c
from survnets.nn.heads.base import Head
from survnets.nn.heads.cox import CoxHead
from survnets.nn.loaders import as_one_batch, each_row_once, inputs_and_outcome, nth_loader
from survnets.nn.micro_batches import arguments_of, in_micro_batches
from survnets.nn.optimizers import Schedule, made_optimizer, schedule_options
from survnets.nn.ranks import n_unrepeated, of_all_ranks
from survnets.outcome import Outcome, causes_of, events_of, has


class SurvivalModule(pl.LightningModule):
    """A backbone, a linear layer and a head, for your own ``Trainer`` and ``DataLoader``.

    A batch is ``(inputs, time, event)``, or a dict of ``inputs``, ``time``, ``event`` and any of
    ``entry``, ``upper`` and ``cause``. In a tuple, ``event`` may be a competing cause's number.
    Inputs that are a tuple of tensors, or a dict, are spread over the backbone's arguments.

    It logs ``train_loss`` and ``learning_rate``; and ``val_loss`` and ``val_c``, which are those of
    all validation rows together. Further loaders give ``val_c_1`` and so on. Risk sets span all
    ranks, and no row counts twice.

    Args:
        backbone: Any module that returns (rows, width).
        head: What turns outputs into a loss and into curves; by default ``CoxHead()``.
        width: That of the backbone's outputs. Without it the linear layer is lazy; DDP needs it.
        output_layer: A module in place of the linear layer.
        loss_settings: Those of the head, such as DeepHit's ``alpha`` and ``sigma``.
        optimizer: Makes the optimiser of the parameters; by default AdamW at a rate of 0.001.
        lr_scheduler: Makes a schedule of the optimiser. It steps each epoch, a cyclic one each
            batch. A dict with that function as ``scheduler`` takes Lightning's other keys.
            A ``partial`` of ``OneCycleLR`` without a length lasts for the whole fit.
        backbone_learning_rate: A rate for the backbone alone. 0 freezes it.
        micro_batch_size: The most rows that pass the backbone at once. The gradient stays exact.

    Example:
        >>> module = SurvivalModule(MyCNN(), DeepHitHead.of(y))
        >>> pl.Trainer(max_epochs=20).fit(module, training_loader, validation_loader)
        >>> module.predict_curves(test_loader).survival([12, 24])
    """

    start: Tensor
    fits_baseline = True  # whether ``Trainer.fit`` ends with ``fit_baseline``

    def __init__(
        self,
        backbone: nn.Module,
        head: Head | None = None,
        *,
        width: int | None = None,
        output_layer: nn.Module | None = None,
        loss_settings: Mapping[str, float] | None = None,
        optimizer: Callable[..., Optimizer] | None = None,
        lr_scheduler: Schedule | None = None,
        backbone_learning_rate: float | None = None,
        micro_batch_size: int | None = None,
    ) -> None:
        super().__init__()
        if micro_batch_size is not None and micro_batch_size < 1:
            raise SurvnetsError("micro_batch_size must be at least 1, or None for whole batches.")
        self.backbone, self.head = backbone, head or CoxHead()
        start = torch.tensor(self.head.start(), dtype=torch.float32)
        self.register_buffer("start", start)
        if output_layer is None:
            output_layer = nn.Linear(width, len(start)) if width else nn.LazyLinear(len(start))
        self.output_layer = output_layer
        for name in loss_settings or ():
            if not self.head.loss_settings:
                raise SurvnetsError(f"{type(self.head).__name__} takes no loss_settings.")
            if name not in self.head.loss_settings:
                raise unknown("setting of this head called", name, self.head.loss_settings)
        self.loss_settings = {**self.head.loss_settings, **(loss_settings or {})}
        self.make_optimizer = optimizer or partial(torch.optim.AdamW, lr=0.001)
        self.make_scheduler = lr_scheduler
        self.backbone_learning_rate = backbone_learning_rate
        self.micro_batch_size = micro_batch_size
        self.n_causes = len(self.head.curves(self.head.start()[:, None]).causes)
        self.fitted_head: Head | None = None
        self._training_losses: list[Tensor] = []
        self._held_out: dict[int, list[tuple[Tensor, Outcome]]] = {}  # by loader
        if backbone_learning_rate == 0:
            backbone.requires_grad_(False).eval()
        self.register_load_state_dict_post_hook(_forget_fitted_head)

    def forward(self, inputs: Any) -> Tensor:
        """The head's outputs (rows, d_out); for ``CoxHead``, the log risk."""
        return self.output_layer(self.embed(inputs)) + self.start

    def embed(self, inputs: Any) -> Tensor:
        """The backbone's outputs (rows, width)."""
        by_position, by_keyword = arguments_of(inputs)
        embedding = self.backbone(*by_position, **by_keyword)
        if embedding.ndim != 2:
            raise SurvnetsError(
                f"A backbone must return (rows, width), and this returns {tuple(embedding.shape)}. "
                "End it with a pooling layer or nn.Flatten()."
            )
        return embedding

    def loss(self, outputs: Tensor, y: Outcome) -> Tensor:
        """The head's mean loss of ``outputs`` (rows, d_out), in at least single precision."""
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        targets = [_like(target, outputs)[None] for target in self.head.targets(y)]
        settings = {
            name: outputs.new_full((1, 1, 1), value) for name, value in self.loss_settings.items()
        }
        with torch.autocast(outputs.device.type, enabled=False):
            return self.head.loss(outputs.T[None, None], targets, settings)[0, 0]

    def unpack(self, batch: Any) -> tuple[Any, Outcome]:
        """The inputs and the outcome of a batch. Override it for batches of another form."""
        return inputs_and_outcome(batch, self.n_causes)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        """The loss of the batch of all ranks together."""
        outputs, y = self._run(batch, batch_idx, self.trainer.train_dataloader)
        loss = self.loss(*of_all_ranks(outputs, y))
        self._training_losses.append(loss.detach())
        # Once an epoch, since logging costs as much as a small network's step.
        if self.trainer.is_last_batch or batch_idx + 1 == self.trainer.num_training_batches:
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            mean_loss = torch.stack(self._training_losses).mean()
            self._log({"train_loss": mean_loss, "learning_rate": rate})
        return loss

    def validation_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        """Keep the outputs, which are scored together at the end of the epoch."""
        loader = nth_loader(self.trainer.val_dataloaders, dataloader_idx)
        self._held_out.setdefault(dataloader_idx, []).append(self._run(batch, batch_idx, loader))

    def test_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        """As ``validation_step``, for ``test_loss`` and ``test_c``."""
        loader = nth_loader(self.trainer.test_dataloaders, dataloader_idx)
        self._held_out.setdefault(dataloader_idx, []).append(self._run(batch, batch_idx, loader))

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """The outputs, which ``curves`` takes. The batch needs no outcome."""
        if isinstance(batch, Mapping):
            batch = batch.get("inputs", batch)
        elif isinstance(batch, tuple | list) and not isinstance(batch[0], str):
            batch = batch[0]
        return self._outputs(batch)

    def configure_optimizers(self) -> Any:
        """The optimiser, with a group for the backbone if that has a rate of its own."""
        groups: list[dict[str, Any]] = [{"params": _trainable(self)}]
        if self.backbone_learning_rate:
            in_backbone = set(self.backbone.parameters())
            groups = [
                {"params": [weights for weights in _trainable(self) if weights not in in_backbone]},
                {"params": _trainable(self.backbone), "lr": self.backbone_learning_rate},
            ]
        optimizer = made_optimizer(self.make_optimizer, groups)
        if self.make_scheduler is None:
            return optimizer
        options = schedule_options(self.make_scheduler, optimizer, lambda: self.trainer)
        return {"optimizer": optimizer, "lr_scheduler": options}

    def fit_baseline(self, loader: Iterable[Any]) -> Self:
        """Let the head learn from the training rows what its curves need: Cox's baseline hazard.

        It belongs to the present weights. ``Trainer.fit`` calls this at its end; call it yourself
        after loading a checkpoint. Each row counts once, though the loader may drop its last batch
        or sample by weight.
        """
        loader = each_row_once(loader)
        with self._predicting():
            parts = [self._run(self._moved(batch), at, loader) for at, batch in enumerate(loader)]
        outputs, y = of_all_ranks(*_joined(parts))
        self.fitted_head = self.head.fitted(_as_columns(outputs), y)
        return self

    def curves(self, outputs: Tensor | Sequence[Tensor]) -> Curves:
        """The curves of outputs (rows, d_out), or of the list that ``Trainer.predict`` returns."""
        if self.head.needs_fitting and self.fitted_head is None:
            raise SurvnetsError(
                "These weights have no baseline hazard yet. Call fit_baseline(training_loader)."
            )
        outputs = outputs if isinstance(outputs, Tensor) else torch.cat(list(outputs))
        return (self.fitted_head or self.head).curves(_as_columns(outputs))

    def predict_curves(self, data: Any) -> Curves:
        """The curves of some rows, without a Trainer.

        Args:
            data: The backbone's inputs, as a tensor, a tuple or dict of them, or a list of texts;
                or a DataLoader, whose batches pass Lightning's batch hooks as in training.
        """
        with self._predicting():
            if (batch := as_one_batch(data)) is not None:
                return self.curves(self.predict_step(move_data_to_device(batch, self.device)))
            return self.curves([self.predict_step(self._moved(batch)) for batch in data])

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone stays in evaluation mode, so that its statistics stay too."""
        super().train(mode)
        if self.backbone_learning_rate == 0:
            self.backbone.eval()
        return self

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["head"] = self.head.state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The weights mean something only with the bins that they were trained for."""
        if "head" in checkpoint:
            self.head = self.head.with_state(checkpoint["head"])

    def on_train_epoch_start(self) -> None:
        self._training_losses, self.fitted_head = [], None

    def on_validation_epoch_end(self) -> None:
        self._log_held_out("val")

    def on_test_epoch_end(self) -> None:
        self._log_held_out("test")

    def on_train_end(self) -> None:
        if self.head.needs_fitting and self.fits_baseline:
            self.fit_baseline(self.trainer.train_dataloader or ())

    def _run(self, batch: Any, batch_idx: int, loader: Any) -> tuple[Tensor, Outcome]:
        inputs, y = self.unpack(batch)
        kept = slice(n_unrepeated(loader, batch_idx))
        return self._outputs(inputs)[kept], y[kept]

    def _outputs(self, inputs: Any) -> Tensor:
        """Floats get the type of the weights, which a Trainer sees to only in its own steps."""

        def converted(part: Tensor) -> Tensor:
            return part.to(self.start.dtype) if part.is_floating_point() else part

        inputs = apply_to_collection(inputs, Tensor, converted)
        return in_micro_batches(self, inputs, self.micro_batch_size)

    def _log_held_out(self, stage: str) -> None:
        held_out, self._held_out = self._held_out, {}
        for index, parts in held_out.items():
            outputs, y = of_all_ranks(*_joined(parts))
            scores = {"loss": self.loss(outputs, y).item()}
            if not has(y, "upper") and y["event"].any() and outputs.isfinite().all():
                scores["c"] = _concordance(self.head, self.n_causes, outputs, y)
            suffix = f"_{index}" if index else ""
            self._log({f"{stage}_{name}{suffix}": score for name, score in scores.items()})

    def _log(self, values: Mapping[str, Any]) -> None:
        # Every rank has the same values.
        self.log_dict(values, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)

    def _moved(self, batch: Any) -> Any:
        """A loader's batch as a Trainer hands it to a step, through any DataModule's hooks too."""
        return self._apply_batch_transfer_handler(self._on_before_batch_transfer(batch))

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self.modules()]
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            for module, mode in modes:
                module.training = mode


def _forget_fitted_head(module: SurvivalModule, _: Any) -> None:
    module.fitted_head = None


def _trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _like(target: np.ndarray, outputs: Tensor) -> Tensor:
    dtype = outputs.dtype if target.dtype.kind == "f" else None
    return torch.tensor(target.copy(), dtype=dtype, device=outputs.device)


def _joined(parts: Sequence[tuple[Tensor, Outcome]]) -> tuple[Tensor, Outcome]:
    return torch.cat([outputs for outputs, _ in parts]), np.concatenate([y for _, y in parts])


def _as_columns(outputs: Tensor) -> np.ndarray:
    return outputs.detach().cpu().double().numpy().T


def _concordance(head: Head, n_causes: int, outputs: Tensor, y: Outcome) -> float:
    """Harrell's C, as a mean over the causes. Any baseline hazard ranks the rows alike."""
    causes = [cause for cause in causes_of(y) if events_of(y, cause).any()]
    if len(causes) < n_causes:
        return np.nan
    columns = _as_columns(outputs)
    curves = head.fitted(columns, y).curves(columns)
    times = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
    scores = [harrell_c(y, curves.of_cause(cause).risk(times), cause=cause) for cause in causes]
    return float(np.mean(scores))
