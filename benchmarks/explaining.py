"""The CPU time and the error of explaining one patient, and how often what-if refuses.

python -m benchmarks.explaining
"""

import numpy as np
import pandas as pd

from benchmarks.common import print_table, sized, timed
from benchmarks.genes import features_and_outcome, gene_table
from survnets import simulate
from survnets.models import Blend, Model
from survnets.outcome import Floats, Outcome
from survnets.study import explain
from survnets.study.background import Background
from survnets.study.support import Support

N_PATIENTS, N_REFERENCE_SEEDS, N_TRIALS = sized((5, 20, 500), tiny=(1, 2, 2))
NARROW, WIDE = sized(((1000, 30), (400, 5000)), tiny=((100, 6), (100, 200)))
TIME = 24


def contributions(model: Model, X: pd.DataFrame, background: pd.DataFrame, seed: int = 0) -> Floats:
    """(patients, features), in percentage points."""
    table = explain(
        model, X, TIME, background=background, n_background=len(background), random_state=seed
    )
    return 100 * table["contribution"].to_numpy().reshape(len(X), -1)[:, 1:]


def measure(X: pd.DataFrame, y: Outcome, with_errors: bool) -> dict[str, str]:
    """Errors are given as mean and largest. The mean over many seeds tends to the exact values."""
    model, patients = Blend().fit(X, y), X[:N_PATIENTS]
    summaries = timed(lambda: (Background.of(X), Support.of(X)), 2)
    made_up = summaries.result[0].patients(100)
    found = timed(lambda: contributions(model, patients, made_up), 2)
    row = {
        "table": f"{len(X):,} x {X.shape[1]:,}",
        "background, CPU s": f"{summaries.seconds:.2f}",
        "a patient, CPU s": f"{found.seconds / N_PATIENTS:.2f}",
        "largest contribution": f"{np.abs(found.result).max():.1f}",
    }
    if with_errors:
        seeds = range(1, N_REFERENCE_SEEDS + 1)
        references = {
            "error of the orders": [contributions(model, patients, made_up, at) for at in seeds],
            "against all real rows": [contributions(model, patients, X, at) for at in seeds[:2]],
        }
        for name, estimates in references.items():
            errors = np.abs(found.result - np.mean(estimates, axis=0))
            row[name] = f"{errors.mean():.2f}, {errors.max():.2f}"
    return row


def refusals(n_rows: int) -> dict[str, str]:
    """A fair coin gives the arm, and the drug too, but only to the half who are node-positive."""
    n_wrong = n_right = 0
    for seed in range(N_TRIALS):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
        X["arm"], X["nodes"], coin = rng.integers(2, size=(3, n_rows))
        X["drug"] = X["nodes"] * coin
        found = Support.of(X, ["arm", "drug"]).exclusions
        n_wrong += any(rule.never.column == "arm" for rule in found)
        n_right += any(rule.applies(pd.DataFrame({"nodes": [0], "drug": [1]}))[0] for rule in found)
    return {
        "patients": f"{n_rows:,}",
        "trials in which an arm is refused": f"{n_wrong} of {N_TRIALS}",
        "the drug is refused without nodes": f"{n_right} of {N_TRIALS}",
    }


def main() -> None:
    narrow, genes = simulate(*NARROW), gene_table(*WIDE, 6, 0.3, seed=0)
    rows = [
        measure(narrow.X, narrow.y, with_errors=True),
        measure(*features_and_outcome(genes), with_errors=False),
    ]
    print_table(pd.DataFrame(rows).fillna(""))
    print_table(pd.DataFrame(map(refusals, (50, 100, 1000))))


if __name__ == "__main__":
    main()
