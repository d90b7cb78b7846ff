"""A backbone and a head as an ordinary LightningModule."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from survnets.curves import Curves
from survnets.errors import SurvnetsError, unknown
from survnets.metrics import harrell_c
from survnets.nn.heads.base import Head
from survnets.nn.heads.cox import CoxHead
from survnets.nn.micro_batches import arguments_of, in_micro_batches
from survnets.nn.ranks import n_unrepeated, of_all_ranks
from survnets.outcome import Outcome, causes_of, events_of, has, make_outcome

_BY_STEP = (lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)
_OUTCOME_KEYS = ("time", "event", "entry", "upper", "cause")


class SurvivalModule(pl.LightningModule):
    """A backbone, a linear layer and a head, for your own ``Trainer`` and ``DataLoader``.

    A batch is ``(inputs, time, event)``, or a dict of ``inputs``, ``time``, ``event`` and any of
    ``entry``, ``upper`` and ``cause``. In a tuple, ``event`` may be a competing cause's number.
    Inputs that are a tuple of tensors, or a dict, are spread over the backbone's arguments.

    It logs ``train_loss`` and ``learning_rate``; and ``val_loss`` and ``val_c``, which are those of
    all validation rows together. Risk sets span all ranks, and no row counts twice.

    Args:
        backbone: Any module that returns (rows, width).
        head: What turns outputs into a loss and into curves; by default ``CoxHead()``.
        width: That of the backbone's outputs. Without it the linear layer is lazy; DDP needs it.
        output_layer: A module in place of the linear layer.
        loss_settings: Those of the head, such as DeepHit's ``alpha`` and ``sigma``.
        optimizer: Makes the optimiser of the parameters; by default AdamW at a rate of 0.001.
        lr_scheduler: Makes a schedule of the optimiser. It steps each epoch, a cyclic one each
            batch. A dict with that function as ``scheduler`` takes Lightning's other keys.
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
        lr_scheduler: Callable[..., Any] | Mapping[str, Any] | None = None,
        backbone_learning_rate: float | None = None,
        micro_batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head or CoxHead()
        start = torch.tensor(self.head.start(), dtype=torch.float32)
        self.register_buffer("start", start)
        if output_layer is None:
            output_layer = nn.Linear(width, len(start)) if width else nn.LazyLinear(len(start))
        self.output_layer = output_layer
        for name in loss_settings or ():
            if self.head.loss_settings and name not in self.head.loss_settings:
                raise unknown("setting of this head called", name, self.head.loss_settings)
        self.loss_settings = {**self.head.loss_settings, **(loss_settings or {})}
        self.make_optimizer = optimizer or partial(torch.optim.AdamW, lr=0.001)
        self.make_scheduler = lr_scheduler
        self.backbone_learning_rate, self.micro_batch_size = (
            backbone_learning_rate,
            micro_batch_size,
        )
        self.n_causes = len(self.head.curves(self.head.start()[:, None]).causes)
        self.fitted_head: Head | None = None
        self._training_losses: list[Tensor] = []
        self._held_out: list[tuple[Tensor, Outcome]] = []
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
        settings = {name: outputs.new_full((1, 1, 1), v) for name, v in self.loss_settings.items()}
        with torch.autocast(outputs.device.type, enabled=False):
            return self.head.loss(outputs.T[None, None], targets, settings)[0, 0]

    def unpack(self, batch: Any) -> tuple[Any, Outcome]:
        """The inputs and the outcome of a batch. Override it for batches of another form."""
        if isinstance(batch, Mapping) and batch.keys() >= {"inputs", "time", "event"}:
            parts = {key: _numbers(batch[key]) for key in _OUTCOME_KEYS if key in batch}
            return batch["inputs"], make_outcome(**parts)
        if isinstance(batch, Sequence) and len(batch) == 2 and isinstance(batch[1], np.ndarray):
            return batch[0], batch[1]
        if not isinstance(batch, Sequence) or len(batch) != 3:
            raise SurvnetsError(
                "A batch must be (inputs, time, event), or a dict with those keys. For another "
                "form, override SurvivalModule.unpack."
            )
        time, event = _numbers(batch[1]), _numbers(batch[2])
        if self.n_causes > 1:
            return batch[0], make_outcome(time, event > 0, cause=event)
        return batch[0], make_outcome(time, event)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        """The loss of the batch of all ranks together."""
        loss = self.loss(*of_all_ranks(*self._run(batch, batch_idx, self.trainer.train_dataloader)))
        self._training_losses.append(loss.detach())
        # Once an epoch, since logging costs as much as a small network's step.
        if self.trainer.is_last_batch or batch_idx + 1 == self.trainer.num_training_batches:
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            self._log(
                {"train_loss": torch.stack(self._training_losses).mean(), "learning_rate": rate}
            )
        return loss

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        """Keep the outputs, which are scored together at the end of the epoch."""
        self._held_out.append(self._run(batch, batch_idx, self.trainer.val_dataloaders))

    def test_step(self, batch: Any, batch_idx: int) -> None:
        """As ``validation_step``, for ``test_loss`` and ``test_c``."""
        self._held_out.append(self._run(batch, batch_idx, self.trainer.test_dataloaders))

    def predict_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        """The outputs, which ``curves`` takes. The batch needs no outcome."""
        if isinstance(batch, Mapping):
            batch = batch.get("inputs", batch)
        elif isinstance(batch, tuple | list) and not isinstance(batch[0], str):
            batch = batch[0]
        return in_micro_batches(self, batch, self.micro_batch_size)

    def configure_optimizers(self) -> Any:
        """The optimiser, with a group for the backbone if that has a rate of its own."""
        groups: list[dict[str, Any]] = [{"params": _trainable(self)}]
        if self.backbone_learning_rate:
            groups = [
                {"params": _trainable(self.output_layer)},
                {"params": _trainable(self.backbone), "lr": self.backbone_learning_rate},
            ]
        optimizer = self.make_optimizer(groups)
        if (schedule := self.make_scheduler) is None:
            return optimizer
        options: dict[str, Any] = {"scheduler": schedule}
        if isinstance(schedule, Mapping):
            options = dict(schedule)
        scheduler = options["scheduler"] = options["scheduler"](optimizer)
        options.setdefault("interval", "step" if isinstance(scheduler, _BY_STEP) else "epoch")
        return {"optimizer": optimizer, "lr_scheduler": {"monitor": "val_loss", **options}}

    def fit_baseline(self, loader: Iterable[Any]) -> Self:
        """Let the head learn from the training rows what its curves need: Cox's baseline hazard.

        It belongs to the present weights. ``Trainer.fit`` calls this at its end; call it yourself
        after loading a checkpoint.
        """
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
        """The curves of a tensor of inputs, or of all batches of a DataLoader."""
        with self._predicting():
            batches = [data] if isinstance(data, Tensor) else data
            return self.curves([self.predict_step(self._moved(batch)) for batch in batches])

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone stays in evaluation mode, so that its statistics stay too."""
        super().train(mode)
        if self.backbone_learning_rate == 0:
            self.backbone.eval()
        return self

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
        outputs = in_micro_batches(self, inputs, self.micro_batch_size)
        kept = slice(n_unrepeated(loader, batch_idx))
        return outputs[kept], y[kept]

    def _log_held_out(self, stage: str) -> None:
        outputs, y = of_all_ranks(*_joined(self._held_out))
        self._held_out = []
        scores = {f"{stage}_loss": self.loss(outputs, y).item()}
        if not has(y, "upper") and y["event"].any() and outputs.isfinite().all():
            scores[f"{stage}_c"] = _concordance(self.head, self.n_causes, outputs, y)
        self._log(scores)

    def _log(self, values: Mapping[str, Any]) -> None:
        # Every rank has the same values.
        self.log_dict(values, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)

    def _moved(self, batch: Any) -> Any:
        return self.transfer_batch_to_device(batch, self.device, 0)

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


def _numbers(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().double().numpy().reshape(len(values))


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
