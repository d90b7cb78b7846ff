"""The Brier score under censoring, with the weights of Gerds and Schumacher (2006)."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.metrics.censoring import Censoring, Weights
from survnets.metrics.checks import cases_of, forecast, scored_outcome
from survnets.metrics.kinds import CensoringSource, censoring_weights
from survnets.outcome import Floats, Outcome


def brier_score(
    y: Outcome,
    curves: Curves,
    times: ArrayLike,
    censoring_from: CensoringSource = None,
    *,
    cause: int | None = None,
) -> Floats:
    """At each time, the mean squared error of the probability of the event. Lower is better.

    With G the chance of being still uncensored, an event by time t weighs 1 / G(its time-), a row
    that is followed beyond t weighs 1 / G(t), and one that is censored by then 0.

    Args:
        y: The outcomes, with any delayed entry and competing causes.
        curves: A predicted curve for each row.
        times: When to score.
        censoring_from: The outcomes on which censoring is estimated, by default ``y``; or a
            ``CensoringModel`` of these rows.
        cause: The cause to score, where several compete.

    Example:
        >>> y = make_outcome(time=[2, 5], event=[1, 1])
        >>> brier_score(y, Curves.from_survival([[0.2], [0.6]], times=[3]), times=[3])
        array([0.1])
    """
    y = scored_outcome(y, curves, "brier_score")
    times = np.atleast_1d(np.asarray(times, dtype=float))
    errors = weighted_errors(y, [curves], times, censoring_weights(y, censoring_from), cause)
    return np.array([np.square(error).mean() for error in errors])


def integrated_brier_score(
    y: Outcome,
    curves: Curves,
    times: ArrayLike,
    censoring_from: CensoringSource = None,
    *,
    cause: int | None = None,
) -> float:
    """The mean Brier score over the span of ``times``, by the trapezoid rule.

    The arguments are those of ``brier_score``.
    """
    times = np.unique(np.asarray(times, dtype=float))
    if len(times) < 2:
        raise SurvnetsError("The integrated Brier score needs at least two different times.")
    scores = brier_score(y, curves, times, censoring_from, cause=cause)
    return float(np.trapezoid(scores, times) / np.ptp(times))


def weighted_errors(
    y: Outcome, members: Sequence[Curves], times: Floats, censoring: Weights, cause: int | None
) -> Iterator[Floats]:
    """For each time, (members, rows): errors whose mean square is the member's Brier score."""
    event_time = np.where(cases_of(y, cause), y["time"], np.inf)
    columns = (forecast(y, curves, cause).survival_columns(times) for curves in members)
    for at, *survival in zip(times, *columns, strict=True):
        yield (np.array(survival) - (event_time > at)) * np.sqrt(censoring.weights(at))


def brier_products(y: Outcome, members: Sequence[Curves], times: Floats) -> tuple[Floats, Floats]:
    """What a blend of some members needs of their Brier scores, as means over causes and times.

    Returns:
        The matrix P such that ``w @ P @ w`` is the score of a blend by the weights ``w``; and each
        member's score on each row, (members, rows).
    """
    y = scored_outcome(y, members[0], "A blend")
    censoring, causes = Censoring(y), members[0].causes
    products, losses = np.zeros((len(members), len(members))), np.zeros((len(members), len(y)))
    for cause in causes:
        for errors in weighted_errors(y, members, times, censoring, cause):
            products += errors @ errors.T / len(y)
            losses += errors**2
    n_terms = len(causes) * len(times)
    return products / n_terms, losses / n_terms
