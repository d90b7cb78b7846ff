"""Cox regression on a formula, with its tests, residuals and curves."""

from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io.columns import as_table, numbers
from survnets.outcome import Floats
from survnets.stats.inference import ChiSquare
from survnets.stats.partial_likelihood import Ties
from survnets.stats.proportional_hazards import ProportionalHazards, TimeScale, proportional_hazards
from survnets.stats.regression import Regression, positions, total_information


class CoxRegression(Regression):
    """Standard errors are robust where there are ``clusters``."""

    @property
    def loglik(self) -> float:
        return self.fit.loglik

    @property
    def null_loglik(self) -> float:
        return self.fit.null_loglik

    @property
    def aic(self) -> float:
        return 2 * float((~self.fit.redundant).sum() - self.loglik)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, with pairs taken within strata and risk sets."""
        concordant, comparable = np.sum([own.pairs() for own in self._strata.values()], axis=0)
        return float(concordant / comparable) if comparable else np.nan

    def tests(self) -> pd.DataFrame:
        """The three tests that all coefficients are 0. Only Wald's follows robust errors."""
        kept = np.flatnonzero(~self.fit.redundant)
        null = self._strata_at(0 * self.fit.coef).values()
        score = np.sum([own.weights @ own.schoenfeld for own in null], axis=0)
        tests = {
            "likelihood ratio": ChiSquare(2 * (self.loglik - self.null_loglik), len(kept)),
            "Wald": self._wald(kept),
            "score": ChiSquare.of(score[kept], total_information(null)[np.ix_(kept, kept)]),
        }
        return pd.DataFrame([test.row() for test in tests.values()], pd.Index(tests, name="test"))

    def proportional_hazards(
        self, time_scale: TimeScale = "km", *, by_term: bool = True
    ) -> ProportionalHazards:
        """A test for each term, or else for each coefficient, and one for all."""
        columns = np.flatnonzero(self.estimated)
        if not len(columns):
            raise SurvnetsError("No coefficient has a finite estimate, so none can be tested.")
        terms = positions(np.array(self.design.terms if by_term else self.design.names)[columns])
        strata, coef = list(self._strata.values()), self.coef.iloc[columns]
        return proportional_hazards(strata, self.y, coef, columns, terms, time_scale)

    def martingale_residuals(self) -> Floats:
        """(fitted rows,): observed minus expected events."""
        residuals = self.y["event"].astype(float)
        for own in self._strata.values():
            residuals[own.rows] -= own.expected
        return residuals

    def survival(self, X: Any, times: ArrayLike) -> tuple[Floats, Floats]:
        """(rows, times) twice: the survival of new rows, and its standard error."""
        X, times = as_table(X), np.atleast_1d(np.asarray(times, dtype=float))
        if not (complete := self.design.complete_rows(X)).all():
            rows = listing(np.flatnonzero(~complete) + 1)
            raise SurvnetsError(f"A value that the model needs is missing in row {rows}.")
        x = self.design.matrix(X) - self.centre
        hazard, variance = np.empty((2, len(X), len(times)))
        for code, own in positions(self.design.strata(X)).items():
            if code not in self._strata:
                raise SurvnetsError(f"No fitted row shares the strata of row {listing(own + 1)}.")
            stratum = self._strata[code]
            hazard[own], variance[own] = stratum.cumulative_hazard(x[own], times, self.covariance)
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
    """Fit ``formula``, by default all columns, on the rows that have every value it needs.

    Standard errors are ``robust`` by default if a weight is no whole number, or if ``groups``
    puts several rows together, such as one patient's.
    """
    cohort = Cohort.of(X, y, groups, user="Cox regression", supports=("entry",))
    if ties not in get_args(Ties):
        raise unknown("rule for ties", ties, get_args(Ties))
    weights = _case_weights(weights, len(cohort))
    if n_weightless := (~(weights > 0)).sum():
        warn(f"{n_weightless:,} rows are left out because their weight is 0 or missing.")
    return CoxRegression.of(cohort, formula, weights, ties, robust, confidence)


def _case_weights(weights: ArrayLike | None, n_rows: int) -> Floats:
    values = np.ones(n_rows) if weights is None else numbers(pd.Series(weights))
    if len(values) != n_rows or (values < 0).any() or not (values > 0).any():
        raise SurvnetsError(f"Each of the {n_rows} rows needs a weight of 0 or more, not all 0.")
    return values
