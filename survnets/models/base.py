"""What every model shares."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from survnets.alignment import require_same_index
from survnets.config import build, merged, shipped_section
from survnets.curves import Curves
from survnets.curves.pooled import PooledCurves, pooled
from survnets.data.cohort import Cohort
from survnets.data.folds import inner_folds, require_every_cause
from survnets.data.inputs import input_forms
from survnets.data.selection import chosen_columns
from survnets.data.unseen import Copies
from survnets.errors import SurvnetsError, listing
from survnets.io.cells import as_features
from survnets.io.columns import as_pandas, as_table
from survnets.io.spelling import matches
from survnets.metrics import SCORES, harrell_c
from survnets.models.fits import Siblings, TrainingLog, out_of_fold
from survnets.models.saving import save_model
from survnets.models.space import Space
from survnets.models.step_functions import StepFunctionsMixin
from survnets.outcome import (
    OPTIONAL_FIELDS,
    Bools,
    Floats,
    Outcome,
    causes_of,
    require_events,
    require_fields,
)
from survnets.settings import Names, Settings

_N_INNER_FOLDS = 5
_ENOUGH_HELD_OUT = 5000


class _NotFittedError(SurvnetsError, NotFittedError):
    """scikit-learn's tools look for their own type."""


class Model(StepFunctionsMixin, Settings, ABC):
    """A scikit-learn estimator that takes a raw table and predicts survival curves.

    A subclass declares its settings as fields, and defines ``_fit`` and ``_curves``. Attributes
    that end in an underscore are what it learnt, and what ``save`` writes.

    Args:
        columns: The only columns to use; by default all. ``gene*`` matches by pattern, and an
            embedded input goes by its column's name.

    Attributes:
        schema_: The training table's columns, against which new rows are checked.
        unique_times_, follow_up_: The distinct times that training saw, and the last of them.
        n_causes_: The number of competing causes, or 1.
        risk_times_: The times over which a risk score averages the probability of an event.
    """

    columns: Names | None = None

    needs_target = True
    takes_inputs: ClassVar[bool] = False  # images, arrays, bags and texts
    outcome_fields: ClassVar[tuple[str, ...]] = ()
    uses_features: ClassVar[bool] = True
    search_grid: ClassVar[Space] = {}
    search_space: ClassVar[Space] = {}

    @abstractmethod
    def _fit(self, cohort: Cohort) -> None: ...

    @abstractmethod
    def _curves(self, X: pd.DataFrame) -> Curves: ...

    def fit(self, X: Any, y: Outcome, groups: Any = None, validation: Any = None) -> Self:
        """Learn from these rows alone, their preprocessing included.

        Args:
            X: A table of raw features, which may have text and gaps.
            y: The outcome, as from ``make_outcome``.
            groups: Each row's patient or centre. No inner split parts a group.
            validation: Marks rows on which to stop and to search, in place of inner folds.
        """
        return self.fit_cohort(self._cohort(X, y, groups, validation))

    def fit_predict_curves(self, X: Any, y: Outcome, groups: Any = None) -> Curves:
        """As ``fit``, but return curves for the same rows that are out of bag or out of fold."""
        return self.fit_held_out(self._cohort(X, y, groups))

    def predict_curves(self, X: Any, keep: Collection[str] = ()) -> Curves:
        """The survival curve of each row.

        A row with a label that training lacked gets the average over the levels, with a warning.

        Args:
            X: A table with the training columns, found by name, or an array in their order.
            keep: Columns to take as they are, although they seem to be in another unit or coding.
        """
        return self.unchecked_curves(self.checked_table(X, keep))

    def predict(self, X: Any, keep: Collection[str] = ()) -> Floats:
        """A risk score for each row, as for ``predict_curves``; higher is worse.

        With competing risks, it is for any event.
        """
        table = self.checked_table(X, keep)
        if (copies := self._copies(table)) is None:
            return self._risk(table)
        return pooled(self._risk(copies.table), copies.counts, copies.weights)

    def score(self, X: Any, y: Outcome) -> float:
        """Harrell's C on these rows; with competing risks, its mean over the causes."""
        self._require_fitted()
        require_same_index(X=X, y=y)
        if self.n_causes_ > 1:
            return SCORES["harrell_c"].compute(y, self.predict_curves(X), self.risk_times_)
        return harrell_c(y, self.predict(X))

    def save(self, path: str | Path) -> None:
        """Write the fitted model to the new folder ``path``, for ``load_model``."""
        self._require_fitted()
        if not self.can_be_saved:
            raise SurvnetsError(
                f"{self!r} wraps another library's model, for comparison only, and cannot be "
                "saved. Fit its counterpart, such as CoxPH, RandomSurvivalForest or DeepSurv."
            )
        save_model(self, Path(path))

    def fit_cohort(self, cohort: Cohort) -> Self:
        """As ``fit``, for rows of a table that is already checked, such as a fold's."""
        used = self._begin(cohort)
        self._fit(used)
        self._finish(cohort, used)
        return self

    def fit_held_out(self, cohort: Cohort, siblings: Siblings | None = None) -> Curves:
        """As ``fit_cohort``, but return held-out curves: what a search or a blend judges by.

        Args:
            cohort: The curves are those of its validation rows, if marked, or else of all rows.
            siblings: The models that are fitted on the same cohort, this one among them.
        """
        used = self._begin(cohort)
        curves = self._fit_held_out(used, siblings or Siblings([self]))
        self._finish(cohort, used)
        return curves

    def unchecked_curves(self, X: Any) -> Curves:
        """As ``predict_curves``, for rows that are checked, or are of the training table."""
        table = self.table_of(X)
        if (copies := self._copies(table)) is None:
            return self._curves(table)
        return PooledCurves(self._curves(copies.table), copies.counts, copies.weights)

    def follow_up_of(self, X: pd.DataFrame) -> Floats:
        """For each checked row, how long its like were followed in training."""
        return np.full(len(X), self.follow_up_)

    def checked_table(self, X: Any, keep: Collection[str] = ()) -> pd.DataFrame:
        """The ``table_of`` new rows, once they have passed the check against the schema."""
        table = self.table_of(X)
        if self.uses_features:
            unused = set(table.columns) - set(self.schema_.extents)
            table = as_features(table, labelled=unused)
            self.schema_.check(table, keep)
        return table

    def table_of(self, X: Any) -> pd.DataFrame:
        """``X`` as a DataFrame. An array's columns get the names that they had in training."""
        self._require_fitted()
        table, names = as_table(X), self.feature_names_in_
        if isinstance(as_pandas(X), pd.DataFrame):
            return table
        if table.shape[1] != len(names):
            raise SurvnetsError(f"X has {table.shape[1]} columns; the model has {len(names)}.")
        return table.set_axis(names, axis=1)

    @property
    def feature_names_in_(self) -> list[str]:
        """The columns of the training table."""
        return self.schema_.columns

    @property
    def n_features_in_(self) -> int:
        """How many columns the training table had."""
        return len(self.feature_names_in_)

    @property
    def can_be_saved(self) -> bool:
        """Whether ``save`` can write it. Another library's model cannot be saved."""
        return True

    @property
    def extrapolates(self) -> bool:
        """Whether the fitted curves go on after ``follow_up_``, and do not merely stay level."""
        return False

    @property
    def is_pruned(self) -> bool:
        """Whether its fit was stopped early, since it was behind its siblings."""
        return False

    @property
    def parts(self) -> Mapping[str, "Model"]:
        """The models that a fit of this one also fits, on the same rows: a blend's members."""
        return {}

    @property
    def fitted_parts(self) -> Mapping[str, "Model"]:
        """The ``parts`` after the fit."""
        return {}

    def usable_columns(self, X: pd.DataFrame) -> list[str]:
        """Those of ``X`` that a fit would use: the ``columns``, less inputs that it cannot take."""
        names = list(X.columns) if self.columns is None else chosen_columns(self.columns, X)
        inputs = {} if self.takes_inputs else input_forms(X)
        if named := [name for name in self.columns or () if name in inputs]:
            raise SurvnetsError(
                f"{type(self).__name__} cannot take the input {listing(named)}. Take it out of "
                "columns, or turn it into features with data.embed."
            )
        return [name for name in names if name not in inputs]

    def holds_out_one_part(self, X: pd.DataFrame) -> bool:
        """Whether a fit on ``X`` is so costly that one held-out part takes the place of five."""
        return False

    def require_ready(self, X: pd.DataFrame) -> None:
        """Refuse, before any fit, settings that do not suit this table."""
        self.usable_columns(X)

    def lacks(self, y: Outcome) -> list[str]:
        """What this outcome has and the model cannot handle, such as delayed entry."""
        fields = (y.dtype.names or ())[2:]
        return [OPTIONAL_FIELDS[name] for name in fields if name not in self.outcome_fields]

    def training_log(self) -> TrainingLog:
        """What the fit recorded of itself: losses by epoch, trials, or a blend's weights."""
        return TrainingLog()

    def forget_training(self) -> None:
        """Before an export, drop what ``predict_curves`` can do without and should stay private.

        That is times of follow-up, and any paths. The models within this one are asked in turn.
        """
        self.__dict__.pop("unique_times_", None)

    def draw_seed(self) -> int:
        """``random_state``, or if that is None a new seed from NumPy's global generator."""
        seed = getattr(self, "random_state", 0)
        return int(check_random_state(None).randint(2**31)) if seed is None else seed

    def among(self, models: Mapping[str, "Model"], shared: Mapping[str, Any]) -> Self:
        """This model as one of a comparison's ``models``, from which a blend takes its members."""
        return self

    def is_fixed(self, name: str) -> bool:
        """Whether the user has decided this setting, so that a shipped search leaves it alone."""
        return getattr(self, name) != self.defaults()[name]

    def with_settings(self, setting: Mapping[str, Any]) -> Self:
        """An unfitted copy with some settings changed."""
        return self.build({**clone(self).get_params(deep=False), **setting})

    def with_shared(self, shared: Mapping[str, Any]) -> Self:
        """An unfitted copy that takes the ``shared`` settings wherever it has left the default.

        That holds for the models within it too, and for a ``random_state`` of None.
        """
        changes = {}
        for name, default in self.defaults().items():
            value = getattr(self, name)
            is_unseeded = name == "random_state" and value is None
            if name in shared and (value == default or is_unseeded):
                changes[name] = shared[name]
            elif name in shared and name in self.unbuilt:
                changes[name] = merged(shared[name], value)
            elif isinstance(value, Model):
                changes[name] = value.with_shared(shared)
            elif isinstance(value, Mapping) and all(isinstance(v, Model) for v in value.values()):
                changes[name] = {key: part.with_shared(shared) for key, part in value.items()}
        return self.with_settings(changes)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        held_out = self._inner_folds(cohort)
        fits = (clone(self).fit_cohort(cohort.take(~rows)) for rows in held_out)
        curves = out_of_fold([fit.unchecked_curves(cohort.X) for fit in fits], held_out)
        self._fit(cohort)
        return curves

    def _copies(self, X: pd.DataFrame) -> Copies | None:
        return Copies.of(X, self.schema_) if self.uses_features else None

    def _inner_folds(self, cohort: Cohort) -> Bools:
        return inner_folds(cohort, _N_INNER_FOLDS, self.draw_seed())

    def _risk(self, X: pd.DataFrame) -> Floats:
        return self._curves(X).risk(self.risk_times_)

    def _cohort(self, X: Any, y: Outcome, groups: Any, validation: Any = None) -> Cohort:
        supports = self.check().outcome_fields
        return Cohort.of(X, y, groups, validation, user=type(self).__name__, supports=supports)

    def _with_one_part(self, cohort: Cohort) -> Cohort:
        """Mark one inner fold as the validation rows, if the model ``holds_out_one_part``."""
        if cohort.validation is not None or not self.holds_out_one_part(cohort.X):
            return cohort
        n_folds = max(_N_INNER_FOLDS, len(cohort) // _ENOUGH_HELD_OUT)
        return replace(cohort, validation=inner_folds(cohort, n_folds, self.draw_seed())[0])

    def _begin(self, cohort: Cohort) -> Cohort:
        """Forget any earlier fit, learn of the outcome, and give the model's part of the cohort."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        require_fields(cohort.y, type(self).__name__, self.check().outcome_fields)
        require_events(cohort.y)
        require_every_cause(cohort, [slice(None)])
        time = cohort.y["time"]
        self.risk_times_ = np.linspace(np.percentile(time, 5), np.percentile(time, 90), 50)
        self.n_causes_ = len(causes_of(cohort.y))
        self.unique_times_ = np.unique(time)
        self.follow_up_ = float(time.max())
        return self._used_part(cohort)

    def _finish(self, cohort: Cohort, used: Cohort) -> None:
        self.schema_ = replace(used.schema, columns=list(cohort.X.columns))

    def _used_part(self, cohort: Cohort) -> Cohort:
        used = self.usable_columns(cohort.X)
        if len(used) == cohort.X.shape[1] and self.columns is None:
            return cohort
        named = cohort.named_columns.union(matches(self.columns or (), used).values())
        return replace(cohort, X=cohort.X[used], named_columns=named)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _NotFittedError(
                f"This {type(self).__name__} is not fitted. Call fit(X, y) first."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")


def shipped_model(name: str) -> Model:
    """The model that ``model=NAME`` chooses on the command line."""
    return build(shipped_section("model", name), {}, Model)
