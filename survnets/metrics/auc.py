"""The cumulative/dynamic area under the ROC curve."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.metrics.censoring import Censoring, checked_risk, scored_outcome
from survnets.outcome import Floats, Outcome


def time_dependent_auc(
    y: Outcome,
    prediction: Curves | ArrayLike,
    times: ArrayLike,
    censoring_from: Outcome | None = None,
) -> Floats:
    """(times,): the chance that a row with an event by t outranks one still free of it after t.

    Curves rank by their probability of an event by t; a risk score ranks alike at all times.
    Events weigh 1 / G(their time-), and ties score one half. NaN where either side is empty.
    """
    times = np.atleast_1d(np.asarray(times, dtype=float))
    risks: Iterable[Floats]
    if isinstance(prediction, Curves):
        risks = (-survival for survival in prediction.survival_columns(times))
    else:
        prediction = checked_risk(prediction)
        risks = repeat(prediction, len(times))
    y = scored_outcome(y, prediction, "time_dependent_auc")
    weights = Censoring(y, censoring_from).event_weights(times.max())
    return np.array([_auc(y, risk, weights, at) for at, risk in zip(times, risks, strict=True)])


def _auc(y: Outcome, risk: Floats, weights: Floats, time: float) -> float:
    is_case, controls = y["event"] & (y["time"] <= time), np.sort(risk[y["time"] > time])
    if not is_case.any() or not len(controls):
        return np.nan
    order = np.argsort(risk[is_case])  # sorted look-ups stay in the cache
    cases = risk[is_case][order]
    outranked = np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    return float(np.average(outranked, weights=weights[is_case][order]) / (2 * len(controls)))
