"""Scoring fitted models on other patients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survnets.data.cohort import Cohort
from survnets.errors import warn
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.outcome import Outcome
from survnets.study.predictions import scored_tables
from survnets.study.results import Comparison
from survnets.study.units import UnitResult


def evaluate(
    models: Mapping[str, Model],
    X: Any,
    y: Outcome,
    *,
    grid: TimeGrid | None = None,
    times: Sequence[float] | None = None,
) -> Comparison:
    """Score on ``grid``, such as a run's, as far as these rows are followed; by default their own.

    The results have the one fold ``external``.
    """
    cohort = Cohort.of(X, y, user="evaluate")
    own = TimeGrid.of(cohort.y, quoted=times)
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
        tables = scored_tables(cohort.y, model.predict_curves(cohort.X), grid, model.follow_up_)
        tables["predictions"].insert(0, "row", np.arange(len(cohort)) + 1)
        results.append(UnitResult(name, "external", tables))
    return Comparison(results, grid, n_folds=1)
