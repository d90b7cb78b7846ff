"""LeBlanc and Crowley's view of survival as Poisson counts, with the conventions of R's rpart."""

import numpy as np
from scipy.special import xlogy

from survnets.outcome import Bools, Floats, Outcome, entries


def expected_events(y: Outcome) -> Floats:
    """The pooled cumulative hazard over each row's follow-up. They sum to the events.

    The hazard is constant between event times; its last piece runs to the end of follow-up.
    """
    times, counts = np.unique(y["time"][y["event"]], return_counts=True)
    origin = -1.0 if times[0] == 0 else 0.0  # an event at time 0 needs a piece to fall in
    edges = np.concatenate([[origin], times[:-1], [y["time"].max()]])
    entry = np.maximum(entries(y), origin)
    pieces = np.arange(len(edges))
    start, stop = np.interp(entry, edges, pieces), np.interp(y["time"], edges, pieces)

    def covered(ends: Floats) -> Floats:
        """Of each piece, the summed shares that lie before ``ends``."""
        piece, share = ends.astype(int), ends % 1
        later = len(ends) - np.cumsum(np.bincount(piece, minlength=len(edges)))
        return np.add(later, np.bincount(piece, share, len(edges)), dtype=float)[:-1]

    hazard = np.append(0, np.cumsum(counts / (covered(stop) - covered(start))))
    return np.interp(stop, pieces, hazard) - np.interp(start, pieces, hazard)


def relative_rate(event: Bools, expected: Floats, root_rate: float) -> float:
    """Observed over expected events, with one more event at ``root_rate``: no rate is 0."""
    return float((event.sum() + 1) / (expected.sum() + 1 / root_rate))


def deviances(event: Bools, expected: Floats, rate: float) -> Floats:
    """Each row's Poisson deviance at ``rate``."""
    return 2 * (rate * expected - event - xlogy(event, rate * expected))


def best_deviance_cut(
    values: Floats, event: Bools, expected: Floats, min_leaf: int
) -> tuple[float, float]:
    """The largest fall in deviance, and the highest value left of that cut; 0 if there is none."""
    order = np.argsort(values, kind="stable")
    values, exposure = values[order], np.cumsum(expected[order])
    events = np.cumsum(event[order], dtype=float)
    last = np.arange(min_leaf - 1, len(values) - min_leaf)
    last = last[values[last] < values[last + 1]]
    if not len(last):
        return 0.0, np.nan

    def fit(events: Floats, exposure: Floats) -> Floats:
        return xlogy(events, events / np.maximum(exposure, 1e-300))

    left = fit(events[last], exposure[last])
    right = fit(events[-1] - events[last], exposure[-1] - exposure[last])
    gains = 2 * (left + right - fit(events[-1], exposure[-1]))
    return float(gains.max()), float(values[last[gains.argmax()]])
