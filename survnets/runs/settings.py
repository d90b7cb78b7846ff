"""The keys of ``train``, ``evaluate`` and ``predict``, on the command line and in Python."""

import re
from collections.abc import Mapping
from dataclasses import field
from numbers import Integral
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, PositiveInt

from survnets.config import as_config, flatten, shipped_section
from survnets.data.encoding import Encoder
from survnets.data.folds import Holdout, KFold, Scheme
from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.models.names import configs_by_name
from survnets.runs.lineup import Lineup
from survnets.settings import (
    TRAINER_SETTINGS,
    Jobs,
    Names,
    PathName,
    Seed,
    Settings,
    Times,
    as_list,
)
from survnets.targets import import_all
from survnets.tracking.tracker import Tracking


class CrossValidation(Settings):
    """The ``cv`` keys. Those that are not given take the defaults of ``KFold`` or ``Holdout``."""

    folds: Annotated[int, Field(ge=2)] | None = None
    repeats: PositiveInt | None = None
    column: str | None = None
    holdout: bool = False
    validation: float | None = None
    test: float | None = None

    def scheme(self) -> Scheme | None:
        """What makes the splits; None if a column gives the folds."""
        given = _given(self)
        is_holdout = given.pop("holdout")
        if self.column is None:
            return (Holdout if is_holdout else KFold).build(given)
        if is_holdout or len(given) > 1:
            raise SurvnetsError("cv.column gives the folds by itself. Leave the other cv keys out.")
        return None


class TrainSettings(Settings):
    """The keys of ``train``, whose docstring describes them."""

    data: Source = field()
    model: dict[str, Any] = field()
    encoder: Encoder = field(default_factory=Encoder)
    search: dict[str, Any] = field(default_factory=dict)
    cv: CrossValidation = field(default_factory=CrossValidation)
    trainer: dict[str, Any] = field(default_factory=dict)
    tracking: Tracking = field(default_factory=Tracking)
    times: Times | None = None
    baseline: str | None = None
    by: str | None = None
    report: bool = True
    stability: Annotated[int, Field(ge=0, le=1000)] = 0
    seed: Seed = 0
    n_jobs: Jobs = None
    scheduler: str | None = None
    output: PathName | None = None
    resume: PathName | None = None
    imports: Names = ()

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Self:
        """Also from the short forms of ``model``, ``search`` and ``cv``."""
        values = dict(values)
        if isinstance(names := as_list(values.get("model")), list | tuple):
            configs = configs_by_name(names)
            values["model"] = {name: shipped_section("model", configs[name]) for name in configs}
        if isinstance(strategy := values.get("search", {}), str | None):
            values["search"] = {"strategy": None if strategy == "none" else strategy}
        if isinstance(cv := values.get("cv"), Integral):
            values["cv"] = {"folds": cv}
        elif isinstance(cv, Scheme):
            values["cv"] = as_config(cv) | {"holdout": isinstance(cv, Holdout)}
        return super().build(values)

    def lineup(self) -> Lineup:
        """The models, with the settings that all share. Only networks take those of ``trainer``."""
        given = {key: value for key, value in self.trainer.items() if value is not None}
        shared = {key: given.pop(key) for key in TRAINER_SETTINGS if key in given}
        shared |= {"random_state": self.seed, "encoder": self.encoder, "trainer": given or None}
        import_all(self.imports)
        lineup = Lineup.of(self.model, shared, self.search, list(self.data.cause_values))
        if given:
            from survnets.nn.fitting import require_trainer_keys

            require_trainer_keys(given)
            if not any(".trainer." in key for key in flatten(as_config(lineup.models))):
                raise SurvnetsError(
                    f"No model of this run takes trainer.{next(iter(given))}. Choose a network, "
                    "such as model=deepsurv, or leave the key out."
                )
        return lineup

    def resolved_config(self, lineup: Lineup) -> dict[str, Any]:
        """With every default and search space in it, so that it builds the same run again."""
        config = as_config(self) | lineup.as_config()
        config["cv"] |= as_config(self.cv.scheme() or {})
        return config


class LaterSettings(Settings):
    """The keys for a later table. ``data`` holds just those keys of ``Source`` that were given."""

    run: PathName | None = None
    data: Annotated[dict[str, Any], Source] = field(default_factory=dict)
    models: Names | None = None
    times: Times | None = None
    output: PathName | None = None
    imports: Names = ()


def _by_column(values: Any) -> Any:
    """Hydra nests a name with dots, and leaves as text a dict whose keys it cannot read."""
    if isinstance(values, str):
        try:
            values = yaml.load(re.sub(r":(?=\[)", ": ", values), yaml.BaseLoader)
        except yaml.YAMLError:
            raise ValueError("it should be of the form {column: [A, B]}") from None
    return flatten(values) if isinstance(values, dict) else values


class PredictSettings(LaterSettings):
    """The keys of ``Run.predict``."""

    explain: bool = False
    what_if: Annotated[dict[str, Any], BeforeValidator(_by_column)] | None = None
    tracking: Tracking = field(default_factory=lambda: Tracking(enabled=False))

    def check(self) -> Self:
        if super().check().tracking.enabled:
            raise SurvnetsError(
                "predict sends nothing to MLflow, since all that it makes is of single patients. "
                "Leave tracking out."
            )
        return self


class EvaluateSettings(LaterSettings):
    """The keys of ``Run.evaluate``. ``baseline`` and ``by`` are True for those of the run."""

    predictions: PathName | None = None
    recalibrate: bool = False
    baseline: str | Literal[True] | None = True
    by: str | Literal[True] | None = True
    report: bool = True
    tracking: Tracking = field(default_factory=Tracking)


def _given(section: Settings) -> dict[str, Any]:
    return {key: value for key, value in section.get_params().items() if value is not None}
