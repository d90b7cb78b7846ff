"""A linear model that errs in other ways than Cox's, and so adds to it in a blend."""

import numpy as np
import pandas as pd
from pydantic import PositiveFloat
from scipy.optimize import minimize
from scipy.special import expit, exprel, logit, ndtri

from survnets.curves import Curves, OddsCurves, competing
from survnets.data.cohort import Cohort
from survnets.models.fits import Siblings, out_of_fold
from survnets.models.reduced import ReducingModel
from survnets.models.space import RIDGE_SPACE
from survnets.nn.embedding import Embedding
from survnets.outcome import Bools, Floats, causes_of, events_of, product_limit
from survnets.settings import Seed

# A trace of a penalty keeps the baseline finite where a fold has no events, or all at one time.
_BASELINE_RIDGE = 1e-3
_SINCE_EVER = 1e3  # the gap before the first time, in standard deviations of log time


class ProportionalOdds(ReducingModel, saved_as="odds"):
    """The log odds of an event by time t are linear in log t and in the features.

    Numbers enter as the normal scores of their ranks, so skew and outliers do no harm. With
    competing risks, each cause has such a model for its own hazard.

    Args:
        alpha: A ridge penalty on the log odds ratios; by default 3 plus a quarter of the number of
            features.
        random_state: The seed of the inner folds, for held-out curves.
        reduce_wide: Whether a wide table is first reduced to a few features.
        encoder: How gaps are filled.
    """

    alpha: PositiveFloat | None = None
    random_state: Seed | None = 0

    outcome_fields = ("cause",)
    search_grid = search_space = RIDGE_SPACE

    def _fit(self, cohort: Cohort) -> None:
        self._learn(cohort)

    def _fit_held_out(self, cohort: Cohort, siblings: Siblings) -> Curves:
        x, held_out = self._learn(cohort), self._inner_folds(cohort)
        fits = (self._coefficients(x, cohort, ~rows) for rows in held_out)
        return out_of_fold([self._matrix_curves(x, coef) for coef in fits], held_out)

    def _learn(self, cohort: Cohort) -> Floats:
        x, y = self._learn_encoding(cohort), cohort.y
        self.embedding_ = Embedding.of(x, 1, y["event"].sum())
        self.times_, log_times = _baseline_scale(cohort)
        self.log_times_ = (log_times - log_times.mean()) / (log_times.std() or 1)
        x = self._normal_scores(x)
        self.weights_ = self._coefficients(x, cohort, np.ones(len(x), bool))
        return x

    def _normal_scores(self, x: Floats) -> Floats:
        x, ranking = x.copy(order="F"), self.embedding_
        for index, knots, ranks in zip(ranking.ranked, ranking.knots, ranking.ranks, strict=True):
            x[:, index] = np.interp(x[:, index], knots, ndtri(ranks))
        return x

    def _coefficients(self, x: Floats, cohort: Cohort, rows: Bools) -> Floats:
        """The fit on these rows, as (causes, 2 + features)."""
        rows = rows & (cohort.y["time"] >= self.times_[0])
        x, y, alpha = x[rows], cohort.y[rows], self.alpha or 3 + x.shape[1] / 4
        position = np.searchsorted(self.times_, y["time"], side="right") - 1
        log_time, gap = self.log_times_[position], np.zeros(len(y))
        if cohort.has_coarse_times:
            gap = np.append(_SINCE_EVER, np.diff(self.log_times_))[position] * y["event"]
        events = [events_of(y, cause) for cause in causes_of(cohort.y)]
        return np.array([fit_odds(x, log_time, gap, event, alpha) for event in events])

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self._matrix_curves(self._normal_scores(self.encoding_.transform(X)), self.weights_)

    def _matrix_curves(self, x: Floats, weights: Floats) -> Curves:
        return competing(
            [
                OddsCurves(self.times_, coef[0] + coef[1] * self.log_times_, x @ coef[2:])
                for coef in weights
            ]
        )


def _baseline_scale(cohort: Cohort) -> tuple[Floats, Floats]:
    """Where the curves step, and log time there; of coarse times, Kaplan-Meier's log odds."""
    y = cohort.y
    if cohort.has_coarse_times:
        times, survival = product_limit(y)
        last_but_one = survival[survival > 0].min(initial=1)
        return times, -logit(np.maximum(survival, last_but_one / len(y)))
    times = np.unique(y["time"])
    # A time of 0 counts as half the next one.
    return times, np.log(np.maximum(times, min(times[times > 0], default=1) / 2))


def fit_odds(x: Floats, log_time: Floats, gap: Floats, event: Bools, alpha: float) -> Floats:
    """A log-logistic fit, as the coefficients of 1, ``log_time`` and ``x`` in the log odds.

    An event lies within ``gap`` before its log time; 0 gives the density. Another row with a gap
    left within it, by a competing event, and bears half of its hazard.
    """
    design = np.column_stack([np.ones(len(x)), log_time, x])
    in_gap = np.flatnonzero(event | (gap > 0))
    of_start = np.where(event, 1, 0.5)[in_gap]
    of_end = np.where(~event & (gap > 0), 0.5, 1)
    ridge = np.append([_BASELINE_RIDGE] * 2, np.full(x.shape[1], alpha))

    def loss(coef: Floats) -> tuple[float, Floats]:
        log_odds = design @ coef
        at_start, rise = log_odds[in_gap] - coef[1] * gap[in_gap], coef[1] * gap[event]
        loglik = np.sum(log_odds[event] + np.log(coef[1] * exprel(-rise)))
        loglik -= of_start @ np.logaddexp(0, at_start) + of_end @ np.logaddexp(0, log_odds)
        scores = event - of_end * expit(log_odds)
        start_scores = of_start * expit(at_start)
        scores[in_gap] -= start_scores
        gradient = scores @ design
        gradient[1] += start_scores @ gap[in_gap] + np.sum(1 / (coef[1] * exprel(rise)))
        return ridge @ coef**2 / 2 - loglik, ridge * coef - gradient

    start = np.zeros(len(ridge))
    bounds = [(-np.inf, np.inf)] * len(ridge)
    start[1], bounds[1] = 1, (1e-3, np.inf)
    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12)
    return np.asarray(found.x)
