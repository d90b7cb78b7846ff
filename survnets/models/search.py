"""Choosing a model's settings within its training rows."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from survnets.config import as_config
from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, SurvnetsWarning, unknown
from survnets.metrics import SCORES, TimeGrid
from survnets.models import proposals
from survnets.models.base import Model
from survnets.models.fits import Siblings, TrainingLog
from survnets.models.intervals import IntervalModel, no_intervals, with_intervals
from survnets.models.space import Range, Space
from survnets.outcome import Floats
from survnets.settings import TRAINER_SETTINGS, Seed

# The settings that decide which columns a model reads.
_OF_COLUMNS = {"columns", "formula", "encoder"}


class Search(IntervalModel, saved_as="search"):
    """A model at the setting whose held-out curves score best.

    Networks of one shape train as one stack, forests are scored out of bag, and other models on
    five inner folds. ``summary()`` lists the trials.

    Args:
        model: The model to tune.
        space: A list or a ``Range`` for each setting. By default it is the model's own space, less
            any setting that ``model`` was given.
        strategy: Every combination, a Latin hypercube, or Optuna's TPE sampler.
        n_trials: The number of settings, except in a grid.
        trials_per_batch: How many settings Optuna proposes at a time.
        metric: ``ibs``, ``harrell_c``, ``uno_c`` or ``antolini_c``.
        prune: Whether the networks of a stack that are behind by that metric stop early.
        random_state: The seed of the proposals.

    Attributes:
        best_params_, best_model_: The chosen setting, and the model fitted with it.
    """

    model: Model = field(kw_only=False)
    space: Space | None = field(default=None, kw_only=False)
    strategy: Literal["grid", "random", "optuna"] = "random"
    n_trials: Annotated[int, Field(ge=1, le=proposals.MOST_TRIALS)] = 24
    trials_per_batch: PositiveInt = 8
    metric: str = "ibs"
    prune: bool = True
    random_state: Seed | None = 0

    takes_inputs = True
    # Predictions need none of these, so a saved search holds the user's code in them by name.
    tried_values: ClassVar[tuple[str, ...]] = ("space", "trials_", "best_params_")

    @property
    def outcome_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.model.outcome_fields

    @property
    def can_be_saved(self) -> bool:
        return self.model.can_be_saved

    def usable_columns(self, X: pd.DataFrame) -> list[str]:
        offered = super().usable_columns(X)
        is_searched = not _OF_COLUMNS.isdisjoint(self.space or ())
        return offered if is_searched else self.model.usable_columns(X[offered])

    def holds_out_one_part(self, X: pd.DataFrame) -> bool:
        return self.model.holds_out_one_part(X[self.usable_columns(X)])

    def require_ready(self, X: pd.DataFrame) -> None:
        self.model.require_ready(X[super().usable_columns(X)])

    @property
    def extrapolates(self) -> bool:
        return self.model.extrapolates

    def follow_up_of(self, X: pd.DataFrame) -> Floats:
        return self.best_model_.follow_up_of(X)

    @property
    def has_intervals(self) -> bool:
        """Whether the chosen fit has intervals. They do not allow for its having been chosen."""
        self._require_fitted()
        return with_intervals(self.best_model_) is not None

    def unchecked_interval(
        self, X: Any, times: ArrayLike, level: float = 0.95, *, since: ArrayLike = 0.0
    ) -> tuple[Floats, Floats]:
        table = self.table_of(X)
        if not isinstance(self.best_model_, IntervalModel):
            raise no_intervals(self.best_model_, "only Cox and parametric models have them")
        return self.best_model_.unchecked_interval(table, times, level, since=since)

    def shipped_space(self) -> Space:
        """The model's own space for this strategy, less the settings that it was given."""
        model = self.model
        shipped = model.search_grid if self.strategy == "grid" else model.search_space
        return {name: values for name, values in shipped.items() if not model.is_fixed(name)}

    def check(self) -> Self:
        if isinstance(self.space, Mapping):
            self.space = dict(self.space)
            for name, values in self.space.items():
                _refuse_part_of_setting(name, values)
        super().check()
        self.model.check()
        if self.metric not in SCORES:
            raise unknown("metric", self.metric, SCORES)
        if self.space is not None:
            self.space = {name: self._checked(name, values) for name, values in self.space.items()}
        next(self._proposals())
        return self

    def _checked(self, name: str, values: Range | Sequence[Any]) -> Range | list[Any]:
        """As the model takes them: plain Python values."""
        given = (values.check().low, values.high) if isinstance(values, Range) else values
        if not len(given):
            raise SurvnetsError(f"The search space gives no value for {name}.")
        if name == "trainer":
            _refuse_settings_within(given)
        taken = [getattr(self.model.with_settings({name: value}), name) for value in given]
        return values if isinstance(values, Range) else taken

    def first_settings(self) -> list[dict[str, Any]]:
        """Those that are proposed before any is scored: all of them, except with Optuna."""
        return next(self._proposals())

    def summary(self) -> pd.DataFrame:
        """Each trial's settings, held-out score, whether it was chosen or pruned, and any error."""
        self._require_fitted()
        settings = pd.DataFrame([trial["setting"] for trial in self.trials_])
        return settings.join(self._trial_table()[["score", "chosen", "pruned", "error"]])

    def training_log(self) -> TrainingLog:
        return replace(self.best_model_.training_log(), trials=self._trial_table())

    def forget_training(self) -> None:
        super().forget_training()
        self.space = None
        self.trials_: list[dict[str, Any]] = []
        self.best_params_: dict[str, Any] = {}

    def _trial_table(self) -> pd.DataFrame:
        trials = pd.DataFrame(self.trials_, columns=["setting", "score", "error"])
        trials = trials.astype({"score": float})
        trials["setting"] = trials["setting"].map(lambda setting: json.dumps(as_config(setting)))
        trials.insert(0, "trial", trials.index)
        trials.insert(2, "metric", self.metric)
        trials.insert(4, "chosen", trials.index == self.best_index_)
        trials.insert(5, "pruned", ["pruned" in trial for trial in self.trials_])
        return trials

    def _fit(self, cohort: Cohort) -> None:
        self._fit_held_out(self._with_one_part(cohort), Siblings([self]))

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        self.trials_ = []
        lowest, best_curves = np.inf, None
        for loss, model, curves in self._trials(cohort):
            if model.is_pruned:
                self.trials_[-1]["pruned"] = True
            elif loss < lowest:
                lowest, best_curves = loss, curves
                self.best_index_ = len(self.trials_) - 1
                self.best_model_ = model
        if best_curves is None:
            raise SurvnetsError(f"Every setting failed. The first: {self.trials_[0]['error']}")
        self.best_params_ = self.trials_[self.best_index_]["setting"]
        return best_curves

    def _trials(self, cohort: Cohort) -> Iterator[tuple[float, Model, Curves]]:
        """Record each trial, and yield the loss, fit and held-out curves of those that succeed."""
        y, score = cohort.held_out_y, SCORES[self.metric]
        times, strategy = TimeGrid.of(y).times, self._proposals()

        def judge(curves: Curves) -> float:
            return score.loss(score.compute(y, curves, times[::3]))

        # An unseeded model draws one seed, so that all settings are judged on the same folds.
        is_unseeded = getattr(self.model, "random_state", 0) is None
        seed = {"random_state": self.model.draw_seed()} if is_unseeded else {}
        settings = next(strategy)
        while settings:
            models = [self.model.with_settings(seed | setting) for setting in settings]
            batch = Siblings(models, judge if self.prune else None)
            losses = np.full(len(settings), np.nan)
            for index, setting in enumerate(settings):
                # A copy, so that the batch does not hold on to every fit.
                model = copy(batch.models[index])
                try:
                    # Warnings would mostly concern settings that are not used.
                    with warnings.catch_warnings(action="ignore", category=SurvnetsWarning):
                        curves = model.fit_held_out(cohort, batch)
                    if np.isnan(value := score.compute(y, curves, times)):
                        raise SurvnetsError(f"{score.label} is undefined on the held-out rows.")
                except SurvnetsError as error:
                    self.trials_.append({"setting": setting, "score": None, "error": str(error)})
                else:
                    self.trials_.append({"setting": setting, "score": value, "error": ""})
                    losses[index] = score.loss(value)
                    yield losses[index], model, curves
            settings = []
            with suppress(StopIteration):
                settings = strategy.send(losses.tolist())

    def _proposals(self) -> proposals.Proposals:
        space = self.shipped_space() if self.space is None else self.space
        integers = [name for name, values in space.items() if self._takes_whole(name, values)]
        if self.strategy == "grid" or not space:
            return proposals.grid(space, integers)
        if self.strategy == "random":
            return proposals.random(space, integers, self.n_trials, self.draw_seed())
        return proposals.optuna(
            space, integers, self.n_trials, self.trials_per_batch, self.draw_seed()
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
        return self.best_model_.unchecked_curves(X)

    def _risk(self, X: pd.DataFrame) -> Floats:
        return self.best_model_.predict(X, keep=X.columns)  # they are checked already


def _refuse_part_of_setting(name: str, values: Any) -> None:
    if isinstance(values, Mapping) and values and values.keys().isdisjoint(Range.defaults()):
        key = next(iter(values))
        raise SurvnetsError(
            f"A search cannot reach {key} within {name}. List whole values of {name}, each with "
            f"all its keys, as in 'search.space.MODEL.{name}=[{{_target_:NAME,{key}:A}},"
            f"{{_target_:NAME,{key}:B}}]', or give a range by low and high."
        )


def _refuse_settings_within(trainers: Sequence[Any]) -> None:
    """A trial would otherwise change a setting that is on record as fixed."""
    for name in TRAINER_SETTINGS:
        if any(isinstance(trainer, Mapping) and name in trainer for trainer in trainers):
            raise SurvnetsError(
                f"{name} is a setting of the model. Search it by that name, not within trainer."
            )


def chosen_fit(model: Model) -> Model:
    """The fitted model itself or, of a search, the one that it chose."""
    return model.best_model_ if isinstance(model, Search) else model
