"""The Aalen-Johansen estimate of each cause's cumulative incidence, with its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.curves import step_values
from survnets.curves.base import checked_times
from survnets.errors import SurvnetsError, unknown
from survnets.normal import normal_quantile
from survnets.outcome import (
    Bools,
    Floats,
    Outcome,
    RiskSets,
    aalen_johansen,
    as_outcome,
    causes_of,
    events_of,
    one_cause,
)
from survnets.stats.inference import with_ties_restored
from survnets.stats.survival_curve import Band, SurvivalCurve, kaplan_meier, limits

Variance = Literal["jackknife", "aalen"]

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class CumulativeIncidence:
    """Each cause's incidence. Arrays are (causes, times), at the times of ``event_free``.

    That is the Kaplan-Meier curve of any event.
    """

    causes: list[Any]
    event_free: SurvivalCurve
    n_events: Floats
    values: Floats
    variances: Floats

    def incidence(self, times: ArrayLike) -> Floats:
        """The incidence, as (causes, times). After the last observation, the last value holds."""
        return self._at(self.values, times)

    def se(self, times: ArrayLike) -> Floats:
        """The standard error of the incidence, as (causes, times)."""
        return np.sqrt(self._at(self.variances, times))

    def table(self, times: ArrayLike | None = None) -> pd.DataFrame:
        """A row for each cause and time, by default each event time. ``events`` counts up to it."""
        curve, n_causes = self.event_free, len(self.causes)
        times = curve.times if times is None else checked_times(times)
        incidence = self.incidence(times).ravel()
        se = self.se(times).ravel()
        is_open = (incidence > 0) & (incidence < 1)
        log_se = ratio_or_zero(se, incidence)
        z = normal_quantile(curve.confidence)
        lower, upper = np.where(is_open, limits(incidence, log_se, curve.band, z), incidence)
        return pd.DataFrame(
            {
                "cause": np.repeat(self.causes, len(times)),
                "time": np.tile(times, n_causes),
                "at_risk": np.tile(curve.at_risk(times), n_causes),
                "events": self._at(np.cumsum(self.n_events, axis=1), times).ravel().astype(int),
                "incidence": incidence,
                "se": se,
                "lower": lower,
                "upper": upper,
            }
        )

    def summary(self) -> pd.DataFrame:
        """A row for each cause, at the end of follow-up."""
        return self.table(self.event_free.last_time).drop(columns="at_risk").set_index("cause")

    def _at(self, steps: Floats, times: ArrayLike) -> Floats:
        times = checked_times(times)
        return np.array([step_values(self.event_free.times, row, times, 0.0) for row in steps])


def cumulative_incidence(
    y: Any,
    *,
    causes: Sequence[str] | None = None,
    variance: Variance = "jackknife",
    band: Band = "log-log",
    confidence: float = 0.95,
) -> CumulativeIncidence:
    """Estimate the probability of each cause by each time, after Aalen and Johansen.

    Args:
        y: The outcome, with competing causes and any delayed entry.
        causes: Their names, in the order of their codes.
        variance: The infinitesimal jackknife of R's survival, or Aalen's as in cmprsk.
        band: The scale on which intervals are symmetric: log-log or log.
        confidence: The level of the intervals.
    """
    y = with_ties_restored(as_outcome(y, "Cumulative incidence", ("entry", "cause")))
    if variance not in get_args(Variance):
        raise unknown("variance", variance, get_args(Variance))
    names = cause_names(y, causes)
    event_free = kaplan_meier(one_cause(y, None), band=band)
    sets, values = RiskSets.of(y), aalen_johansen(y, len(names))[1]
    values[values > 1 - _ROUNDING] = 1
    flags = [events_of(y, cause) for cause in range(1, len(names) + 1)]
    before = np.append(1, event_free.survival(sets.times))[:-1]
    rule = _jackknife if variance == "jackknife" else _aalen
    variances = np.array([rule(sets, before, flags[i], values[i]) for i in range(len(names))])
    return CumulativeIncidence(
        causes=names,
        event_free=replace(event_free, confidence=confidence),
        n_events=np.array([sets.events(1.0 * is_case) for is_case in flags]),
        values=values,
        variances=np.maximum(variances, 0) * (values > 0),
    )


def cause_names(y: Outcome, causes: Sequence[str] | None) -> list[Any]:
    """The ``causes``, or without them the codes that stand in for their names."""
    if causes is not None and len(causes) < len(causes_of(y)):
        raise SurvnetsError(f"y has {len(causes_of(y))} causes. Give causes a name for each.")
    return list(causes_of(y) if causes is None else causes)


def tied_variance(events: Floats, at_risk: Floats) -> Floats:
    """The variance of the hazard ``events / at_risk``, which is smaller where events tie."""
    return ratio_or_zero(events, at_risk**2) * (1 - ratio_or_zero(events - 1, at_risk - 1))


def _jackknife(sets: RiskSets, before: Floats, is_case: Bools, incidence: Floats) -> Floats:
    """At each time, the sum of the rows' squared influences on F, the ``incidence``.

    A row's influence at t is a - F(t) b, where (a, b) is the jump at its event less a drift over
    its time at risk. Both are summed apart from F(t), so no rows x times matrix is needed.
    """
    n, events = sets.at_risk(), sets.events()
    by_any = ratio_or_zero(np.array([incidence, np.ones(len(n))]), n - events)
    by_case = np.array([before / n, 0 * n])
    drift = np.cumsum((by_any * events + by_case * sets.events(1.0 * is_case)) / n, axis=1)
    entry, leaving = (_counted_from_one(drift, index) for index in (sets.start, sets.stop))
    jump = sets.event * _counted_from_one(by_any, sets.stop)
    jump += is_case * _counted_from_one(by_case, sets.stop)
    staying = replace(sets, stop=np.maximum(sets.stop - 1, sets.start))

    def squares(parts: Floats, total: Any) -> Floats:
        a, b = parts
        return total(a * a) - 2 * incidence * total(a * b) + incidence**2 * total(b * b)

    def gone(weights: Floats) -> Floats:
        return np.cumsum(np.bincount(sets.stop, weights, len(n) + 1)[1:])

    now = drift[0] - incidence * drift[1]
    entered = staying.at_risk(entry[0]) - incidence * staying.at_risk(entry[1])
    open_rows = squares(entry, staying.at_risk) - 2 * now * entered + now**2 * staying.at_risk()
    return open_rows + squares(jump + entry - leaving, gone)


def _aalen(sets: RiskSets, before: Floats, is_case: Bools, incidence: Floats) -> Floats:
    """At each time, the sum of the hazards' variances times their squared effects on F."""
    n = sets.at_risk()
    events = sets.events()
    cases = sets.events(1.0 * is_case)
    b, variance = ratio_or_zero(n, n - events), np.zeros(len(n))
    for count, a in ((cases, before + incidence * b), (events - cases, incidence * b)):
        aa, ab, bb = np.cumsum(tied_variance(count, n) * [a * a, a * b, b * b], axis=1)
        variance += aa - 2 * incidence * ab + incidence**2 * bb
    return variance


def _counted_from_one(steps: Floats, index: Any) -> Floats:
    return np.insert(steps, 0, 0, axis=1)[:, index]


def ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    """``top / bottom``, or 0 where ``bottom`` is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)
