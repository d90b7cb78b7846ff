"""What all neural models share: their settings, and the choice between the two engines."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder, Encoding
from survnets.data.folds import inner_folds
from survnets.data.inputs import InputForm, input_forms
from survnets.errors import SurvnetsError, listing
from survnets.models.fits import Siblings, TrainingLog
from survnets.models.network_parts import MissingBackboneError
from survnets.models.network_settings import OF_THE_LAYERS
from survnets.models.reduced import Reduced
from survnets.models.saving import load_model
from survnets.models.search import chosen_fit
from survnets.models.space import Range, Space
from survnets.models.stack_engine import DivergenceError, NetworkFit, SharedStack
from survnets.models.trained_network import TrainedNetwork
from survnets.nn.device import torch_threads
from survnets.nn.embedding import Embedding
from survnets.nn.heads.base import Head
from survnets.outcome import Outcome


class NeuralModel(TrainedNetwork):
    """The mean curve of ``inner_folds`` x ``n_seeds`` networks, each blind to one inner fold.

    A network is a backbone and a head. On a plain table the members train as one stack, and stop
    together. A backbone of your own, an input column, or a setting that the stack cannot honour
    has each trained as a ``SurvivalModule``. With a backbone, an input or 40,000 rows, a model by
    default has one member, which stops on a fifth of the rows, or on about 5,000.

    A setting that is None takes its value from ``table_defaults``, ``input_defaults`` or
    ``backbone_defaults``. A subclass defines ``_head``, and adds its loss's settings to
    ``stackable``.

    Args:
        hidden_layer_sizes: The width of each layer; after any backbones, which need none.
        activation, batch_norm, dropout: Applied in this order after each linear layer.
        embedding_pieces: None for plain standardised inputs, or the pieces of an ``Embedding``.
        linear_skip: Whether a linear function of the inputs is added to the outputs.
        learning_rate, weight_decay: Those of AdamW, or of the ``optimizer``.
        batch_size: An upper bound; by default an eighth of the rows, from 64 to 1,024, and 64 with
            a backbone.
        max_epochs, patience: Training ends after so many epochs, or so many without a gain.
        inner_folds: With 1, no rows are held out, and training lasts ``max_epochs``.
        n_seeds: The networks for each inner fold.
        accelerator: Where to train. ``auto`` takes a CUDA device if there is one.
        n_jobs: torch's threads.
        random_state: The seed.
        backbone: A module that returns (rows, width), or one for each input column by name. Each
            fit trains a copy. Without input columns it receives the encoded table.
        start_from: The folder of a saved neural model to fine-tune. Its encoding, backbones and
            layers are kept, and the head starts anew.
        backbone_learning_rate: A rate for all but the output layer. 0 freezes it.
        optimizer, lr_scheduler: Functions that make them, as in ``SurvivalModule``.
        trainer: Arguments of Lightning's Trainer. With a ``default_root_dir``, a fit that was
            killed goes on from its last epoch.
        micro_batch_size: The most rows that pass the backbone at once. The gradient stays exact.
        augment: What changes a training row's input at random, or one for each input column.
        num_workers: The processes of the DataLoader.
        reduce_wide: Whether a wide table is first reduced to a few features, unless a backbone or
            a saved model takes it.
        encoder, columns: How gaps are filled, and the columns to use.

    Attributes:
        best_epoch_: The epoch whose weights were kept, from 1.
    """

    search_grid: ClassVar[Space] = {
        "hidden_layer_sizes": [(32,), (64, 64)],
        "dropout": [0.1, 0.4],
        "learning_rate": [0.002, 0.008],
        "weight_decay": [0.1, 1.0, 4.0],
    }
    search_space: ClassVar[Space] = {
        "hidden_layer_sizes": [(32,), (64, 64), (32, 32, 32)],
        "dropout": Range(0, 0.6),
        "learning_rate": Range(0.001, 0.01, log=True),
        "weight_decay": Range(0.01, 5, log=True),
    }

    @abstractmethod
    def _head(self, y: Outcome) -> Head: ...

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return self._head(y)

    def training_log(self) -> TrainingLog:
        if self.is_reduced:
            return self.reduced_.training_log()
        history = pd.DataFrame(self.losses_, columns=["training_loss", "validation_loss"])
        history.insert(0, "epoch", history.index + 1)
        return TrainingLog(history=history)

    def _reduces(self, cohort: Cohort) -> bool:
        reads_the_table = self.backbone is not None and not input_forms(cohort.X)
        return not reads_the_table and self.start_from is None and super()._reduces(cohort)

    def _wrapped(self) -> Reduced:
        if self.inner_folds == 1:
            return super()._wrapped()
        return super()._wrapped().set_params(stops_early=True, n_folds=self.inner_folds or 5)

    def _fit(self, cohort: Cohort) -> None:
        self._train(self._with_one_part(cohort), Siblings([self]))

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        if self.inner_folds == 1 and cohort.validation is None:
            raise SurvnetsError("Held-out curves, and so a search, need inner_folds of 2 or more.")
        return self._train(cohort, siblings)

    def _train(self, cohort: Cohort, siblings: Siblings) -> Curves:
        self.require_ready(cohort.X)
        filled = self.with_defaults(has_inputs=bool(input_forms(cohort.X)))
        filled.random_state = self.draw_seed()
        try:
            with torch_threads(effective_n_jobs(self.n_jobs)):
                if self.needs_modules(cohort.X):
                    fit = self._fit_modules(filled, cohort)
                else:
                    fit = self._fit_stack(filled, cohort, siblings)
        except DivergenceError as error:
            raise self._divergence(filled, *error.args) from None
        self._keep(fit)
        return fit.held_out

    def _fit_stack(self, filled: Self, cohort: Cohort, siblings: Siblings) -> NetworkFit:
        """Train in one stack with the siblings of this shape."""
        shape = self.settings_key(without=self.stackable)

        def prepare() -> tuple[Encoding, Embedding | None, SharedStack]:
            alike = [
                other for other in siblings.models if other.settings_key(self.stackable) == shape
            ]
            settings = [other.stacked_setting for other in alike]
            self._learn_inputs(cohort.X, filled.embedding_pieces, cohort.y["event"].sum())
            x, head = self._encoded(cohort.X), self._head_for(cohort)
            return (
                self.encoding_,
                self.embedding_,
                SharedStack.of(filled, cohort, x, head, settings, siblings.judge),
            )

        self.encoding_, self.embedding_, stack = siblings.share(shape, prepare)
        return stack.fit(self.stacked_setting)

    def _fit_modules(self, filled: Any, cohort: Cohort) -> NetworkFit:
        from survnets.models.module_engine import ModuleTraining  # Lightning is slow to import

        start = None
        if self.start_from is None:
            self._learn_inputs(cohort.X, filled.embedding_pieces, cohort.y["event"].sum())
        else:
            source = self._source(cohort)
            self.encoding_, self.embedding_ = source.encoding_, source.embedding_
            start = source.module_ensemble()
            _require_same_image_sizes(input_forms(cohort.X), start.architecture.inputs)
            cohort = replace(cohort, X=source.with_inputs(cohort.X))
        if not filled.hidden_layer_sizes and (self.batch_norm or self.activation != "silu"):
            raise SurvnetsError(
                "activation and batch_norm are for the layers of hidden_layer_sizes, and this "
                "network has none. Give some, or leave those settings out."
            )
        folds = inner_folds(cohort, filled.inner_folds, filled.random_state)
        training = ModuleTraining(
            model=filled,
            given=self,
            cohort=cohort,
            x=self._encoded(cohort.X),
            head=self._head_for(cohort),
            held_out=np.tile(folds, (self.n_seeds, 1)),
            start=start,
        )
        return training.run()

    def _source(self, cohort: Cohort) -> "NeuralModel":
        """The saved model to fine-tune."""
        changed = [name for name in OF_THE_LAYERS if getattr(self, name) != self.defaults()[name]]
        # The command line gives every model an encoder, also where the user has set none.
        if self.encoder and self.encoder.settings_key() != Encoder().settings_key():
            changed.append("encoder")
        if changed:
            raise SurvnetsError(
                f"start_from keeps the saved network. Leave {listing(changed)} out."
            )
        try:
            source = load_model(str(self.start_from), backbone=self.backbone)
        except MissingBackboneError:
            raise SurvnetsError(
                "The model in start_from has a backbone of your own. Give this model one of the "
                "same class and arguments, as backbone=MyCNN() or backbone._target_=NAME."
            ) from None
        source = chosen_fit(source)
        if not isinstance(source, NeuralModel):
            raise SurvnetsError(f"start_from needs a neural model, not a {type(source).__name__}.")
        if source.is_reduced:
            raise SurvnetsError(
                "The model in start_from reduced a wide table, and cannot be fine-tuned. Train it "
                "with reduce_wide=false."
            )
        known = {*source.feature_names_in_, *source.encoding_.constant}
        if unused := [name for name in cohort.X if name not in known]:
            raise SurvnetsError(
                f"The model in start_from cannot take {listing(unused)}. Leave those columns out."
            )
        source.schema_.check(cohort.X)
        return source

    def _head_for(self, cohort: Cohort) -> Head:
        y = cohort.y
        return self._head_for_coarse_times(y) if cohort.has_coarse_times else self._head(y)

    def _divergence(self, filled: Self, epoch: int) -> SurvnetsError:
        values = ", ".join(f"{name}={value:g}" for name, value in filled.stacked_setting.items())
        remedy = "Lower learning_rate or weight_decay"
        if "sigma" in self.stackable:
            remedy += ", or raise sigma"
        return SurvnetsError(
            f"{type(self).__name__} diverged: its loss was not finite in epoch {epoch}, "
            f"at {values}. {remedy}."
        )


def _require_same_image_sizes(
    read: Mapping[str, InputForm], saved: Mapping[str, InputForm]
) -> None:
    for name, form in saved.items():
        if name not in read or not form.kind == read[name].kind == "image":
            continue
        (_, height, width), (_, read_height, read_width) = form.shape, read[name].shape
        if (read_height, read_width) != (height, width):
            raise SurvnetsError(
                f"The model in start_from takes '{name}' at {height} x {width}, and these images "
                f"were read at {read_height} x {read_width}. Read them with "
                f"'data.image_size=[{height},{width}]'."
            )
