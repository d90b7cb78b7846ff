"""CPU time and peak memory as the rows grow, each measured in a process of its own."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from benchmarks.common import TINY, Row, in_new_process, peak_gigabytes, print_parts, sized, timed
from survnets import metrics, models, simulate
from survnets.data.simulation import Simulation

SIZES = sized((10_000, 100_000), tiny=(300, 600))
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
    **{metric.label: partial(score, name) for name, metric in metrics.SCORES.items()},
    "AUC at 100 times": partial(score, "auc"),
}


def measure(work: str, n_rows: int) -> tuple[float, float]:
    """Give the CPU seconds, and the process's peak gigabytes with its data and imports."""
    WORK[work](simulate(300, N_FEATURES))  # imports and compilation
    data = simulate(n_rows, N_FEATURES)
    return timed(partial(WORK[work], data)).seconds, peak_gigabytes()


def scaling(sizes: Sequence[int]) -> Iterator[Row]:
    # So many new processes would be nearly all the time of a tiny run.
    measure_apart = measure if TINY else partial(in_new_process, measure)
    for work in WORK:
        row, previous = {"work": work}, None
        for n_rows in sizes:
            seconds, gigabytes = measure_apart(work, n_rows)
            growth = f" ({seconds / previous:.1f}x)" if previous else ""
            row[f"{n_rows:,} rows"] = f"{seconds:.3g} s{growth}, {gigabytes:.2f} GB"
            previous = seconds
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES, help="the tables' sizes")
    print_parts([partial(scaling, parser.parse_args().rows)])


if __name__ == "__main__":
    main()
