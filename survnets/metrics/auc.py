"""The cumulative/dynamic area under the ROC curve."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.metrics.checks import cases_of, checked_risk, curves_of, scored_outcome
from survnets.metrics.kinds import CensoringSource, censoring_weights
from survnets.outcome import Bools, Floats, Outcome


def time_dependent_auc(
    y: Outcome,
    prediction: Curves | ArrayLike,
    times: ArrayLike,
    censoring_from: CensoringSource = None,
    *,
    cause: int | None = None,
) -> Floats:
    """At each time, the chance that a row with the event by then outranks one without it.

    Rows weigh as in ``brier_score``, and ties score one half. It is NaN where a side is empty.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        prediction: Curves, which rank by their probability of the event by each time, or a risk
            score, which ranks alike at all times.
        times: When to score.
        censoring_from: The outcomes on which censoring is estimated, by default ``y``; or a
            ``CensoringModel`` of these rows.
        cause: The cause to score, where several compete.

    Returns:
        The AUC at each of the times.
    """
    require_same_index(y=y, prediction=prediction)
    times = np.atleast_1d(np.asarray(times, dtype=float))
    risks: Iterable[Floats]
    if isinstance(prediction, Curves):
        risks = (-survival for survival in curves_of(prediction, cause).survival_columns(times))
    else:
        prediction = checked_risk(prediction)
        risks = repeat(prediction, len(times))
    y = scored_outcome(y, prediction, "time_dependent_auc")
    censoring = censoring_weights(y, censoring_from)
    event_time = np.where(cases_of(y, cause), y["time"], np.inf)
    return np.array(
        [
            weighted_auc(event_time <= at, risk, censoring.weights(at))
            if at < y["time"].max()
            else np.nan
            for at, risk in zip(times, risks, strict=True)
        ]
    )


def weighted_auc(is_case: Bools, risk: Floats, weights: Floats) -> float:
    """The chance that a case outranks a control, ties as half; NaN where a side is empty."""
    order = np.argsort(risk)
    risk, weights, is_case = risk[order], weights[order], is_case[order]
    levels = np.flatnonzero(np.append(True, risk[1:] != risk[:-1]))
    cases, controls = (np.add.reduceat(weights * side, levels) for side in (is_case, ~is_case))
    pairs = cases.sum() * controls.sum()
    return float(cases @ (controls.cumsum() - controls / 2) / pairs) if pairs else np.nan
