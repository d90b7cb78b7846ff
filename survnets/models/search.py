"""Choosing a model's settings within its training rows."""

import json
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, SurvnetsWarning, unknown
from survnets.metrics import SCORES, TimeGrid
from survnets.models import proposals
from survnets.models.base import Model
from survnets.models.space import Range, Space
from survnets.outcome import Floats
from survnets.settings import Seed


class Search(Model):
    """``model`` at the setting whose held-out curves score best on ``metric``.

    ``space`` maps settings to lists or Ranges. By default it is the model's own, less any setting
    that ``model`` was given. Networks of one shape train as one stack, forests are scored out of
    bag, and other models on five inner folds. See ``best_params_``, ``best_model_`` and
    ``summary()`` after the fit.
    """

    model: Model = field(kw_only=False)
    space: Space | None = field(default=None, kw_only=False)
    strategy: Literal["grid", "random", "optuna"] = "random"
    n_trials: Annotated[int, Field(ge=1, le=proposals.MOST_TRIALS)] = 24
    trials_per_batch: PositiveInt = 8
    metric: str = "ibs"
    random_state: Seed = 0

    @property
    def outcome_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.model.outcome_fields

    @property
    def can_be_saved(self) -> bool:
        return self.model.can_be_saved

    def shipped_space(self) -> Space:
        model = self.model
        shipped = model.search_grid if self.strategy == "grid" else model.search_space
        defaults = model.defaults()
        return {name: shipped[name] for name in shipped if getattr(model, name) == defaults[name]}

    def check(self) -> Self:
        if isinstance(self.space, Mapping):  # arrays and ranges become lists
            self.space = {
                name: list(own) if isinstance(own, np.ndarray | range) else own
                for name, own in self.space.items()
            }
        super().check()
        self.model.check()
        if self.metric not in SCORES:
            raise unknown("metric", self.metric, SCORES)
        if self.space is not None:
            self.space = {name: self._checked(name, own) for name, own in self.space.items()}
        next(self._proposals())
        return self

    def _checked(self, name: str, values: Range | Sequence[Any]) -> Range | list[Any]:
        """As the model takes them: plain Python values."""
        given = (values.check().low, values.high) if isinstance(values, Range) else values
        if not len(given):
            raise SurvnetsError(f"The search space gives no value for {name}.")
        taken = [getattr(self.model.with_settings({name: value}), name) for value in given]
        return values if isinstance(values, Range) else taken

    def summary(self) -> pd.DataFrame:
        """One row for each trial: its settings, held-out score, and any error."""
        self._require_fitted()
        trials = self.training_tables()["trials"]
        settings = pd.DataFrame([trial["setting"] for trial in self.trials_])
        return pd.concat([settings, trials[["score", "chosen", "error"]]], axis=1)

    def training_tables(self) -> dict[str, pd.DataFrame]:
        trials = pd.DataFrame(self.trials_).astype({"score": float})
        trials["setting"] = trials["setting"].map(partial(json.dumps, default=repr))
        trials.insert(0, "trial", trials.index)
        trials.insert(2, "metric", self.metric)
        trials.insert(4, "chosen", trials.index == self.best_index_)
        return self.best_model_.training_tables() | {"trials": trials}

    def _fit(self, cohort: Cohort) -> None:
        self._fit_held_out(cohort)

    def _fit_held_out(self, cohort: Cohort) -> Curves:
        y = cohort.held_out_y
        times, score = TimeGrid.of(y).times, SCORES[self.metric]
        self.trials_: list[dict[str, Any]] = []
        best: tuple[tuple[float, int], Model, Curves] | None = None
        strategy = self._proposals()
        settings = next(strategy)
        while settings:
            first, losses = len(self.trials_), [np.nan] * len(settings)
            self.trials_ += [{"setting": own, "score": None, "error": ""} for own in settings]
            with warnings.catch_warnings():  # they would mostly concern settings that are not used
                warnings.simplefilter("ignore", SurvnetsWarning)
                for index, attempt in self.model.try_settings(cohort, settings):
                    trial = self.trials_[first + index]
                    if isinstance(attempt, SurvnetsError):
                        trial["error"] = str(attempt)
                    elif np.isnan(value := score.compute(y, attempt[1], times)):
                        trial["error"] = f"{score.label} is undefined on the held-out rows."
                    else:
                        trial["score"], losses[index] = value, score.loss(value)
                        if best is None or (losses[index], first + index) < best[0]:
                            best = ((losses[index], first + index), *attempt)
            settings = []
            with suppress(StopIteration):
                settings = strategy.send(losses)
        if best is None:
            raise SurvnetsError(f"Every setting failed. The first: {self.trials_[0]['error']}")
        (_, self.best_index_), self.best_model_, curves = best
        self.best_params_ = self.trials_[self.best_index_]["setting"]
        return curves

    def _proposals(self) -> proposals.Proposals:
        space = self.shipped_space() if self.space is None else self.space
        whole = [name for name, values in space.items() if self._takes_whole(name, values)]
        if self.strategy == "grid" or not space:
            return proposals.grid(space, whole)
        if self.strategy == "random":
            return proposals.random(space, whole, self.n_trials, self.random_state)
        return proposals.optuna(
            space, whole, self.n_trials, self.trials_per_batch, self.random_state
        )

    def _takes_whole(self, name: str, values: Any) -> bool:
        if not isinstance(values, Range):
            return False
        try:
            self.model.with_settings({name: values.low + (values.high - values.low) / np.pi})
        except SurvnetsError:
            return True
        return False

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self.best_model_.predict_curves(X)

    def _risk(self, X: pd.DataFrame) -> Floats:
        return self.best_model_.predict(X)
