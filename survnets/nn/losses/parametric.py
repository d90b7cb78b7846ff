"""The likelihood of any distribution, under every kind of censoring."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, Theta
from survnets.distributions.censoring import CensoredRows, Kind
from survnets.distributions.observations import is_right_censored, kinds_of, upper_bounds
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError, listing
from survnets.nn.losses.inputs import Column, as_tensors, checked_outcome, in_float64, wrong_shape
from survnets.outcome import Outcome, entries


def parametric_loss(
    parameters: Tensor,
    time: Column,
    event: Column,
    family: str | Distribution = "weibull",
    *,
    entry: Column | None = None,
    upper: Column | None = None,
) -> Tensor:
    """Minus the mean log likelihood of a distribution, which may be a mixture or a cure model.

    An event adds ``-log f(time)``, a censored row ``-log S(time)``, and an event in an interval
    ``-log(S(time) - S(upper))``. A late entry adds ``log S(entry)``.

    Args:
        parameters: (rows, parameters), in the order of ``named(family).parameters`` and on the
            scale of their links, so any real numbers serve. For ``weibull`` they are the log of the
            scale and the log of the shape. A threshold lies below 0, by the ``exp`` of its value.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 1 or True for an event.
        family: A distribution or its name, such as ``lognormal``, ``weibull+gamma`` or
            ``cure_weibull``.
        entry: (rows,). A row is at risk in (entry, time].
        upper: (rows,). An event lies in (time, upper], or at ``time`` if the two are equal.

    Returns:
        A scalar in float64.

    Example:
        >>> parametric_loss(torch.zeros(1, 2), [3.0], [0], "weibull")
        tensor(3.0000, dtype=torch.float64)

    References:
        Klein and Moeschberger (2003), Survival analysis: techniques for censored and truncated
        data, section 3.5.
    """
    distribution = trainable(family)
    parameters = in_float64("parameters", parameters)
    names = [parameter.name for parameter in distribution.parameters]
    if parameters.shape[1:] != (len(names),):
        remedy = f"Give the network an output for each of {listing(names, 30)}."
        raise wrong_shape("parameters", parameters, f"(rows, {len(names)})", remedy)
    y = checked_outcome(len(parameters), time, event, entry=entry, upper=upper)
    targets = as_tensors(censored_targets(y), parameters)
    return censored_likelihood_loss(distribution, parameters.unbind(1), targets)


def trainable(family: str | Distribution) -> Distribution:
    """The distribution, with any threshold kept from ruling out an event that was seen."""
    distribution = named(family)
    if not distribution.is_differentiable:
        raise SurvnetsError(
            f"A network needs gradients, and {distribution.name} gives none. "
            "Choose a built-in family, or write yours in torch as a subclass of Family."
        )
    return distribution.for_prediction()


def censored_targets(y: Outcome) -> tuple[np.ndarray, ...]:
    """Each row's kind and time; beyond right censoring, also its upper bound and its entry.

    Where a row lacks one of the three times, another stands in. Every branch of the loss is then
    finite, so the unused ones add no NaN to a gradient.
    """
    if (upper_bounds(y) == 0).any():
        raise SurvnetsError(
            "An event at time 0 has no density. Give it a small time, such as half the smallest "
            "positive one, as ParametricHead.of(family, y) does."
        )
    if is_right_censored(y):
        return kinds_of(y), y["time"]
    upper = np.where(y["event"], upper_bounds(y), y["time"])
    time = np.where(y["time"] > 0, y["time"], upper)
    is_late = entries(y) > 0
    return kinds_of(y), time, upper, np.where(is_late, entries(y), time), is_late


def censored_likelihood_loss(
    distribution: Distribution, theta: Theta, targets: Sequence[Tensor]
) -> Tensor:
    """``parametric_loss`` of parameters that are each (..., row)."""
    kinds, time, *others = targets
    upper = others[0] if others else time
    rows = CensoredRows(distribution, theta, as_times(time), as_times(upper))
    terms = rows.log_likelihood(Kind.RIGHT)
    for kind in (Kind.EXACT, Kind.LEFT, Kind.INTERVAL) if others else (Kind.EXACT,):
        terms = torch.where(kinds == kind, rows.log_likelihood(kind), terms)
    if others:
        _, entry, is_late = others
        at_entry = replace(rows, time=as_times(entry)).log_likelihood(Kind.RIGHT)
        terms = terms - at_entry * is_late
    return -terms.mean(-1)


def as_times(values: Tensor) -> Tensor:
    """In float64, and above 0 even if a tiny time was rounded to 0 in float32."""
    return values.double().clamp(min=1e-30)
