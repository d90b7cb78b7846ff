"""What all networks share: an estimator around the stack."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from survnets.curves import AveragedCurves, Curves
from survnets.data.cohort import Cohort
from survnets.data.folds import inner_folds
from survnets.errors import SurvnetsError
from survnets.models.base import Attempt, EncodedModel, out_of_fold
from survnets.models.space import Range, Space
from survnets.nn.batches import Batches, Member
from survnets.nn.device import Accelerator, choose_device, torch_threads
from survnets.nn.embedding import Embedding
from survnets.nn.ensemble import Ensemble
from survnets.nn.heads.base import Head
from survnets.nn.network import Activation, Network
from survnets.outcome import Outcome
from survnets.settings import Jobs, Seed

EmbeddingPieces = NonNegativeInt | Literal["auto"] | None


class NeuralModel(EncodedModel):
    """The mean curve of ``inner_folds`` x ``n_seeds`` networks, each blind to one inner fold.

    They stop together, at the epoch with the lowest pooled loss on the rows that they held out.
    With ``inner_folds=1`` none are held out, and training lasts ``max_epochs``. ``batch_size`` is
    an upper bound; by default an eighth of the rows, from 64 to 1,024.
    ``embedding_pieces`` gives numeric features an ``Embedding``, and ``linear_skip`` adds a linear
    function of the inputs to the outputs.

    A subclass defines ``_head``, and adds its loss's settings to ``stackable``.
    """

    hidden_layer_sizes: Sequence[PositiveInt] = (64, 64)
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
    inner_folds: PositiveInt = 5
    n_seeds: PositiveInt = 1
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

    def check(self) -> Self:
        choose_device(super().check().accelerator)
        return self

    def training_tables(self) -> dict[str, pd.DataFrame]:
        history = pd.DataFrame(self.losses_, columns=["training_loss", "validation_loss"])
        history.insert(0, "epoch", history.index + 1)
        return {"history": history}

    def try_settings(
        self, cohort: Cohort, settings: Sequence[Mapping[str, Any]]
    ) -> Iterator[tuple[int, Attempt]]:
        models = [self.with_settings(setting) for setting in settings]
        stacks = defaultdict(list)
        for index, model in enumerate(models):
            fixed = [
                repr(getattr(model, name)) for name in self.defaults() if name not in self.stackable
            ]
            stacks[tuple(fixed)].append(index)
        for indices in stacks.values():
            stack = [models[index] for index in indices]
            results = stack[0]._train(stack, cohort, must_hold_out=True)
            for index, model, result in zip(indices, stack, results, strict=True):
                yield (
                    index,
                    (model._finished(cohort), result) if isinstance(result, Curves) else result,
                )

    def _fit(self, cohort: Cohort) -> None:
        self._train_alone(cohort, must_hold_out=False)

    def _fit_held_out(self, cohort: Cohort) -> Curves:
        return self._train_alone(cohort, must_hold_out=True)

    def _train_alone(self, cohort: Cohort, must_hold_out: bool) -> Curves:
        (result,) = self._train([self], cohort, must_hold_out)
        if isinstance(result, SurvnetsError):
            raise result
        return result

    def _train(
        self, stack: Sequence[Self], cohort: Cohort, must_hold_out: bool
    ) -> Iterator[Curves | SurvnetsError]:
        """Fit models of this one's shape in place; yield each one's held-out curves or error."""
        from survnets.nn.training import train  # Lightning is slow to import, and only trains

        held_out = np.tile(
            inner_folds(cohort, self.inner_folds, self.random_state), (self.n_seeds, 1)
        )
        if must_hold_out and not held_out.any():
            raise SurvnetsError("Held-out curves, and so a search, need inner_folds of 2 or more.")
        x, y, pieces = self._learn_encoding(cohort), cohort.y, self.embedding_pieces
        embedding = None if pieces is None else Embedding.of(x, pieces, y["event"].sum())
        x = x if embedding is None else embedding(x)
        head, hidden = self._head(y), list(self.hidden_layer_sizes)
        n_branches = head.n_branches if hidden else 1
        hidden[-1:] = [width * n_branches for width in hidden[-1:]]
        network = Network(
            x.shape[1],
            hidden,
            len(head.start()),
            self.activation,
            self.batch_norm,
            self.linear_skip,
            n_branches,
        )
        batches = Batches(
            x,
            head.targets(y),
            [Member(key, rows) for key, rows in enumerate(held_out)],
            batch_size=self.batch_size or min(max(len(y) // 8, 64), 1024),
            n_units=sum(hidden),
            seed=self.random_state,
            device=choose_device(self.accelerator),
        )
        settings = [{name: getattr(model, name) for name in self.stackable} for model in stack]
        with torch_threads(effective_n_jobs(self.n_jobs)):
            results = train(
                network, head, batches, settings, max_epochs=self.max_epochs, patience=self.patience
            )
            for model, setting, result in zip(stack, settings, results, strict=True):
                if result.has_diverged:
                    yield model._divergence(setting, len(result.losses))
                    continue
                weights, moments = result.weights.cpu().numpy(), result.moments.cpu().numpy()
                ensemble = Ensemble(network, weights, moments, [head] * len(held_out))
                model.encoding_, model.embedding_ = self.encoding_, embedding
                outputs = ensemble.outputs(x)
                model.ensemble_ = ensemble.with_fitted_heads(outputs, y, ~held_out)
                model.losses_, model.best_epoch_ = np.array(result.losses), result.best_epoch + 1
                yield out_of_fold(model.ensemble_.member_curves(outputs), held_out)

    def _divergence(self, setting: Mapping[str, float], epoch: int) -> SurvnetsError:
        values = ", ".join(f"{name}={value:g}" for name, value in setting.items())
        remedy = "Lower learning_rate or weight_decay" + ", or raise sigma" * ("sigma" in setting)
        return SurvnetsError(
            f"{type(self).__name__} diverged: its loss was not finite in epoch {epoch}, "
            f"at {values}. {remedy}."
        )

    def _curves(self, X: pd.DataFrame) -> Curves:
        x = self.encoding_.transform(X)
        outputs = self.ensemble_.outputs(x if self.embedding_ is None else self.embedding_(x))
        members = self.ensemble_.member_curves(outputs)
        return AveragedCurves(members, np.ones(len(members)))
