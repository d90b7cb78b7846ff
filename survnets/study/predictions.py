"""Curves as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.metrics import TimeGrid, brier_score, score_table, time_dependent_auc
from survnets.outcome import Outcome


def prediction_table(
    curves: Curves, grid: TimeGrid, times: Sequence[float], follow_up: float
) -> pd.DataFrame:
    """``risk`` (the one that C ranks by), ``median`` (NaN if not reached) and survival at times.

    ``beyond_follow_up`` lists those of the times that are later than any training row was seen.
    """
    median = curves.median()
    table = pd.DataFrame({"risk": curves.risk(grid.times)})
    table["median"] = np.where(np.isfinite(median), median, np.nan)
    for time, survival in zip(times, curves.survival_columns(times), strict=True):
        table[f"survival_{time:.12g}"] = survival
    table["beyond_follow_up"] = " ".join(f"{time:.12g}" for time in times if time > follow_up)
    return table


def scored_tables(
    y: Outcome, curves: Curves, grid: TimeGrid, follow_up: float
) -> dict[str, pd.DataFrame]:
    """``metrics``, Brier and AUC ``over_time``, and ``predictions``, for held-out rows."""
    observed = pd.DataFrame({"time": y["time"], "event": y["event"].astype(int)})
    over_time = {
        "time": grid.times,
        "brier": brier_score(y, curves, grid.times),
        "auc": time_dependent_auc(y, curves, grid.times),
    }
    return {
        "metrics": score_table(y, curves, grid),
        "over_time": pd.DataFrame(over_time),
        "predictions": observed.join(prediction_table(curves, grid, grid.quoted, follow_up)),
    }
