"""The forest beside scikit-survival's and R's randomForestSRC, in CPU seconds for each tree."""

from collections.abc import Iterator

import numpy as np
from sksurv import ensemble

from benchmarks.common import Row, Timed, has_r, ratio_row, run_r, sized, timed
from survnets import simulate
from survnets.data.simulation import Simulation
from survnets.metrics import harrell_c
from survnets.models import RandomSurvivalForest
from survnets.outcome import Floats

# Rows, features, and trees for scikit-survival, which takes 100 MB for each at 10,000 rows.
SIZES = sized([(338, 30, 200), (2000, 10, 40), (10_000, 10, 4)], tiny=[(200, 10, 4)])
N_TREES, N_TEST, LEAF = 200, 500, 15

# randomForestSRC's nodesize counts drawn rows with their repeats: 15 distinct rows are about 24.
R_SCRIPT = """
suppressMessages(library(randomForestSRC)); options(rf.cores = 1, mc.cores = 1)
seconds <- cpu_seconds({{
  fit <- rfsrc(Surv(time, event) ~ ., train, ntree = {n_trees}, nodesize = 24, mtry = {n_tried},
               samptype = "swr", perf.type = "none", seed = -1)
  found <- predict(fit, test)
}})
cat(seconds, found$predicted)
"""


def ours(train: Simulation, test: Simulation, times: Floats, n_trees: int) -> tuple[Timed, Timed]:
    """Time the fit, and then the test rows' survival."""
    model = RandomSurvivalForest(
        n_estimators=n_trees, min_samples_leaf=LEAF, bootstrap=True, max_samples=1.0
    )
    return (
        timed(lambda: model.fit(train.X, train.y)),
        timed(lambda: model.predict_curves(test.X).survival(times)),
    )


def theirs(train: Simulation, test: Simulation, times: Floats, n_trees: int) -> tuple[Timed, Timed]:
    model = ensemble.RandomSurvivalForest(n_trees, min_samples_leaf=LEAF, random_state=0)

    def survival() -> Floats:
        curves = model.predict_survival_function(test.X, return_array=True)
        return curves[:, np.searchsorted(model.unique_times_, times, side="right") - 1]

    return timed(lambda: model.fit(train.X, train.y)), timed(survival)


def per_tree(fit: Timed, curves: Timed, n_trees: int, test: Simulation) -> Timed:
    accuracy = f"C {harrell_c(test.y, -curves.result.mean(axis=1)):.3f} ({n_trees} trees)"
    return Timed((fit.seconds + curves.seconds) / n_trees, accuracy)


def forests() -> Iterator[Row]:
    with_r = has_r("randomForestSRC")
    for n_rows, n_features, n_peer_trees in SIZES:
        train, test = simulate(n_rows, n_features), simulate(N_TEST, n_features, random_state=1)
        data = (train, test, np.linspace(*np.percentile(train.y["time"], [5, 90]), 100))
        ours(*data, n_trees=1)  # compilation
        our_tree = per_tree(*ours(*data, N_TREES), N_TREES, test)
        their_tree = per_tree(*theirs(*data, n_peer_trees), n_peer_trees, test)
        work = f"a tree's fit and curves, {n_rows:,} x {n_features}"
        yield ratio_row(work, "scikit-survival", our_tree, their_tree)
        if with_r:
            script = R_SCRIPT.format(n_trees=N_TREES, n_tried=int(n_features**0.5))
            table = train.X.assign(time=train.y["time"], event=train.y["event"] * 1)
            seconds, *risk = run_r(script, {"train": table, "test": test.X})
            in_r = Timed(seconds / N_TREES, f"C {harrell_c(test.y, risk):.3f} ({N_TREES} trees)")
            yield ratio_row(work, "R randomForestSRC", our_tree, in_r)
