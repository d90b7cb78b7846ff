"""Newton's method on a batch of likelihoods. Each fit leaves the batch when it is done."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from survnets.distributions.likelihood import Likelihood

# Less information than this, in a coefficient of about unit scale, leaves it undetermined.
FLAT = 1e-5
TOLERANCE = 1e-8

_LONGEST_STEP = 2.0
_MOST_RETREATS = 20
_NOISE = 1e-5  # a promised gain this small may be lost in rounding, or along a winding ridge


class Maxima(NamedTuple):
    """Where each fit ended. The first axis counts the fits."""

    coef: Tensor
    loglik: Tensor
    gradient: Tensor
    information: Tensor
    converged: Tensor

    def take(self, fits: Tensor | slice) -> "Maxima":
        return Maxima(*(part[fits] for part in self))

    def is_regular(self) -> Tensor:
        """At a peak, and not on a ridge or a boundary."""
        return self.converged & (torch.linalg.eigvalsh(self.information)[:, 0] > FLAT)


def maximise(
    likelihood: Likelihood,
    start: Tensor,
    *,
    fixed: int | None = None,
    tolerance: float = TOLERANCE,
    max_steps: int = 100,
    is_hopeless: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Maxima:
    """Climb until a step promises less than ``tolerance``. The coefficient ``fixed`` stays."""
    n_fits, size = start.shape
    found = Maxima(
        start.clone(),
        start.new_full((n_fits,), -torch.inf),
        torch.zeros_like(start),
        start.new_zeros(n_fits, size, size),
        torch.zeros(n_fits, dtype=torch.bool),
    )
    free = torch.tensor([index for index in range(size) if index != fixed])
    fits, reach = torch.arange(n_fits), start.new_full((n_fits,), _LONGEST_STEP)
    for _ in range(max_steps):
        if not len(fits):
            break
        parts = likelihood.derivatives(found.coef[fits], fits)
        is_finite = (parts[0] + parts[1].sum(1) + parts[2].sum((1, 2))).isfinite()
        fits, value, gradient, information = (part[is_finite] for part in (fits, *parts))
        found.loglik[fits], found.gradient[fits] = value, gradient
        found.information[fits] = information

        step = torch.zeros_like(gradient)
        step[:, free], is_concave = _step(
            gradient[:, free], information[:, free][:, :, free], reach[fits]
        )
        gain = (step * gradient).sum(1)
        is_done = (gain < tolerance + 1e-14 * value.abs()) & (is_concave | (gain < TOLERANCE))
        # The last step is free, and squares the error, unless it is a stride along a ridge.
        is_last = is_done & (gain < TOLERANCE) & (step.abs().amax(1) < 1e-3)
        found.coef[fits[is_last]] += step[is_last]
        found.loglik[fits[is_last]] += gain[is_last] / 2

        length = _advance(likelihood, found, fits, step, gain, ~is_done)
        has_moved = length > 0
        found.converged[fits] = is_concave & (gain < max(_NOISE, tolerance))
        taken = (length * step.abs().amax(1)).clamp(min=0.05)
        reach[fits] = torch.where(length < 1, taken, 2 * reach[fits]).clamp(max=_LONGEST_STEP)
        fits = fits[has_moved]
        if is_hopeless is not None and len(fits):
            fits = fits[~is_hopeless(found.coef[fits], fits)]
    return found


def _step(gradient: Tensor, information: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
    """Uphill along every principal axis, whatever its curvature, and no further than ``reach``."""
    curvatures, axes = torch.linalg.eigh(information)
    slopes = (gradient[:, None, :] @ axes)[:, 0]
    lengths = slopes / torch.maximum(curvatures.abs(), slopes.abs() / reach[:, None]).clamp(1e-10)
    is_concave = curvatures[:, 0] > -1e-4 - 1e-10 * curvatures[:, -1]
    return (axes @ lengths[:, :, None])[:, :, 0], is_concave


def _advance(
    likelihood: Likelihood, found: Maxima, fits: Tensor, step: Tensor, gain: Tensor, wanted: Tensor
) -> Tensor:
    """Move in place, by as much of each step as climbs. Returns that share, 0 if none does."""
    length, share, pending = torch.zeros_like(gain), 1.0, wanted.nonzero()[:, 0]
    for _ in range(_MOST_RETREATS):
        if not len(pending):
            break
        own = fits[pending]
        trial = found.coef[own] + share * step[pending]
        value = likelihood.value(trial, own)
        climbs = value.isfinite() & (value > found.loglik[own] + 0.01 * share * gain[pending])
        found.coef[own[climbs]], found.loglik[own[climbs]] = trial[climbs], value[climbs]
        length[pending[climbs]] = share
        share /= 3
        pending = pending[~climbs & (share * gain[pending] > TOLERANCE / 10)]
    return length
