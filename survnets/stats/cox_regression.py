"""Cox regression on a formula, with its tests, residuals and curves."""

from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves.base import checked_times
from survnets.data.cohort import Cohort
from survnets.data.fit_inputs import case_weights, design_columns, formula_columns
from survnets.errors import SurvnetsError, listing, unknown
from survnets.outcome import Floats
from survnets.stats.cox_residuals import Stratum
from survnets.stats.inference import ChiSquare, clustered_variance
from survnets.stats.partial_likelihood import Ties
from survnets.stats.proportional_hazards import ProportionalHazards, TimeScale, proportional_hazards
from survnets.stats.regression import Regression, positions


class CoxRegression(Regression):
    """A fitted Cox model. Standard errors are robust where there are ``clusters``."""

    @property
    def loglik(self) -> float:
        """The log partial likelihood at the estimates."""
        return self.fit.loglik

    @property
    def null_loglik(self) -> float:
        """The log partial likelihood with every coefficient at 0."""
        return self.fit.null_loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion, which does not count redundant columns."""
        return 2 * float((~self.fit.redundant).sum() - self.loglik)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, with pairs taken within strata and risk sets."""
        pairs = [stratum.pairs() for stratum in self._strata.values()]
        concordant, comparable = np.sum(pairs, axis=0)
        return float(concordant / comparable) if comparable else np.nan

    @property
    def has_sampling_weights(self) -> bool:
        """Whether there are weights that are not declared to be counts."""
        return self.clusters is not None and bool((self.weights != 1).any())

    def tests(self) -> pd.DataFrame:
        """The tests that all coefficients are 0.

        With robust errors, Wald's follows them, and the robust score test is added. The other two
        would take sampling weights for counts, and are left out with those.
        """
        kept = np.flatnonzero(~self.fit.redundant)
        zeros = np.zeros_like(self.fit.coef)
        score, information = self._score_and_information(zeros)
        tests = {
            "likelihood ratio": ChiSquare(2 * (self.loglik - self.null_loglik), len(kept)),
            "Wald": self._wald(kept),
            "score": ChiSquare.of(score[kept], information[np.ix_(kept, kept)]),
        }
        if self.has_sampling_weights:
            del tests["likelihood ratio"], tests["score"]
        if self.clusters is not None:
            residuals = np.zeros_like(self.x)
            for stratum in self._strata.values():
                null = Stratum(stratum.rows, stratum.x, stratum.y, stratum.terms, zeros)
                residuals[stratum.rows] = null.score_residuals()
            tests["robust score"] = ChiSquare.of(
                score[kept], clustered_variance(residuals[:, kept], self.clusters)
            )
        return pd.DataFrame([test.row() for test in tests.values()], pd.Index(tests, name="test"))

    def proportional_hazards(
        self, time_scale: TimeScale = "km", *, by_term: bool = True
    ) -> ProportionalHazards:
        """Test whether the hazard ratios change with time, each and all together.

        With sampling weights the test is robust.

        Args:
            time_scale: The function of time along which they might: km, rank, identity or log.
            by_term: Whether to test a category's levels together, or each coefficient apart.
        """
        columns = np.flatnonzero(self.estimated)
        if not len(columns):
            raise SurvnetsError("No coefficient has a finite estimate, so none can be tested.")
        terms = positions(np.array(self.design.terms if by_term else self.design.names)[columns])
        strata = list(self._strata.values())
        coef = self.coef.iloc[columns]
        clusters = self.clusters if self.has_sampling_weights else None
        return proportional_hazards(strata, self.y, coef, columns, terms, time_scale, clusters)

    def martingale_residuals(self) -> Floats:
        """Each fitted row's observed minus expected events."""
        residuals = self.y["event"].astype(float)
        for stratum in self._strata.values():
            residuals[stratum.rows] -= stratum.expected
        return residuals

    def survival(self, X: Any, times: ArrayLike) -> tuple[Floats, Floats]:
        """The survival of the rows of ``X``, and its standard error, each as (rows, times)."""
        X = design_columns(X, [self.design])
        times = checked_times(times)
        if not (complete := self.design.complete_rows(X)).all():
            gaps = listing(np.flatnonzero(~complete) + 1)
            raise SurvnetsError(f"A value that the model needs is missing in row {gaps}.")
        x = self.design.matrix(X) - self.centre
        hazard, variance = np.empty((2, len(X), len(times)))
        for code, rows in positions(self.design.strata(X)).items():
            if code not in self._strata:
                raise SurvnetsError(f"No fitted row shares the strata of row {listing(rows + 1)}.")
            stratum = self._strata[code]
            hazard[rows], variance[rows] = stratum.cumulative_hazard(
                x[rows], times, self.covariance
            )
        return np.exp(-hazard), np.exp(-hazard) * np.sqrt(variance)


def cox(
    X: Any,
    y: Any,
    formula: str | None = None,
    *,
    ties: Ties = "efron",
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    robust: bool | None = None,
    confidence: float = 0.95,
) -> CoxRegression:
    """Fit Cox's proportional hazards model, on the rows that have every value it needs.

    Args:
        X: The table.
        y: The outcome, with any delayed entry.
        formula: The predictors, as in ``age + log(size) + strata(site)``; by default all columns.
        ties: The rule for tied events: efron or breslow.
        weights: Each row's weight, such as the inverse of its chance of being sampled.
        groups: Labels that put rows together, such as one patient's, for robust errors.
        robust: Whether standard errors are the sandwich estimate. By default they are with
            weights, or if a group has several rows. False declares that a weight counts identical
            patients.
        confidence: The level of the intervals.
    """
    require_same_index(X=X, y=y, weights=weights, groups=groups)
    X = formula_columns(X, [formula])
    cohort = Cohort.of(X, y, groups, user="Cox regression", supports=("entry",))
    if ties not in get_args(Ties):
        raise unknown("rule for ties", ties, get_args(Ties))
    if robust is None and weights is not None:
        robust = True
    weights = case_weights(weights, len(cohort))
    return CoxRegression.of(cohort, formula, weights, ties, robust, confidence)
