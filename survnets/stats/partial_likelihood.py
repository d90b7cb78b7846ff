"""Cox's partial likelihood and its maximum, in float64."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import sparse

from survnets.data.redundancy import independent_columns
from survnets.newton import SingleObjective, maximise, solve
from survnets.outcome import Bools, Floats, Ints, Outcome, RiskSets

Ties = Literal["efron", "breslow"]

_MAX_STEPS = 60
_LONGEST_STEP = 12.0  # in log risk, between a column's extremes
_TOLERANCE, _STUCK = 1e-13, 1e-3


class PartialLikelihood:
    """The partial likelihood of one stratum, with any delayed entry and case weights.

    Each event is one term. Under Efron's rule the l-th of d tied events, counting from 0, sees a
    risk set from which the share l / d of all d has gone; under Breslow's, none has.
    """

    def __init__(self, y: Outcome, ties: Ties = "efron", weights: Floats | None = None) -> None:
        self.sets = sets = RiskSets.of(y)
        self.weights = np.ones(len(y)) if weights is None else weights
        tied = sets.events().astype(int)
        self.term_time = np.repeat(np.arange(len(tied)), tied)
        position = np.arange(len(self.term_time)) - (np.cumsum(tied) - tied)[self.term_time]
        self.term_gone = (ties == "efron") * position / tied[self.term_time]
        self.term_weight = (sets.events(self.weights) / tied)[self.term_time]

    def log_baseline(self, log_risk: Floats, share: Floats | None = None) -> Floats:
        """At each event time, the log cumulative hazard of a log risk of 0, under the tie rule.

        With ``share``, that part of each time's step counts, and times with none are left out.
        """
        shift = log_risk.max()
        denominators = self.denominators(self.weights * np.exp(log_risk - shift))
        steps = self.by_time(self.term_weight / np.maximum(denominators, 1e-300))
        return np.log(np.cumsum(steps if share is None else (steps * share)[share > 0])) - shift

    def loglik(self, log_risk: Floats) -> float:
        """The log likelihood of these log risks."""
        log_risk = log_risk - log_risk.max()
        denominators = np.maximum(self.denominators(self.weights * np.exp(log_risk)), 1e-300)
        observed = self.weights * self.sets.event
        return float(observed @ log_risk - self.term_weight @ np.log(denominators))

    def expected(self, log_risk: Floats) -> Floats:
        """Each row's expected events. Its events less those are the gradient in its log risk."""
        risk = self.weights * np.exp(log_risk - log_risk.max())
        return risk * self.exposure(self.term_weight / np.maximum(self.denominators(risk), 1e-300))

    def derivatives(self, x: Floats, coef: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient, and the information matrix."""
        sets, log_risk = self.sets, x @ coef
        log_risk -= log_risk.max()
        risk = self.weights * np.exp(log_risk)
        denominators = self.denominators(risk)
        observed = self.weights * sets.event
        loglik = observed @ log_risk - self.term_weight @ np.log(denominators)

        expected = risk * self.exposure(self.term_weight / denominators)

        sums = self.risk_set_sums(risk, x)
        sums *= (np.sqrt(self.term_weight) / denominators)[:, None]
        scaled = x * np.sqrt(np.maximum(expected, 0))[:, None]
        return float(loglik), (observed - expected) @ x, scaled.T @ scaled - sums.T @ sums

    def exposure(self, steps: Floats) -> Floats:
        """For each row, the sum of the terms' ``steps``, each by its share in that risk set."""
        spared = np.append(0, self.by_time(steps * self.term_gone))[self.sets.stop]
        return self.sets.accumulate(self.by_time(steps)) - spared * self.sets.event

    def risk_set_sums(self, risk: Floats, x: Floats) -> Floats:
        """The sum of ``risk * x`` over each term's risk set, as (terms, features)."""
        sets = self.sets
        leaving = self._sum_by(sets.stop, risk, x)
        if sets.has_late_entry:
            leaving -= self._sum_by(sets.start, risk, x)
        sums = np.cumsum(leaving[::-1], axis=0)[::-1][self.term_time]
        if self.term_gone.any():
            tied_sums = self._sum_by(sets.stop, risk * sets.event, x)
            sums -= self.term_gone[:, None] * tied_sums[self.term_time]
        return sums

    def denominators(self, risk: Floats) -> Floats:
        """The sum of ``risk`` over each term's risk set."""
        at_risk, tied = self.sets.at_risk(risk), self.sets.events(risk)
        return at_risk[self.term_time] - self.term_gone * tied[self.term_time]

    def by_time(self, terms: Floats) -> Floats:
        """The sum of each event time's terms."""
        return np.bincount(self.term_time, terms, len(self.sets.times)).astype(float)

    def _sum_by(self, index: Ints, weights: Floats, x: Floats) -> Floats:
        """For event time k, the weighted sum of the rows of ``x`` whose index is k + 1."""
        shape = (len(self.sets.times) + 1, len(x))
        return (sparse.csc_array((weights, index, np.arange(len(x) + 1)), shape) @ x)[1:]


Likelihood = Callable[[Outcome, Ties, Floats | None], PartialLikelihood]


@dataclass(frozen=True)
class CoxFit:
    """The maximum of a partial likelihood.

    Attributes:
        redundant: Columns that repeat earlier ones. They have coefficient 0, and NaN covariance.
        unbounded: Those whose likelihood still rises as they grow, so their value is no estimate.
    """

    coef: Floats
    covariance: Floats
    loglik: float
    null_loglik: float
    redundant: Bools
    unbounded: Bools


def fit_cox(
    x: Floats,
    y: Outcome,
    *,
    ties: Ties = "efron",
    ridge: float = 0.0,
    weights: Floats | None = None,
    strata: Ints | None = None,
    likelihood: Likelihood = PartialLikelihood,
) -> CoxFit:
    """Maximise ``loglik - ridge / 2 * sum(coef ** 2)``.

    Args:
        x: The design matrix, (rows, columns).
        y: The outcome, with any delayed entry.
        ties: The rule for tied events.
        ridge: The penalty, on the columns as they are given.
        weights: How many times each row counts.
        strata: A code for each row. Rows share risk sets only within their stratum.
        likelihood: Makes a stratum's likelihood from its outcome, ``ties`` and its weights.
    """
    order = np.argsort(y["time"])  # rows in time order are summed without cache misses
    parts = [order] if strata is None else [order[strata[order] == s] for s in np.unique(strata)]
    ranges = np.ptp(x, axis=0)
    mean = x.mean(axis=0)
    scale = np.where(ranges > 0, x.std(axis=0), np.inf)
    likelihoods = [
        likelihood(y[rows], ties, None if weights is None else weights[rows]) for rows in parts
    ]
    matrices = [np.ascontiguousarray((x[rows] - mean) / scale) for rows in parts]
    objective = _Objective(likelihoods, matrices, ridge / scale**2)

    start = np.zeros((1, x.shape[1]))
    (null_loglik,), _, (information,) = objective.derivatives(start, np.arange(1))
    kept = np.isfinite(scale) if ridge else independent_columns(information)
    objective.spans = (ranges / scale)[kept]
    tolerance = _TOLERANCE * (1 + abs(null_loglik))
    found = maximise(objective, start, is_free=kept, tolerance=tolerance, max_steps=_MAX_STEPS)

    coef = found.coef[0]
    gradient = found.gradient[0]
    block = np.ix_(kept, kept)
    covariance = np.full_like(information, np.nan)
    covariance[block] = solve(found.information[0][block], np.eye(kept.sum()))
    # At a true maximum Newton's steps vanish; on an endless slope they keep their length.
    # Where that slope ran into overflow, the other coefficients have not settled either.
    step = np.nan_to_num(covariance) @ gradient
    is_stuck = not step @ gradient < _STUCK
    return CoxFit(
        coef=coef / scale,
        covariance=covariance / np.outer(scale, scale),
        loglik=float(found.loglik[0] + objective.penalties @ coef**2 / 2),
        null_loglik=float(null_loglik),
        redundant=~kept,
        unbounded=((np.abs(step) > 1e-3) | (is_stuck & kept)) & (ridge == 0),
    )


def fit_ridge(
    x: Floats,
    y: Outcome,
    ties: Ties,
    alpha: float,
    likelihood: Likelihood = PartialLikelihood,
    strata: Ints | None = None,
) -> Floats:
    """The penalised coefficients alone, even of more columns than rows."""
    if x.shape[1] <= len(x):
        return fit_cox(x, y, ties=ties, ridge=alpha, strata=strata, likelihood=likelihood).coef
    # The solution lies in the span of the rows, which is then the smaller space.
    variances, vectors = np.linalg.eigh(x @ x.T)
    is_real = variances > 1e-11 * variances.max()
    lengths = np.sqrt(variances[is_real])
    vectors = vectors[:, is_real]
    coef = fit_ridge(vectors * lengths, y, ties, alpha, likelihood, strata)
    return (vectors @ (coef / lengths)) @ x


@dataclass
class _Objective(SingleObjective):
    """The penalised sum over strata. ``spans`` is the range of each column that is fitted."""

    likelihoods: Sequence[PartialLikelihood]
    matrices: Sequence[Floats]
    penalties: Floats
    spans: Floats = field(init=False)

    def at(self, coef: Floats) -> tuple[float, Floats, Floats]:
        loglik = -float(self.penalties @ coef**2) / 2
        gradient = -self.penalties * coef
        information = np.diag(self.penalties)
        for likelihood, x in zip(self.likelihoods, self.matrices, strict=True):
            stratum_loglik, stratum_gradient, stratum_information = likelihood.derivatives(x, coef)
            loglik += stratum_loglik
            gradient += stratum_gradient
            information += stratum_information
        return loglik, gradient, information

    def longest_step(self, coef: Floats) -> Floats:
        # One leap could land where an endless slope is flat to rounding, and pass for a maximum.
        return np.maximum(_LONGEST_STEP / self.spans, np.abs(coef))
