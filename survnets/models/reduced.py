"""Models on a wide table, by way of a few features that stand for the many."""

import warnings
from collections.abc import Collection
from dataclasses import field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from survnets.curves import AveragedCurves, Curves
from survnets.data.bulk import bulk_of, is_wide
from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder, Encoding
from survnets.data.folds import inner_folds
from survnets.data.inputs import input_forms
from survnets.errors import SurvnetsWarning
from survnets.models.base import Model
from survnets.models.encoded import EncodedModel
from survnets.models.fits import Siblings, TrainingLog, out_of_fold
from survnets.outcome import Bools, Floats
from survnets.settings import Seed
from survnets.stats.reduction import Reduction, WideMatrix


class Reduced(EncodedModel, saved_as="reduced"):
    """A model of the features that a ``Reduction`` leaves, which each inner fold learns anew.

    Args:
        model: What is fitted on those features, and on any inputs.
        n_folds: The number of inner folds.
        stops_early: Whether the model needs held-out rows to stop on. It is then the mean of the
            inner folds' fits, and otherwise one fit on all rows.
        random_state: The seed of the inner folds.

    Attributes:
        reductions_, fits_: Those that predict.
    """

    model: Model = field(kw_only=False)
    n_folds: int = 5
    stops_early: bool = False
    random_state: Seed | None = 0

    takes_inputs = True
    outcome_fields = ("entry", "cause")

    def tables(self, X: pd.DataFrame) -> list[pd.DataFrame]:
        """New rows as each of the ``fits_`` takes them."""
        wide = WideMatrix(self.encoding_.transform(X), self.is_bulk_)
        return [self._table(reduction.apply(wide), X) for reduction in self.reductions_]

    def training_log(self) -> TrainingLog:
        return self.fits_[0].training_log()

    def _fit(self, cohort: Cohort) -> None:
        if self.stops_early:
            self._fit_held_out(cohort, Siblings([self.model]))
        else:
            self._fit_all_rows(cohort)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        """The ``siblings`` are those of the inner model."""
        held_out = inner_folds(cohort, self.n_folds, self.draw_seed())
        curves = []
        self.reductions_: list[Reduction] = []
        self.fits_: list[Model] = []
        for rows in held_out:
            reduction, reduced = self._reduced(cohort, ~rows)
            fit = clone(self.model)
            with _without_warnings():
                if self.stops_early:
                    # Siblings of other columns or another encoder have other reduced features.
                    key = reduced.fingerprint([np.flatnonzero(rows)])
                    stack = siblings.share(key, partial(Siblings, siblings.models))
                    fit.fit_held_out(replace(reduced, validation=rows), stack)
                else:
                    fit.fit_cohort(reduced.take(~rows))
            self.reductions_.append(reduction)
            self.fits_.append(fit)
            curves.append(fit.unchecked_curves(reduced.X))
        if not self.stops_early:
            self._fit_all_rows(cohort)
        return out_of_fold(curves, held_out)

    def _fit_all_rows(self, cohort: Cohort) -> None:
        reduction, reduced = self._reduced(cohort, np.ones(len(cohort), bool))
        with _without_warnings():
            self.reductions_ = [reduction]
            self.fits_ = [clone(self.model).fit_cohort(reduced)]

    def _reduced(self, cohort: Cohort, rows: Bools) -> tuple[Reduction, Cohort]:
        """What these rows show, and all rows by it. The members of a blend share the work."""
        self.encoding_, wide = wide_matrix(cohort, self.encoder)
        self.is_bulk_ = wide.is_bulk
        self.input_columns_ = list(input_forms(cohort.X))
        learn = partial(Reduction.learn, wide, cohort.y, cohort.groups, rows)
        reduction, x = cohort.share((Reduction, id(wide), rows.tobytes()), learn)
        return reduction, replace(cohort, X=self._table(x, cohort.X), validation=None)

    def _table(self, x: Floats, X: pd.DataFrame) -> pd.DataFrame:
        inputs = {name: X[name].to_numpy() for name in self.input_columns_ if name in X}
        return pd.DataFrame(x, X.index).add_prefix("reduced feature ").assign(**inputs)

    def _curves(self, X: pd.DataFrame) -> Curves:
        pairs = zip(self.fits_, self.tables(X), strict=True)
        curves = [fit.unchecked_curves(table) for fit, table in pairs]
        return curves[0] if len(curves) == 1 else AveragedCurves(curves, np.ones(len(curves)))


class ReducingModel(EncodedModel):
    """A model that is fitted as a ``Reduced`` one where the table is wide.

    Args:
        reduce_wide: Whether to do so. Otherwise it gets every column.

    Attributes:
        reduced_: The fit, if the table was wide. What the model learnt is then in its ``fits_``.
    """

    reduce_wide: bool = True

    @property
    def is_reduced(self) -> bool:
        """Whether it was fitted on a wide table, as ``reduced_``."""
        return hasattr(self, "reduced_")

    def unreduced(self) -> Self:
        """An unfitted copy for the reduced features."""
        return self.with_settings({"reduce_wide": False, "columns": None, "encoder": None})

    def fit_cohort(self, cohort: Cohort) -> Self:
        if not self._reduces(cohort):
            return super().fit_cohort(cohort)
        used = self._begin(cohort)
        self.reduced_ = self._wrapped().fit_cohort(self._with_one_part(used))
        self._finish(cohort, used)
        return self

    def fit_held_out(self, cohort: Cohort, siblings: Siblings | None = None) -> Curves:
        if not self._reduces(cohort):
            return super().fit_held_out(cohort, siblings)
        used, batch = self._begin(cohort), siblings or Siblings([self])
        inner = batch.share(Reduced, lambda: Siblings([m.unreduced() for m in batch.models]))
        self.reduced_ = self._wrapped()
        curves = self.reduced_.fit_held_out(used, inner)
        self._finish(cohort, used)
        return curves

    def unchecked_curves(self, X: Any) -> Curves:
        if self.is_reduced:
            return self.reduced_.unchecked_curves(self.table_of(X))
        return super().unchecked_curves(X)

    def predict(self, X: Any, keep: Collection[str] = ()) -> Floats:
        if self.is_reduced:
            return self.reduced_.predict(self.table_of(X), keep)
        return super().predict(X, keep)

    def _reduces(self, cohort: Cohort) -> bool:
        if not (self.reduce_wide and is_wide(cohort.X, cohort.y)):
            return False
        return is_wide(self._used_part(cohort).features, cohort.y)

    def _wrapped(self) -> Reduced:
        return Reduced(self.unreduced(), encoder=self.encoder, random_state=self.draw_seed())


def wide_matrix(cohort: Cohort, encoder: Encoder | None) -> tuple[Encoding, WideMatrix]:
    """The encoded table of a cohort and its bulk, which all models of that cohort share."""
    encoder = encoder or Encoder()

    def encode() -> tuple[Encoding, WideMatrix]:
        encoding = encoder.learn(cohort.features)
        x = encoding.transform(cohort.features)
        has_bulk = is_wide(cohort.features, cohort.y)
        is_bulk = bulk_of(encoding, x) if has_bulk else np.zeros(x.shape[1], bool)
        return encoding, WideMatrix(x, is_bulk)

    return cohort.share((WideMatrix, encoder.settings_key()), encode)


def _without_warnings() -> warnings.catch_warnings:
    """Those of a fit on reduced features would name columns that the user never saw."""
    return warnings.catch_warnings(action="ignore", category=SurvnetsWarning)
