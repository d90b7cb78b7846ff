"""Comparing models on the same folds and the same time grid."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.folds import KFold, Scheme, Split, given_folds, require_every_cause
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.models.cox import CoxPH
from survnets.models.search import Search
from survnets.outcome import OPTIONAL_FIELDS, SCORED_FIELDS, Outcome, events_of, has
from survnets.study.leakage import require_no_leak
from survnets.study.results import Comparison
from survnets.study.scoring import Scoring
from survnets.study.subgroups import require_subgroups
from survnets.study.units import ALL_ROWS, Unit, UnitResult
from survnets.study.workers import running

BASELINE = "baseline"
FEW_EVENTS = 5
_UNEQUAL = 1.25


@dataclass(frozen=True)
class Study:
    """A comparison that is checked and laid out, but not yet run.

    ``scheme`` is None if the folds were given, or nothing is fitted. ``baseline`` holds the one
    column of the model of that name, and ``by`` names the column of the scoring's subgroups.
    """

    models: Mapping[str, Model]
    cohort: Cohort
    splits: Sequence[Split]
    scoring: Scoring
    scheme: Scheme | None = None
    baseline: pd.DataFrame | None = None
    by: str | None = None

    @classmethod
    def plan(
        cls,
        models: Mapping[str, Model],
        cohort: Cohort,
        cv: Any = 5,
        times: Sequence[float] | None = None,
        seed: int = 0,
        *,
        baseline: Any = None,
        by: Any = None,
        explain: bool = False,
    ) -> "Study":
        require_named(models)
        if len(cohort.causes) == 1:
            raise SurvnetsError("y has only one cause. Make it without cause=, or check the codes.")
        if baseline is not None and BASELINE in models:
            raise SurvnetsError(f"'{BASELINE}' names the existing score. Rename that model.")
        for model in models.values():
            model.check()
        if unfit := unfit_models(models, cohort.y):
            reasons = " ".join(f"{name} cannot handle {lack}." for name, lack in unfit.items())
            raise SurvnetsError(f"{reasons} Choose other models, such as cox and hazard_net.")
        scheme = KFold(folds=int(cv)) if isinstance(cv, Integral) else cv
        splits = (
            scheme.split(cohort, seed) if isinstance(scheme, Scheme) else given_folds(cohort, cv)
        )
        if any(split.name == ALL_ROWS for split in splits):
            raise SurvnetsError(f"'{ALL_ROWS}' names the fit on all rows. Rename that fold.")
        require_every_cause(cohort, [split.train for split in splits])
        _warn_of_few_events(cohort, splits)
        grid = TimeGrid.of(cohort.y, [split.test for split in splits], times)
        own = scheme if isinstance(scheme, Scheme) else None
        return cls.of(models, cohort, splits, grid, own, seed, baseline, by, explain)

    @classmethod
    def of(
        cls,
        models: Mapping[str, Model],
        cohort: Cohort,
        splits: Sequence[Split],
        grid: TimeGrid,
        scheme: Scheme | None,
        seed: int,
        baseline: Any,
        by: Any,
        explain: bool,
    ) -> "Study":
        """With the ``baseline`` and ``by`` of ``compare`` looked up and checked."""
        baseline, by = _column(cohort, baseline, BASELINE), _column(cohort, by, "by")
        if baseline is not None:
            if baseline.nunique() < 2:
                raise SurvnetsError(
                    f"The baseline '{baseline.name}' is the same for everyone. Name another column."
                )
            models = {**models, BASELINE: models.get(BASELINE, CoxPH())}
            baseline = baseline.to_frame()
        subgroups = None if by is None else require_subgroups(by)
        scoring = Scoring(grid, sum(len(own.test) for own in splits), subgroups, explain, seed)
        return cls(models, cohort, splits, scoring, scheme, baseline, getattr(by, "name", None))

    @property
    def is_external(self) -> bool:
        return not len(self.splits[0].train)

    @property
    def fold_weights(self) -> pd.Series:
        """By each fold's name. Folds count alike, unless their sizes differ: then by their rows."""
        sizes = pd.Series({split.name: len(split.test) for split in self.splits}, dtype=float)
        return sizes if sizes.max() > _UNEQUAL * sizes.min() else sizes / sizes

    @property
    def baseline_name(self) -> str | None:
        return None if self.baseline is None else BASELINE

    def names_of(self, kind: type[Model]) -> list[str]:
        """The models of just that class, searched or not. The baseline is none of them."""
        return [
            name
            for name, model in self.models.items()
            if type(model.model if isinstance(model, Search) else model) is kind
            and name != self.baseline_name
        ]

    def units(self, refit: Iterable[str]) -> list[Unit]:
        """Fold by fold, so that every model's pace is known early; then the fits on all rows."""
        work: list[tuple[str, Split | None]] = [
            *((name, split) for split in self.splits for name in self.models),
            *((name, None) for name in refit),
        ]
        return [
            Unit(name, self.models[name], split, self.baseline if name == BASELINE else None)
            for name, split in work
        ]

    def gather(self, results: Iterable[UnitResult]) -> Comparison:
        by_key = {result.key: result for result in results}
        folds = [*(split.name for split in self.splits), ALL_ROWS]
        keys = [(name, fold) for name in self.models for fold in folds]
        ordered = [by_key[key] for key in keys if key in by_key]
        return Comparison(ordered, self)


