"""What pruning costs a grid search in accuracy, and what it saves in time."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.common import Row, Timed, run_parts, sized, timed
from benchmarks.data_sets import SURVSET_SETS, available
from benchmarks.protocol import DataSet, method_of, score
from survnets.data.bulk import is_wide
from survnets.models import DeepHit, DeepSurv, Search

MOST_ROWS, N_SCORED_FOLDS = 1100, sized(2, tiny=1)


def timed_ibs(search: Search, data: DataSet) -> Timed:
    """Give the mean IBS and the mean CPU seconds over the folds."""
    seconds, ibs = [], []
    for fold in range(N_SCORED_FOLDS):
        test = data.folds == fold
        fit = timed(
            partial(method_of(search), data.X[~test], data.y[~test], data.X[test], data.grid)
        )
        seconds.append(fit.seconds)
        ibs.append(score(data.y[test], data.grid, fit.result)[1])
    return Timed(np.mean(seconds), np.mean(ibs))


def pruning() -> Iterator[Row]:
    """Each shipped grid, pruned and whole, on the small and narrow SurvSet sets."""
    sets = [
        data
        for _, data in available(sized(SURVSET_SETS, tiny=("Melanoma", "stagec")))
        if len(data.y) <= MOST_ROWS and not is_wide(data.X, data.y)
    ]
    for kind in (DeepSurv, DeepHit):
        kind(max_epochs=1).fit(sets[0].X, sets[0].y)  # imports and compilation
        model = kind(**sized({}, tiny={"max_epochs": 2}))
        pruned = [timed_ibs(Search(model, strategy="grid", prune=True), data) for data in sets]
        whole = [timed_ibs(Search(model, strategy="grid", prune=False), data) for data in sets]
        changes = np.divide([run.result for run in pruned], [run.result for run in whole]) - 1
        error = changes.std(ddof=1) / np.sqrt(len(sets))
        speedup = sum(run.seconds for run in whole) / sum(run.seconds for run in pruned)
        yield {
            "grid": kind.__name__,
            "sets": len(sets),
            "IBS, pruned against whole": f"{changes.mean():+.2%} ± {error:.2%}",
            "times as fast": f"{speedup:.1f}",
        }


if __name__ == "__main__":
    run_parts(__doc__, pruning)
