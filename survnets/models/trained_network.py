"""What a neural model can do once it is trained, whichever engine trained it."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from survnets.curves import AveragedCurves, Curves
from survnets.data.inputs import conformed
from survnets.errors import SurvnetsError, listing, unknown
from survnets.io.spelling import renaming
from survnets.models.base import EncodedModel
from survnets.models.network_parts import (
    TRAINER_SETTINGS,
    Unsaved,
    by_input,
    is_backbone,
    restored_backbone,
    stored_backbone,
    stored_setting,
)
from survnets.nn.device import choose_device, torch_threads
from survnets.nn.stack.ensemble import Ensemble
from survnets.outcome import Floats
from survnets.targets import instantiate, is_target

if TYPE_CHECKING:
    from survnets.models.module_ensemble import ModuleEnsemble
    from survnets.nn.examples import Examples
    from survnets.nn.module import SurvivalModule

_CODE_OF_TRAINING = ("optimizer", "lr_scheduler", "trainer", "augment")


class TrainedNetwork(EncodedModel):
    """The part of ``NeuralModel`` that predicts, gives its modules, and is saved."""

    takes_inputs: ClassVar[bool] = True
    unbuilt: ClassVar[tuple[str, ...]] = ("backbone", *_CODE_OF_TRAINING)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The settings and the learnt attributes are those of ``NeuralModel``."""

    @property
    def modules_(self) -> list["SurvivalModule"]:
        """A copy of each trained member, as a ``SurvivalModule`` in evaluation mode."""
        ensemble = self.module_ensemble()
        backbones = by_input(instantiate(self.backbone), ensemble.architecture.inputs, "backbone")
        return ensemble.modules(backbones, self.loss_settings)

    @property
    def backbone_(self) -> Any:
        """A copy of the first member's trained backbone, or of each by its input column.

        It can be the ``backbone`` of another model. Without inputs it takes the encoded table.
        """
        body = self.modules_[0].backbone
        if not body.names:
            return body.layers if self.backbone is None else body.table
        backbones = {name: body.branch(name).backbone for name in body.names}
        is_one = len(backbones) == 1 and (is_target(self.backbone) or not isinstance(self.backbone, Mapping))
        return backbones[body.names[0]] if is_one else backbones

    def embed(self, X: Any, keep: Collection[str] = ()) -> Floats:
        """What the first member's output layer reads, as (rows, width).

        Args:
            X, keep: As for ``predict_curves``.
        """
        from survnets.nn.inference import embeddings

        examples = self._examples(self.checked_table(X, keep))
        return embeddings(self._modules()[0].backbone, examples, self.micro_batch_size).cpu().numpy()

    def attention(self, X: Any, column: str | None = None) -> list[Floats | None]:
        """For each row, the weight of each instance of its bag, as a mean over the members.

        Args:
            X: As for ``predict_curves``. A row without a bag gives None.
            column: The column of bags, if there are several. A backbone of your own needs a
                method ``attention(instances, mask)``.
        """
        from survnets.nn.inference import attention

        examples, bodies = self._examples(self.table_of(X)), [m.backbone for m in self._modules()]
        bags = [name for name in bodies[0].names if hasattr(bodies[0].branch(name).backbone, "attention")]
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
        stored = super().stored_settings()
        stored |= {name: stored_setting(stored[name]) for name in _CODE_OF_TRAINING}
        return stored | {"backbone": stored_backbone(stored["backbone"])}

    def restore(self, backbone: Any, imports: Collection[str]) -> None:
        if self.backbone is None:
            return
        self.backbone = restored_backbone(self.backbone, imports) if backbone is None else backbone
        if not is_backbone(self.backbone):
            raise SurvnetsError("backbone must be a module, or a dict of them by input column.")
        if self.__sklearn_is_fitted__():
            self._modules()  # so that weights that do not fit are refused now

    def forget_modules(self) -> None:
        """Drop the modules that were built for predictions."""
        vars(self).pop("_built", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_built"}

    def _check_parts(self) -> None:
        for name in self.unbuilt:
            if isinstance(getattr(self, name), Unsaved):
                raise SurvnetsError(f"The {name} of this loaded model was not saved. Set it again.")
        if self.backbone is not None and not is_backbone(self.backbone):
            raise SurvnetsError(
                "backbone must be a torch module, as in backbone=MyCNN() with its brackets, or a "
                "dict of them by input column. On the command line it is backbone._target_=NAME."
            )
        for name in ("optimizer", "lr_scheduler", "augment"):
            part = getattr(self, name)
            if not (part is None or callable(part) or isinstance(part, Mapping)):
                raise SurvnetsError(
                    f"{name} must be a function, as in optimizer=partial(torch.optim.SGD, lr=0.01)."
                    f" On the command line it is {name}._target_=NAME."
                )
        if not isinstance(self.trainer, Mapping | None):
            raise SurvnetsError('trainer takes its arguments, as in trainer={"precision": "bf16-mixed"}.')
        if keys := set(self.trainer or ()) - set(TRAINER_SETTINGS):
            from survnets.nn.fitting import require_trainer_keys

            require_trainer_keys(keys)

    def _encoded(self, X: pd.DataFrame) -> Floats:
        x = self.encoding_.transform(X)
        return x if self.embedding_ is None else self.embedding_(x)

    def _examples(self, X: pd.DataFrame) -> "Examples":
        from survnets.nn.examples import Examples, cells_of

        X, names = self.with_inputs(X), self._modules()[0].backbone.names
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
