"""Fitting a neural model member by member, each as an ordinary LightningModule."""

import hashlib
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from pytorch_lightning.callbacks import Callback, Checkpoint, ProgressBar

from survnets.data.cohort import Cohort
from survnets.data.inputs import TABLE, input_forms
from survnets.errors import SurvnetsError
from survnets.identity import identity_of
from survnets.models.fits import out_of_fold
from survnets.models.module_ensemble import ModuleEnsemble, outputs_of
from survnets.models.network_parts import by_input
from survnets.models.stack_engine import DivergenceError, NetworkFit, branched, usual_batch_size
from survnets.nn.architecture import Architecture, load_weights, own_backbones, weights_of
from survnets.nn.backbones.body import Body, body_of, collate, measure_width
from survnets.nn.backbones.frozen import keep_frozen_layers
from survnets.nn.backbones.lone_rows import allow_lone_rows
from survnets.nn.device import choose_device
from survnets.nn.examples import Examples, cells_of
from survnets.nn.fitting import Fit, Trained, run_fits
from survnets.nn.heads.base import Head
from survnets.nn.inference import branch_outputs
from survnets.nn.module import SurvivalModule
from survnets.nn.randomness import keeping_generators, seed_generators
from survnets.outcome import Bools, Floats
from survnets.targets import instantiate
from survnets.workspace import current_workspace

_BACKBONE_BATCH_SIZE = 64
_AVERAGED_EPOCHS = 4
_ROWS_FOR_A_SCALE = 64
_SEQUENCES_FOR_A_SCALE = 2000
_FEWEST_ABSENT = 20  # rows without an input, from which to learn what its absence means


