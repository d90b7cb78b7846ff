"""How often the range of the bootstrap refits holds a new patient's true risk."""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import print_table, sized
from survnets import simulate
from survnets.models import Blend, CoxPH, Model
from survnets.study import bootstrap_refits

TIME = 20
CASES = {
    "Cox, where it is right": (CoxPH(), {"nonlinear": False, "proportional": True}),
    "Cox, where it is wrong": (CoxPH(), {}),
    "blend, where Cox is right": (Blend(), {"nonlinear": False, "proportional": True}),
    "blend, where Cox is wrong": (Blend(), {}),
}


def coverage(model: Model, truth: dict, seed: int, options: argparse.Namespace) -> list[float]:
    """The share of 1,000 new patients whose range holds their true risk, and its mean width."""
    cohort = simulate(options.rows, random_state=seed, **truth)
    new = simulate(1000, random_state=1000 + seed, **truth)
    refits = bootstrap_refits(
        model, cohort.X, cohort.y, n_refits=options.refits, n_jobs=options.jobs
    )
    lower, upper = refits.risk_range(new.X, [TIME], keep=new.X.columns)
    risk = 1 - new.curves.survival([TIME])
    return [((lower <= risk) & (risk <= upper)).mean(), (upper - lower).mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=sized(500, tiny=100))
    parser.add_argument("--refits", type=int, default=sized(40, tiny=2))
    parser.add_argument("--tables", type=int, default=sized(5, tiny=1))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    rows = []
    for name, (model, truth) in CASES.items():
        found = np.array([coverage(model, truth, seed, options) for seed in range(options.tables)])
        covered, width = found.T
        rows.append(
            {
                "model": name,
                "coverage": f"{covered.mean():.0%} ({covered.min():.0%} to {covered.max():.0%})",
                "mean width, points": f"{100 * width.mean():.0f}",
            }
        )
    print_table(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
