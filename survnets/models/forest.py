"""The random survival forest as an estimator."""

from functools import partial
from math import ceil, log2, sqrt
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pydantic import PositiveInt

from survnets.curves import AveragedCurves, Curves, StepCurves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.models.fits import Siblings
from survnets.models.reduced import ReducingModel
from survnets.models.space import Range, Space
from survnets.outcome import Floats
from survnets.settings import Fraction, Jobs, Seed, TreeCount
from survnets.trees.forest import ABSENT, Forest, Sampler

MaxFeatures = PositiveInt | Fraction | Literal["sqrt", "log2"] | None

_ROWS_IN_ALL_TREES = 8_000_000  # a forest's time and size grow with its rows times its trees


class RandomSurvivalForest(ReducingModel, saved_as="forest"):
    """Bagged trees with exact log-rank splits; a curve is the mean of its leaves' Kaplan-Meier.

    With competing risks, a node takes the best split of any cause's hazard, and a leaf holds the
    estimate of Aalen and Johansen.

    Args:
        n_estimators: The number of trees; by default 500, and from 16,000 rows on ever fewer, down
            to 80.
        min_samples_leaf: The fewest distinct rows in a leaf; by default 10, or a fifth of a smaller
            sample.
        max_features: The features tried at a split, as a count, a share or a rule. None is all.
        max_samples: The share of the patients that a tree sees.
        bootstrap: Whether they are drawn with replacement.
        max_depth: The greatest depth of a tree.
        n_jobs: Threads. The result does not depend on it.
        random_state: The seed.
        reduce_wide: Whether a wide table is first reduced to a few features.
        encoder: How gaps are filled.
    """

    n_estimators: TreeCount | None = None
    min_samples_leaf: PositiveInt | None = None
    max_features: MaxFeatures = "sqrt"
    max_samples: Fraction = 0.5
    bootstrap: bool = False
    max_depth: PositiveInt | None = None
    n_jobs: Jobs = 1
    random_state: Seed | None = 0

    outcome_fields = ("cause",)
    search_grid: ClassVar[Space] = {
        "min_samples_leaf": [2, 5, 10, 20, 40],
        "max_features": [0.1, 0.3, 0.6],
    }
    search_space: ClassVar[Space] = {
        "min_samples_leaf": Range(2, 40, log=True),
        "max_features": Range(0.05, 0.8, log=True),
    }

    def _fit(self, cohort: Cohort) -> None:
        self._grow(cohort)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        if self.max_samples == 1 and not self.bootstrap:
            raise SurvnetsError("No row is ever out of bag. Lower max_samples, or set bootstrap.")
        x, sampler = self._grow(cohort)
        curves = self.forest_.out_of_bag_curves(x, sampler, effective_n_jobs(self.n_jobs))
        # A row that every tree drew has no such curve, and gets the one that knows no features.
        is_covered = (curves.leaves != ABSENT).any(axis=0)
        flat = StepCurves.of(cohort.y, len(x))
        held_out = AveragedCurves([curves, flat], np.array([is_covered, ~is_covered], float))
        return held_out if cohort.validation is None else held_out[cohort.validation]

    def _grow(self, cohort: Cohort) -> tuple[Floats, Sampler]:
        x = self._learn_encoding(cohort)
        drawing = self.draw_seed(), self.max_samples, self.bootstrap
        sampler = cohort.share((Sampler, drawing), partial(Sampler, cohort.groups, *drawing))
        self.forest_ = Forest.grow(
            x,
            cohort.y,
            sampler,
            n_trees=self.n_estimators or int(np.clip(_ROWS_IN_ALL_TREES // len(x), 80, 500)),
            n_tried=self._n_tried(x.shape[1]),
            min_leaf=self.min_samples_leaf or min(10, max(2, int(self.max_samples * len(x) / 5))),
            max_depth=self.max_depth,
            n_threads=effective_n_jobs(self.n_jobs),
        )
        return x, sampler

    def _n_tried(self, n_features: int) -> int:
        match self.max_features:
            case "sqrt":
                return int(sqrt(n_features))
            case "log2":
                return max(1, int(log2(n_features)))
            case float(share):
                return ceil(share * n_features)
            case int(count):
                return count
        return n_features

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self.forest_.curves(self.encoding_.transform(X), effective_n_jobs(self.n_jobs))