@dataclass(frozen=True)
class ModuleTraining:
    """One fit of a neural model.

    Attributes:
        model: The model, with its defaults filled in.
        given: The model as the user set it.
        x: The cohort's encoded table.
        held_out: For each member, the rows on which it stops.
        start: For fine-tuning, the members to start from.
    """

    model: Any
    given: Any
    cohort: Cohort
    x: Floats
    head: Head
    held_out: Bools
    start: ModuleEnsemble | None

    def run(self) -> NetworkFit:
        """Train every member. The caller's random numbers are left as they were."""
        with keeping_generators(with_gpus=True):
            networks = [self._network(member) for member in range(len(self.held_out))]
            fits = [self._fit(member, *network) for member, network in enumerate(networks)]
            results = run_fits(fits)
        weights, heads, curves = [], [], []
        for fit, trained in zip(fits, results, strict=True):
            if trained.has_diverged:
                raise DivergenceError(len(trained.losses))
            module = self._finished(fit, trained)
            by_row = outputs_of(module, self._examples, self.model.micro_batch_size)
            outputs, rows = by_row.cpu().double().numpy().T, ~fit.held_out
            heads.append(self.head.fitted(outputs[:, rows], self.cohort.y[rows]))
            curves.append(heads[-1].curves(outputs))
            weights.append(weights_of(module.cpu()))
        # A rerun with changed code must train anew. A run's folder outlasts one fit of a search.
        if current_workspace() is None:
            for checkpoint in filter(None, (fit.checkpoint for fit in fits)):
                checkpoint.unlink(missing_ok=True)
        # Members stop apart, so an epoch's losses are the mean of those that reached it.
        losses = pd.concat(pd.DataFrame(trained.losses) for trained in results).groupby(level=0)
        return NetworkFit(
            ensemble=ModuleEnsemble(networks[0][0], weights, heads),
            losses=losses.mean().to_numpy(),
            best_epoch=1 + int(np.median([trained.best_epoch for trained in results])),
            held_out=out_of_fold(curves, self.held_out),
        )

    @cached_property
    def _examples(self) -> Examples:
        X, forms = self.cohort.X, input_forms(self.cohort.X)
        augment = by_input(instantiate(self.model.augment), forms, "augment")
        if TABLE in augment:
            raise SurvnetsError("augment changes images, arrays, bags or texts, and X has none.")
        return Examples(self.x, {name: cells_of(X[name]) for name in forms}, self.cohort.y, augment)

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.model.accelerator)

    def _seed(self, member: int) -> int:
        return int(np.random.SeedSequence([self.model.draw_seed(), member]).generate_state(1)[0])

    def _network(self, member: int) -> tuple[Architecture, Body]:
        """A member's network before training, with each layer in the mode in which it trains."""
        seed_generators(self._seed(member))
        given = by_input(instantiate(self.model.backbone), input_forms(self.cohort.X), "backbone")
        architecture, body = self._around(given, member)
        body.train()
        for name, backbone in given.items():
            keep_frozen_layers(backbone, body.backbone_of(name))
        return architecture, body

    def _around(
        self, given: Mapping[str, torch.nn.Module], member: int
    ) -> tuple[Architecture, Body]:
        model, forms = self.model, input_forms(self.cohort.X)
        if self.start is not None:
            members = self.start.modules(given, {})
            return self.start.architecture, body_of(members[member % len(members)])
        backbones, widths = own_backbones(forms, given), {}
        rows = np.random.default_rng(self._seed(member)).permutation(
            np.flatnonzero(~self.held_out[member])
        )
        for name, backbone in backbones.items():
            if name == TABLE:
                widths[name] = measure_width(backbone, [self._examples.table[:2]], "the table")
                continue
            cells = [cell for row in rows if (cell := self._examples.inputs[name][row])]
            cells = cells or [cell for cell in self._examples.inputs[name] if cell]
            is_sequence = forms[name].kind == "sequence"
            n_rows = _SEQUENCES_FOR_A_SCALE if is_sequence else _ROWS_FOR_A_SCALE
            sample = cells[: min(n_rows, max(self._examples.rows_at_a_time, 2))]
            items = [self._examples.items(name, [cell])[0] for cell in sample]
            if name not in given or is_sequence:
                backbone.learn_scale(items)  # type: ignore[operator]
            arguments = collate(items[:2], forms[name], self._examples.table)
            widths[name] = measure_width(backbone, arguments, f"'{name}'")
        d_hidden, n_branches = branched(model.hidden_layer_sizes, self.head)
        architecture = Architecture(
            d_table=self.x.shape[1],
            inputs=forms,
            widths=widths,
            d_hidden=d_hidden,
            activation=model.activation,
            batch_norm=model.batch_norm,
            dropout=model.dropout,
            # Beside inputs, and without layers, the features reach the head as they are already.
            linear_skip=model.linear_skip and bool(d_hidden or not forms) and self.x.size > 0,
            n_branches=n_branches,
        )
        return architecture, architecture.body(backbones)

    def _fit(self, member: int, architecture: Architecture, body: Body) -> Fit:
        model, examples = self.model, self._examples
        trainer = instantiate(dict(model.trainer or {}))
        if trainer.get("callbacks"):
            is_last = member == len(self.held_out) - 1
            trainer["callbacks"] = _fresh_callbacks(trainer["callbacks"], is_last)
        allow_lone_rows(body)
        module = SurvivalModule(
            body,
            self.head,
            output_layer=architecture.output_layer(self.head),
            optimizer=self._optimizer(trainer),
            lr_scheduler=_as_function(model.lr_scheduler),
            backbone_learning_rate=model.backbone_learning_rate,
            micro_batch_size=model.micro_batch_size or examples.rows_at_a_time,
        )
        module.loss_settings.update(model.loss_settings)
        module.fits_baseline = False  # that is done for the best epoch's weights
        users_parts = (model.backbone, model.optimizer, model.start_from)
        is_built_in = all(part is None for part in users_parts)
        usual = _BACKBONE_BATCH_SIZE if architecture.widths else usual_batch_size(len(examples))
        trainer |= {"accelerator": self._device.type, "max_epochs": model.max_epochs}
        return Fit(
            module=module,
            examples=examples,
            held_out=self.held_out[member],
            seed=self._seed(member),
            batch_size=model.batch_size or usual,
            patience=model.patience,
            num_workers=model.num_workers,
            trainer=trainer,
            averaged_epochs=_AVERAGED_EPOCHS if is_built_in and architecture.inputs else 0,
            checkpoint=self._checkpoint(member, module, trainer.get("default_root_dir")),
        )

    def _optimizer(self, trainer: Mapping[str, Any]) -> Callable[..., torch.optim.Optimizer]:
        """A rate or a decay that the model is given outranks that of its ``optimizer``."""
        model, given = self.model, self.given
        if model.optimizer is None:
            return partial(
                torch.optim.AdamW,
                lr=model.learning_rate,
                weight_decay=model.weight_decay,
                fused="precision" not in trainer,  # mixed precision could then not clip
            )
        make = _as_function(model.optimizer)
        options = {"lr": given.learning_rate, "weight_decay": given.weight_decay}
        return partial(make, **{name: v for name, v in options.items() if v is not None})

    def _checkpoint(
        self, member: int, module: SurvivalModule, root: str | Path | None
    ) -> Path | None:
        """A file whose name follows from the settings, the first weights and the rows."""
        folder = current_workspace() or root
        if folder is None:
            return None
        trainer = _bearing_on_training(self.given.trainer or {})
        settings = self.given.settings_key(without=["trainer"]) + identity_of(trainer)
        rows = self.cohort.fingerprint([self.held_out[member]])
        weights = joblib.hash(weights_of(module))
        digest = hashlib.sha256(f"{settings} {weights} {rows} {member}".encode()).hexdigest()
        return Path(folder, f"{digest[:16]}.ckpt").absolute()

    def _finished(self, fit: Fit, trained: Trained) -> SurvivalModule:
        """Where training hardly saw an input lacking, the mean patient's stands in for it."""
        module = fit.module
        load_weights(module, trained.weights)
        body = body_of(module.to(self._device).eval())
        for name, cells in self._examples.inputs.items():
            is_present = np.array([cell is not None for cell in cells])
            rows = is_present & ~fit.held_out
            if np.count_nonzero(~is_present & ~fit.held_out) < _FEWEST_ABSENT and rows.any():
                sample = [cells[row] for row in np.flatnonzero(rows)[:: rows.sum() // 200 + 1]]
                few = Examples(np.empty((len(sample), 0)), {name: sample})
                outputs = branch_outputs(body, few, name, self.model.micro_batch_size)
                body.branch(name).absent.data.copy_(outputs.mean(0))
        return module


def _bearing_on_training(trainer: Mapping[str, Any]) -> dict[str, Any]:
    """``trainer`` less what only watches a fit, since the fit that was stopped has changed that."""
    callbacks = trainer.get("callbacks") or []
    acting = [
        callback
        for callback in (callbacks if isinstance(callbacks, list | tuple) else [callbacks])
        if not isinstance(callback, Checkpoint | ProgressBar)
    ]
    return {**trainer, "callbacks": acting, "logger": None, "profiler": None}


def _fresh_callbacks(callbacks: Any, is_last_member: bool) -> list[Callback]:
    """The callbacks for one member. The last has the user's very objects, to be read afterwards.

    One with a state is always copied, or ``EarlyStopping`` would stop a second fit by the best loss
    of the first. That of a ``ModelCheckpoint`` does not bear on training.
    """
    fresh = []
    for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
        if not isinstance(callback, Callback):
            raise SurvnetsError(
                f"trainer's callbacks must be pytorch_lightning's, and {callback!r} is none. Make "
                "them with brackets, and import them from pytorch_lightning, not lightning.pytorch."
            )
        has_state = bool(callback.state_dict()) and not isinstance(callback, Checkpoint)
        fresh.append(callback if is_last_member and not has_state else deepcopy(callback))
    return fresh


def _as_function(setting: Any) -> Any:
    """An optimiser or a schedule waits for its first argument, so its section is partial."""
    return instantiate(setting, as_partial=True)
