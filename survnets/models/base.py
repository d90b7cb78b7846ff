"""What every model shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from survnets.curves import AveragedCurves, Curves
from survnets.data.cohort import Cohort, as_table
from survnets.data.encoding import Encoder, Encoding
from survnets.data.folds import inner_folds, require_every_cause
from survnets.errors import SurvnetsError
from survnets.metrics import SCORES, harrell_c
from survnets.models.saving import save_model
from survnets.models.space import Space
from survnets.outcome import Bools, Floats, Outcome, causes_of
from survnets.settings import Settings

Attempt = tuple["Model", Curves] | SurvnetsError

_N_INNER_FOLDS = 5


class _NotFittedError(SurvnetsError, NotFittedError):
    """scikit-learn's tools look for their own type."""


class Model(Settings, ABC):
    """A scikit-learn estimator that takes a raw table and predicts curves.

    A subclass declares its settings as fields, and defines ``_fit`` and ``_curves``. Attributes
    that end in an underscore are what it learnt, and what ``save`` writes.
    """

    outcome_fields: ClassVar[tuple[str, ...]] = ()
    search_grid: ClassVar[Space] = {}
    search_space: ClassVar[Space] = {}

    @abstractmethod
    def _fit(self, cohort: Cohort) -> None: ...

    @abstractmethod
    def _curves(self, X: pd.DataFrame) -> Curves: ...

    def fit(self, X: Any, y: Outcome, groups: Any = None, validation: Any = None) -> Self:
        """Learn from these rows alone. Rows of one of the ``groups`` are never split up.

        ``validation`` marks rows on which to stop and to search, in place of inner folds.
        """
        cohort = self._cohort(X, y, groups, validation)
        self._fit(cohort)
        return self._finished(cohort)

    def fit_predict_curves(self, X: Any, y: Outcome, groups: Any = None) -> Curves:
        """Fit, and return curves for the same rows that are out of bag or out of fold."""
        cohort = self._cohort(X, y, groups)
        curves = self._fit_held_out(cohort)
        self._finished(cohort)
        return curves

    def predict_curves(self, X: Any) -> Curves:
        return self._curves(self._table(X))

    def predict(self, X: Any) -> Floats:
        """(rows,): a risk score; higher is worse. With competing risks, it is for any event."""
        return self._risk(self._table(X))

    def score(self, X: Any, y: Outcome) -> float:
        """Harrell's C; with competing risks, its mean over the causes."""
        self._require_fitted()
        if self.n_causes_ > 1:
            return SCORES["harrell_c"].compute(y, self.predict_curves(X), self.risk_times_)
        return harrell_c(y, self.predict(X))

    def save(self, path: str | Path) -> None:
        """Write a new folder that ``load_model`` reads."""
        self._require_fitted()
        if not self.can_be_saved:
            raise SurvnetsError(
                f"{self!r} wraps another library's model, for comparison only, and cannot be "
                "saved. Fit its counterpart, such as CoxPH, RandomSurvivalForest or DeepSurv."
            )
        save_model(self, Path(path))

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    @property
    def can_be_saved(self) -> bool:
        return True

    @property
    def parts(self) -> Mapping[str, "Model"]:
        """Models that a fit of this one also fits, on the same rows: then ``fitted_parts``."""
        return {}

    @property
    def fitted_parts(self) -> Mapping[str, "Model"]:
        return {}

    def training_tables(self) -> dict[str, pd.DataFrame]:
        """What the fit recorded: a network's ``history``, a search's ``trials``."""
        return {}

    def with_settings(self, setting: Mapping[str, Any]) -> Self:
        """An unfitted copy with some settings changed."""
        return self.build({**clone(self).get_params(deep=False), **setting})

    def with_shared(self, shared: Mapping[str, Any]) -> Self:
        """An unfitted copy with those of the ``shared`` settings that it takes, at any depth."""
        copy = clone(self)
        paths = {path: path.rpartition("__")[2] for path in copy.get_params()}
        return copy.set_params(
            **{path: shared[name] for path, name in paths.items() if name in shared}
        )

    def try_settings(
        self, cohort: Cohort, settings: Sequence[Mapping[str, Any]]
    ) -> Iterator[tuple[int, Attempt]]:
        """For each setting by position, in any order: the fit and held-out curves, or the error."""
        for index, model in enumerate([self.with_settings(setting) for setting in settings]):
            try:
                curves = model._fit_held_out(cohort)
            except SurvnetsError as error:
                yield index, error
            else:
                yield index, (model._finished(cohort), curves)

    def _fit_held_out(self, cohort: Cohort) -> Curves:
        """Fit, and return held-out curves: of the validation rows if marked, else of all rows."""
        held_out = self._inner_folds(cohort)
        fits = (
            clone(self).fit(cohort.X[~rows], cohort.y[~rows], cohort.groups[~rows])
            for rows in held_out
        )
        curves = out_of_fold([fit.predict_curves(cohort.X) for fit in fits], held_out)
        self._fit(cohort)
        return curves

    def _inner_folds(self, cohort: Cohort) -> Bools:
        return inner_folds(cohort, _N_INNER_FOLDS, getattr(self, "random_state", 0))

    def _risk(self, X: pd.DataFrame) -> Floats:
        return self._curves(X).risk(self.risk_times_)

    def _cohort(self, X: Any, y: Outcome, groups: Any, validation: Any = None) -> Cohort:
        self.check()
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        user = type(self).__name__
        cohort = Cohort.of(X, y, groups, validation, user=user, supports=self.outcome_fields)
        require_every_cause(cohort, [slice(None)])
        return cohort

    def _finished(self, cohort: Cohort) -> Self:
        time = cohort.y["time"]
        self.feature_names_in_ = list(cohort.X.columns)
        self.risk_times_ = np.linspace(np.percentile(time, 5), np.percentile(time, 90), 50)
        self.n_causes_, self.follow_up_ = len(causes_of(cohort.y)), float(time.max())
        return self

    def _table(self, X: Any) -> pd.DataFrame:
        self._require_fitted()
        table, names = as_table(X), self.feature_names_in_
        if isinstance(X, pd.DataFrame):
            return table
        if table.shape[1] != len(names):
            raise SurvnetsError(f"X has {table.shape[1]} columns; the model has {len(names)}.")
        return table.set_axis(names, axis=1)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _NotFittedError(
                f"This {type(self).__name__} is not fitted. Call fit(X, y) first."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "follow_up_")


class EncodedModel(Model):
    """A model of the numeric matrix that its ``encoder`` makes; by default ``Encoder()``."""

    encoder: Encoder | None = None

    def _learn_encoding(self, cohort: Cohort) -> Floats:
        self.encoding_ = self._encoding_of(cohort.X)
        return self.encoding_.transform(cohort.X)

    def _encoding_of(self, X: pd.DataFrame) -> Encoding:
        encoding = (self.encoder or Encoder()).learn(X)
        if not encoding.columns:
            raise SurvnetsError(
                f"{type(self).__name__} needs a feature that differs between rows, and there is "
                "none. KaplanMeier (model=km) needs no features."
            )
        return encoding


def out_of_fold(members: Sequence[Curves], held_out: Bools) -> Curves:
    """For each row that any member held out, the mean curve of those that did."""
    return AveragedCurves(members, held_out.astype(float))[held_out.any(axis=0)]
