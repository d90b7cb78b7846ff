"""Cox regression on a formula, with its tests, residuals and curves."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.data.cohort import Cohort, as_table
from survnets.data.columns import numbers
from survnets.data.formula import Design
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.outcome import Bools, Floats, Ints, Outcome
from survnets.stats.cox_residuals import Stratum
from survnets.stats.inference import (
    ChiSquare,
    complete_cases,
    inverse,
    ratio_columns,
    with_ties_restored,
)
from survnets.stats.partial_likelihood import CoxFit, Ties, fit_cox
from survnets.stats.proportional_hazards import ProportionalHazards, TimeScale, proportional_hazards


@dataclass(frozen=True, eq=False)
class CoxRegression:
    """``used`` marks the rows of the table that were fitted; the other arrays hold those alone.

    ``x`` is the design matrix less its means, ``centre``. With ``clusters``, standard errors are
    robust: the sandwich estimate over those groups of rows.
    """

    design: Design
    fit: CoxFit
    used: Bools
    x: Floats
    centre: Floats
    y: Outcome
    weights: Floats
    strata: Ints
    clusters: Ints | None
    ties: Ties
    confidence: float

    @property
    def loglik(self) -> float:
        return self.fit.loglik

    @property
    def null_loglik(self) -> float:
        return self.fit.null_loglik

    @property
    def aic(self) -> float:
        return 2 * float((~self.fit.redundant).sum() - self.loglik)

    @property
    def estimated(self) -> Bools:
        return ~(self.fit.redundant | self.fit.unbounded)

    @property
    def coef(self) -> pd.Series:
        """Log hazard ratios: NaN for a redundant column, infinite where no estimate is finite."""
        coef = np.where(self.fit.unbounded, np.copysign(np.inf, self.fit.coef), self.fit.coef)
        return pd.Series(np.where(self.fit.redundant, np.nan, coef), self.design.names)

    @cached_property
    def covariance(self) -> Floats:
        """0 in the rows and columns that are redundant."""
        covariance = np.nan_to_num(self.fit.covariance)
        if not self.fit.unbounded.any():  # the fitter's is from before its last, tiny step
            block = np.ix_(self.estimated, self.estimated)
            covariance[block] = inverse(_information(self._strata.values())[block])
        if self.clusters is None:
            return covariance
        scores = np.zeros((self.clusters.max() + 1, len(covariance)))
        for own in self._strata.values():
            np.add.at(scores, self.clusters[own.rows], own.score_residuals())
        influence = scores @ covariance
        return influence.T @ influence

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, with pairs taken within strata and risk sets."""
        concordant, comparable = np.sum([own.pairs() for own in self._strata.values()], axis=0)
        return float(concordant / comparable) if comparable else np.nan

    def summary(self) -> pd.DataFrame:
        """A row for each coefficient. ``note`` says why one has no hazard ratio."""
        coef = np.where(self.estimated, self.fit.coef, np.nan)
        se = np.sqrt(np.where(self.estimated, self.covariance.diagonal(), np.nan))
        note = np.select(
            [self.fit.redundant, self.fit.unbounded], ["redundant", "no finite estimate"], ""
        )
        ratios = ratio_columns("hazard_ratio", coef, se, self.confidence)
        table = {"coef": self.coef.to_numpy(), "se": se, **ratios, "note": note}
        return pd.DataFrame(table, pd.Index(self.design.names, name="term"))

    def tests(self) -> pd.DataFrame:
        """The three tests that all coefficients are 0. Only Wald's follows robust errors."""
        kept = np.flatnonzero(~self.fit.redundant)
        null = self._strata_at(0 * self.fit.coef).values()
        score = np.sum([own.weights @ own.schoenfeld for own in null], axis=0)
        tests = {
            "likelihood ratio": ChiSquare(2 * (self.loglik - self.null_loglik), len(kept)),
            "Wald": self._wald(kept),
            "score": ChiSquare.of(score[kept], _information(null)[np.ix_(kept, kept)]),
        }
        return pd.DataFrame([test.row() for test in tests.values()], pd.Index(tests, name="test"))

    def term_tests(self) -> pd.DataFrame:
        """A Wald test for each term, which takes all levels of a category together."""
        kept = np.flatnonzero(~self.fit.redundant)
        terms = _positions(np.array(self.design.terms)[kept])
        rows = [self._wald(kept[own]).row() for own in terms.values()]
        return pd.DataFrame(rows, pd.Index(terms, name="term"))

    def proportional_hazards(
        self, time_scale: TimeScale = "km", *, by_term: bool = True
    ) -> ProportionalHazards:
        """A test for each term, or else for each coefficient, and one for all."""
        columns = np.flatnonzero(self.estimated)
        if not len(columns):
            raise SurvnetsError("No coefficient has a finite estimate, so none can be tested.")
        terms = _positions(np.array(self.design.terms if by_term else self.design.names)[columns])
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
        for code, own in _positions(self.design.strata(X)).items():
            if code not in self._strata:
                raise SurvnetsError(f"No fitted row shares the strata of row {listing(own + 1)}.")
            stratum = self._strata[code]
            hazard[own], variance[own] = stratum.cumulative_hazard(x[own], times, self.covariance)
        return np.exp(-hazard), np.exp(-hazard) * np.sqrt(variance)

    def _wald(self, columns: Ints) -> ChiSquare:
        if self.fit.unbounded[columns].any():
            return ChiSquare(np.nan, len(columns))
        return ChiSquare.of(self.fit.coef[columns], self.covariance[np.ix_(columns, columns)])

    @cached_property
    def _strata(self) -> dict[int, Stratum]:
        return self._strata_at(self.fit.coef)

    def _strata_at(self, coef: Floats) -> dict[int, Stratum]:
        return {
            code: Stratum(rows, self.x[rows], self.y[rows], self.weights[rows], coef, self.ties)
            for code, rows in _positions(self.strata).items()
        }


