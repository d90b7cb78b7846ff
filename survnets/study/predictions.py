"""Curves as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.curves import Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.metrics import TimeGrid, brier_score, score_table, time_dependent_auc
from survnets.metrics.censoring import curves_of
from survnets.metrics.scores import SCORES, mean_over_causes, scored_causes
from survnets.models.base import Model
from survnets.models.kaplan_meier import KaplanMeier
from survnets.outcome import Floats, Outcome, has

_SAME_RISK = 1e-9


def prediction_table(
    curves: Curves,
    grid: TimeGrid,
    times: Sequence[float],
    follow_up: float,
    causes: Sequence[str] = (),
) -> pd.DataFrame:
    """``risk`` (the one that C ranks by), ``median`` (NaN if not reached) and survival at times.

    Each of the ``causes`` adds ``risk_CAUSE`` and ``incidence_CAUSE_TIME``; the others are then for
    any event. ``beyond_follow_up`` lists the times that are later than any training row was seen.
    """
    columns = {}
    if len(curves.causes) >= len(causes):
        median = curves.median()
        columns["risk"] = curves.risk(grid.times)
        columns["median"] = np.where(np.isfinite(median), median, np.nan)
        for time, survival in zip(times, curves.survival_columns(times), strict=True):
            columns[f"survival_{time:.12g}"] = survival
    for cause in curves.causes if causes else ():
        own, name = curves.of_cause(cause), causes[cause - 1]
        columns[f"risk_{name}"] = own.risk(grid.times)
        for time, spared in zip(times, own.survival_columns(times), strict=True):
            columns[f"incidence_{name}_{time:.12g}"] = 1 - spared
    late = " ".join(f"{time:.12g}" for time in times if time > follow_up)
    return pd.DataFrame(columns).assign(beyond_follow_up=late)


def scored_tables(
    model: Model, curves: Curves, test: Cohort, grid: TimeGrid, reference: Outcome
) -> dict[str, pd.DataFrame]:
    """``metrics``, Brier and AUC ``over_time``, and ``predictions``, for held-out rows.

    A model with features also gets ``checks``: its C and IBS, the IBS of the Kaplan-Meier curve of
    ``reference`` on these rows, and whether it tells the rows apart at all.
    """
    y, times = test.y, grid.times
    causes, names = scored_causes(y, curves), dict(enumerate(test.causes, start=1))
    metrics = score_table(y, curves, grid)
    over_time = [
        pd.DataFrame({"cause": names.get(cause or 0), "time": times}).assign(
            brier=brier_score(y, curves, times, cause=cause),
            auc=time_dependent_auc(y, curves, times, cause=cause),
        )
        for cause in causes
    ]
    predictions = prediction_table(curves, grid, grid.quoted, model.follow_up_, test.causes)
    tables = {
        "metrics": metrics.assign(cause=[names.get(own) for own in metrics["cause"].fillna(0)]),
        "over_time": pd.concat(over_time, ignore_index=True),
        "predictions": _observed(y, names).join(predictions),
    }
    if not isinstance(model, KaplanMeier):
        tables["checks"] = _checks(metrics, curves, test, times, reference)
    return tables


def _checks(
    metrics: pd.DataFrame, curves: Curves, test: Cohort, times: Floats, reference: Outcome
) -> pd.DataFrame:
    y, causes = test.y, scored_causes(test.y, curves)
    flat = StepCurves.of(reference, len(y), max(len(test.causes), 1))
    km_ibs = [SCORES["ibs"].of_cause(y, flat, times, cause=cause) for cause in causes]
    risk = curves_of(curves, causes[0]).risk(times)
    checks = metrics.groupby("metric")["value"].mean()[["harrell_c", "ibs"]].to_dict()
    checks["km_ibs"] = mean_over_causes(km_ibs)
    checks["is_constant"] = len(y) > 1 and np.ptp(risk) < _SAME_RISK
    return pd.DataFrame([checks])


def metric_key(metric: str, time: float | None, cause: str | int | None) -> str:
    """One name for a metric, time and cause, as in ``auc_24_cause_death``."""
    return (
        metric + (f"_{time:.12g}" if pd.notna(time) else "") + f"_cause_{cause}" * pd.notna(cause)
    )


def metric_keys(metrics: pd.DataFrame) -> pd.Series:
    keys = [metric_key(*own) for own in metrics[["metric", "time", "cause"]].to_numpy()]
    return pd.Series(keys, index=metrics.index, dtype=object)


def _observed(y: Outcome, causes: dict[int, str]) -> pd.DataFrame:
    table = pd.DataFrame({"time": y["time"], "event": y["event"].astype(int)})
    if has(y, "entry"):
        table.insert(0, "entry", y["entry"])
    return table.assign(cause=list(map(causes.get, y["cause"]))) if causes else table
