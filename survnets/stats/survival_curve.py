"""The Kaplan-Meier and Nelson-Aalen estimates, with their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survnets.alignment import require_same_index
from survnets.curves import StepCurves, step_values
from survnets.curves.base import checked_times, require_share
from survnets.errors import SurvnetsError, unknown, warn
from survnets.normal import normal_quantile, two_sided_p
from survnets.outcome import Floats, Outcome, RiskSets, as_outcome, entries, n_at_risk
from survnets.stats.inference import with_ties_restored
from survnets.stats.weighting import Weighting

Band = Literal["log-log", "log"]

_ROUNDING = 1e-8
_FEW_AT_RISK = 5


def limits(share: Floats, log_se: Floats, band: Band, z: float) -> tuple[Floats, Floats]:
    """``z`` standard errors either side of a probability; ``log_se`` is that of its logarithm."""
    margins = np.multiply.outer([-z, z], log_se)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if band == "log":
            lower, upper = np.minimum(share * np.exp(margins), 1)
        else:
            lower, upper = share ** np.exp(margins / np.log(share))
    return lower, upper


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and its interval."""

    value: float
    se: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """A Kaplan-Meier curve, with steps at the event ``times``.

    Numbers at risk and of events are sums of weights. Variances are Greenwood's, or else robust:
    the infinitesimal jackknife of R's ``survfit``.
    """

    y: Outcome
    times: Floats
    n_at_risk: Floats
    n_events: Floats
    band: Band
    confidence: float
    weighting: Weighting

    @property
    def last_time(self) -> float:
        """The end of follow-up."""
        return float(self.y["time"].max())

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets.of(self.y)

    @cached_property
    def _hazard(self) -> Floats:
        """Exactly 1 where nobody is left, however the sums of weights were rounded."""
        has_survivors = self._sets.at_risk() > self._sets.events()
        return np.where(has_survivors, self.n_events / self.n_at_risk, 1)

    @cached_property
    def _values(self) -> Floats:
        return np.cumprod(1 - self._hazard)

    @cached_property
    def _log_jumps(self) -> Floats:
        """At each time, how far one more event lowers log survival; NaN where nobody is left."""
        return 1 / np.where(self._hazard < 1, self.n_at_risk - self.n_events, np.nan)

    def _variance(self, jumps: Floats, times: Floats) -> Floats:
        """That of a sum over the event times up to ``times``, which an event moves by ``jumps``."""
        running = np.cumsum(jumps * self._hazard)
        if self.weighting.is_robust:
            robust = self.weighting.running_variance(self._sets, np.nan_to_num(jumps), self._hazard)
            running = np.where(np.isnan(running), np.nan, robust)
        return step_values(self.times, running, times, 0.0)

    def survival(self, times: ArrayLike) -> Floats:
        """Survival at each time. After the last observation, the last value holds."""
        return StepCurves(self.times, self._values).survival(times)[0]

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """The Nelson-Aalen estimate at each time."""
        return self._summed(self._hazard, times)

    def at_risk(self, times: ArrayLike) -> NDArray[Any]:
        """At each time, the number or summed weight of the rows with entry < time <= exit."""
        times = checked_times(times).reshape(np.shape(times))
        if not self.weighting.is_weighted:
            return n_at_risk(self.y, times)

        def weight_from(edges: Floats, times: Floats) -> Floats:
            order = np.argsort(edges)
            later = np.cumsum(self.weighting.weights[order][::-1])[::-1]
            return np.append(later, 0)[np.searchsorted(edges[order], times)]

        to_enter = weight_from(entries(self.y), np.maximum(times, 1e-300))
        return np.maximum(weight_from(self.y["time"], times) - to_enter, 0)

    def table(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """A row for each time, by default each event time. ``events`` counts up to that time."""
        times = self.times if times is None else checked_times(times)
        survival = self.survival(times)
        hazard = self.cumulative_hazard(times)
        events = self._summed(self.n_events, times)
        log_se = np.sqrt(self._variance(self._log_jumps, times))
        hazard_se = np.sqrt(self._variance(1 / self.n_at_risk, times))
        z = normal_quantile(self.confidence)
        lower, upper = limits(survival, log_se, self.band, z)
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.exp(z * np.nan_to_num(hazard_se / hazard))
        return pd.DataFrame(
            {
                "time": times,
                "at_risk": self.at_risk(times),
                "events": events if self.weighting.is_weighted else events.astype(int),
                "survival": survival,
                "se": survival * log_se,
                "lower": lower,
                "upper": upper,
                "cumulative_hazard": hazard,
                "hazard_se": hazard_se,
                "hazard_lower": hazard / spread,
                "hazard_upper": hazard * spread,
            }
        )

    def quantile(self, share: float) -> tuple[float, float, float]:
        """When survival, and each of its limits, falls to ``1 - share``; infinite if it does not.

        Where a curve rests exactly on that level, this is the middle of the rest, as in R.
        """
        require_share(share)

        def crossing(values: Floats) -> float:
            reached = self.times[values < 1 - share + _ROUNDING]
            passed = self.times[values < 1 - share - _ROUNDING]
            if not len(reached):
                return np.inf
            return float((reached[0] + passed[0]) / 2 if len(passed) else reached[0])

        survival, lower, upper = self.table()[["survival", "lower", "upper"]].to_numpy().T
        return crossing(survival), crossing(lower), crossing(upper)

    def median(self) -> float:
        """When survival falls to one half; infinite if it does not."""
        return self.quantile(0.5)[0]

    def rmst(self, horizon: float) -> Estimate:
        """The restricted mean: the area under the curve from 0 to ``horizon``."""
        if self.survival(horizon)[0] > 0 and horizon > self.last_time:
            warn(
                f"The restricted mean to {horizon:g} carries the curve past the end of follow-up "
                f"at {self.last_time:g}. Choose an earlier horizon."
            )
        value, later = self._areas(horizon)
        if self.weighting.is_robust:
            influences = self.rmst_influences(horizon)
            se = float(np.sqrt(influences @ influences))
        else:
            se = float(np.sqrt(np.nansum(later**2 * self._log_jumps * self._hazard)))
        margin = normal_quantile(self.confidence) * se
        return Estimate(value, se, max(value - margin, 0), min(value + margin, horizon))

    def rmst_covariance(self, other: "SurvivalCurve", horizon: float) -> float:
        """The covariance of two restricted means. It is 0 unless the curves share clusters."""
        weightings = (self.weighting, other.weighting)
        if any(part.clusters is None or not part.is_robust for part in weightings):
            return 0.0
        return float((self.rmst_influences(horizon) * other.rmst_influences(horizon)).sum())

    def _areas(self, horizon: float) -> tuple[float, Floats]:
        """The area under the curve up to ``horizon``: from 0, and from each event time."""
        edges = np.minimum(np.concatenate([[0], self.times, [horizon]]), horizon)
        later = np.cumsum((np.diff(edges) * np.append(1, self._values))[::-1])[::-1]
        return float(later[0]), later[1:]

    def rmst_influences(self, horizon: float) -> pd.Series:
        """Each row's influence on the restricted mean, or each cluster's by its label."""
        jumps = -np.nan_to_num(self._areas(horizon)[1] * self._log_jumps)
        clusters = self.weighting.clusters
        by_row = pd.Series(self.weighting.influences(self._sets, jumps, self._hazard))
        return by_row if clusters is None else by_row.groupby(clusters).sum()

    def summary(self) -> pd.DataFrame:
        """One row: the numbers of rows and of events, and the median with its interval."""
        median, lower, upper = self.quantile(0.5)
        counts: dict[str, float] = {"n": len(self.y), "events": int(self.y["event"].sum())}
        if self.weighting.is_weighted:
            counts["weighted_n"] = self.weighting.weights.sum()
            counts["weighted_events"] = self.n_events.sum()
        return pd.DataFrame([{**counts, "median": median, "lower": lower, "upper": upper}])

    def _summed(self, steps: Floats, times: ArrayLike) -> Floats:
        return step_values(self.times, np.cumsum(steps), checked_times(times), 0.0)


def kaplan_meier(
    y: Any,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    robust: bool | None = None,
    band: Band = "log-log",
    confidence: float = 0.95,
) -> SurvivalCurve:
    """Estimate the survival curve and the cumulative hazard.

    Args:
        y: The outcome, with any delayed entry.
        weights: Each row's weight, such as the inverse of its chance of being sampled.
        clusters: Labels that put rows together, such as one patient's, for robust variances.
        robust: Whether variances are robust. By default they are with weights or clusters. False
            declares that a weight counts identical patients.
        band: The scale on which intervals are symmetric: log-log or log.
        confidence: The level of the intervals.
    """
    require_same_index(y=y, weights=weights, clusters=clusters)
    y = with_ties_restored(as_outcome(y, "Kaplan-Meier", ("entry",)))
    if band not in get_args(Band):
        raise unknown("band", band, get_args(Band))
    if not len(y):
        raise SurvnetsError("Kaplan-Meier needs at least one row, and y has none.")
    weighting = Weighting.of(len(y), weights, clusters, robust)
    y = y[weighting.weights > 0]
    weighting = weighting.take(weighting.weights > 0)
    sets = RiskSets.of(y)
    curve = SurvivalCurve(
        y=y,
        times=sets.times,
        n_at_risk=sets.at_risk(weighting.weights),
        n_events=sets.events(weighting.weights),
        band=band,
        confidence=confidence,
        weighting=weighting,
    )
    remedy = "Start the analysis at a later time, with data.landmark."
    n_rows = sets.at_risk()
    emptied = curve.times[n_rows == sets.events()]
    most_later = np.maximum.accumulate(n_rows[::-1])[::-1]
    is_thin = (n_rows <= _FEW_AT_RISK) & (most_later >= 4 * _FEW_AT_RISK)
    if len(emptied) and (n_later := (y["time"] > emptied[0]).sum()):
        warn(
            f"Survival falls to 0 at {emptied[0]:g}, before {n_later} rows have entered, because "
            f"too few are at risk by then. {remedy}"
        )
    elif is_thin.any():
        warn(
            f"So few have entered by {curve.times[is_thin][-1]:g} that a single event lowers the "
            f"whole curve by a fifth or more. {remedy}"
        )
    return curve


def rmst_differences(curves: Mapping[str, SurvivalCurve], horizon: float) -> pd.DataFrame:
    """Each group's restricted mean minus that of the first group, with its interval and test.

    Args:
        curves: Each group's Kaplan-Meier curve, by its label.
        horizon: The time up to which the means are taken.
    """
    means = {label: curve.rmst(horizon) for label, curve in curves.items()}
    (first, baseline), *others = means.items()
    difference = np.array([mean.value - baseline.value for _, mean in others])
    variances = [
        mean.se**2 + baseline.se**2 - 2 * curves[label].rmst_covariance(curves[first], horizon)
        for label, mean in others
    ]
    se = np.sqrt(np.maximum(variances, 0))
    margin = normal_quantile(curves[first].confidence) * se
    return pd.DataFrame(
        {
            "group": [label for label, _ in others],
            "against": first,
            "difference": difference,
            "se": se,
            "lower": difference - margin,
            "upper": difference + margin,
            "p_value": two_sided_p(difference / np.where(se > 0, se, np.nan)),
        }
    )
