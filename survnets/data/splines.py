"""Restricted cubic splines, with the default knots and the scaling of R's rms.

Harrell, Regression Modeling Strategies, section 2.4.
"""

from collections.abc import Sequence

import numpy as np

from survnets.outcome import Floats

FEWEST_KNOTS, DEFAULT_KNOTS, MOST_KNOTS = 3, 5, 20

_HEAP = 0.05  # the share of the rows at one value that makes it a heap
_FEW_ROWS, _ROWS_OUTSIDE = 100, 4


def default_knots(values: Floats, n_knots: int) -> list[float]:
    """Knots at evenly spaced quantiles. Tied values may leave fewer than were asked for.

    A heap at either end, such as of zeros, gets its knot at the next value. Among fewer than 100
    rows, the outer knots are the fifth value from each end.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_knots + 2:
        return distinct[1:-1].tolist()
    is_heap = counts / len(values) >= _HEAP
    if is_heap[1:-1].any():  # then the column is coarse throughout, and its ends are no exception
        is_heap[:] = False
    first = [distinct[1]] if is_heap[0] else []
    last = [distinct[-2]] if is_heap[-1] else []
    rest = np.sort(values)
    rest = rest[(rest > max(first, default=-np.inf)) & (rest < min(last, default=np.inf))]

    margin = 0.1 if n_knots == 3 else 0.05 if n_knots <= 6 else 0.025
    n_free = n_knots - len(first) - len(last)
    shares = np.linspace(margin if n_free > 2 else 0.5, 1 - margin, n_free)
    knots = np.quantile(rest, shares)
    if len(set(knots)) < min(n_free, FEWEST_KNOTS):
        knots = np.quantile(rest, np.linspace(margin, 1 - margin, 2 * n_free))
    if n_free > 1 and _ROWS_OUTSIDE < len(rest) < _FEW_ROWS:
        if not first:
            knots[0] = rest[_ROWS_OUTSIDE]
        if not last:
            knots[n_free - 1] = rest[-1 - _ROWS_OUTSIDE]
    return np.unique([*first, *knots, *last]).tolist()


def cubes_of(knots: Sequence[float], term: int) -> list[tuple[float, float]]:
    """The knot and the factor of each cube in the nonlinear ``term``, which counts from 1.

    The last two cubes cancel the first one's curvature beyond the last knot.
    """
    start, before_last, last = knots[term - 1], knots[-2], knots[-1]
    return [
        (start, 1.0),
        (before_last, -(last - start) / (last - before_last)),
        (last, (before_last - start) / (last - before_last)),
    ]


def divisor_of(knots: Sequence[float]) -> float:
    """What brings the nonlinear terms back to the unit of the column."""
    return (knots[-1] - knots[0]) ** 2


def nonlinear_term(values: Floats, knots: Sequence[float], term: int) -> Floats:
    """One of the spline's ``len(knots) - 2`` terms beside the values themselves."""
    cubes = [factor * np.maximum(values - knot, 0) ** 3 for knot, factor in cubes_of(knots, term)]
    return np.sum(cubes, axis=0) / divisor_of(knots)
