"""Curves as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.metrics import (
    TimeGrid,
    brier_score,
    integrated_brier_score,
    score_table,
    time_dependent_auc,
)
from survnets.models.base import Model
from survnets.models.kaplan_meier import KaplanMeier
from survnets.outcome import Outcome, product_limit

_SAME_RISK = 1e-9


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
    model: Model, X: pd.DataFrame, y: Outcome, grid: TimeGrid, reference: Outcome
) -> dict[str, pd.DataFrame]:
    """``metrics``, Brier and AUC ``over_time``, and ``predictions``, for held-out rows.

    A model with features also gets ``checks``: the IBS of the Kaplan-Meier curve of ``reference``
    on these rows, and whether it tells the rows apart at all.
    """
    curves = model.predict_curves(X)
    observed = pd.DataFrame({"time": y["time"], "event": y["event"].astype(int)})
    predictions = prediction_table(curves, grid, grid.quoted, model.follow_up_)
    over_time = {
        "time": grid.times,
        "brier": brier_score(y, curves, grid.times),
        "auc": time_dependent_auc(y, curves, grid.times),
    }
    tables = {
        "metrics": score_table(y, curves, grid),
        "over_time": pd.DataFrame(over_time),
        "predictions": observed.join(predictions),
    }
    if not isinstance(model, KaplanMeier):
        same_for_all = StepCurves(*product_limit(reference), len(y))
        checks = {
            "km_ibs": integrated_brier_score(y, same_for_all, grid.times),
            "is_constant": len(y) > 1 and np.ptp(predictions["risk"]) < _SAME_RISK,
        }
        tables["checks"] = pd.DataFrame([checks])
    return tables
