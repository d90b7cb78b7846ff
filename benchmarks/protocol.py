"""The eight benchmark data sets with their fixed folds, and scoring by scikit-survival alone."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sksurv.metrics import concordance_index_censored, integrated_brier_score

from survnets import read_table
from survnets.models.base import Model
from survnets.outcome import Floats, Ints, Outcome

SHARED = Path(os.environ.get("SURVNETS_SHARED", Path(__file__).parents[2] / "shared"))

DATA_SETS = {
    "metabric": {},
    "support": {},
    "rotterdam_gbsg": {},
    "gbsg2": {},
    "veteran": {},
    "whas500": {"drop": ["length_of_stay"]},
    "flchain": {},
    "pbc": {"event": "status", "event_value": "2", "censored": ["0", "1"]},
}


@dataclass(frozen=True)
class DataSet:
    X: pd.DataFrame
    y: Outcome
    folds: Ints

    @property
    def grid(self) -> Floats:
        return np.linspace(*np.percentile(self.y["time"], [5, 90]), 100)


def has_data() -> bool:
    if not (SHARED / "data").is_dir():
        print(f"Skipped: the benchmark data are not in {SHARED}.", file=sys.stderr)
    return (SHARED / "data").is_dir()


def load(name: str) -> DataSet:
    path, options = SHARED / "data" / f"{name}.csv", DATA_SETS[name]
    X, y = read_table(path, **options | {"drop": ["fold", *options.get("drop", ())]})
    return DataSet(X, y, pd.read_csv(path)["fold"].to_numpy())


def peer_scores() -> pd.DataFrame:
    """The stored scores of pycox and scikit-survival, by data set and model."""
    return pd.read_csv(SHARED / "peers" / "accuracy.csv", index_col=["dataset", "model"])


def score(y: Outcome, grid: Floats, survival: Floats) -> tuple[float, float]:
    """Harrell's C of minus the area under each curve, and the IBS within the rows' follow-up."""
    area = np.trapezoid(survival, grid, axis=1)
    followed = (y["time"].min() <= grid) & (grid < y["time"].max())
    return (
        concordance_index_censored(y["event"], y["time"], -area)[0],
        integrated_brier_score(y, y, survival[:, followed], grid[followed]),
    )


def cross_validate(model: Model, data: DataSet) -> Floats:
    """(folds, 2): C and IBS."""
    scores = []
    for test in data.folds == np.unique(data.folds)[:, None]:
        curves = clone(model).fit(data.X[~test], data.y[~test]).predict_curves(data.X[test])
        scores.append(score(data.y[test], data.grid, curves.survival(data.grid)))
    return np.array(scores)
