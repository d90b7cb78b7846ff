"""What all networks share: an estimator around the stack."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from survnets.curves import AveragedCurves, Curves
from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoding
from survnets.data.folds import inner_folds
from survnets.errors import SurvnetsError
from survnets.models.base import EncodedModel, Siblings, TrainingLog, out_of_fold
from survnets.models.sizes import MOST_WEIGHTS, Count, Layers, Pieces
from survnets.models.space import Range, Space
from survnets.nn.batches import Batches, Member
from survnets.nn.device import Accelerator, choose_device, torch_threads
from survnets.nn.embedding import Embedding
from survnets.nn.ensemble import Ensemble
from survnets.nn.heads.base import Head
from survnets.nn.network import Activation, Network
from survnets.outcome import Bools, Floats, Outcome
from survnets.settings import Jobs, Seed

if TYPE_CHECKING:
    from survnets.nn.training import Training

EmbeddingPieces = Pieces | Literal["auto"] | None


@dataclass(frozen=True)
class _Inputs:
    """What the models of one stack share. ``held_out`` is (member, row)."""

    encoding: Encoding
    embedding: Embedding | None
    x: Floats
    held_out: Bools
    training: "Training"


class NeuralModel(EncodedModel):
    """The mean curve of ``inner_folds`` x ``n_seeds`` networks, each blind to one inner fold.

    They stop together, at the epoch with the lowest pooled loss on the rows that they held out.
    A subclass defines ``_head``, and adds its loss's settings to ``stackable``.

    Args:
        hidden_layer_sizes: The width of each layer.
        activation, batch_norm, dropout: Applied in this order after each linear layer.
        embedding_pieces: None for plain standardised inputs, or the pieces of an ``Embedding``.
        linear_skip: Whether a linear function of the inputs is added to the outputs.
        learning_rate, weight_decay: Those of AdamW.
        batch_size: An upper bound; by default an eighth of the rows, from 64 to 1,024.
        max_epochs, patience: Training ends after so many epochs, or so many without a gain.
        inner_folds: With 1, no rows are held out, and training lasts ``max_epochs``.
        n_seeds: The networks for each inner fold.
        accelerator: Where to train. ``auto`` takes a CUDA device if there is one.
        n_jobs: torch's threads.
        random_state: The seed.
        encoder: How gaps are filled.

    Attributes:
        best_epoch_: The epoch whose weights were kept, from 1.
    """

    hidden_layer_sizes: Layers = (64, 64)
    activation: Activation = "silu"
    batch_norm: bool = False
    embedding_pieces: EmbeddingPieces = None
    linear_skip: bool = False
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.35
    learning_rate: PositiveFloat = 0.002
    weight_decay: NonNegativeFloat = 1.0
    batch_size: Annotated[int, Field(ge=2)] | None = None
    max_epochs: PositiveInt = 300
    patience: PositiveInt = 15
    inner_folds: Count = 5
    n_seeds: Count = 1
    accelerator: Accelerator = "auto"
    n_jobs: Jobs = 1
    random_state: Seed = 0

    # Models that differ only in these train as one stack.
    stackable: ClassVar[tuple[str, ...]] = ("dropout", "learning_rate", "weight_decay")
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

    def check(self) -> Self:
        choose_device(super().check().accelerator)
        per_member = sum(d_from * d_to for d_from, d_to in pairwise(self.hidden_layer_sizes))
        if (n_weights := per_member * self.inner_folds * self.n_seeds) > MOST_WEIGHTS:
            raise SurvnetsError(
                f"{type(self).__name__} would train over {n_weights:,} weights, and the limit is "
                f"{MOST_WEIGHTS:,}. Lower hidden_layer_sizes, inner_folds or n_seeds."
            )
        return self

    @property
    def stacked_setting(self) -> dict[str, float]:
        """The values of the ``stackable`` settings."""
        return {name: getattr(self, name) for name in self.stackable}

    def training_log(self) -> TrainingLog:
        history = pd.DataFrame(self.losses_, columns=["training_loss", "validation_loss"])
        history.insert(0, "epoch", history.index + 1)
        return TrainingLog(history=history)

    def _fit(self, cohort: Cohort) -> None:
        self._train(cohort, Siblings([self]))

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        if self.inner_folds == 1 and cohort.validation is None:
            raise SurvnetsError("Held-out curves, and so a search, need inner_folds of 2 or more.")
        return self._train(cohort, siblings)

    def _train(self, cohort: Cohort, siblings: Siblings) -> Curves:
        """Train in one stack with the siblings of this shape, and return held-out curves."""
        shape = self.settings_key(without=self.stackable)

        def prepare() -> _Inputs:
            alike = [
                model for model in siblings.models if model.settings_key(self.stackable) == shape
            ]
            return self._inputs(cohort, [model.stacked_setting for model in alike])

        inputs = siblings.share(shape, prepare)
        with torch_threads(effective_n_jobs(self.n_jobs)):
            progress = inputs.training.finish(self.stacked_setting)
            if progress.has_diverged:
                raise self._divergence(epoch=len(progress.losses))
            ensemble = Ensemble(
                network=inputs.training.network,
                weights=progress.weights.cpu().numpy(),
                moments=progress.moments.cpu().numpy(),
                heads=[inputs.training.head] * len(progress.weights),
            )
            outputs = ensemble.outputs(inputs.x)
            self.ensemble_ = ensemble.with_fitted_heads(outputs, cohort.y, ~inputs.held_out)
            self.encoding_, self.embedding_ = inputs.encoding, inputs.embedding
            self.losses_, self.best_epoch_ = np.array(progress.losses), progress.best_epoch + 1
            return out_of_fold(self.ensemble_.member_curves(outputs), inputs.held_out)

    def _inputs(self, cohort: Cohort, settings: Sequence[Mapping[str, float]]) -> "_Inputs":
        from survnets.nn.training import Training  # Lightning is slow to import, and only trains

        y, folds = cohort.y, inner_folds(cohort, self.inner_folds, self.random_state)
        held_out = np.tile(folds, (self.n_seeds, 1))
        encoding, embedding = self._encoding_of(cohort.X), None
        x = encoding.transform(cohort.X)
        if self.embedding_pieces is not None:
            embedding = Embedding.of(x, self.embedding_pieces, y["event"].sum())
            x = embedding(x)
        head = self._head_for_coarse_times(y) if cohort.has_coarse_times else self._head(y)
        network = self._network(x.shape[1], head)
        batches = Batches(
            x,
            head.targets(y),
            [Member(key, rows) for key, rows in enumerate(held_out)],
            batch_size=self.batch_size or min(max(len(y) // 8, 64), 1024),
            n_units=sum(network.d_hidden),
            seed=self.random_state,
            device=choose_device(self.accelerator),
        )
        training = Training(network, head, batches, settings, self.max_epochs, self.patience)
        return _Inputs(encoding, embedding, x, held_out, training)

    def _network(self, d_in: int, head: Head) -> Network:
        hidden = list(self.hidden_layer_sizes)
        if hidden:
            hidden[-1] *= head.n_branches
        return Network(
            d_in=d_in,
            d_hidden=hidden,
            d_out=len(head.start()),
            activation=self.activation,
            batch_norm=self.batch_norm,
            linear_skip=self.linear_skip,
            n_branches=head.n_branches if hidden else 1,
        )

    def _divergence(self, epoch: int) -> SurvnetsError:
        values = ", ".join(f"{name}={value:g}" for name, value in self.stacked_setting.items())
        remedy = "Lower learning_rate or weight_decay"
        if "sigma" in self.stackable:
            remedy += ", or raise sigma"
        return SurvnetsError(
            f"{type(self).__name__} diverged: its loss was not finite in epoch {epoch}, "
            f"at {values}. {remedy}."
        )

    def _curves(self, X: pd.DataFrame) -> Curves:
        x = self.encoding_.transform(X)
        outputs = self.ensemble_.outputs(x if self.embedding_ is None else self.embedding_(x))
        members = self.ensemble_.member_curves(outputs)
        return AveragedCurves(members, np.ones(len(members)))
