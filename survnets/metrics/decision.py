"""Net benefit, for decision curves (Vickers and Elkin 2006)."""

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.metrics.checks import at_horizon
from survnets.metrics.kinds import CensoringModel, censoring_weights
from survnets.outcome import Floats, Outcome


def net_benefit(
    y: Outcome,
    prediction: Curves | ArrayLike,
    time: float,
    thresholds: ArrayLike,
    *,
    cause: int | None = None,
    censoring_from: CensoringModel | None = None,
) -> Floats:
    """The net benefit of acting on the rows whose probability of the event reaches each threshold.

    It is the share of true positives, less that of false ones times the threshold's odds, with the
    Brier score's weights. Probabilities of 1 give the benefit of acting on everyone.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        prediction: Curves, or each row's probability of the event by ``time``, given its entry.
        time: The time by which events are counted.
        thresholds: Probabilities, from 0 to below 1.
        cause: The cause to score, where several compete.
        censoring_from: A model of these rows' censoring; by default one Kaplan-Meier curve.

    Returns:
        The net benefit at each threshold, in true positives for each patient.
    """
    thresholds = np.atleast_1d(np.asarray(thresholds, dtype=float))
    if not ((thresholds >= 0) & (thresholds < 1)).all():
        raise SurvnetsError("Thresholds are probabilities: give values from 0 to below 1.")
    y, risk, happened = at_horizon(y, prediction, time, cause, "net_benefit")
    order = np.argsort(-risk)
    weights = censoring_weights(y, censoring_from).weights(time) / len(y)
    n_positive = np.searchsorted(-risk[order], -thresholds, side="right")
    true, false = (
        np.append(0, np.cumsum((weights * side)[order]))[n_positive]
        for side in (happened, ~happened)
    )
    return true - false * thresholds / (1 - thresholds)
