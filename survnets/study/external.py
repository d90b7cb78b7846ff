"""Scoring fitted models on other patients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.errors import SurvnetsError, warn
from survnets.metrics import TimeGrid
from survnets.metrics.grid import opening_of
from survnets.models.base import Model
from survnets.outcome import SCORED_FIELDS, Outcome, as_outcome, causes_of, has
from survnets.study.comparison import Study, require_named
from survnets.study.results import Comparison
from survnets.study.units import Unit, UnitResult

_UNIT_RATIO = 5  # below that of weeks to days


def evaluate(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    groups: Any = None,
    *,
    grid: TimeGrid | None = None,
    times: Sequence[float] | None = None,
    causes: Sequence[str] = (),
    baseline: Any = None,
    by: Any = None,
    explain: bool = False,
    random_state: int = 0,
) -> Comparison:
    """Score on ``grid``, such as a run's, as far as these rows are followed; by default their own.

    The results have the one fold ``external``. See their ``notes``, ``marks`` and ``failures``.
    The later options are those of ``compare``. Unless a fitted model is given under the name
    ``baseline``, the baseline's curves are fitted on these very rows, which favours it a little.
    """
    require_named(models)
    n_causes = max((getattr(model, "n_causes_", 1) for model in models.values()), default=1)
    names = causes or [str(number) for number in range(1, n_causes + 1) if n_causes > 1]
    _require_same_causes(as_outcome(y, "evaluate", SCORED_FIELDS), n_causes, names)
    cohort = Cohort.of(X, y, groups, user="evaluate", supports=SCORED_FIELDS, causes=names)
    own = TimeGrid.of(cohort.y, quoted=times)
    if grid is not None and not 1 / _UNIT_RATIO < own.horizon / grid.horizon < _UNIT_RATIO:
        warn(
            f"Follow-up here reaches about {own.horizon:.3g}, and in training {grid.horizon:.3g}. "
            "Check that both tables count time in the same unit."
        )
    if grid is not None and grid.horizon >= cohort.y["time"].max():
        warn(
            f"These rows are not followed to the horizon of {grid.horizon:g}, so they are scored "
            f"up to {own.horizon:g}. Compare the scores with those from training with care."
        )
        grid = None
    elif grid is not None and (times is not None or max(grid.quoted) >= cohort.y["time"].max()):
        grid = replace(grid, quoted=own.quoted)
    if grid is not None and min(grid.start, *grid.quoted) <= opening_of(cohort.y):
        warn(f"Too few here have entered by {grid.start:g}, so scoring starts at {own.start:g}.")
        grid = None
    split = Split("external", np.arange(0), np.arange(len(cohort)))
    study = Study.of(
        models, cohort, [split], grid or own, None, random_state, baseline, by, explain
    )
    comparison = study.gather(_scored(unit, study, unit.name in models) for unit in study.units(()))
    if comparison.failures and comparison.table("checks").empty:  # Kaplan-Meier alone is no result
        raise SurvnetsError(
            "\n".join(dict.fromkeys(own.error for own in comparison.results if own.error))
        )
    return comparison


def _scored(unit: Unit, study: Study, is_fitted: bool) -> UnitResult:
    result, is_baseline = UnitResult(*unit.key), unit.features is not None
    cohort = replace(study.cohort, X=unit.features) if is_baseline else study.cohort
    with result.recording():
        model = unit.model if is_fitted else clone(unit.model).fit(cohort.X, cohort.y)
        rows = np.arange(len(cohort))
        result.tables = study.scoring.tables(model, cohort, rows, cohort.y, is_baseline)
    return result


def _require_same_causes(y: Outcome, n_causes: int, names: Sequence[str]) -> None:
    n_here = max(len(causes_of(y)), len(names))
    if has(y, "cause") != (n_causes > 1) or n_here > n_causes or 0 < len(names) < n_causes:
        learnt = f"{n_causes} competing causes" if n_causes > 1 else "one kind of event"
        raise SurvnetsError(f"The models learnt {learnt}. Give the outcome in the same way.")
