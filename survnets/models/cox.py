"""Cox's model as an estimator. For hazard ratios and tests, see ``survnets.stats.cox``."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from survnets.curves import Curves
from survnets.data.bulk import bulk_of
from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK
from survnets.data.encoding import Encoder, Encoding
from survnets.errors import listing, warn
from survnets.models.fits import Siblings, out_of_fold
from survnets.models.linear_hazards import LinearHazards
from survnets.models.space import RIDGE_SPACE
from survnets.outcome import Bools, Floats, Outcome
from survnets.stats.partial_likelihood import (
    CoxFit,
    Likelihood,
    fit_cox,
    fit_ridge,
)

_RESCUING_ALPHA = 1.0
_MOST_UNPENALISED = 50  # features, beyond the number of events


class CoxPH(LinearHazards, saved_as="cox"):
    """Cox's proportional hazards model. With competing risks, one for each cause's hazard.

    Args:
        alpha: The ridge penalty ``alpha / 2 * sum(coef ** 2)``, on standardised numbers and on a
            0/1 feature for every level. Without it, a category's first level is its baseline, and
            a fit with an unbounded coefficient predicts as if ``alpha`` were 1. With more
            than 50 features and fewer events, it takes the number of features as its penalty.
        ties: The rule for tied times, which the baseline hazard follows too, as in R.
        encoder: How gaps are filled.
    """

    alpha: NonNegativeFloat = 0.0

    title: ClassVar[str] = "Cox"
    search_grid = search_space = RIDGE_SPACE

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Log hazard ratios, for one unit of each column as given; infinite if unbounded.

        With competing risks, there is a column for each cause.
        """
        return self._as_given(self.estimates_)[self._is_estimated() | self.estimates_.any(axis=0)]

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
            curves.append(self._risk_curves(self._log_risks(x)))
        return out_of_fold(curves[:-1], held_out)

    def _fit_matrix(self, x: Floats, y: Outcome, has_coarse_times: bool) -> None:
        problems = self._problems(y)
        fits = np.array([self._coefficients(x, *problem) for problem in problems])
        self.estimates_, self.weights_ = fits[:, 0], fits[:, 1]
        self._learn_baselines(self._log_risks(x), y, has_coarse_times)

    def _coefficients(self, x: Floats, y: Outcome, kind: Likelihood) -> tuple[Floats, Floats]:
        """Those to report, and those to predict with."""
        if self.alpha > 0:
            return (weights := fit_ridge(x, y, self.ties, self.alpha, kind)), weights
        if x.shape[1] > max(y["event"].sum(), _MOST_UNPENALISED):
            return (weights := self._forced_ridge(x, y, kind)), weights
        is_estimated, estimates = self._is_estimated(), np.zeros(x.shape[1])
        fit = fit_cox(x[:, is_estimated], y, ties=self.ties, likelihood=kind)
        self._warn_of(fit, np.array(self.encoding_.feature_names)[is_estimated])
        estimates[is_estimated] = np.where(fit.unbounded, np.copysign(np.inf, fit.coef), fit.coef)
        if fit.unbounded.any():  # it would predict certain survival, or certain death
            return estimates, fit_ridge(x, y, self.ties, _RESCUING_ALPHA, kind)
        return estimates, estimates

    def _forced_ridge(self, x: Floats, y: Outcome, kind: Likelihood) -> Floats:
        """The bulk has a penalty of its size, and a feature that stands apart has one of 1."""
        warn(
            f"{self.title} has more features than events, so it has a ridge penalty, and its "
            "coefficients are shrunk. For such a table, coxnet tunes its penalty."
        )
        is_bulk = bulk_of(self.encoding_, x)
        is_bulk |= not is_bulk.any()
        scale = np.where(is_bulk, is_bulk.sum() ** -0.5, 1)
        return fit_ridge(x * scale, y, self.ties, _RESCUING_ALPHA, kind) * scale

    def _warn_of(self, fit: CoxFit, names: np.ndarray) -> None:
        constant = [name for name in self.encoding_.constant if name != LANDMARK]
        if idle := [*constant, *names[fit.redundant]]:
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
