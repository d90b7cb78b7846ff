"""Time and peak memory as the rows grow, each measured in a process of its own."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import timed
from survnets import metrics, models, simulate
from survnets.data.simulation import Simulation

SIZES = (10_000, 100_000, 1_000_000)
N_FEATURES = 30


def fit_and_predict(model: str, data: Simulation, **settings: Any) -> None:
    fitted = getattr(models, model)(**settings).fit(data.X, data.y)
    fitted.predict_curves(data.X).survival([10, 20, 40])


def score(name: str, data: Simulation) -> None:
    times = metrics.TimeGrid.of(data.y).times
    compute = metrics.SCORES[name].compute if name in metrics.SCORES else metrics.time_dependent_auc
    compute(data.y, data.curves, times)


WORK: dict[str, Callable[[Simulation], None]] = {
    "Cox": partial(fit_and_predict, "CoxPH"),
    "forest, 100 trees": partial(fit_and_predict, "RandomSurvivalForest", n_estimators=100),
    "DeepSurv, 5 epochs": partial(fit_and_predict, "DeepSurv", max_epochs=5, accelerator="cpu"),
    "DeepHit, 5 epochs": partial(fit_and_predict, "DeepHit", max_epochs=5, accelerator="cpu"),
    **{own.label: partial(score, name) for name, own in metrics.SCORES.items()},
    "AUC at 100 times": partial(score, "auc"),
}


def measure(work: str, n_rows: int) -> tuple[float, float]:
    """Seconds, and the process's peak resident gigabytes (on Linux), with its data and imports."""
    WORK[work](simulate(300, N_FEATURES))  # imports and compilation
    data = simulate(n_rows, N_FEATURES)
    with threadpool_limits(1):
        seconds = timed(partial(WORK[work], data), 1 if n_rows == SIZES[-1] else 2).seconds
    # getrusage would carry over the peak of the parent process.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(peak) * 1024 / 1e9


def scaling() -> pd.DataFrame:
    rows, context = [], multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for work in WORK:
            row, previous = {"work": work}, None
            for n_rows in SIZES[: 2 if work.startswith("forest") else None]:
                seconds, gigabytes = pool.submit(measure, work, n_rows).result()
                growth = f" ({seconds / previous:.1f}x)" if previous else ""
                row[f"{n_rows:,} rows"], previous = (
                    f"{seconds:.3g} s{growth}, {gigabytes:.2f} GB",
                    seconds,
                )
            rows.append(row)
    return pd.DataFrame(rows).fillna("")
