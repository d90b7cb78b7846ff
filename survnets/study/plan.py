"""A comparison that is checked and laid out, but not yet run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.alignment import require_same_index
from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK
from survnets.data.folds import KFold, Scheme, Split, given_folds, require_every_cause
from survnets.data.inputs import form_of
from survnets.data.landmarks import first_visit_features
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.models.cox import CoxPH
from survnets.models.sksurv_estimator import as_model
from survnets.outcome import causes_of
from survnets.study.baseline_rows import BaselineRows
from survnets.study.by_landmark import FIRST_VISIT, model_for_first_visit, window_grid
from survnets.study.censoring import censoring_of
from survnets.study.counting import count_events
from survnets.study.scoring import Scoring
from survnets.study.searches import unsearched
from survnets.study.subgroups import OTHER, may_be_shown, require_subgroups, subgroups_of
from survnets.study.units import ALL_ROWS, Unit

BASELINE = "baseline"
FEW_EVENTS = 5
_UNEQUAL = 1.25
_MOST_CENTRES = 60


@dataclass(frozen=True)
class Study:
    """Models, and the rows, folds and times on which all of them are scored.

    Attributes:
        scheme: What made the splits; None if the folds were given, or nothing is fitted.
        baseline: The one column of the model of that name, an existing score.
        by: The name of the column that gives the scoring's subgroups.
        chosen: The model that a validation judges, which was fixed before it saw these rows.
        is_apparent: Whether the models are scored on the rows that they were fitted on.
        is_given: Whether only the models' predictions are at hand.
        unit: That of the times, such as ``months``, if it is known.
        first_visit_of: With stacked landmarks, the model of which ``first_visit`` is a copy that
            sees no later visit.
        recalibrated_from: The saved model of which the ``chosen`` one is an update.
    """

    models: Mapping[str, Model]
    cohort: Cohort
    splits: Sequence[Split]
    scoring: Scoring
    scheme: Scheme | None = None
    baseline: pd.DataFrame | None = None
    by: str | None = None
    chosen: str | None = None
    is_apparent: bool = False
    is_given: bool = False
    unit: str | None = None
    first_visit_of: str | None = None
    recalibrated_from: str | None = None

    @classmethod
    def plan(
        cls,
        models: Mapping[str, Model],
        cohort: Cohort,
        *,
        cv: Any = 5,
        times: Sequence[float] | None = None,
        seed: int = 0,
        baseline: Any = None,
        by: Any = None,
        explain: bool = False,
        unit: str | None = None,
    ) -> Self:
        """Check and lay out a cross-validation. The options are those of ``compare``."""
        models = named_models(models)
        if len(cohort.causes) == 1:
            raise SurvnetsError("y has only one cause. Make it without cause=, or check the codes.")
        if baseline is not None and BASELINE in models:
            raise SurvnetsError(f"'{BASELINE}' names the existing score. Rename that model.")
        models = {name: model.among(models, {}).check() for name, model in models.items()}
        unfit = [
            f"{name} cannot handle {lack}."
            for name, model in models.items()
            for lack in model.lacks(cohort.y)
        ]
        if unfit:
            reasons = " ".join(unfit)
            raise SurvnetsError(f"{reasons} Choose other models, such as cox and hazard_net.")

        for model in models.values():
            model.require_ready(cohort.X)
        cv = KFold(folds=int(cv)) if isinstance(cv, Integral) else cv
        scheme = cv if isinstance(cv, Scheme) else None
        splits = given_folds(cohort, cv) if scheme is None else scheme.split(cohort, seed)
        if any(split.name == ALL_ROWS for split in splits):
            raise SurvnetsError(f"'{ALL_ROWS}' names the fit on all rows. Rename that fold.")
        require_every_cause(cohort, [split.train for split in splits])
        _warn_of_few_events(cohort, splits)

        tested = [split.test for split in splits]
        if cohort.landmarks is None:
            grid = TimeGrid.of(cohort.y, tested, times)
        else:
            grid = window_grid(cohort, splits, times)
        scoring = Scoring(grid, n_tested=sum(map(len, tested)), explain=explain, seed=seed)
        study = cls(models, cohort, splits, scoring, scheme, unit=unit)
        if explain:
            study = study._with_first_visit()
        return study.with_columns(baseline, by)

    def _with_first_visit(self) -> Self:
        if self.cohort.landmarks is None or self._first_visit_features is None:
            return self
        name = model_for_first_visit(self.models, self.cohort.X, self._first_visit_features)
        if name is None:
            return self
        if FIRST_VISIT in self.models:
            raise SurvnetsError(f"'{FIRST_VISIT}' names a yardstick of visits. Rename that model.")
        models = {**self.models, FIRST_VISIT: self.models[name]}
        return replace(self, models=models, first_visit_of=name)

    @cached_property
    def _first_visit_features(self) -> pd.DataFrame | None:
        return first_visit_features(self.cohort.X)

    @property
    def landmarks(self) -> list[float]:
        """Those that are scored, in order; none for a table without visits."""
        if self.cohort.landmarks is None:
            return []
        return np.unique(self.cohort.landmarks[self.splits[0].test]).tolist()

    @property
    def first_visit_name(self) -> str | None:
        """The name of the copy that sees only the first visit, if there is one."""
        return None if self.first_visit_of is None else FIRST_VISIT

    def with_columns(self, baseline: Any, by: Any) -> Self:
        """Settle what the columns mean for scoring: censoring, the ``baseline`` and ``by``."""
        censoring = censoring_of(self.cohort, self._given_folds())
        study = replace(self, scoring=replace(self.scoring, censoring=censoring))
        if (score := _column(self.cohort, baseline, BASELINE)) is not None:
            if score.nunique() < 2:
                raise SurvnetsError(
                    f"The baseline '{score.name}' is the same for everyone. Name another column."
                )
            models = {**self.models, BASELINE: self.models.get(BASELINE, CoxPH())}
            study = replace(study, models=models, baseline=score.to_frame())
            if score.isna().any():
                known = BaselineRows.of(score, self.cohort, self.splits, self.scoring.grid)
                study = replace(study, scoring=replace(study.scoring, baseline_rows=known))
        if (groups := _column(self.cohort, by, "by")) is not None:
            scoring = replace(
                study.scoring, subgroups=require_subgroups(groups, self.cohort.groups)
            )
            study = replace(study, scoring=scoring, by=str(groups.name))
        return study

    def _given_folds(self) -> np.ndarray | None:
        """Each row's fold by name, if the folds were given."""
        if self.scheme is not None or self.is_external:
            return None
        folds = np.empty(len(self.cohort), object)
        for split in self.splits:
            folds[split.test] = split.name
        return folds

    @property
    def centres(self) -> pd.Categorical | None:
        """Any given folds as subgroups, in which the small ones are joined."""
        if (folds := self._given_folds()) is None:
            return None
        for split in self.splits:
            if not may_be_shown(self.cohort.groups[split.test]):
                folds[split.test] = OTHER
        return subgroups_of(pd.Series(folds), _MOST_CENTRES)

    @property
    def is_external(self) -> bool:
        """Whether the models were fitted elsewhere."""
        return self.is_given or not len(self.splits[0].train)

    @property
    def fold_weights(self) -> pd.Series:
        """By each fold's name. Folds count alike, unless their sizes differ: then by their rows."""
        return weights_of(self.splits)

    @property
    def baseline_splits(self) -> Sequence[Split]:
        """The splits, less any rows that lack the baseline. A fold may then have no test row."""
        known = self.scoring.baseline_rows
        return self.splits if known is None else [known.narrowed(split) for split in self.splits]

    @property
    def gapped_baseline(self) -> str | None:
        """The baseline's name if it has gaps, and so is scored on fewer rows than the others."""
        return None if self.scoring.baseline_rows is None else BASELINE

    @property
    def baseline_name(self) -> str | None:
        """The name of the model of an existing score, if there is one."""
        return None if self.baseline is None else BASELINE

    def names_of(self, kind: type[Model]) -> list[str]:
        """The models of just that class, searched or not. No yardstick is among them."""
        return [
            name
            for name, model in self.models.items()
            if type(unsearched(model)) is kind
            and name not in (self.baseline_name, self.first_visit_name)
        ]

    def columns_of(self, name: str) -> list[str]:
        """The columns of the cohort that a model uses."""
        model, X = self.models[name], self.cohort.X
        trained_on = set(getattr(model, "feature_names_in_", X.columns))
        return model.usable_columns(X[[column for column in X if column in trained_on]])

    def units(self, refit: Iterable[str]) -> list[Unit]:
        """Fold by fold, so that every model's pace is known early; then the fits on all rows."""
        work: list[tuple[str, Split | None]] = [
            (name, split) for split in self.splits for name in self.models
        ]
        work += [(name, None) for name in refit if name != self.first_visit_name]
        features = {BASELINE: self.baseline}
        if self.baseline is not None and self.cohort.landmarks is not None:
            features[BASELINE] = self.baseline.assign(**{LANDMARK: self.cohort.landmarks})
        if self.first_visit_name is not None:
            features[FIRST_VISIT] = self._first_visit_features
        return [
            Unit(
                name=name,
                model=self.models[name],
                split=split,
                features=features.get(name),
                is_baseline=name == self.baseline_name,
            )
            for name, split in work
        ]


