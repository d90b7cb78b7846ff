"""The config of ``survnets train``."""

from collections.abc import Collection, Mapping
from dataclasses import field
from typing import Annotated, Any

from joblib import cpu_count
from pydantic import Field, PositiveInt

from survnets.cli.config import Trainer, flat, plain
from survnets.cli.model_config import build_models, with_members, with_searches
from survnets.cli.tracking import Tracking
from survnets.data.encoding import Encoder
from survnets.data.folds import Holdout, KFold, Scheme
from survnets.data.source import Source
from survnets.data.spelling import matches
from survnets.errors import SurvnetsError, unknown
from survnets.models.base import Model
from survnets.models.search import Search
from survnets.settings import Jobs, Seed, Settings, Times

# Every worker holds its own torch, at about half a gigabyte.
_MOST_DEFAULT_WORKERS = 8


class CrossValidation(Settings):
    """The ``cv`` section. Keys that are not given take the defaults of KFold or Holdout."""

    folds: Annotated[int, Field(ge=2)] | None = None
    repeats: PositiveInt | None = None
    column: str | None = None
    holdout: bool = False
    validation: float | None = None
    test: float | None = None

    def scheme(self) -> Scheme | None:
        """None if a column gives the folds."""
        given = {key: value for key, value in plain(self).items() if value is not None}
        is_holdout = given.pop("holdout")
        if self.column is None:
            return (Holdout if is_holdout else KFold).build(given)
        if is_holdout or len(given) > 1:
            raise SurvnetsError("cv.column gives the folds by itself. Leave the other cv keys out.")
        return None


class TrainConfig(Settings):
    data: Source = field()
    model: dict[str, Any] = field()
    encoder: Encoder = field()
    search: dict[str, Any] = field()
    cv: CrossValidation = field()
    trainer: Trainer = field()
    tracking: Tracking = field()
    times: Times | None = field()
    baseline: str | None = field()
    by: str | None = field()
    report: bool = field()
    seed: Seed = field()
    n_jobs: Jobs = field()
    scheduler: str | None = field()
    output: str = field()
    resume: str | None = field()

    def models(self, typed_keys: Collection[str]) -> dict[str, Model]:
        trainer = {key: value for key, value in plain(self.trainer).items() if value is not None}
        shared = {"random_state": self.seed, "encoder": self.encoder, **trainer}
        sections = {name: self._with_cause_number(own) for name, own in self.model.items()}
        models = build_models(sections, shared, typed_keys)
        if self.search.get("strategy") is not None:
            models = with_searches(models, self.model, {"random_state": self.seed, **self.search})
        elif any(key.startswith("search.") for key in typed_keys):
            raise SurvnetsError("Keys of search need search=grid, random or optuna.")
        return with_members(models, self.model, shared)

    def _with_cause_number(self, section: Any) -> Any:
        """A model knows causes by number alone."""
        if not isinstance(section, dict) or not isinstance(name := section.get("cause"), str):
            return section
        causes = list(self.data.cause_values)
        if (found := matches([name], causes).get(name)) is None:
            raise unknown("cause in data.causes called", name, causes)
        return section | {"cause": causes.index(found) + 1}

    def spelt_out(self, models: Mapping[str, Model]) -> dict[str, Any]:
        """With every default and search space in it, so that it builds the same models again."""
        config = plain(self) | {"model": {}}
        if scheme := self.cv.scheme():
            config["cv"] |= plain(scheme)
        spaces = dict.fromkeys(models)
        for name, model in models.items():
            if isinstance(model, Search):
                own = plain(model)
                spaces[name], model = own["space"], model.model
                options = {key: own[key] for key in own if key not in ("_target_", "model")}
                config["search"] = options | {"space": spaces}
            config["model"][name] = plain(model)
        return config

    def n_workers(self, models: Mapping[str, Model]) -> int:
        """By default one for each core, but one in all when a GPU trains."""
        if self.n_jobs is not None:
            return self.n_jobs
        settings = flat(plain(models)).items()
        if asked := [value for key, value in settings if key.endswith("accelerator")]:
            from survnets.nn.device import choose_device

            if any(choose_device(accelerator).type == "cuda" for accelerator in asked):
                return 1
        return min(cpu_count(), _MOST_DEFAULT_WORKERS)
