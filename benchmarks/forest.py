"""The forest beside scikit-survival's and R's randomForestSRC, in seconds for each tree."""

from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sksurv import ensemble

from benchmarks.common import Timed, has_r, ratio_row, run_r
from survnets import simulate
from survnets.data.simulation import Simulation
from survnets.metrics import harrell_c
from survnets.models import RandomSurvivalForest
from survnets.outcome import Floats

# Rows, features, and trees for scikit-survival, which takes 100 MB for each at 10,000 rows.
SIZES = [(338, 30, 200), (2000, 10, 40), (10_000, 10, 4)]
N_TREES, N_TEST, LEAF = 200, 500, 15

# randomForestSRC's nodesize counts drawn rows with their repeats: 15 distinct rows are about 24.
R_SCRIPT = """
suppressMessages(library(randomForestSRC)); options(rf.cores = 1, mc.cores = 1)
seconds <- system.time({{
  fit <- rfsrc(Surv(time, event) ~ ., train, ntree = {n_trees}, nodesize = 24, mtry = {n_tried},
               samptype = "swr", perf.type = "none", seed = -1)
  found <- predict(fit, test)
}})[["elapsed"]]
cat(seconds, found$predicted)
"""


def ours(train: Simulation, test: Simulation, times: Floats, n_trees: int) -> tuple[float, Floats]:
    """The seconds to fit, and the test rows' survival."""
    model = RandomSurvivalForest(
        n_estimators=n_trees, min_samples_leaf=LEAF, bootstrap=True, max_samples=1.0
    )
    start = perf_counter()
    model.fit(train.X, train.y)
    return perf_counter() - start, model.predict_curves(test.X).survival(times)


def theirs(
    train: Simulation, test: Simulation, times: Floats, n_trees: int
) -> tuple[float, Floats]:
    model = ensemble.RandomSurvivalForest(n_trees, min_samples_leaf=LEAF, random_state=0)
    start = perf_counter()
    model.fit(train.X, train.y)
    seconds, survival = perf_counter() - start, model.predict_survival_function(test.X, True)
    return seconds, survival[:, np.searchsorted(model.unique_times_, times, side="right") - 1]


def per_tree(side: Any, n_trees: int, test: Simulation) -> tuple[Timed, Timed]:
    """To fit, and to fit and predict."""
    start = perf_counter()
    to_fit, survival = side(n_trees)
    in_all = perf_counter() - start
    accuracy = f"C {harrell_c(test.y, -survival.mean(axis=1)):.3f} ({n_trees} trees)"
    return Timed(to_fit / n_trees, accuracy), Timed(in_all / n_trees, accuracy)


def forests() -> Iterator[dict[str, str]]:
    with_r = has_r("randomForestSRC")
    for n_rows, n_features, n_peer_trees in SIZES:
        train, test = simulate(n_rows, n_features), simulate(N_TEST, n_features, random_state=1)
        data = (train, test, np.linspace(*np.percentile(train.y["time"], [5, 90]), 100))
        ours(*data, n_trees=1)  # compilation
        own = per_tree(partial(ours, *data), N_TREES, test)
        peer = per_tree(partial(theirs, *data), n_peer_trees, test)
        work = f"forest, {n_rows:,} x {n_features}, for each tree"
        yield ratio_row(f"{work}: fit", "scikit-survival", own[0], peer[0])
        yield ratio_row(f"{work}: fit and curves", "scikit-survival", own[1], peer[1])
        if with_r:
            script = R_SCRIPT.format(n_trees=N_TREES, n_tried=int(n_features**0.5))
            table = train.X.assign(time=train.y["time"], event=train.y["event"] * 1)
            seconds, *risk = run_r(script, {"train": table, "test": test.X})
            in_r = Timed(seconds / N_TREES, f"C {harrell_c(test.y, risk):.3f} ({N_TREES} trees)")
            yield ratio_row(f"{work}: fit and curves", "R randomForestSRC", own[1], in_r)