def require_named(models: Any) -> None:
    if not isinstance(models, Mapping) or not models:
        raise SurvnetsError('Give the models by name, as in {"cox": CoxPH()}.')
    for name, model in models.items():
        if not isinstance(model, Model):
            raise SurvnetsError(
                f"'{name}' is no model of survnets. Give one such as CoxPH(), with its brackets. "
                "It needs no pipeline, since it encodes and scales the table itself."
            )


def _warn_of_few_events(cohort: Cohort, splits: Sequence[Split]) -> None:
    for cause, which in enumerate([f" of {name}" for name in cohort.causes] or [""], start=1):
        events = {own.name: events_of(cohort.y[own.test], cause).sum() for own in splits}
        if few := [f"{n} in fold {name}" for name, n in events.items() if n < FEW_EVENTS]:
            warn(
                f"Scores are unreliable with so few events{which} among the test rows: "
                f"{listing(few)}." + " A fold without any has no C." * (0 in events.values())
            )


def _column(cohort: Cohort, given: Any, key: str) -> pd.Series | None:
    """A column of the features by its name, or any values, one for each row."""
    if given is None:
        return None
    if isinstance(given, str):
        if given not in cohort.X:
            raise unknown(f"column for {key} called", given, cohort.X.columns)
        return cohort.X[given]
    column = pd.Series(given).infer_objects()
    if len(column) != len(cohort):
        raise SurvnetsError(f"{key} has {len(column)} rows, but y has {len(cohort)}.")
    rows = cohort.X.index
    if (
        isinstance(given, pd.Series)
        and not given.index.equals(rows)
        and set(given.index) == set(rows)
    ):
        raise SurvnetsError(
            f"{key} has the index of X in another order. Pass it with .loc[X.index] to match by "
            "index, or with .to_numpy() to match by position."
        )
    return column.set_axis(rows).rename(key if column.name is None else str(column.name))


def unfit_models(models: Mapping[str, Model], y: Outcome) -> dict[str, str]:
    """The models that cannot take this outcome, each with what it lacks."""
    return {
        name: meaning
        for name, model in models.items()
        for field, meaning in OPTIONAL_FIELDS.items()
        if has(y, field) and field not in model.outcome_fields
    }


def compare(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    cv: Any = 5,
    times: Sequence[float] | None = None,
    keep: Collection[str] = (),
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
    explain: bool = False,
    refit: bool = True,
    random_state: int = 0,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> Comparison:
    """Score each model on held-out rows and, with ``refit``, fit it on all rows.

    ``cv`` is a number of folds, a ``KFold`` or ``Holdout``, or each row's fold. AUC, Brier and
    survival are quoted at ``times``. The work goes to ``n_jobs`` processes, or to the Dask cluster
    at the address ``scheduler``. A model that fails is left out with a warning. A column that all
    but restates the outcome is refused, unless it is named in ``keep``. ``causes`` names any
    competing causes, which are otherwise called 1, 2 and so on.

    ``baseline`` is an existing score, which joins as a Cox model of that column alone, and ``by``
    gives the report's subgroups. Each is a column of ``X`` by name, or a value for each row.
    ``explain`` also measures importance, partial dependence and mean curves in each fold.
    """
    cohort = Cohort.of(X, y, groups, user="compare", supports=SCORED_FIELDS, causes=causes)
    study = Study.plan(
        models, cohort, cv, times, random_state, baseline=baseline, by=by, explain=explain
    )
    require_no_leak(study.cohort.X, study.cohort.y, keep, has_groups=groups is not None)
    units = study.units(refit=study.models if refit else ())
    with running(units, study.cohort, study.scoring, n_jobs, scheduler) as results:
        comparison = study.gather(results)
    if comparison.summary().empty:
        raise SurvnetsError("\n".join(comparison.failures.values()))
    for message in (*comparison.notes, *comparison.failures.values(), *comparison.mark_lines()):
        warn(message)
    return comparison
