"""What pruning costs a grid search in accuracy, and what it saves in time.

python -m benchmarks.pruning [--most-rows 1100] [--folds 2]
"""

import argparse
import warnings
from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import protocol
from benchmarks.common import print_table
from benchmarks.tuned import SURVSET, tuning_set
from survnets.data.bulk import is_wide
from survnets.models import DeepHit, DeepSurv, Search


def ibs_and_seconds(search: Search, data: protocol.DataSet, fold: int) -> tuple[float, float]:
    test, start = data.folds == fold, process_time()
    curves = search.fit(data.X[~test], data.y[~test]).unchecked_curves(data.X[test])
    seconds = process_time() - start
    return protocol.score(data.y[test], data.grid, curves.survival(data.grid))[1], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=1100, help="of the SurvSet sets to take")
    parser.add_argument("--folds", type=int, default=2, help="how many of the five to score")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = [tuning_set(name) for name in SURVSET.split()]
    sets = [data for data in sets if len(data.y) <= options.most_rows]
    sets = [data for data in sets if not is_wide(data.X, data.y)]
    rows = []
    with threadpool_limits(1):
        for model in (DeepSurv, DeepHit):
            model(max_epochs=1).fit(sets[0].X, sets[0].y)  # imports and compilation
            found = {}
            for prune in (True, False):
                search = Search(model(), strategy="grid", prune=prune)
                folds = range(options.folds)
                by_fold = [[ibs_and_seconds(search, data, fold) for fold in folds] for data in sets]
                found[prune] = np.mean(by_fold, axis=1)
            changes = found[True][:, 0] / found[False][:, 0] - 1
            error = changes.std(ddof=1) / np.sqrt(len(sets))
            rows.append(
                {
                    "grid": model.__name__,
                    "sets": len(sets),
                    "IBS, pruned against whole": f"{changes.mean():+.2%} ± {error:.2%}",
                    "times as fast": f"{found[False][:, 1].sum() / found[True][:, 1].sum():.1f}",
                }
            )
    print_table(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
