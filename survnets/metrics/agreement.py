"""Calibration at one time: whether events are as frequent as predicted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.metrics.censoring import Weights
from survnets.metrics.checks import at_horizon
from survnets.metrics.kinds import CensoringModel, weights_with_influences
from survnets.metrics.uncertainty import Interval, Patients, critical_value
from survnets.newton import SingleObjective, maximise
from survnets.outcome import Bools, Floats, Outcome

_MARGIN = 1e-4  # how near to 0 or 1 a probability may come on the scale of log odds
_FEWEST_FOR_A_LINE, _FEWEST_FOR_A_SPLINE, _EVENTS_IN_A_BIN = 5, 20, 15
_CURVE_COLUMNS = ["predicted", "observed", "lower", "upper"]


@dataclass(frozen=True)
class Calibration:
    """How predicted and observed events agree. What too few events cannot tell is NaN, or empty.

    Attributes:
        observed, expected: The share of the rows with the event by the time, and as predicted.
        ratio: Observed over expected; ideally 1.
        slope: Of the observed on the predicted log odds; below 1 if predictions are too extreme.
        ici: The integrated calibration index, which is the curve's mean gap from the ideal.
        chance_ici: The ICI that noise alone would give.
        curve: The smooth curve, with the columns ``predicted, observed, lower, upper``.
        bins: The same for up to ten groups of about equally many ``rows``.
    """

    observed: float
    expected: float
    ratio: Interval
    slope: Interval
    ici: float
    chance_ici: float
    curve: pd.DataFrame
    bins: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """The figures and their limits as one row."""
        row = {"observed": self.observed, "expected": self.expected}
        for name, interval in (("ratio", self.ratio), ("slope", self.slope)):
            row |= dict(zip([name, f"{name}_lower", f"{name}_upper"], interval, strict=True))
        return pd.DataFrame([row | {"ici": self.ici, "chance_ici": self.chance_ici}])


def calibration(
    y: Outcome,
    prediction: Curves | ArrayLike,
    time: float,
    *,
    cause: int | None = None,
    groups: Any = None,
    inflation: float = 1.0,
    censoring_from: CensoringModel | None = None,
) -> Calibration:
    """Compare the predicted with the observed events by one time, with 95% intervals.

    The slope is that of a logistic regression on the predicted log odds, with the Brier score's
    weights. The curve is the same on a restricted cubic spline with knots at the 10th, 50th and
    90th percentiles; it is the line where fewer than 20 rows have the event, or are spared it.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        prediction: Curves, or each row's probability of the event by ``time``, given its entry.
        time: The time by which events are counted.
        cause: The cause to score, where several compete.
        groups: Each row's patient, where one has several rows.
        inflation: A factor on each variance, as cross-validation needs.
        censoring_from: A model of these rows' censoring; by default one Kaplan-Meier curve.
    """
    require_same_index(y=y, prediction=prediction, groups=groups)
    y, risk, happened = at_horizon(y, prediction, time, cause, "calibration")
    censoring = weights_with_influences(y, censoring_from)
    rows = _Rows(censoring, time, happened, Patients(len(y), groups, inflation))
    is_scored = censoring.is_scored(time)
    observed, influence = censoring.mean(1.0 * happened, time)
    expected = float(risk[is_scored].mean()) if is_scored.any() else np.nan
    ratio = Interval()
    if observed > 0 and expected > 0:
        influence = influence / observed - is_scored * (risk / expected - 1) / is_scored.sum()
        logarithm = Interval.around(np.log(observed / expected), rows.patients.margin(influence))
        ratio = Interval(*np.exp(logarithm).tolist())

    odds = _log_odds(risk)
    is_known = censoring.weights(time) > 0
    n_rarer = min((happened & is_known).sum(), (~happened & is_known).sum())
    line = rows.fit(odds, (), np.zeros(2)) if n_rarer >= _FEWEST_FOR_A_LINE else None
    if line is None:
        empty = pd.DataFrame(columns=_CURVE_COLUMNS, dtype=float)
        return Calibration(
            observed=observed,
            expected=expected,
            ratio=ratio,
            slope=Interval(),
            ici=np.nan,
            chance_ici=np.nan,
            curve=empty,
            bins=empty,
        )
    knots = np.percentile(odds[is_scored], [10, 50, 90])
    can_bend = n_rarer >= _FEWEST_FOR_A_SPLINE and np.diff(knots).min() > 1e-6
    spline = rows.fit(odds, knots, np.append(line.coefficients, 0)) if can_bend else None
    smooth = spline or line
    t = critical_value(rows.patients.count)
    fitted, errors = smooth.at(odds[is_scored])
    low, high = np.percentile(risk[is_scored], [2.5, 97.5]).tolist()
    shown = np.linspace(low, high, 40)
    middle, error = smooth.at(_log_odds(shown))
    curve = (shown, *expit([middle, middle - t * error, middle + t * error]))
    mean_error = np.mean(errors * expit(fitted) * expit(-fitted))  # as a probability
    return Calibration(
        observed=observed,
        expected=expected,
        ratio=ratio,
        slope=Interval.around(line.coefficients[1], t * np.sqrt(line.covariance[1, 1])),
        ici=float(np.abs(expit(fitted) - risk[is_scored]).mean()),
        chance_ici=float(mean_error * np.sqrt(2 / np.pi / inflation)),
        curve=pd.DataFrame(dict(zip(_CURVE_COLUMNS, curve, strict=True))),
        bins=rows.bins(risk, is_scored, int(np.clip(n_rarer // _EVENTS_IN_A_BIN, 1, 10))),
    )


def _log_odds(risk: Floats) -> Floats:
    return logit(np.clip(risk, _MARGIN, 1 - _MARGIN))


def _spline_terms(odds: Floats, knots: Any) -> Floats:
    """The regression's terms, (terms, rows). Three knots add one, linear beyond the outer two."""
    terms = [np.ones(len(odds)), odds]
    if len(knots):
        first, second, third = np.maximum(odds - knots[:, None], 0) ** 3
        share = (knots[2] - knots[0]) / (knots[2] - knots[1])
        terms.append((first - share * second + (share - 1) * third) / np.ptp(knots) ** 2)
    return np.array(terms)


