"""Comparing models on the same folds and the same time grid."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from survnets.data.cohort import Cohort
from survnets.data.folds import KFold, Scheme, Split, given_folds, require_every_cause
from survnets.errors import SurvnetsError, listing, warn
from survnets.metrics import TimeGrid
from survnets.metrics.censoring import SCORED_FIELDS
from survnets.models.base import Model
from survnets.outcome import OPTIONAL_FIELDS, Outcome, has
from survnets.study.leakage import require_no_leak
from survnets.study.results import Comparison
from survnets.study.units import ALL_ROWS, Unit, UnitResult
from survnets.study.workers import running

_FEW_EVENTS = 5


@dataclass(frozen=True)
class Study:
    """A comparison that is checked and laid out, but not yet run."""

    models: Mapping[str, Model]
    cohort: Cohort
    splits: Sequence[Split]
    grid: TimeGrid

    @classmethod
    def plan(
        cls,
        models: Mapping[str, Model],
        cohort: Cohort,
        cv: Any = 5,
        times: Sequence[float] | None = None,
        seed: int = 0,
    ) -> "Study":
        is_named = isinstance(models, Mapping) and len(models) > 0
        if not is_named or not all(isinstance(model, Model) for model in models.values()):
            raise SurvnetsError('Give the models by name, as in {"cox": CoxPH()}.')
        if len(cohort.causes) == 1:
            raise SurvnetsError("y has only one cause. Make it without cause=, or check the codes.")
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
        events = {split.name: int(cohort.y["event"][split.test].sum()) for split in splits}
        if few := [f"{n} in fold {name}" for name, n in events.items() if n < _FEW_EVENTS]:
            warn(f"Scores are unreliable with so few events among the test rows: {listing(few)}.")
        grid = TimeGrid.of(cohort.y, [split.test for split in splits], times)
        return cls(models, cohort, splits, grid)

    def units(self, refit: Iterable[str]) -> list[Unit]:
        """Fold by fold, so that every model's pace is known early; then the fits on all rows."""
        folds = [Unit(*named, split) for split in self.splits for named in self.models.items()]
        return folds + [Unit(name, self.models[name], None) for name in refit]

    def gather(self, results: Iterable[UnitResult]) -> Comparison:
        by_key = {result.key: result for result in results}
        folds = [*(split.name for split in self.splits), ALL_ROWS]
        keys = [(name, fold) for name in self.models for fold in folds]
        ordered = [by_key[key] for key in keys if key in by_key]
        return Comparison(ordered, self.grid, len(self.splits), self.cohort.causes)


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
    """
    cohort = Cohort.of(X, y, groups, user="compare", supports=SCORED_FIELDS, causes=causes)
    study = Study.plan(models, cohort, cv, times, random_state)
    require_no_leak(study.cohort.X, study.cohort.y, keep)
    units = study.units(refit=models if refit else ())
    with running(units, study.cohort, study.grid, n_jobs, scheduler) as results:
        comparison = study.gather(results)
    if comparison.summary().empty:
        raise SurvnetsError("\n".join(comparison.failures.values()))
    for message in (*comparison.notes, *comparison.failures.values(), *comparison.mark_lines()):
        warn(message)
    return comparison
