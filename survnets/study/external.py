"""Scoring fitted models on other patients."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from survnets.data.cohort import Cohort
from survnets.data.features import check_cohort
from survnets.data.folds import Split
from survnets.data.landmarks import window_of
from survnets.data.schema import suggests_other_unit
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.metrics import TimeGrid
from survnets.metrics.grid import opening_of
from survnets.models.base import Model
from survnets.outcome import SCORED_FIELDS, Outcome, as_outcome, causes_of, has
from survnets.study.by_landmark import window_grid
from survnets.study.plan import BASELINE, Study, require_named
from survnets.study.results import Comparison
from survnets.study.scoring import Scoring
from survnets.study.short_strata import end_of_strata, landmarks_until, scoring_until
from survnets.study.units import Unit, UnitResult


def evaluate(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    chosen: str | None = None,
    grid: TimeGrid | None = None,
    times: Sequence[float] | None = None,
    keep: Collection[str] = (),
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
    explain: bool = False,
    is_apparent: bool = False,
    random_state: int = 0,
) -> Comparison:
    """Score fitted models on other rows, as the one fold ``external``.

    Args:
        models: The fitted models by name.
        X, y, groups: The features, the outcome and each row's patient.
        chosen: The model that the verdict judges, such as a comparison's ``recommended()``; by
            default the first that uses features. The scores on these rows never choose it.
        grid: The times to score at, such as a comparison's, less any at which these rows are not
            followed; by default their own.
        keep: Columns to take as they are, although they hold a new label or another unit.
        baseline: As in ``compare``. Unless a fitted model is given under the name ``baseline``, its
            curves are fitted on these very rows, which favours it a little.
        is_apparent: Whether the models were fitted on these rows. The fold is then called
            ``apparent``, and there is no verdict.
        times, causes, by, explain, random_state: As in ``compare``.
    """
    require_named(models)
    if chosen is None:
        chosen = min(models, key=lambda name: (name == BASELINE, not models[name].uses_features))
    elif chosen not in models:
        raise unknown("model", chosen, models)
    n_causes = max(getattr(model, "n_causes_", 1) for model in models.values())
    names = causes or [str(number) for number in range(1, n_causes + 1) if n_causes > 1]
    _require_same_causes(as_outcome(y, "evaluate", SCORED_FIELDS), n_causes, names)
    cohort = Cohort.of(X, y, groups, user="evaluate", supports=SCORED_FIELDS, causes=names)
    if not hasattr(X, "columns"):
        cohort = replace(cohort, X=next(iter(models.values())).table_of(X))

    check_cohort(cohort, keep, has_groups=groups is not None)
    fold = "apparent" if is_apparent else "external"
    split = Split(fold, train=np.arange(0), test=np.arange(len(cohort)))
    end = end_of_strata(models, cohort.X, times)
    cohort = landmarks_until(end, cohort)
    if cohort.landmarks is None:
        grid = _reachable(grid, cohort.y, times)
    elif grid is None or times is not None:
        grid = window_grid(cohort, [split], times)
    else:
        window = window_of(cohort.y)
        quoted = [time for time in grid.quoted if time <= window]
        grid = window_grid(cohort, [split], quoted or [window])
    if times is not None:
        require_curves_at(max(grid.quoted), models)
    scoring = Scoring(grid, n_tested=len(cohort), explain=explain, seed=random_state)
    scoring = scoring_until(end, scoring)
    study = Study(models, cohort, [split], scoring, chosen=chosen, is_apparent=is_apparent)
    study = study.with_columns(baseline, by)
    units = study.units(refit=())
    for unit in units:
        if unit.name in models and unit.model.uses_features:
            table = unit.model.checked_table(unit.cohort(cohort).X, keep)
            unit.model.schema_.require_known_labels(table, keep)
    results = [scored_unit(unit, study, is_fitted=unit.name in models) for unit in units]
    errors = dict.fromkeys(result.error for result in results if result.error)
    if errors and not any(
        result.scores and study.models[result.name].uses_features for result in results
    ):
        raise SurvnetsError("\n".join(errors))  # Kaplan-Meier alone is no result
    return Comparison.of(study, results)


def _reachable(grid: TimeGrid | None, y: Outcome, times: Sequence[float] | None) -> TimeGrid:
    """The given grid, less the times at which these rows are not followed; or else their own."""
    here = TimeGrid.of(y, quoted=times)
    if grid is None:
        return here
    warn_of_other_unit(here, grid)
    opening, end = opening_of(y), y["time"].max()
    followed = [float(time) for time in grid.times if opening < time < end]
    if len(followed) < 2:
        raise SurvnetsError(
            f"The models are scored from {grid.start:g} to {grid.horizon:g}, and these rows are "
            f"followed from {max(opening, 0):g} to {end:g}. Give their times in the unit of "
            "training, and from the same origin."
        )
    start, horizon = followed[0], followed[-1]
    if horizon < grid.horizon:
        warn(
            f"These rows are not followed to the horizon of {grid.horizon:g}, so the times after "
            f"{horizon:g} are cut off. C and IBS then cover less than those from training."
        )
    if start > grid.start:
        warn(f"Too few here have entered by {grid.start:g}, so scoring starts at {start:g}.")
    if times is not None:
        return replace(grid, start=start, horizon=horizon, quoted=here.quoted)

    quoted = tuple(time for time in grid.quoted if opening < time < end)
    if lost := [f"{time:g}" for time in grid.quoted if time not in quoted]:
        instead = "" if quoted else f" They are given at {horizon:g}, the last time that is scored."
        warn(f"Nobody here is followed at {listing(lost)}, so no scores are given there.{instead}")
    return replace(grid, start=start, horizon=horizon, quoted=quoted or (horizon,))


def warn_of_other_unit(here: TimeGrid, trained: TimeGrid) -> None:
    """Warn if a later table's follow-up is many times longer or shorter than in training."""
    if suggests_other_unit(here.horizon, trained.horizon):
        warn(
            f"Follow-up here reaches about {here.horizon:.3g}, and in training "
            f"{trained.horizon:.3g}. Check that both tables count time in the same unit."
        )


def require_curves_at(time: float, models: Mapping[str, Model]) -> None:
    """Refuse a time at which some fitted model predicts nothing."""
    for name, model in models.items():
        if time > getattr(model, "follow_up_", np.inf) and not model.extrapolates:
            raise SurvnetsError(
                f"Nobody in training was followed beyond {model.follow_up_:g}, so {name} predicts "
                f"nothing at {time:g}. Choose earlier times."
            )


def scored_unit(unit: Unit, study: Study, is_fitted: bool) -> UnitResult:
    """Score a unit's model. One that is not fitted learns from the scored table itself."""
    result, cohort = UnitResult(*unit.key), unit.cohort(study.cohort)
    with result.recording():
        model = (
            unit.model if is_fitted else clone(unit.model).fit(cohort.X, cohort.y, cohort.groups)
        )
        result.scores, result.explanations = unit.score(model, cohort, study.scoring, cohort.y)
    return result


def _require_same_causes(y: Outcome, n_causes: int, names: Sequence[str]) -> None:
    n_here = max(len(causes_of(y)), len(names))
    if has(y, "cause") != (n_causes > 1) or n_here > n_causes or 0 < len(names) < n_causes:
        learnt = f"{n_causes} competing causes" if n_causes > 1 else "one kind of event"
        raise SurvnetsError(f"The models learnt {learnt}. Give the outcome in the same way.")
