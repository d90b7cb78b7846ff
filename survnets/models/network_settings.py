"""The settings of a neural model, their defaults and their checks."""

from collections.abc import Mapping
from copy import copy
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from sklearn.base import clone

from survnets.config import not_in_trainer
from survnets.data.inputs import input_forms
from survnets.errors import SurvnetsError
from survnets.models.network_parts import (
    Unsaved,
    by_input,
    is_backbone,
    leaves_open,
    stored_backbone,
    stored_setting,
)
from survnets.models.reduced import ReducingModel
from survnets.models.sizes import MOST_WEIGHTS, Count, Layers, Pieces
from survnets.nn.backbones.copies import copy_of
from survnets.nn.device import Accelerator
from survnets.nn.stack.network import Activation
from survnets.settings import TRAINER_SETTINGS, Jobs, PathName, Seed
from survnets.targets import is_target

EmbeddingPieces = Pieces | Literal["auto"] | None

_MANY_ROWS = 40_000  # from which further members add next to nothing

CODE_OF_TRAINING = ("optimizer", "lr_scheduler", "trainer", "augment")
OF_THE_LAYERS = (
    "hidden_layer_sizes",
    "activation",
    "batch_norm",
    "dropout",
    "linear_skip",
    "embedding_pieces",
)
_OF_THE_OPTIMIZER = {"learning_rate": "lr", "weight_decay": "weight_decay"}  # by its names for them
_EXAMPLES = {
    "optimizer": "partial(torch.optim.SGD, lr=0.01)",
    "lr_scheduler": "partial(StepLR, step_size=10)",
    "augment": "lambda image: image.flip(-1)",
}


