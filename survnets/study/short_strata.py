"""Scoring a stratified model on other patients only as far as it knows each of their strata."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.landmarks import cut_at_window, window_of
from survnets.errors import SurvnetsError, warn
from survnets.models.base import Model
from survnets.study.scoring import Scoring

_REMEDY = "To score later times, leave that stratum's rows out with data.where."


def end_of_strata(
    models: Mapping[str, Model], X: pd.DataFrame, times: Sequence[float] | None
) -> float:
    """When the shortest stratum of these rows ended in training; infinite if none ended early.

    Any ``times`` that were asked for must not be later.
    """
    end = np.inf
    for model in models.values():
        with suppress(SurvnetsError):  # a model that cannot read the rows says so as it is scored
            if (shortest := model.follow_up_of(X).min()) < model.follow_up_:
                end = min(end, float(shortest))
    if times is not None and np.max(times, initial=0) > end:
        raise SurvnetsError(f"{_describe(end)} Choose times up to then. {_REMEDY}")
    return end


def scoring_until(end: float, scoring: Scoring) -> Scoring:
    """The scoring without the times after the ``end_of_strata``, which a warning names."""
    grid = scoring.grid
    if end >= max(grid.horizon, *grid.quoted):
        return scoring
    if end <= grid.start:
        raise SurvnetsError(f"{_describe(end)} Scoring starts at {grid.start:g}. {_REMEDY}")
    _warn_of_end(end)
    quoted = tuple(time for time in grid.quoted if time <= end)
    grid = replace(grid, horizon=min(grid.horizon, end), quoted=quoted or (end,))
    return replace(scoring, grid=grid, has_whole_curves=False)


def landmarks_until(end: float, cohort: Cohort) -> Cohort:
    """Stacked landmarks whose window closes by the ``end_of_strata``. Other cohorts stay whole."""
    if cohort.landmarks is None or end >= window_of(cohort.y):
        return cohort
    _warn_of_end(end)
    return replace(cohort, y=cut_at_window(cohort.y, end))


def _warn_of_end(end: float) -> None:
    warn(f"{_describe(end)} Later times are cut off for all rows. {_REMEDY}")


def _describe(end: float) -> str:
    return (
        f"In training, a stratum of these patients was followed only to {end:g}, so the model "
        "knows nothing of them after that."
    )
