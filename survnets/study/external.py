"""Scoring fitted models on other patients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, warn
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.outcome import Outcome
from survnets.study.predictions import scored_tables
from survnets.study.results import Comparison
from survnets.study.units import UnitResult

_UNIT_RATIO = 5  # below that of weeks to days


def evaluate(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    *,
    grid: TimeGrid | None = None,
    times: Sequence[float] | None = None,
) -> Comparison:
    """Score on ``grid``, such as a run's, as far as these rows are followed; by default their own.

    The results have the one fold ``external``. See their ``notes``, ``marks`` and ``failures``.
    """
    cohort = Cohort.of(X, y, user="evaluate")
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
    grid = grid or own
    results = []
    for name, model in models.items():
        results.append(result := UnitResult(name, "external"))
        with result.recording():
            result.tables = scored_tables(model, cohort.X, cohort.y, grid, cohort.y)
            result.tables["predictions"].insert(0, "row", np.arange(len(cohort)) + 1)
    comparison = Comparison(results, grid, n_folds=1)
    if comparison.failures and comparison.table("checks").empty:  # Kaplan-Meier alone is no result
        raise SurvnetsError("\n".join(dict.fromkeys(own.error for own in results if own.error)))
    return comparison
