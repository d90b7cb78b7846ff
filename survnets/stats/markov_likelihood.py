"""The likelihood of a time-homogeneous Markov model, and its maximum."""

import numpy as np

from survnets.errors import warn
from survnets.newton import SingleObjective, maximise
from survnets.outcome import Floats
from survnets.stats.histories import Intervals
from survnets.stats.state_graph import Graph

_TAYLOR_TERMS = 12
_MAX_STEPS, _LONGEST_STEP = 200, 2.0
_TOLERANCE = 1e-10
_FLAT = 1e-13
_NUDGE = 1e-4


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
        """For each interval, minus the second derivatives by ``transition`` and by each one."""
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
        graph = self.graph
        intervals = self.intervals
        rates = np.exp(log_rates)
        n_states, each = len(graph.states), np.arange(len(rates))
        generators = graph.generator(rates)
        is_target = np.eye(n_states)[intervals.target]
        arrivals = generators[each, :, intervals.target] * (1 - is_target)
        ends = np.where(intervals.is_exact[:, None], arrivals, is_target)
        size = ends.sum(axis=1)[:, None]

        # The corner of this block's exponential is the derivative of the chance by all of Q t.
        blocks = np.zeros((len(rates), 2 * n_states, 2 * n_states))
        scaled = generators * intervals.length[:, None, None]
        blocks[:, :n_states, :n_states] = blocks[:, n_states:, n_states:] = scaled
        blocks[each, :n_states, n_states + intervals.source] = ends / size
        powers = exponentials(blocks)
        reached, corner = powers[each, intervals.source, :n_states], powers[:, :n_states, n_states:]
        chance = (reached * ends).sum(axis=1)
        within = corner[:, graph.targets, graph.sources] - corner[:, graph.sources, graph.sources]
        is_last = intervals.is_exact[:, None] & (intervals.target[:, None] == graph.targets)
        slopes = intervals.length[:, None] * size * within + is_last * reached[:, graph.sources]
        return float(np.log(chance).sum()), rates * slopes / chance[:, None]

    def curvatures(self, log_rates: Floats, transition: int) -> Floats:
        nudge = _NUDGE * np.eye(log_rates.shape[1])[transition]
        below = self.scores(log_rates - nudge)[1]
        above = self.scores(log_rates + nudge)[1]
        return (below - above) / (2 * _NUDGE)


class _Objective(SingleObjective):
    """A likelihood as a function of the flattened coefficients, (transitions, columns of ``x``)."""

    def __init__(self, likelihood: ExactLikelihood | PanelLikelihood, x: Floats) -> None:
        self.likelihood, self.x = likelihood, x
        self.gain = 0.0

    def at(self, coef: Floats) -> tuple[float, Floats, Floats]:
        loglik, scores = self.likelihood.scores(self._log_rates(coef))
        gradient = (scores.T @ self.x).ravel()
        if not np.isfinite(loglik + gradient.sum()):  # a step too far, which will be shortened
            return loglik, gradient, np.eye(len(coef))
        # A panel's curvature is costly, so it is kept for as long as the gains shrink quickly.
        can_keep = isinstance(self.likelihood, PanelLikelihood) and self.gain > 0
        if not can_keep or gradient @ self.covariance @ gradient > self.gain / 20:
            self.measure_curvature(coef)
        self.gain = gradient @ self.covariance @ gradient
        return loglik, gradient, self.information

    def longest_step(self, coef: Floats) -> float:
        return _LONGEST_STEP

    def measure_curvature(self, coef: Floats) -> None:
        """Set ``information`` and its inverse, ``covariance``, which is huge where it is flat."""
        x, log_rates = self.x, self._log_rates(coef)
        blocks = [
            [(x.T * column) @ x for column in self.likelihood.curvatures(log_rates, transition).T]
            for transition in range(log_rates.shape[1])
        ]
        values, axes = np.linalg.eigh(np.block(blocks))
        # Away from the maximum the curvature may have the wrong sign.
        values = np.maximum(np.abs(values), _FLAT * (1 + values.max()))
        self.information, self.covariance = axes * values @ axes.T, axes / values @ axes.T

    def _log_rates(self, coef: Floats) -> Floats:
        return self.x @ coef.reshape(-1, self.x.shape[1]).T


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

    objective = _Objective(likelihood, x)
    found = maximise(objective, coef.reshape(1, -1), tolerance=_TOLERANCE, max_steps=_MAX_STEPS)
    if not found.converged[0]:
        warn("The fit did not converge. Use fewer transitions or covariates.")
    objective.measure_curvature(found.coef[0])
    return found.coef.reshape(coef.shape), objective.covariance, float(found.loglik[0])
