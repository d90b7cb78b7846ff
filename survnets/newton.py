"""Newton's method, for every likelihood that survnets maximises.

It climbs a batch of fits at once, and each leaves the batch when it is done. Coefficients are
(fit, coefficient), and ``fits`` says which of the batch's fits those rows are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from survnets.outcome import Bools, Floats, Ints

# Less information than this, in a coefficient of about unit scale, leaves it undetermined.
FLAT = 1e-5
TOLERANCE = 1e-8

_LONGEST_STEP = 2.0
_MOST_RETREATS = 20
_NOISE = 1e-5  # a promised gain this small may be lost in rounding, or along a winding ridge


class Objective(ABC):
    """A log likelihood for each fit of a batch."""

    @abstractmethod
    def value(self, coef: Floats, fits: Ints) -> Floats:
        """The log likelihood of each fit."""

    @abstractmethod
    def derivatives(self, coef: Floats, fits: Ints) -> tuple[Floats, Floats, Floats]:
        """Each fit's log likelihood, gradient and information, which is minus the Hessian."""

    def step(
        self, coef: Floats, gradient: Floats, information: Floats, reach: Floats
    ) -> tuple[Floats, Bools]:
        """Each fit's next step, and whether its likelihood is concave there.

        It goes uphill along every principal axis, whatever the curvature, and no further along any
        than ``reach``. That suits coefficients of about unit scale.
        """
        curvatures, axes = np.linalg.eigh(information)
        slopes = (gradient[:, None, :] @ axes)[:, 0]
        damped = np.maximum(np.abs(curvatures), np.abs(slopes) / reach[:, None])
        lengths = slopes / np.maximum(damped, 1e-10)
        is_concave = curvatures[:, 0] > -1e-4 - 1e-10 * curvatures[:, -1]
        return (axes @ lengths[:, :, None])[:, :, 0], is_concave