@dataclass(frozen=True)
class _Regression:
    knots: Any
    coefficients: Floats
    covariance: Floats

    def at(self, odds: Floats) -> tuple[Floats, Floats]:
        """The observed log odds, and their standard errors."""
        x = _spline_terms(odds, self.knots)
        return self.coefficients @ x, np.sqrt(np.abs((x * (self.covariance @ x)).sum(axis=0)))


@dataclass
class _Logistic(SingleObjective):
    """The weighted likelihood of a logistic regression on ``x``, (terms, rows)."""

    x: Floats
    happened: Bools
    weights: Floats

    def at(self, coef: Floats) -> tuple[float, Floats, Floats]:
        odds = coef @ self.x
        fitted = expit(odds)
        loglik = self.happened * odds - np.maximum(odds, 0) - np.log1p(np.exp(-np.abs(odds)))
        gradient = self.x @ (self.weights * (self.happened - fitted))
        information = (self.x * (self.weights * fitted * (1 - fitted))) @ self.x.T
        return float(self.weights @ loglik), gradient, information


@dataclass(frozen=True)
class _Rows:
    censoring: Weights
    time: float
    happened: Bools
    patients: Patients

    def fit(self, odds: Floats, knots: Any, start: Floats) -> _Regression | None:
        """None where the predictions are all alike, or separate the events from the rest."""
        x = _spline_terms(odds, knots)
        weights = self.censoring.weights(self.time)
        logistic = _Logistic(x, self.happened, weights)
        found = maximise(logistic, start[None], tolerance=1e-12, max_steps=25)
        coefficients = found.coef[0]
        information = logistic.at(coefficients)[2]
        if not np.linalg.cond(information) < 1e12:
            return None
        residuals = weights * (self.happened - expit(coefficients @ x))
        direct = np.linalg.inv(information) @ x * residuals
        if np.abs(direct.sum(axis=1)).max() > 1e-4:  # Newton's next step: it is still climbing
            return None
        influences = np.array([self.censoring.influence(term, self.time) for term in direct])
        return _Regression(knots, coefficients, self.patients.covariance(influences))

    def bins(self, risk: Floats, is_scored: Bools, n_bins: int) -> pd.DataFrame:
        """Equally many rows in each, as far as ties allow."""
        edges = np.quantile(risk[is_scored], np.arange(1, n_bins) / n_bins)
        bins = np.where(is_scored, np.searchsorted(edges, risk), -1)
        table = []
        for among in bins == np.unique(bins[is_scored])[:, None]:
            observed, influence = self.censoring.mean(1.0 * self.happened, self.time, among)
            interval = Interval.of_share(observed, self.patients.margin(influence))
            table.append((among.sum(), risk[among].mean(), *interval))
        return pd.DataFrame(table, columns=["rows", *_CURVE_COLUMNS])
