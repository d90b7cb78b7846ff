"""The likelihood of a time-homogeneous Markov model, and its maximum."""

import numpy as np

from survnets.errors import warn
from survnets.outcome import Floats
from survnets.stats.histories import Intervals
from survnets.stats.state_graph import Graph

_TAYLOR_TERMS = 12
_MAX_STEPS, _MAX_HALVINGS, _LONGEST_STEP = 200, 25, 2.0
_TOLERANCE, _FLAT, _NUDGE = 1e-10, 1e-13, 1e-4


def exponentials(matrices: Floats) -> Floats:
    """The exponential of each of a stack of matrices with no negative entry off the diagonal.

    After a shift no term of the series is negative, so tiny probabilities stay accurate. One pass
    over the stack is many times quicker than SciPy's loop.
    """
    identity = np.eye(matrices.shape[-1])
    shift = -np.diagonal(matrices, axis1=-2, axis2=-1).min(axis=-1)[..., None, None]
    shifted = matrices + shift * identity
    n_squarings = int(np.ceil(np.log2(max(4 * shifted.sum(axis=-1).max(), 1))))
    shifted /= 2.0**n_squarings
    total = identity + shifted / _TAYLOR_TERMS
    for power in range(_TAYLOR_TERMS - 1, 0, -1):
        total = identity + shifted @ total / power
    total *= np.exp(-shift / 2.0**n_squarings)
    for _ in range(n_squarings):
        total = total @ total
    return total


class ExactLikelihood:
    """With every transition timed, each is a Poisson count over the time spent in its source."""

    def __init__(self, graph: Graph, intervals: Intervals) -> None:
        is_in = intervals.source[:, None] == graph.sources
        self.exposure = is_in * intervals.length[:, None]
        self.moved = is_in & (intervals.target[:, None] == graph.targets)

    def scores(self, log_rates: Floats) -> tuple[float, Floats]:
        expected = self.exposure * np.exp(log_rates)
        return float((self.moved * log_rates - expected).sum()), self.moved - expected

    def curvatures(self, log_rates: Floats, transition: int) -> Floats:
        """(intervals, transitions): minus the second derivatives by ``transition`` and by each."""
        curvatures = np.zeros_like(log_rates)
        curvatures[:, transition] = self.exposure[:, transition] * np.exp(log_rates[:, transition])
        return curvatures


class PanelLikelihood:
    """Between visits, the chance of a state is an entry of ``exp(Q t)``.

    For a state entered at a known time, it is summed over the states just before, times their
    intensities into it.
    """

    def __init__(self, graph: Graph, intervals: Intervals) -> None:
        self.graph, self.intervals = graph, intervals

    def scores(self, log_rates: Floats) -> tuple[float, Floats]:
        graph, own, rates = self.graph, self.intervals, np.exp(log_rates)
        n_states, each = len(graph.states), np.arange(len(rates))
        generators, is_target = graph.generator(rates), np.eye(n_states)[own.target]
        arrivals = generators[each, :, own.target] * (1 - is_target)
        ends = np.where(own.is_exact[:, None], arrivals, is_target)
        size = ends.sum(axis=1)[:, None]

        # The corner of this block's exponential is the derivative of the chance by all of Q t.
        blocks = np.zeros((len(rates), 2 * n_states, 2 * n_states))
        scaled = generators * own.length[:, None, None]
        blocks[:, :n_states, :n_states] = blocks[:, n_states:, n_states:] = scaled
        blocks[each, :n_states, n_states + own.source] = ends / size
        powers = exponentials(blocks)
        reached, corner = powers[each, own.source, :n_states], powers[:, :n_states, n_states:]
        chance = (reached * ends).sum(axis=1)
        within = corner[:, graph.targets, graph.sources] - corner[:, graph.sources, graph.sources]
        is_last = own.is_exact[:, None] & (own.target[:, None] == graph.targets)
        slopes = own.length[:, None] * size * within + is_last * reached[:, graph.sources]
        return float(np.log(chance).sum()), rates * slopes / chance[:, None]

    def curvatures(self, log_rates: Floats, transition: int) -> Floats:
        nudge = _NUDGE * np.eye(log_rates.shape[1])[transition]
        return (self.scores(log_rates - nudge)[1] - self.scores(log_rates + nudge)[1]) / (
            2 * _NUDGE
        )


def fit_intensities(
    graph: Graph, intervals: Intervals, x: Floats, exact: bool
) -> tuple[Floats, Floats, float]:
    """Coefficients (transitions, columns of ``x``), their flat covariance, and the log likelihood.

    ``x`` (intervals, columns) is standardised, after a first column of ones. Newton's method starts
    from the crude rates. Along a direction that the data do not bound, the variance ends up huge.
    """
    crude = ExactLikelihood(graph, intervals)
    likelihood = crude if exact else PanelLikelihood(graph, intervals)
    exposure = crude.exposure.sum(axis=0) + (intervals.length.mean() or 1)
    coef = np.zeros((len(graph.sources), x.shape[1]))
    coef[:, 0] = np.log((crude.moved.sum(axis=0) + 0.5) / exposure)

    def covariance_at(coef: Floats) -> Floats:
        rows = [
            np.hstack([(x.T * own) @ x for own in likelihood.curvatures(x @ coef.T, transition).T])
            for transition in range(len(coef))
        ]
        values, vectors = np.linalg.eigh(np.vstack(rows))
        # Away from the maximum the curvature may have the wrong sign; the step must still climb.
        return vectors / np.maximum(np.abs(values), _FLAT * (1 + values.max())) @ vectors.T

    loglik, scores = likelihood.scores(x @ coef.T)
    covariance, gain = covariance_at(coef), np.inf
    for _ in range(_MAX_STEPS):
        gradient = (scores.T @ x).ravel()
        # A panel's curvature is costly, so it is kept for as long as the gains shrink quickly.
        if exact or gradient @ covariance @ gradient > gain / 20:
            covariance = covariance_at(coef)
        step = (covariance @ gradient).reshape(coef.shape)
        gain = float(step.ravel() @ gradient)
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)
        for share in 0.5 ** np.arange(_MAX_HALVINGS):
            with np.errstate(all="ignore"):
                trial = likelihood.scores(x @ (coef + share * step).T)
            if trial[0] > loglik - _TOLERANCE and np.isfinite(trial[1]).all():
                coef, (loglik, scores) = coef + share * step, trial
                break
        else:
            break
        if gain < _TOLERANCE:
            break
    if gain > 1e-4:
        warn("The fit did not converge. Use fewer transitions or covariates.")
    return coef, covariance_at(coef), loglik
