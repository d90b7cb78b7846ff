"""The default blend on hard simulated data: few rows, few events, or many columns."""

import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from survnets import metrics, simulate
from survnets.models import Blend, CoxPH, KaplanMeier, Range, Search

N_SAMPLES, N_TEST_ROWS = 5, 2000
HARD_CASES = {
    "100 rows": {"n_rows": 100},
    "5% events in 1,000 rows": {"n_rows": 1000, "censoring": 0.95},
    "2,000 columns on 200 rows": {"n_rows": 200, "n_features": 2000},
}


def hard_cases() -> pd.DataFrame:
    """Mean IBS on fresh rows. The linear, proportional truth is Cox's own ground."""
    ridge = Search(CoxPH(), {"alpha": Range(0.1, 1e4, log=True, points=11)}, strategy="grid")
    models, rows = {"blend": Blend(), "tuned ridge Cox": ridge, "Kaplan-Meier": KaplanMeier()}, []
    for case, options in HARD_CASES.items():
        for is_linear in (True, False):
            settings, scores = options | {"nonlinear": not is_linear, "proportional": is_linear}, []
            for sample in range(N_SAMPLES):
                train = simulate(**settings, random_state=100 + sample)
                test = simulate(**settings | {"n_rows": N_TEST_ROWS}, random_state=200 + sample)
                times = metrics.TimeGrid.of(test.y).times
                curves = (m.fit(train.X, train.y).predict_curves(test.X) for m in models.values())
                scores.append([metrics.integrated_brier_score(test.y, c, times) for c in curves])
            means = np.mean(scores, axis=0)
            rows.append(
                {"case": case, "truth": "linear" if is_linear else "non-linear"}
                | {name: f"{mean:.4f}" for name, mean in zip(models, means, strict=True)}
                | {"blend against the better": f"{means[0] / means[1:].min() - 1:+.1%}"}
            )
    return pd.DataFrame(rows)


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        print_table(hard_cases())


if __name__ == "__main__":
    main()
