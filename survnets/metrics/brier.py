"""The Brier score under censoring, with the weights of Gerds and Schumacher (2006)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.metrics.censoring import Censoring, scored_outcome
from survnets.outcome import Floats, Outcome


def brier_score(
    y: Outcome, curves: Curves, times: ArrayLike, censoring_from: Outcome | None = None
) -> Floats:
    """(times,): the mean squared error of survival. Lower is better.

    An event weighs 1 / G(its time-), a survivor 1 / G(t). G is estimated on ``censoring_from``,
    by default on ``y``.
    """
    y = scored_outcome(y, curves, "brier_score")
    times, time = np.atleast_1d(np.asarray(times, dtype=float)), y["time"].copy()
    censoring = Censoring(y, censoring_from)
    event_weights = censoring.event_weights(times.max())
    columns = zip(
        times, censoring.survivor_weights(times), curves.survival_columns(times), strict=True
    )
    return np.array(
        [
            np.where(time > at, weight * (1 - survival) ** 2, event_weights * survival**2).mean()
            for at, weight, survival in columns
        ]
    )


def integrated_brier_score(
    y: Outcome, curves: Curves, times: ArrayLike, censoring_from: Outcome | None = None
) -> float:
    """The mean Brier score over the span of ``times``, by the trapezoid rule."""
    times = np.unique(np.asarray(times, dtype=float))
    if len(times) < 2:
        raise SurvnetsError("The integrated Brier score needs at least two different times.")
    scores = brier_score(y, curves, times, censoring_from)
    return float(np.trapezoid(scores, times) / np.ptp(times))


def brier_products(y: Outcome, members: Sequence[Curves], times: Floats) -> Floats:
    """(members, members): P such that ``w @ P @ w`` is the mean Brier score of a blend by ``w``."""
    y = scored_outcome(y, members[0], "A blend")
    censoring, products = Censoring(y), np.zeros((len(members), len(members)))
    event_weights = censoring.event_weights(times.max())
    columns = (curves.survival_columns(times) for curves in members)
    for at, weight, *survival in zip(
        times, censoring.survivor_weights(times), *columns, strict=True
    ):
        errors = np.array(survival) - (y["time"] > at)
        products += errors * np.where(y["time"] > at, weight, event_weights) @ errors.T
    return products / (len(y) * len(times))
