"""A linear model that errs in other ways than Cox's, and so adds to it in a blend."""

import numpy as np
import pandas as pd
from pydantic import PositiveFloat
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from survnets.curves import Curves, OddsCurves, competing
from survnets.data.cohort import Cohort
from survnets.models.base import EncodedModel, out_of_fold
from survnets.models.space import RIDGE_SPACE
from survnets.nn.embedding import Embedding
from survnets.outcome import Bools, Floats, causes_of, events_of
from survnets.settings import Seed

# A trace of a penalty keeps the baseline finite where a fold has no events, or all at one time.
_BASELINE_RIDGE = 1e-3


class ProportionalOdds(EncodedModel):
    """The log odds of an event by time t are linear in log t and in the features.

    Numbers enter as the normal scores of their ranks, so skew and outliers do no harm. ``alpha``
    is a ridge penalty on the log odds ratios; by default 3 plus a quarter of the number of
    features. With competing risks, each cause has such a model for its own hazard.
    """

    alpha: PositiveFloat | None = None
    random_state: Seed = 0

    outcome_fields = ("cause",)
    search_grid = search_space = RIDGE_SPACE

    def _fit(self, cohort: Cohort) -> None:
        self._learn(cohort)

    def _fit_held_out(self, cohort: Cohort) -> Curves:
        x, held_out = self._learn(cohort), self._inner_folds(cohort)
        fits = (self._coefficients(x, cohort, ~rows) for rows in held_out)
        return out_of_fold([self._matrix_curves(x, coef) for coef in fits], held_out)

    def _learn(self, cohort: Cohort) -> Floats:
        x = self._learn_encoding(cohort)
        self.embedding_ = Embedding.of(x, 1, cohort.y["event"].sum())
        self.times_ = np.unique(cohort.y["time"])
        # A time of 0 counts as half the next one.
        log_times = np.log(
            np.maximum(self.times_, min(self.times_[self.times_ > 0], default=1) / 2)
        )
        self.log_times_ = (log_times - log_times.mean()) / (log_times.std() or 1)
        x = self._normal_scores(x)
        self.weights_ = self._coefficients(x, cohort, np.ones(len(x), bool))
        return x

    def _normal_scores(self, x: Floats) -> Floats:
        x, own = x.copy(order="F"), self.embedding_
        for index, knots, ranks in zip(own.ranked, own.knots, own.ranks, strict=True):
            x[:, index] = np.interp(x[:, index], knots, ndtri(ranks))
        return x

    def _coefficients(self, x: Floats, cohort: Cohort, rows: Bools) -> Floats:
        """(causes, 2 + features)."""
        x, y, alpha = x[rows], cohort.y[rows], self.alpha or 3 + x.shape[1] / 4
        log_time = self.log_times_[np.searchsorted(self.times_, y["time"])]
        causes = causes_of(cohort.y)
        return np.array([fit_odds(x, log_time, events_of(y, own), alpha) for own in causes])

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self._matrix_curves(self._normal_scores(self.encoding_.transform(X)), self.weights_)

    def _matrix_curves(self, x: Floats, weights: Floats) -> Curves:
        return competing(
            [
                OddsCurves(self.times_, coef[0] + coef[1] * self.log_times_, x @ coef[2:])
                for coef in weights
            ]
        )


def fit_odds(x: Floats, log_time: Floats, event: Bools, alpha: float) -> Floats:
    """A log-logistic fit, as the coefficients of 1, ``log_time`` and ``x`` in the log odds."""
    design, n_events = np.column_stack([np.ones(len(x)), log_time, x]), event.sum()
    ridge = np.append([_BASELINE_RIDGE] * 2, np.full(x.shape[1], alpha))

    def loss(coef: Floats) -> tuple[float, Floats]:
        log_odds = design @ coef
        loglik = event @ log_odds - (1 + event) @ np.logaddexp(0, log_odds)
        gradient = (event - (1 + event) * expit(log_odds)) @ design
        loglik += n_events * np.log(coef[1])
        gradient[1] += n_events / coef[1]
        return ridge @ coef**2 / 2 - loglik, ridge * coef - gradient

    start, bounds = np.zeros(len(ridge)), [(-np.inf, np.inf)] * len(ridge)
    start[1], bounds[1] = 1, (1e-3, np.inf)
    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12)
    return np.asarray(found.x)
