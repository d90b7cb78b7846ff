"""Curves as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.outcome import has


def prediction_table(
    curves: Curves,
    grid: TimeGrid,
    times: Sequence[float],
    model: Model,
    causes: Sequence[str] = (),
) -> pd.DataFrame:
    """``risk`` (the one that C ranks by), ``median`` (NaN if not reached) and survival at times.

    Each of the ``causes`` adds ``risk_CAUSE`` and ``incidence_CAUSE_TIME``; the others are then for
    any event. ``beyond_follow_up`` lists the times that are later than any training row was seen.
    Their columns are empty, unless the ``model`` that gave the curves extrapolates.
    """
    columns: dict[str, np.ndarray | float] = {}
    known_until = np.inf if model.extrapolates else model.follow_up_
    if len(curves.causes) >= len(causes):
        median = curves.median()
        columns["risk"] = curves.risk(grid.times)
        columns["median"] = np.where(np.isfinite(median), median, np.nan)
        for time, survival in zip(times, curves.survival_columns(times), strict=True):
            columns[f"survival_{time:.12g}"] = survival if time <= known_until else np.nan
    for cause, name in enumerate(causes, start=1):
        if cause in curves.causes:
            of_cause = curves.of_cause(cause)
            columns[f"risk_{name}"] = of_cause.risk(grid.times)
            for time, spared in zip(times, of_cause.survival_columns(times), strict=True):
                incidence = 1 - spared if time <= known_until else np.nan
                columns[f"incidence_{name}_{time:.12g}"] = incidence
    late = " ".join(f"{time:.12g}" for time in times if time > model.follow_up_)
    return pd.DataFrame(columns).assign(beyond_follow_up=late)


def outcome_table(cohort: Cohort) -> pd.DataFrame:
    """``time`` and ``event``, with any ``entry`` and the name of any ``cause``."""
    y = cohort.y
    table = pd.DataFrame({"time": y["time"], "event": y["event"].astype(int)})
    if has(y, "entry"):
        table.insert(0, "entry", y["entry"])
    if cohort.causes:
        table["cause"] = np.array([None, *cohort.causes])[y["cause"]]
    return table
