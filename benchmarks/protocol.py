"""How accuracy is measured: five fixed folds, and scores by scikit-survival alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sksurv.metrics import concordance_index_censored, integrated_brier_score

from benchmarks.common import sized
from survnets.models.base import Model
from survnets.outcome import Bools, Floats, Ints, Outcome

N_FOLDS = 5
N_SCORED_FOLDS = sized(N_FOLDS, tiny=2)

# From the training rows' X and y, new rows, and a grid of times, to survival as (new row, time).
Method = Callable[[pd.DataFrame, Outcome, pd.DataFrame, Floats], Floats]


@dataclass(frozen=True)
class DataSet:
    X: pd.DataFrame
    y: Outcome
    folds: Ints

    @property
    def grid(self) -> Floats:
        """The times at which curves are scored."""
        return np.linspace(*np.percentile(self.y["time"], [5, 90]), 100)

    def test_rows(self) -> Iterator[Bools]:
        """Give the rows of each fold that is scored."""
        return (self.folds == fold for fold in range(N_SCORED_FOLDS))


def stratified_folds(status: ArrayLike, seed: int = 0) -> Ints:
    """Give each row's fold, so that all folds have like shares of each status."""
    folds = np.empty(len(status), int)
    splitter = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    for fold, (_, rows) in enumerate(splitter.split(folds, status)):
        folds[rows] = fold
    return folds


def score(y: Outcome, grid: Floats, survival: Floats) -> tuple[float, float]:
    """Give Harrell's C of minus the area under each curve, and the IBS within the follow-up."""
    area = np.trapezoid(survival, grid, axis=1)
    followed = (y["time"].min() <= grid) & (grid < y["time"].max())
    return (
        concordance_index_censored(y["event"], y["time"], -area)[0],
        integrated_brier_score(y, y, survival[:, followed], grid[followed]),
    )


def method_of(model: Model) -> Method:
    """Give the method that fits a copy of a survnets model."""

    def method(X: pd.DataFrame, y: Outcome, new: pd.DataFrame, grid: Floats) -> Floats:
        # The rows are of one table, so the checks meant for new data could only stop a fold.
        return clone(model).fit(X, y).unchecked_curves(new).survival(grid)

    return method


def cross_validate(method: Method, data: DataSet) -> pd.DataFrame:
    """Score a method in each fold, as the columns ``c`` and ``ibs``."""
    scores = []
    for test in data.test_rows():
        survival = method(data.X[~test], data.y[~test], data.X[test], data.grid)
        scores.append(score(data.y[test], data.grid, survival))
    return pd.DataFrame(scores, columns=["c", "ibs"])


def c_and_ibs(scores: pd.DataFrame) -> str:
    """Write the means of what ``cross_validate`` gives."""
    return f"{scores['c'].mean():.4f} / {scores['ibs'].mean():.4f}"


def change_with_interval(ours: Floats, theirs: Floats) -> str:
    """Write the relative difference of two scores, from each fold's, with a paired 95% interval.

    The folds share training rows, for which Nadeau and Bengio's factor widens the interval.
    """
    changes, n_folds = (ours - theirs) / theirs.mean(), len(ours)
    error = changes.std(ddof=1) * np.sqrt(1 / n_folds + 1 / (N_FOLDS - 1))
    mean, margin = changes.mean(), stdtrit(n_folds - 1, 0.975) * error
    return f"{mean:+.1%} ({mean - margin:+.1%} to {mean + margin:+.1%})"
