"""Scoring fitted models on other patients."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from survnets.data.cohort import Cohort
from survnets.data.features import check_cohort
from survnets.data.folds import Split
from survnets.data.schema import suggests_other_unit
from survnets.errors import SurvnetsError, warn
from survnets.metrics import TimeGrid
from survnets.metrics.grid import opening_of
from survnets.models.base import Model
from survnets.outcome import SCORED_FIELDS, Outcome, as_outcome, causes_of, has
from survnets.study.plan import Study, require_named
from survnets.study.results import Comparison
from survnets.study.scoring import Scoring
from survnets.study.units import Unit, UnitResult


def evaluate(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    grid: TimeGrid | None = None,
    times: Sequence[float] | None = None,
    keep: Collection[str] = (),
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
    explain: bool = False,
    random_state: int = 0,
) -> Comparison:
    """Score fitted models on other rows, as the one fold ``external``.

    Args:
        models: The fitted models by name.
        X, y, groups: The features, the outcome and each row's patient.
        grid: The times to score at, such as a comparison's, as far as these rows are followed; by
            default their own.
        keep: Columns to take as they are, although they hold a new label or another unit.
        baseline: As in ``compare``. Unless a fitted model is given under the name ``baseline``, its
            curves are fitted on these very rows, which favours it a little.
        times, causes, by, explain, random_state: As in ``compare``.
    """
    require_named(models)
    n_causes = max(getattr(model, "n_causes_", 1) for model in models.values())
    names = causes or [str(number) for number in range(1, n_causes + 1) if n_causes > 1]
    _require_same_causes(as_outcome(y, "evaluate", SCORED_FIELDS), n_causes, names)
    cohort = Cohort.of(X, y, groups, user="evaluate", supports=SCORED_FIELDS, causes=names)
    if not hasattr(X, "columns"):
        cohort = replace(cohort, X=next(iter(models.values())).table_of(X))

    check_cohort(cohort, keep, has_groups=groups is not None)
    grid = _reachable(grid, cohort.y, times)
    scoring = Scoring(grid, n_tested=len(cohort), explain=explain, seed=random_state)
    split = Split("external", train=np.arange(0), test=np.arange(len(cohort)))
    study = Study(models, cohort, [split], scoring).with_columns(baseline, by)
    units = study.units(refit=())
    for unit in units:
        if unit.name in models and unit.model.uses_features:
            table = unit.model.checked_table(unit.cohort(cohort).X, keep)
            unit.model.schema_.require_known_labels(table, keep)
    results = [_scored(unit, study, is_fitted=unit.name in models) for unit in units]
    errors = dict.fromkeys(result.error for result in results if result.error)
    if errors and not any(
        result.scores and study.models[result.name].uses_features for result in results
    ):
        raise SurvnetsError("\n".join(errors))  # Kaplan-Meier alone is no result
    return Comparison.of(study, results)


def _reachable(grid: TimeGrid | None, y: Outcome, times: Sequence[float] | None) -> TimeGrid:
    """The given grid if these rows can be scored on it, and otherwise their own."""
    here, end = TimeGrid.of(y, quoted=times), y["time"].max()
    if grid is None:
        return here
    if suggests_other_unit(here.horizon, grid.horizon):
        warn(
            f"Follow-up here reaches about {here.horizon:.3g}, and in training {grid.horizon:.3g}. "
            "Check that both tables count time in the same unit."
        )
    if grid.horizon >= end:
        warn(
            f"These rows are not followed to the horizon of {grid.horizon:g}, so they are scored "
            f"up to {here.horizon:g}. Compare the scores with those from training with care."
        )
        return here
    if times is not None or max(grid.quoted) >= end:
        grid = replace(grid, quoted=here.quoted)
    if min(grid.start, *grid.quoted) <= opening_of(y):
        warn(f"Too few here have entered by {grid.start:g}, so scoring starts at {here.start:g}.")
        return here
    return grid


def _scored(unit: Unit, study: Study, is_fitted: bool) -> UnitResult:
    result, cohort = UnitResult(*unit.key), unit.cohort(study.cohort)
    with result.recording():
        model = unit.model if is_fitted else clone(unit.model).fit(cohort.X, cohort.y)
        result.scores, result.explanations = unit.score(model, cohort, study.scoring, cohort.y)
    return result


def _require_same_causes(y: Outcome, n_causes: int, names: Sequence[str]) -> None:
    n_here = max(len(causes_of(y)), len(names))
    if has(y, "cause") != (n_causes > 1) or n_here > n_causes or 0 < len(names) < n_causes:
        learnt = f"{n_causes} competing causes" if n_causes > 1 else "one kind of event"
        raise SurvnetsError(f"The models learnt {learnt}. Give the outcome in the same way.")
