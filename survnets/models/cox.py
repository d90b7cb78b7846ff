"""Cox's model as an estimator. For hazard ratios and tests, see ``survnets.stats.cox``."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from sklearn.base import clone

from survnets.curves import AveragedCurves, Curves
from survnets.data.bulk import bulk_of
from survnets.data.cohort import Cohort
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.encoding import Encoding
from survnets.data.formula import mentioned_columns
from survnets.data.terms import Terms, read_by_formulas
from survnets.errors import listing, warn
from survnets.io.spelling import matches
from survnets.models.fits import Siblings, out_of_fold
from survnets.models.intervals import PENALISED, CovarianceModel, common_obstacle
from survnets.models.linear_hazards import LinearHazards, rows_by_stratum
from survnets.models.space import RIDGE_SPACE
from survnets.normal import normal_quantile
from survnets.outcome import Bools, Floats, Ints, Outcome
from survnets.stats.cox_residuals import Stratum
from survnets.stats.hazard_variance import HazardVariance
from survnets.stats.partial_likelihood import (
    CoxFit,
    Likelihood,
    PartialLikelihood,
    fit_cox,
    fit_ridge,
)

_RESCUING_ALPHA = 1.0
_MOST_UNPENALISED = 50  # features, beyond the number of events


class _Coefficients(NamedTuple):
    """Those to report, those to predict with, and their covariance unless there is a penalty."""

    estimates: Floats
    weights: Floats
    covariance: Floats | None = None


class CoxPH(LinearHazards, CovarianceModel, saved_as="cox"):
    """Cox's proportional hazards model. With competing risks, one for each cause's hazard.

    Args:
        formula: The predictors, as in ``rcs(age, 4) + arm * log(size) + strata(site)``; by default
            every column as it is. Gaps are filled first, and knots come from the training rows.
        alpha: The ridge penalty ``alpha / 2 * sum(coef ** 2)``, on standardised numbers and on a
            0/1 feature for every level. Without it, a category's first level is its baseline, and
            a fit with an unbounded coefficient predicts as if ``alpha`` were 1. With more
            than 50 features and fewer events, it takes the number of features as its penalty.
        ties: The rule for tied times, which the baseline hazard follows too, as in R.
        encoder: How gaps are filled.

    Attributes:
        terms_, stratum_follow_ups_: With a formula, its features and strata, and the last time
            that training saw in each stratum.
        covariance_, hazard_variances_: What ``survival_interval`` needs of the fit, and of each
            stratum.
    """

    formula: str | None = None
    alpha: NonNegativeFloat = 0.0

    title: ClassVar[str] = "Cox"
    search_grid = search_space = RIDGE_SPACE

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Log hazard ratios, for one unit of each column as given; infinite if unbounded.

        With competing risks, there is a column for each cause.
        """
        return self._as_given(self.estimates_)[self._is_estimated() | self.estimates_.any(axis=0)]

    @property
    def features(self) -> Encoding | Terms:
        """What the coefficients multiply: the features' design, names, centres and scales."""
        return self.encoding_ if self.formula is None else self.terms_

    @property
    def stratum_labels(self) -> list[dict[str, str]]:
        """For each baseline, its level in each column of ``strata()``; without any, one of none."""
        return [{}] if self.formula is None else self.terms_.stratum_labels

    @property
    def stratum_follow_ups(self) -> list[float]:
        """For each baseline, the last time that its training rows saw."""
        return [self.follow_up_] if self.formula is None else self.stratum_follow_ups_

    def follow_up_of(self, X: pd.DataFrame) -> Floats:
        """For each checked row, how long its stratum was followed: later, its curve is level.

        For a row that gets an average over strata, it is the longest of theirs.
        """
        if len(self.stratum_follow_ups) == 1:
            return np.full(len(X), self.follow_up_)
        copies = self._copies(X)
        is_member = self._read(X if copies is None else copies.table)[1] > 0
        longest = (is_member.T * self.stratum_follow_ups).max(axis=1)
        if copies is None:
            return longest
        return np.maximum.reduceat(longest, np.cumsum(copies.counts) - copies.counts)

    def usable_columns(self, X: pd.DataFrame) -> list[str]:
        offered = super().usable_columns(X)
        if self.formula is None:
            return offered
        needed = mentioned_columns(self.formula, offered)  # it refuses one that is not offered
        if self.columns is not None:
            return offered
        if (group_by := self._encoder.group_by) is not None:
            needed += matches([group_by], offered).values()
        return [name for name in offered if name in needed]

    def _used_part(self, cohort: Cohort) -> Cohort:
        if self.formula is None:
            return super()._used_part(cohort)
        # The formula chooses among the summaries of past visits, so they are not screened.
        used = replace(cohort, X=cohort.X[self.usable_columns(cohort.X)])
        return read_by_formulas(used, [self.formula], self._encoder.group_by)

    def _fit(self, cohort: Cohort) -> None:
        x, strata = self._learn_features(cohort)
        covariance = self._fit_matrix(x, cohort.y, cohort.has_coarse_times, strata)
        self._learn_variances(x, cohort, strata, covariance)

    def _learn_features(self, cohort: Cohort) -> tuple[Floats, Ints | None]:
        """The training rows' features, and the codes of their strata."""
        if self.formula is None:
            return self._learn_encoding(cohort), None
        self.encoding_ = self._encoding_of(cohort.X)
        filled = self.encoding_.for_formula(cohort.X)
        self.terms_ = Terms.learn(self.formula, filled)
        strata = self.terms_.design.strata(filled)
        self.stratum_follow_ups_ = pd.Series(cohort.y["time"]).groupby(strata).max().tolist()
        return self.terms_.transform(filled), strata

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        held_out = self._inner_folds(cohort)
        if self.formula is None:
            return out_of_fold(self._fit_sharing_encodings(cohort, held_out, siblings), held_out)
        fits = (clone(self).fit_without_intervals(cohort.take(~rows)) for rows in held_out)
        curves = [fit.unchecked_curves(cohort.X) for fit in fits]
        self._fit(cohort)
        return out_of_fold(curves, held_out)

    def fit_without_intervals(self, cohort: Cohort) -> Self:
        """As ``fit_cohort``, for an inner fold, whose curves are all that is wanted."""
        used = self._begin(cohort)
        x, strata = self._learn_features(used)
        self._fit_matrix(x, used.y, used.has_coarse_times, strata)
        self._finish(cohort, used)
        return self

    def _fit_sharing_encodings(
        self, cohort: Cohort, held_out: Bools, siblings: Siblings
    ) -> list[Curves]:
        """Each fold is encoded once for all siblings, since encoding outlasts the fit."""

        def encode(rows: Bools) -> tuple[Encoding, Floats]:
            encoding = self._encoding_of(cohort.X[rows])
            return encoding, encoding.transform(cohort.X)

        encoder = self._encoder.settings_key(), tuple(cohort.X.columns)
        curves = []
        # The fit on all rows comes last, and so is the one that stays.
        for rows in (*~held_out, np.ones(len(cohort), bool)):
            self.encoding_, x = siblings.share((encoder, rows.tobytes()), partial(encode, rows))
            covariance = self._fit_matrix(
                np.asfortranarray(x[rows]), cohort.y[rows], cohort.has_coarse_times
            )
            curves.append(self._risk_curves(self._log_risks(x)))
        self._learn_variances(x, cohort, None, covariance)
        return curves[:-1]

    def _fit_matrix(
        self, x: Floats, y: Outcome, has_coarse_times: bool, strata: Ints | None = None
    ) -> Floats | None:
        """Learn the coefficients and the baselines. Return the first cause's covariance, if any."""
        fits = [self._coefficients(x, *problem, strata) for problem in self._problems(y)]
        self.estimates_ = np.array([fit.estimates for fit in fits])
        self.weights_ = np.array([fit.weights for fit in fits])
        self._learn_baselines(self._log_risks(x), y, has_coarse_times, strata)
        return fits[0].covariance

    def _coefficients(
        self, x: Floats, y: Outcome, kind: Likelihood, strata: Ints | None
    ) -> _Coefficients:
        ridge = partial(fit_ridge, y=y, ties=self.ties, likelihood=kind, strata=strata)
        if self.alpha > 0:
            weights = ridge(x, alpha=self.alpha)
            return _Coefficients(weights, weights)
        if x.shape[1] > max(y["event"].sum(), _MOST_UNPENALISED):
            scale = self._forced_scale(x)
            weights = ridge(x * scale, alpha=_RESCUING_ALPHA) * scale
            return _Coefficients(weights, weights)
        is_estimated = self._is_estimated()
        estimates = np.zeros(x.shape[1])
        fit = fit_cox(x[:, is_estimated], y, ties=self.ties, strata=strata, likelihood=kind)
        self._warn_of(fit, np.array(self.features.feature_names)[is_estimated])
        estimates[is_estimated] = np.where(fit.unbounded, np.copysign(np.inf, fit.coef), fit.coef)
        if fit.unbounded.any():  # it would predict certain survival, or certain death
            return _Coefficients(estimates, ridge(x, alpha=_RESCUING_ALPHA))
        covariance = np.zeros((x.shape[1], x.shape[1]))
        covariance[np.ix_(is_estimated, is_estimated)] = np.nan_to_num(fit.covariance)
        return _Coefficients(estimates, estimates, covariance)

    def _forced_scale(self, x: Floats) -> Floats:
        """It gives the bulk a penalty of its size, and a feature that stands apart one of 1."""
        warn(
            f"{self.title} has more features than events, so it has a ridge penalty, and its "
            "coefficients are shrunk. For such a table, coxnet tunes its penalty."
        )
        is_bulk = bulk_of(self.encoding_, x) if self.formula is None else np.zeros(x.shape[1], bool)
        if not is_bulk.any():
            is_bulk = np.ones(x.shape[1], bool)
        return np.where(is_bulk, is_bulk.sum() ** -0.5, 1)

    def _learn_variances(
        self, x: Floats, cohort: Cohort, strata: Ints | None, covariance: Floats | None
    ) -> None:
        if self.n_causes_ > 1:
            self.why_no_intervals_ = "they are not worked out for competing risks"
        elif covariance is None:
            self.why_no_intervals_ = PENALISED
        else:
            self.why_no_intervals_ = common_obstacle(cohort, self._is_estimated().sum())
        if self.why_no_intervals_ or covariance is None:
            return
        self.covariance_, self.hazard_variances_ = covariance, []
        for rows in rows_by_stratum(strata, len(x)):
            y = cohort.y[rows]
            stratum = Stratum(rows, x[rows], y, PartialLikelihood(y, self.ties), self.weights_[0])
            self.hazard_variances_.append(HazardVariance.of(stratum))

    def _read(self, X: pd.DataFrame) -> tuple[Floats, Floats]:
        """New rows' features, and the weights (strata, rows) of their baselines."""
        if self.formula is None:
            return self.encoding_.transform(X), np.ones((1, len(X)))
        filled = self.encoding_.for_formula(X)
        return self.terms_.transform(filled), self.terms_.memberships(filled)

    def _curves(self, X: pd.DataFrame) -> Curves:
        x, memberships = self._read(X)
        log_risks = self._log_risks(x)
        curves = [self._risk_curves(log_risks, stratum) for stratum in range(len(memberships))]
        return curves[0] if len(curves) == 1 else AveragedCurves(curves, memberships)

    def _risk(self, X: pd.DataFrame) -> Floats:
        """The log risk, unless there are several baselines, across which it would not compare."""
        if len(self.log_baselines_) == 1:
            return self._read(X)[0] @ self.weights_[0]
        curves = self._curves(X)
        cause = curves.causes[0] if len(curves.causes) == 1 else None
        return curves.of_cause(cause).risk(self.risk_times_)

    def _survival_interval(
        self, X: pd.DataFrame, times: Floats, since: Floats, level: float
    ) -> tuple[Floats, Floats]:
        """Symmetric in log survival, as by default in R."""
        x, memberships = self._read(X)
        hazards, errors = np.full((2, len(x), len(times)), np.nan)
        for variance, rows in zip(self.hazard_variances_, memberships == 1, strict=True):
            if variance is None:
                continue
            for column, time in enumerate(times):
                hazards[rows, column], errors[rows, column] = variance.between(
                    since=since[rows],
                    until=np.maximum(time, since[rows]),
                    x=x[rows],
                    coef=self.weights_[0],
                    covariance=self.covariance_,
                )
        margins = normal_quantile(level) * errors
        return np.exp(-hazards - margins), np.exp(np.minimum(margins - hazards, 0))

    def _warn_of(self, fit: CoxFit, names: np.ndarray) -> None:
        constant = []
        if self.formula is None:  # those that a formula uses are among the redundant
            constant = [name for name in self.encoding_.constant if name != LANDMARK]
        # Summaries of past visits often repeat each other, and the user did not choose them.
        if idle := [name for name in (*constant, *names[fit.redundant]) if not summary_in(name)]:
            problem = "set aside columns that are constant or repeat others"
            warn(f"{self.title} {problem}: {listing(idle)}.")
        if fit.unbounded.any():
            warn(
                f"{self.title} has no finite estimate for {listing(names[fit.unbounded])}: the "
                "likelihood rises without end, so these are no hazard ratios. It predicts with "
                "alpha=1."
            )

    def _is_estimated(self) -> Bools:
        """Which features have a coefficient. A formula's design has no column for a baseline."""
        is_baseline = self.features.design.is_baseline
        if self.alpha > 0 or self.formula is not None:
            return np.ones_like(is_baseline)
        return ~is_baseline