class SingleObjective(Objective):
    """A batch of one, whose information is never negative.

    Its derivatives come with its value, and are kept for the next step.
    """

    _last: tuple[bytes, tuple[Floats, Floats, Floats]] | None = None

    @abstractmethod
    def at(self, coef: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient and the information, at one vector of coefficients."""

    def longest_step(self, coef: Floats) -> Floats | float:
        """How far each coefficient may move at once."""
        return np.inf

    def step(
        self, coef: Floats, gradient: Floats, information: Floats, reach: Floats
    ) -> tuple[Floats, Bools]:
        """By a Cholesky factor, which is much quicker than principal axes for many coefficients."""
        step = solve(information[0], gradient[0])[None]
        return step / (np.abs(step) / self.longest_step(coef)).max(initial=1), np.array([True])

    def value(self, coef: Floats, fits: Ints) -> Floats:
        value, gradient, information = self.derivatives(coef, fits)
        return value if np.isfinite(gradient.sum() + information.sum()) else value * np.nan

    def derivatives(self, coef: Floats, fits: Ints) -> tuple[Floats, Floats, Floats]:
        if self._last is None or self._last[0] != coef.tobytes():
            value, gradient, information = self.at(coef[0])
            self._last = coef.tobytes(), (np.array([value]), gradient[None], information[None])
        return self._last[1]


@dataclass(frozen=True, eq=False)
class Maxima:
    """Where each fit ended. The derivatives are from before its last step."""

    coef: Floats
    loglik: Floats
    gradient: Floats
    information: Floats
    converged: Bools

    def take(self, fits: Ints) -> "Maxima":
        return Maxima(**{name: values[fits] for name, values in vars(self).items()})

    def is_regular(self) -> Bools:
        """Whether each fit is at a peak, and not on a ridge or a boundary."""
        return self.converged & (np.linalg.eigvalsh(self.information)[:, 0] > FLAT)


@np.errstate(all="ignore")  # a step too far overflows, and is then shortened
def maximise(
    objective: Objective,
    start: Floats,
    *,
    is_free: Bools | None = None,
    tolerance: float = TOLERANCE,
    max_steps: int = 100,
    is_hopeless: Callable[[Floats, Ints], Bools] | None = None,
) -> Maxima:
    """Climb from each start. A fit that has no finite start keeps a log likelihood of -inf.

    Args:
        objective: The log likelihoods.
        start: The starting values, (fit, coefficient).
        is_free: Which coefficients may move; by default all.
        tolerance: A fit is done when a step promises less than this.
        max_steps: The most steps that any fit takes.
        is_hopeless: Given coefficients and their fits, it marks those to give up.
    """
    n_fits, n_coefs = start.shape
    found = Maxima(
        coef=start.copy(),
        loglik=np.full(n_fits, -np.inf),
        gradient=np.zeros_like(start),
        information=np.zeros((n_fits, n_coefs, n_coefs)),
        converged=np.zeros(n_fits, bool),
    )
    free = slice(None) if is_free is None or is_free.all() else is_free
    fits, reach = np.arange(n_fits), np.full(n_fits, _LONGEST_STEP)
    for _ in range(max_steps):
        coef = found.coef[fits]
        value, gradient, information = objective.derivatives(coef, fits)
        is_finite = np.isfinite(value + gradient.sum(1) + information.sum((1, 2)))
        if not is_finite.all():
            fits, coef, value = fits[is_finite], coef[is_finite], value[is_finite]
            gradient, information = gradient[is_finite], information[is_finite]
        if not len(fits):
            break
        found.loglik[fits], found.gradient[fits] = value, gradient
        found.information[fits] = information

        step = np.zeros_like(gradient)
        step[:, free], is_concave = objective.step(
            coef[:, free], gradient[:, free], information[:, free][:, :, free], reach[fits]
        )
        gain = (step * gradient).sum(1)
        length = np.abs(step).max(1, initial=0)
        found.converged[fits] = is_concave & (gain < max(_NOISE, tolerance))
        is_done = (gain < tolerance + 1e-14 * np.abs(value)) & (is_concave | (gain < TOLERANCE))
        if is_done.any():
            # The last step is free, and squares the error, unless it is a stride along a ridge.
            is_last = is_done & (gain < TOLERANCE) & (length < 1e-3)
            found.coef[fits[is_last]] += step[is_last]
            found.loglik[fits[is_last]] += gain[is_last] / 2
        if is_done.all():
            break

        share = _line_search(objective, found, fits, step, gain, np.flatnonzero(~is_done))
        next_reach = np.where(share < 1, np.maximum(share * length, 0.05), 2 * reach[fits])
        reach[fits] = np.minimum(next_reach, _LONGEST_STEP)
        fits = fits[share > 0]
        if is_hopeless is not None and len(fits):
            fits = fits[~is_hopeless(found.coef[fits], fits)]
        if not len(fits):
            break
    return found


def _line_search(
    objective: Objective, found: Maxima, fits: Ints, step: Floats, gain: Floats, pending: Ints
) -> Floats:
    """Move the ``pending`` fits in place, by as much of each step as climbs; return that share."""
    taken, share = np.zeros(len(fits)), 1.0
    for _ in range(_MOST_RETREATS):
        if not len(pending):
            break
        tried = fits[pending]
        trial, promised = found.coef[tried] + share * step[pending], share * gain[pending]
        value = objective.value(trial, tried)
        climbs = np.isfinite(value) & (value > found.loglik[tried] + 0.01 * promised)
        found.coef[tried[climbs]], found.loglik[tried[climbs]] = trial[climbs], value[climbs]
        taken[pending[climbs]] = share
        share /= 3
        pending = pending[~climbs & (promised / 3 > TOLERANCE / 10)]
    return taken


def solve(information: Floats, right: Floats) -> Floats:
    """The inverse of a concave likelihood's ``information``, times ``right``."""
    if not right.size:
        return right
    _, solution, has_failed = linalg.lapack.dposv(information, right)
    # It fails where the likelihood has gone flat along an unbounded coefficient.
    return linalg.pinvh(information) @ right if has_failed else solution