def _information(strata: Iterable[Stratum]) -> Floats:
    return np.sum([own.information(np.ones(len(own.rows))) for own in strata], axis=0)


def _positions(keys: Any) -> dict[Any, Ints]:
    return pd.Series(keys).groupby(keys, sort=False).indices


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
    if not (used := weights > 0).all():
        warn(f"{(~used).sum():,} rows are left out because their weight is 0 or missing.")
    design = Design.learn(formula, cohort.X[used], strata=True)
    used[used] = complete_cases(design, cohort.X[used])
    X, y, weights = cohort.X[used], with_ties_restored(cohort.y[used]), weights[used]
    if not y["event"].any():
        raise SurvnetsError("No complete row has an event. Leave out the emptiest columns.")
    x, strata, clusters = design.matrix(X), design.strata(X), cohort.groups[used]
    if not np.ptp(x, axis=0).any():
        raise SurvnetsError("Cox regression needs a predictor that varies. Add one to the formula.")

    fit = fit_cox(x, y, ties=ties, weights=weights, strata=strata)
    _warn_of(fit, np.array(design.names), int(y["event"].sum()))
    if robust is None:
        robust = bool((weights % 1).any()) or len(np.unique(clusters)) < len(clusters)
    centre = x.mean(axis=0)
    rows = (x - centre, centre, y, weights, strata, clusters if robust else None)
    return CoxRegression(design, fit, used, *rows, ties, confidence)


def _case_weights(weights: ArrayLike | None, n_rows: int) -> Floats:
    values = np.ones(n_rows) if weights is None else numbers(pd.Series(weights))
    if len(values) != n_rows or (values < 0).any() or not (values > 0).any():
        raise SurvnetsError(f"Each of the {n_rows} rows needs a weight of 0 or more, not all 0.")
    return values


def _warn_of(fit: CoxFit, names: Any, n_events: int) -> None:
    if fit.redundant.all():
        raise SurvnetsError(
            f"None of {listing(names)} varies among the rows at risk of an event, within strata. "
            "Add another predictor."
        )
    if fit.redundant.any():
        warn(f"Set aside as constant or as repeating others: {listing(names[fit.redundant], 30)}.")
    if fit.unbounded.any():
        warn(
            f"There is no finite estimate for {listing(names[fit.unbounded], 30)}: the likelihood "
            "rises without end, as when a level has no events or all of the first ones."
        )
    if n_events < 5 * (n_coefs := (~fit.redundant).sum()):
        warn(
            f"With under 5 events a coefficient ({n_events} for {n_coefs}), intervals may mislead."
        )
