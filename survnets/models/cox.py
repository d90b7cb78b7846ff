"""Cox's model as an estimator. For hazard ratios and tests, see ``survnets.stats.cox``."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.data.cohort import Cohort
from survnets.data.encoding import Encoder, Encoding
from survnets.errors import listing, warn
from survnets.models.base import EncodedModel, Siblings, out_of_fold
from survnets.models.space import RIDGE_SPACE
from survnets.outcome import Bools, Floats, Outcome, causes_of, one_cause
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


class CoxPH(EncodedModel, saved_as="cox"):
    """Cox's proportional hazards model. With competing risks, one for each cause's hazard.

    Args:
        alpha: The ridge penalty ``alpha / 2 * sum(coef ** 2)``, on standardised numbers and on a
            0/1 feature for every level. Without it, a category's first level is its baseline, and
            a fit with an unbounded coefficient predicts as if ``alpha`` were 1.
        ties: The rule for tied times, which the baseline hazard follows too, as in R.
        encoder: How gaps are filled.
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
        estimates = (self.estimates_ / self.encoding_.scale).T
        causes = range(1, len(self.estimates_) + 1)
        table = pd.DataFrame(estimates, self.encoding_.feature_names, causes)[self._is_estimated()]
        return table if len(causes) > 1 else table[1].rename(None)

    @property
    def suits_a_blend(self) -> bool:
        return self.alpha > 0

    def _fit(self, cohort: Cohort) -> None:
        self._fit_matrix(self._learn_encoding(cohort), cohort.y, cohort.has_coarse_times)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        """Each fold is encoded once for all siblings, since encoding outlasts the fit."""

        def encode(rows: Bools) -> tuple[Encoding, Floats]:
            encoding = self._encoding_of(cohort.X[rows])
            return encoding, encoding.transform(cohort.X)

        held_out, curves = self._inner_folds(cohort), []
        encoder = (self.encoder or Encoder()).settings_key(), tuple(cohort.X.columns)
        # The fit on all rows comes last, and so is the one that stays.
        for rows in (*~held_out, np.ones(len(cohort), bool)):
            self.encoding_, x = siblings.share((encoder, rows.tobytes()), partial(encode, rows))
            self._fit_matrix(np.asfortranarray(x[rows]), cohort.y[rows], cohort.has_coarse_times)
            curves.append(self._matrix_curves(x))
        return out_of_fold(curves[:-1], held_out)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        """One for each set of coefficients."""
        return [(one_cause(y, cause), PartialLikelihood) for cause in causes_of(y)]

    def _fit_matrix(self, x: Floats, y: Outcome, has_coarse_times: bool) -> None:
        problems = self._problems(y)
        fits = np.array([self._coefficients(x, *problem) for problem in problems])
        self.estimates_, self.weights_ = fits[:, 0], fits[:, 1]
        self.times_, self.log_baselines_ = [], []
        for index, (outcome, kind) in enumerate(problems):
            log_risk = x @ self.weights_[index]
            if self.ties == "efron" and has_coarse_times:
                times, log_baseline = pooled_baseline(y, log_risk, index + 1)
            else:
                likelihood = kind(outcome, self.ties, None)
                times, log_baseline = likelihood.sets.times, likelihood.log_baseline(log_risk)
            self.times_.append(times)
            self.log_baselines_.append(log_baseline)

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

    def _is_estimated(self) -> Bools:
        return ~self.encoding_.design.is_baseline | (self.alpha > 0)

    def _risk(self, X: pd.DataFrame) -> Floats:
        if len(self.weights_) > 1:
            return super()._risk(X)
        return self.encoding_.transform(X) @ self.weights_[0]

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self._matrix_curves(self.encoding_.transform(X))

    def _matrix_curves(self, x: Floats) -> Curves:
        causes = zip(self.times_, self.log_baselines_, self.weights_, strict=True)
        return competing([ProportionalCurves(at, base, x @ coef) for at, base, coef in causes])
