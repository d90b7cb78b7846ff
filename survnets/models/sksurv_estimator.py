"""Any estimator of scikit-survival as a model of a comparison."""

from abc import abstractmethod
from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.models.adapter import Adapter, fit_peer
from survnets.models.ranking_curves import RiskCalibration, RiskScale
from survnets.outcome import Floats
from survnets.settings import Seed


class SksurvAdapter(Adapter):
    """The estimator's own survival function, or else curves that are calibrated to its score."""

    @abstractmethod
    def _peer(self) -> Any:
        """A new, unfitted estimator."""

    def _features(self, X: pd.DataFrame) -> Any:
        return self.encoding_.transform(X)

    def _learn_features(self, X: pd.DataFrame) -> Any:
        self.encoding_ = self._encoding_of(X)
        return self._features(X)

    def _fit(self, cohort: Cohort) -> None:
        x = self._learn_features(cohort.X)
        self.peer_ = fit_peer(self._peer(), x, cohort.y)
        self.times_ = _curve_times(self.peer_, x[:1])
        if self.times_ is None:
            self.scale_ = RiskScale.of(cohort.y, self.peer_.predict(x))
            self.calibration_ = RiskCalibration.of(cohort.held_out_y, self._held_out_risk(cohort))

    def _held_out_risk(self, cohort: Cohort) -> Floats:
        x, y = self._features(cohort.X), cohort.y
        folds, risk = self._inner_folds(cohort), np.zeros(len(y))
        for rows in folds:
            peer = fit_peer(self._peer(), x[~rows], y[~rows])
            risk[rows] = RiskScale.of(y[~rows], peer.predict(x[~rows])).risk(peer.predict(x[rows]))
        return risk[folds.any(axis=0)]

    def _curves(self, X: pd.DataFrame) -> Curves:
        x = self._features(X)
        if self.times_ is None:
            return self.calibration_.curves(self.scale_.risk(self.peer_.predict(x)))
        survival = self.peer_.predict_survival_function(x, return_array=True)
        return Curves.from_survival(survival, self.times_)


class SksurvEstimator(SksurvAdapter):
    """An estimator of scikit-survival, as ``compare`` and ``train`` wrap it.

    One that only ranks, such as an SVM, gets its curves from a Cox model of its scores on inner
    folds. That takes five more fits.

    Args:
        estimator: It gets the encoded table, in which each category lacks its first level. A
            Pipeline that ends in such an estimator gets the raw table.
        random_state: The seed of the inner folds, and of any step that has none.
    """

    estimator: Any = field(kw_only=False)
    random_state: Seed | None = 0

    @property
    def takes_raw_table(self) -> bool:
        """Whether the estimator does its own preprocessing."""
        return isinstance(self.estimator, Pipeline)

    def check(self) -> Self:
        if not is_sksurv_estimator(self.estimator):
            raise SurvnetsError(
                f"{self.estimator!r} is no estimator of scikit-survival. A run stores none, so to "
                "resume one, repeat the call of train with resume=."
            )
        return super().check()

    def _peer(self) -> Any:
        peer = clone(self.estimator)
        unseeded = [
            key
            for key, value in peer.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        return peer.set_params(**dict.fromkeys(unseeded, self.draw_seed()))

    def _learn_features(self, X: pd.DataFrame) -> Any:
        self.used_columns_ = list(X.columns)
        return X if self.takes_raw_table else super()._learn_features(X)

    def _features(self, X: pd.DataFrame) -> Any:
        if self.takes_raw_table:
            return X[self.used_columns_]
        # With every level, a regression without a penalty would have no solution.
        return self.encoding_.transform(X)[:, ~self.encoding_.design.is_baseline]


def is_sksurv_estimator(value: Any) -> bool:
    """Whether this is one of scikit-survival's estimators, or a Pipeline that ends in one."""
    if isinstance(value, Pipeline):
        return is_sksurv_estimator(value[-1])
    is_theirs = any(base.__module__.startswith("sksurv.") for base in type(value).__mro__)
    return is_theirs and isinstance(value, BaseEstimator) and hasattr(value, "predict")


def as_model(value: Any) -> Any:
    """Wrap an estimator of scikit-survival, and leave anything else as it is."""
    return SksurvEstimator(value) if is_sksurv_estimator(value) else value


def _curve_times(peer: Any, one_row: Any) -> Floats | None:
    """Where its curves step. Whether it has any depends on its settings, so only asking tells."""
    try:
        return peer.predict_survival_function(one_row)[0].x
    except (AttributeError, NotImplementedError, ValueError):
        return None