class NetworkSettings(ReducingModel):
    """The part of ``NeuralModel`` that holds its settings, which are described there."""

    hidden_layer_sizes: Layers | None = None
    activation: Activation = "silu"
    batch_norm: bool = False
    embedding_pieces: EmbeddingPieces = None
    linear_skip: bool = False
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat | None = None
    batch_size: Annotated[int, Field(ge=2)] | None = None
    max_epochs: PositiveInt = 300
    patience: PositiveInt = 15
    inner_folds: Count | None = None
    n_seeds: Count = 1
    accelerator: Accelerator = "auto"
    n_jobs: Jobs = 1
    random_state: Seed | None = 0
    backbone: Any = None
    start_from: PathName | None = None
    backbone_learning_rate: NonNegativeFloat | None = None
    optimizer: Any = None
    lr_scheduler: Any = None
    trainer: Any = None
    micro_batch_size: PositiveInt | None = None
    augment: Any = None
    num_workers: Annotated[int, Field(ge=0, le=256)] = 0

    takes_inputs: ClassVar[bool] = True
    unbuilt: ClassVar[tuple[str, ...]] = ("backbone", *CODE_OF_TRAINING)
    table_defaults: ClassVar[Mapping[str, Any]] = {
        "hidden_layer_sizes": (64, 64),
        "dropout": 0.35,
        "learning_rate": 0.002,
        "weight_decay": 1.0,
        "inner_folds": 5,
    }
    backbone_defaults: ClassVar[Mapping[str, Any]] = {
        "hidden_layer_sizes": (),
        "dropout": 0.0,
        "learning_rate": 0.002,
        "weight_decay": 0.05,
        "inner_folds": 5,
    }
    # Built-in backbones start from nothing, where one of the user's may be pretrained.
    input_defaults: ClassVar[Mapping[str, Any]] = {
        **backbone_defaults,
        "learning_rate": 0.006,
        "weight_decay": 0.3,
    }
    # Models that differ only in these train as one stack.
    stackable: ClassVar[tuple[str, ...]] = ("dropout", "learning_rate", "weight_decay")

    def __sklearn_clone__(self) -> Self:
        """As scikit-learn's own, which cannot copy every torch module."""
        settings = self.get_params(deep=False)
        backbone = copy_of(settings.pop("backbone"))
        return type(self)(**clone(settings, safe=False), backbone=backbone)

    def check(self) -> Self:
        self._move_out_of_trainer()
        super().check()
        self._check_parts()
        filled = self.with_defaults(has_inputs=False)
        per_member = sum(d_from * d_to for d_from, d_to in pairwise(filled.hidden_layer_sizes))
        if (n_weights := per_member * filled.inner_folds * self.n_seeds) > MOST_WEIGHTS:
            raise SurvnetsError(
                f"{type(self).__name__} would train over {n_weights:,} weights, and the limit is "
                f"{MOST_WEIGHTS:,}. Lower hidden_layer_sizes, inner_folds or n_seeds."
            )
        return self

    def is_fixed(self, name: str) -> bool:
        """Also what ``trainer``, ``optimizer`` or the model in ``start_from`` decides."""
        if isinstance(self.trainer, Mapping) and name in self.trainer:
            return True
        if self.start_from is not None and name in OF_THE_LAYERS:
            return True
        if self.optimizer is not None and name in _OF_THE_OPTIMIZER:
            return super().is_fixed(name) or not leaves_open(
                self.optimizer, _OF_THE_OPTIMIZER[name]
            )
        return super().is_fixed(name)

    def with_shared(self, shared: Mapping[str, Any]) -> Self:
        return super().with_shared(not_in_trainer(shared, self.trainer))

    def with_defaults(self, has_inputs: bool) -> Any:
        """A copy in which the settings that were left at None have their defaults."""
        filled = copy(self)
        defaults = self.input_defaults if has_inputs else self.table_defaults
        if self.backbone is not None or self.start_from is not None:
            defaults = self.backbone_defaults
        for name, value in defaults.items():
            if getattr(self, name) is None:
                setattr(filled, name, value)
        if self.backbone is not None and self.embedding_pieces == "auto":
            filled.embedding_pieces = None  # the user's network expects the table's own width
        return filled

    @property
    def stacked_setting(self) -> dict[str, float]:
        """The values of the ``stackable`` settings, for a plain table."""
        given = {name: getattr(self, name) for name in self.stackable}
        return {name: self.table_defaults[name] if v is None else v for name, v in given.items()}

    @property
    def loss_settings(self) -> dict[str, float]:
        """Those that the head's loss reads."""
        return {
            name: getattr(self, name)
            for name in self.stackable
            if name not in NetworkSettings.stackable
        }

    def needs_modules(self, X: pd.DataFrame) -> bool:
        """Whether a fit on ``X`` asks for anything that the stack cannot do."""
        parts = (self.optimizer, self.lr_scheduler, self.augment)
        numbers = (self.micro_batch_size, self.backbone_learning_rate, self.num_workers or None)
        is_given = any(setting is not None for setting in (*parts, *numbers))
        return is_given or bool(self.trainer) or self._has_backbone(X)

    def holds_out_one_part(self, X: pd.DataFrame) -> bool:
        is_costly = len(X) >= _MANY_ROWS or self._has_backbone(X[self.usable_columns(X)])
        return self.inner_folds is None and is_costly

    def require_ready(self, X: pd.DataFrame) -> None:
        forms = input_forms(X[self.usable_columns(X)])
        given = by_input(self.backbone, forms, "backbone")
        for name, form in forms.items():
            if form.kind == "text" and name not in given:
                raise SurvnetsError(
                    f"The text in '{name}' has no built-in backbone. Add a pretrained model, as in "
                    f"data.embed.{name}=sentence-transformers/all-MiniLM-L6-v2, or give a backbone."
                )

    def stored_settings(self) -> dict[str, Any]:
        stored = super().stored_settings()
        stored |= {name: stored_setting(stored[name]) for name in CODE_OF_TRAINING}
        return stored | {"backbone": stored_backbone(stored["backbone"])}

    def forget_training(self) -> None:
        super().forget_training()
        self.start_from = self.trainer = None

    def _has_backbone(self, X: pd.DataFrame) -> bool:
        return self.backbone is not None or self.start_from is not None or bool(input_forms(X))

    def _move_out_of_trainer(self) -> None:
        """Give each of the ``TRAINER_SETTINGS`` one place, where a search and a log find it."""
        if not isinstance(self.trainer, Mapping) or not self.trainer.keys() & TRAINER_SETTINGS:
            return
        trainer = dict(self.trainer)
        moved = {name: trainer.pop(name) for name in TRAINER_SETTINGS if name in trainer}
        if moved.get("accelerator") == "cuda":
            moved["accelerator"] = "gpu"
        for name, value in moved.items():
            if getattr(self, name) not in (self.defaults()[name], value):
                raise SurvnetsError(
                    f"{type(self).__name__} has {name}={getattr(self, name)!r}, and its trainer "
                    f"has {name}={value!r}. Give it once, as {name}={value!r}."
                )
        self.set_params(**moved, trainer=trainer or None)

    def _check_parts(self) -> None:
        for name in self.unbuilt:
            if isinstance(getattr(self, name), Unsaved):
                raise SurvnetsError(f"The {name} of this loaded model was not saved. Set it again.")
        if self.backbone is not None and not is_backbone(self.backbone):
            raise SurvnetsError(
                "backbone must be a torch module, as in backbone=MyCNN() with its brackets, or a "
                "dict of them by input column. On the command line it is backbone._target_=NAME."
            )
        for name, example in _EXAMPLES.items():
            part = getattr(self, name)
            if not (part is None or _is_function(part, name)):
                for_function = (
                    ", and for a function augment._partial_=true" if name == "augment" else ""
                )
                raise SurvnetsError(
                    f"{name} must be a function, as in {name}={example}. On the command line it is "
                    f"{name}._target_=NAME{for_function}."
                )
        if not isinstance(self.trainer, Mapping | None):
            raise SurvnetsError(
                'trainer takes its arguments, as in trainer={"precision": "bf16-mixed"}.'
            )
        if self.trainer:
            from survnets.nn.fitting import require_trainer_keys

            require_trainer_keys(self.trainer)


def _is_function(part: Any, name: str) -> bool:
    """Whether a setting is a function, a section that builds one, or a dict that it allows."""
    if callable(part) or is_target(part):
        return True
    if not isinstance(part, Mapping) or name == "optimizer":
        return False
    functions = part.values() if name == "augment" else [part.get("scheduler")]
    return all(callable(function) or is_target(function) for function in functions)
