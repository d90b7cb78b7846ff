"""What a neural model can do once it is trained, whichever engine trained it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from survnets.curves import AveragedCurves, Curves
from survnets.data.inputs import conformed, without_inputs
from survnets.errors import SurvnetsError, listing, unknown
from survnets.io.spelling import renaming
from survnets.models.network_parts import (
    Unsaved,
    by_input,
    is_backbone,
    likely_backbones,
    restored_backbone,
    stored_backbone,
    stored_setting,
)
from survnets.models.network_settings import CODE_OF_TRAINING, EmbeddingPieces, NetworkSettings
from survnets.models.stack_engine import NetworkFit
from survnets.nn.backbones.body import Body, body_of
from survnets.nn.backbones.probing import Probe
from survnets.nn.device import choose_device
from survnets.nn.embedding import Embedding
from survnets.nn.randomness import keeping_generators
from survnets.nn.stack.ensemble import Ensemble
from survnets.outcome import Floats
from survnets.targets import instantiate, is_target

if TYPE_CHECKING:
    from survnets.models.module_ensemble import ModuleEnsemble
    from survnets.nn.examples import Examples
    from survnets.nn.module import SurvivalModule


class TrainedNetwork(NetworkSettings):
    """The part of ``NeuralModel`` that predicts, and gives its modules."""

    @property
    def modules_(self) -> list["SurvivalModule"]:
        """A copy of each trained member, as a ``SurvivalModule`` in evaluation mode."""
        if self.is_reduced:
            return [module for fit in self._reduced_fits for module in fit.modules_]
        ensemble = self.module_ensemble()
        backbones = by_input(instantiate(self.backbone), ensemble.architecture.inputs, "backbone")
        return ensemble.modules(backbones, self.loss_settings)

    @property
    def is_pruned(self) -> bool:
        return getattr(self, "_is_pruned", False)

    @property
    def backbone_(self) -> Any:
        """A copy of the first member's trained backbone, or of each by its input column.

        It can be the ``backbone`` of another model. Without inputs it takes the encoded table.
        """
        body = body_of(self.modules_[0])
        if not body.names:
            return body.layers if self.backbone is None else body.table
        backbones = {name: body.branch(name).backbone for name in body.names}
        is_one = len(backbones) == 1 and (
            is_target(self.backbone) or not isinstance(self.backbone, Mapping)
        )
        return backbones[body.names[0]] if is_one else backbones

    def embed(self, X: Any, keep: Collection[str] = ()) -> Floats:
        """What the first member's output layer reads, as (rows, width).

        Args:
            X, keep: As for ``predict_curves``.
        """
        from survnets.nn.inference import embeddings

        if self.is_reduced:
            table = self.reduced_.tables(self.checked_table(X, keep))[0]
            return self._reduced_fits[0].embed(table, keep=table.columns)
        examples = self._examples(self.checked_table(X, keep))
        body = body_of(self._modules()[0])
        return embeddings(body, examples, self.micro_batch_size).cpu().numpy()

    def attention(self, X: Any, column: str | None = None) -> list[Floats | None]:
        """For each row, the weight of each instance of its bag, as a mean over the members.

        Args:
            X: As for ``predict_curves``. A row without a bag gives None.
            column: The column of bags, if there are several. A backbone of your own needs a
                method ``attention(instances, mask)``.
        """
        from survnets.nn.inference import attention

        if self.is_reduced:
            table = self.reduced_.tables(self.table_of(X))[0]
            return self._reduced_fits[0].attention(table, column)
        examples = self._examples(self.table_of(X))
        bodies = list(map(body_of, self._modules()))
        bags = [
            name
            for name in bodies[0].names
            if hasattr(bodies[0].branch(name).backbone, "attention")
        ]
        if not bags:
            raise SurvnetsError("This model has no column of bags with a backbone that attends.")
        if column not in bags and (column is not None or len(bags) > 1):
            raise unknown("column of bags called", str(column), bags)
        by_member = [attention(body, examples, column or bags[0]) for body in bodies]
        by_row = zip(*by_member, strict=True)
        return [None if weights[0] is None else np.mean(weights, axis=0) for weights in by_row]

    def module_ensemble(self) -> "ModuleEnsemble":
        """The trained members in the form of the module engine."""
        from survnets.models.module_ensemble import ModuleEnsemble

        self._require_fitted()
        if isinstance(self.ensemble_, Ensemble):
            return ModuleEnsemble.of_stack(self.ensemble_, self.stacked_setting["dropout"])
        return self.ensemble_

    def with_inputs(self, X: pd.DataFrame) -> pd.DataFrame:
        """``X`` with its input columns as in training. Those may hold plain paths or texts."""
        forms = {} if isinstance(self.ensemble_, Ensemble) else self.ensemble_.architecture.inputs
        X = X.rename(columns=renaming(X.columns, forms))
        if absent := [name for name in forms if name not in X]:
            raise SurvnetsError(
                f"The model needs the input columns {listing(absent)}, which the table lacks. "
                "Their cells may be empty."
            )
        return X.assign(**{name: conformed(X[name], form) for name, form in forms.items()})

    def stored_settings(self) -> dict[str, Any]:
        settings = super().stored_settings()
        if self.backbone is None or not self._has_weights:
            return settings
        body, d_table = self._first_body(), self.ensemble_.architecture.d_table
        probed = {
            name: replace(stored, probe=Probe.of(body, name, d_table))
            for name, stored in by_input(settings["backbone"], body.names, "backbone").items()
        }
        is_one = isinstance(settings["backbone"], Unsaved)
        return settings | {"backbone": next(iter(probed.values())) if is_one else probed}

    def restore(self, backbone: Any, imports: Collection[str]) -> None:
        for name in CODE_OF_TRAINING:  # a _target_ among these would run in the next fit
            setattr(self, name, stored_setting(getattr(self, name)))
        if self.backbone is None:
            return
        stored = self.backbone
        if isinstance(backbone, list | tuple):
            candidates = likely_backbones(stored, backbone)
        else:
            candidates = [restored_backbone(stored, imports) if backbone is None else backbone]
        for candidate in candidates:
            if not is_backbone(candidate):
                raise SurvnetsError("backbone must be a module, or a dict of them by input column.")
            self.backbone = candidate
            if not self._has_weights:
                return
            if self._computes_as_saved(stored):
                self._modules()  # now, so that a later change to the user's module has no effect
                return
        raise SurvnetsError(
            "With the saved weights, this backbone does not compute what the trained one did. Make "
            "it with the same code and the same arguments as in training, and in Python pass it as "
            "backbone=... to load_model or Run.open; for different backbones, pass a list. A "
            "tensor that it draws when it is made is saved only as a parameter or a buffer."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_built"}

    @property
    def _reduced_fits(self) -> list["TrainedNetwork"]:
        return cast(list[TrainedNetwork], self.reduced_.fits_)

    @property
    def _has_weights(self) -> bool:
        return self.__sklearn_is_fitted__() and not self.is_reduced

    def _first_body(self) -> Body:
        """On the CPU. Weights that do not fit the ``backbone`` are refused."""
        with keeping_generators():
            return body_of(self.modules_[0])

    def _computes_as_saved(self, stored: Any) -> bool:
        """Whether ``backbone`` gives the outputs that were ``stored``, or else has its identity."""
        body, d_table = self._first_body(), self.ensemble_.architecture.d_table
        given = by_input(self.backbone, body.names, "backbone")
        for name, saved in by_input(stored, body.names, "backbone").items():
            if saved.probe is not None:
                is_same = saved.probe.matches(body, name, d_table)
            else:
                is_same = saved.identity is None or (
                    saved.identity == stored_backbone(instantiate(given[name])).identity
                )
            if not is_same:
                return False
        return True

    def _keep(self, fit: NetworkFit) -> None:
        self.ensemble_, self.losses_, self.best_epoch_ = fit.ensemble, fit.losses, fit.best_epoch
        self._is_pruned = fit.is_pruned
        self.__dict__.pop("_built", None)

    def _learn_inputs(self, X: pd.DataFrame, pieces: EmbeddingPieces, n_events: int) -> None:
        """Learn the encoding of the table, which beside inputs may have no feature at all."""
        table = without_inputs(X)
        learn = self._encoding_of if table is X else self._encoder.learn
        self.encoding_ = learn(table)
        self.embedding_: Embedding | None = None
        if pieces is not None:
            self.embedding_ = Embedding.of(self.encoding_.transform(table), pieces, n_events)

    def _encoded(self, X: pd.DataFrame) -> Floats:
        x = self.encoding_.transform(X)
        return x if self.embedding_ is None else self.embedding_(x)

    def _examples(self, X: pd.DataFrame) -> "Examples":
        from survnets.nn.examples import Examples, cells_of

        X = self.with_inputs(X)
        names = body_of(self._modules()[0]).names
        return Examples(self._encoded(X), {name: cells_of(X[name]) for name in names})

    def _modules(self) -> list["SurvivalModule"]:
        if "_built" not in vars(self):
            # A model that trained on a GPU predicts wherever it is loaded.
            device = choose_device("cpu" if self.accelerator == "cpu" else "auto")
            self._built = [module.to(device) for module in self.modules_]
        return self._built

    def _curves(self, X: pd.DataFrame) -> Curves:
        if isinstance(self.ensemble_, Ensemble):
            members = self.ensemble_.member_curves(self.ensemble_.outputs(self._encoded(X)))
        else:
            from survnets.models.module_ensemble import curves_of

            examples = self._examples(X)
            members = [curves_of(m, examples, self.micro_batch_size) for m in self._modules()]
        return AveragedCurves(members, np.ones(len(members)))
