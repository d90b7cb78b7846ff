"""The Kaplan-Meier and Nelson-Aalen estimates, with their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.curves import StepCurves, step_values
from survnets.curves.base import require_share
from survnets.errors import SurvnetsError, unknown, warn
from survnets.normal import normal_quantile, two_sided_p
from survnets.outcome import Floats, Ints, Outcome, RiskSets, as_outcome, n_at_risk
from survnets.stats.inference import with_ties_restored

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
    """A Kaplan-Meier curve, with steps at the event ``times``. Limits are Greenwood's."""

    y: Outcome
    times: Floats
    n_at_risk: Floats
    n_events: Floats
    band: Band
    confidence: float

    @property
    def last_time(self) -> float:
        return float(self.y["time"].max())

    @cached_property
    def _values(self) -> Floats:
        return np.cumprod(1 - self.n_events / self.n_at_risk)

    @cached_property
    def _greenwood(self) -> Floats:
        """Each event time's part of the variance of log survival; NaN where nobody is left."""
        left = self.n_at_risk - self.n_events
        return self.n_events / (self.n_at_risk * np.where(left > 0, left, np.nan))

    def survival(self, times: ArrayLike) -> Floats:
        """Survival at each time. After the last observation, the last value holds."""
        return StepCurves(self.times, self._values).survival(times)[0]

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """The Nelson-Aalen estimate at each time."""
        return self._summed(self.n_events / self.n_at_risk, times)

    def at_risk(self, times: ArrayLike) -> Ints:
        """At each time, the number of rows with entry < time <= exit."""
        return n_at_risk(self.y, times)

    def table(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """A row for each time, by default each event time. ``events`` counts up to that time."""
        times = self.times if times is None else np.atleast_1d(np.asarray(times, dtype=float))
        survival, hazard = self.survival(times), self.cumulative_hazard(times)
        log_se = np.sqrt(self._summed(self._greenwood, times))
        hazard_se = np.sqrt(self._summed(self.n_events / self.n_at_risk**2, times))
        z = normal_quantile(self.confidence)
        lower, upper = limits(survival, log_se, self.band, z)
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.exp(z * np.nan_to_num(hazard_se / hazard))
        return pd.DataFrame(
            {
                "time": times,
                "at_risk": self.at_risk(times),
                "events": self._summed(self.n_events, times).astype(int),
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
        edges = np.concatenate([[0], self.times[self.times <= horizon], [horizon]])
        areas = np.diff(edges) * np.append(1, self._values)[: len(edges) - 1]
        later = np.cumsum(areas[::-1])[::-1]
        se = float(np.sqrt(np.nansum(later[1:] ** 2 * self._greenwood[: len(later) - 1])))
        value, margin = float(later[0]), normal_quantile(self.confidence) * se
        return Estimate(value, se, max(value - margin, 0), min(value + margin, horizon))

    def summary(self) -> pd.DataFrame:
        """One row: the counts, and the median with its interval."""
        median, lower, upper = self.quantile(0.5)
        counts = {"n": len(self.y), "events": int(self.n_events.sum())}
        return pd.DataFrame([{**counts, "median": median, "lower": lower, "upper": upper}])

    def _summed(self, steps: Floats, times: ArrayLike) -> Floats:
        return step_values(self.times, np.cumsum(steps), np.atleast_1d(times), 0.0)


def kaplan_meier(y: Any, *, band: Band = "log-log", confidence: float = 0.95) -> SurvivalCurve:
    """Estimate the survival curve and the cumulative hazard.

    Args:
        y: The outcome, with any delayed entry.
        band: The scale on which intervals are symmetric: log-log or log.
        confidence: The level of the intervals.
    """
    y = with_ties_restored(as_outcome(y, "Kaplan-Meier", ("entry",)))
    if band not in get_args(Band):
        raise unknown("band", band, get_args(Band))
    if not len(y):
        raise SurvnetsError("Kaplan-Meier needs at least one row, and y has none.")
    sets = RiskSets.of(y)
    curve = SurvivalCurve(y, sets.times, sets.at_risk(), sets.events(), band, confidence)
    remedy = "Start the analysis at a later time, with data.landmark."
    emptied = curve.times[curve.n_at_risk == curve.n_events]
    most_later = np.maximum.accumulate(curve.n_at_risk[::-1])[::-1]
    is_thin = (curve.n_at_risk <= _FEW_AT_RISK) & (most_later >= 4 * _FEW_AT_RISK)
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
    se = np.hypot([mean.se for _, mean in others], baseline.se)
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