def weights_of(splits: Sequence[Split]) -> pd.Series:
    """Weigh folds as ``Study.fold_weights`` does."""
    sizes = pd.Series({split.name: len(split.test) for split in splits}, dtype=float)
    is_unequal = sizes.max() > _UNEQUAL * sizes.min()
    return sizes if is_unequal else pd.Series(1.0, sizes.index)


def named_models(models: Any) -> dict[str, Model]:
    """The models to fit, with any estimator of scikit-survival wrapped as one."""
    if isinstance(models, Mapping):
        models = {name: as_model(model) for name, model in models.items()}
    require_named(models)
    return models


def require_named(models: Any) -> None:
    """Refuse anything but a mapping from names to models."""
    if not isinstance(models, Mapping) or not models:
        raise SurvnetsError('Give the models by name, as in {"cox": CoxPH()}.')
    for name, model in models.items():
        if not isinstance(model, Model):
            raise SurvnetsError(
                f"'{name}' is no model of survnets. Give one such as CoxPH(), with its brackets. "
                "It needs no pipeline, since it encodes and scales the table itself. compare and "
                "train also take an estimator of scikit-survival."
            )


def _warn_of_few_events(cohort: Cohort, splits: Sequence[Split]) -> None:
    for cause in causes_of(cohort.y):
        counts = {split.name: count_events(cohort, split.test, cause) for split in splits}
        if few := [f"{n} in fold {name}" for name, n in counts.items() if n < FEW_EVENTS]:
            events = "events" if cause is None else f"events of {cohort.cause_name(cause)}"
            ending = " A fold without any has no C." if 0 in counts.values() else ""
            warn(
                f"Scores are unreliable with so few {events} among the test rows: "
                f"{listing(few)}.{ending}"
            )


def _column(cohort: Cohort, given: Any, key: str) -> pd.Series | None:
    """A column of the features by its name, or any values, one for each row."""
    if given is None:
        return None
    if isinstance(given, str):
        if given not in cohort.X:
            raise unknown(f"column for {key} called", given, cohort.X.columns)
        given = cohort.X[given]
    column, rows = pd.Series(given).infer_objects(), cohort.X.index
    if len(column) != len(cohort):
        raise SurvnetsError(f"{key} has {len(column)} rows, but y has {len(cohort)}.")
    if form_of(column) is not None:
        raise SurvnetsError(f"'{column.name}' is an input. Name a column of the table as {key}.")
    require_same_index(X=cohort.X, **{key: given})
    return column.set_axis(rows).rename(key if column.name is None else str(column.name))
