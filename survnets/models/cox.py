from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.data.cohort import Cohort
from survnets.data.columns import NumericColumn
from survnets.errors import listing, warn
from survnets.models.base import Attempt, EncodedModel, out_of_fold
from survnets.models.space import RIDGE_SPACE
from survnets.outcome import Floats, Outcome, causes_of, is_coarse, one_cause
from survnets.stats.baseline import pooled_baseline
from survnets.stats.partial_likelihood import (
    CoxFit,
    Likelihood,
    PartialLikelihood,
    Ties,
    fit_cox,
    fit_ridge,
)

_RESCUING_ALPHA = 1.0


class CoxPH(EncodedModel):
    """Cox's proportional hazards. The baseline follows the same rule for ``ties``, as in R.

    ``alpha`` is a ridge penalty, ``alpha / 2 * sum(coef ** 2)``, on standardised numbers and on a
    0/1 feature for every level. Without it, a category's first level is its reference,
    and a fit with an unbounded coefficient predicts as if ``alpha`` were 1. With competing
    risks, each cause has a model of its own hazard.
    """

    alpha: NonNegativeFloat = 0.0
    ties: Ties = "efron"

    title: ClassVar[str] = "Cox"
    outcome_fields: ClassVar[tuple[str, ...]] = ("entry", "cause")
    search_grid = search_space = RIDGE_SPACE

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Log hazard ratios, for one unit of each column as given; infinite if unbounded.

        With competing risks, there is a column for each cause.
        """
        scales = [
            column.scale if isinstance(column, NumericColumn) else 1
            for column in self.encoding_.columns
            for _ in column.feature_names
        ]
        causes = range(1, len(self.estimates_) + 1)
        table = pd.DataFrame((self.estimates_ / scales).T, self.encoding_.feature_names, causes)
        table = table[self._is_estimated()]
        return table if len(causes) > 1 else table[1].rename(None)

    def try_settings(
        self, cohort: Cohort, settings: Sequence[Mapping[str, Any]]
    ) -> Iterator[tuple[int, Attempt]]:
        """Each fold is encoded once for all settings, since encoding outlasts the fit."""
        if any(name.startswith("encoder") for setting in settings for name in setting):
            yield from super().try_settings(cohort, settings)
            return
        models, held_out = [self.with_settings(own) for own in settings], self._inner_folds(cohort)
        curves: list[list[Curves]] = [[] for _ in models]
        for rows in (*~held_out, np.ones(len(cohort), bool)):
            encoding = self._encoding_of(cohort.X[rows])
            x = encoding.transform(cohort.X)
            for model, own in zip(models, curves, strict=True):
                model.encoding_ = encoding
                model._fit_matrix(np.asfortranarray(x[rows]), cohort.y[rows])
                own.append(model._matrix_curves(x))
        for index, (model, own) in enumerate(zip(models, curves, strict=True)):
            yield index, (model._finished(cohort), out_of_fold(own[:-1], held_out))

    def _fit(self, cohort: Cohort) -> None:
        self._fit_matrix(self._learn_encoding(cohort), cohort.y)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        """One for each set of coefficients."""
        return [(one_cause(y, cause), PartialLikelihood) for cause in causes_of(y)]

    def _fit_matrix(self, x: Floats, y: Outcome) -> None:
        problems = self._problems(y)
        fits = np.array([self._coefficients(x, *problem) for problem in problems])
        self.estimates_, self.weights_ = fits[:, 0], fits[:, 1]
        log_risks = self.weights_ @ x.T
        if self.ties == "efron" and is_coarse(y):
            baselines = [pooled_baseline(y, own, cause) for cause, own in enumerate(log_risks, 1)]
        else:
            likelihoods = [kind(own, self.ties, None) for own, kind in problems]
            baselines = [
                (own.sets.times, own.log_baseline(log_risk))
                for own, log_risk in zip(likelihoods, log_risks, strict=True)
            ]
        self.times_, self.log_baselines_ = map(list, zip(*baselines, strict=True))

    def _coefficients(self, x: Floats, y: Outcome, kind: Likelihood) -> tuple[Floats, Floats]:
        """Those to report, and those to predict with."""
        if self.alpha > 0:
            return (weights := fit_ridge(x, y, self.ties, self.alpha, kind)), weights
        is_estimated, estimates = self._is_estimated(), np.zeros(x.shape[1])
        fit = fit_cox(x[:, is_estimated], y, ties=self.ties, likelihood=kind)
        self._warn_of(fit, np.array(self.encoding_.feature_names)[is_estimated])
        estimates[is_estimated] = np.where(fit.unbounded, np.copysign(np.inf, fit.coef), fit.coef)
        if fit.unbounded.any():  # it would predict certain survival, or certain death
            return estimates, fit_ridge(x, y, self.ties, _RESCUING_ALPHA, kind)
        return estimates, estimates

    def _warn_of(self, fit: CoxFit, names: np.ndarray) -> None:
        if idle := [*self.encoding_.constant, *names[fit.redundant]]:
            problem = "set aside columns that are constant or repeat others"
            warn(f"{self.title} {problem}: {listing(idle)}.")
        if fit.unbounded.any():
            warn(
                f"{self.title} has no finite estimate for {listing(names[fit.unbounded])}: the "
                "likelihood rises without end, so these are no hazard ratios. It predicts with "
                "alpha=1."
            )

    def _is_estimated(self) -> list[bool]:
        return [
            position > 0 or len(column.feature_names) == 1 or self.alpha > 0
            for column in self.encoding_.columns
            for position in range(len(column.feature_names))
        ]

    def _risk(self, X: pd.DataFrame) -> Floats:
        if len(self.weights_) > 1:
            return super()._risk(X)
        return self.encoding_.transform(X) @ self.weights_[0]

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self._matrix_curves(self.encoding_.transform(X))

    def _matrix_curves(self, x: Floats) -> Curves:
        causes = zip(self.times_, self.log_baselines_, self.weights_, strict=True)
        return competing([ProportionalCurves(at, base, x @ coef) for at, base, coef in causes])
