"""Any distribution as a head: the outputs move its parameters away from the featureless fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.distributions.base import Distribution, Theta
from survnets.distributions.censoring import CensoredRows, Kind
from survnets.distributions.curves import ParametricCurves
from survnets.distributions.observations import (
    is_right_censored,
    kinds_of,
    upper_bounds,
    without_zeros,
)
from survnets.distributions.search import rough_fit
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, entries

# How far a parameter may move on its link's scale. Within this, every term of the loss is finite.
_FARTHEST = {"location": 12.0, "shape": 3.0}
_FARTHEST_OTHER = 6.0


class ParametricHead(Head, saved_as="parametric_head"):
    """The parameters are ``centre`` plus the outputs, softly bounded."""

    distribution: Distribution
    centre: Floats

    @classmethod
    def of(cls, distribution: Distribution, y: Outcome) -> Self:
        return cls(distribution, rough_fit(distribution, without_zeros(y)[0]))

    @property
    def farthest(self) -> list[float]:
        return [
            _FARTHEST.get(parameter.role, _FARTHEST_OTHER)
            for parameter in self.distribution.parameters
        ]

    def start(self) -> Floats:
        return np.zeros(len(self.centre))

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        """Each row's kind and time; beyond right censoring, also its upper bound and its entry.

        Where a row lacks one of the three times, another stands in. Every branch of the loss is
        then finite, so the unused ones add no NaN to a gradient.
        """
        y = without_zeros(y)[0]
        if is_right_censored(y):
            return kinds_of(y), y["time"]
        upper = np.where(y["event"], upper_bounds(y), y["time"])
        time, is_late = np.where(y["time"] > 0, y["time"], upper), entries(y) > 0
        return kinds_of(y), time, upper, np.where(is_late, entries(y), time), is_late

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        theta, (kinds, time, *others) = self._theta(output.double()), targets
        upper = others[0] if others else time
        rows = CensoredRows(self.distribution, theta, _as_times(time), _as_times(upper))
        terms = rows.log_likelihood(Kind.RIGHT)
        for kind in (Kind.EXACT, Kind.LEFT, Kind.INTERVAL) if others else (Kind.EXACT,):
            terms = torch.where(kinds == kind, rows.log_likelihood(kind), terms)
        if others:
            _, entry, is_late = others
            at_entry = replace(rows, time=_as_times(entry)).log_likelihood(Kind.RIGHT)
            terms = terms - at_entry * is_late
        return -terms.mean(-1)

    def curves(self, output: Floats) -> Curves:
        theta = torch.stack(list(self._theta(torch.tensor(output))))
        return ParametricCurves(self.distribution, theta.numpy())

    def _theta(self, output: Tensor) -> Theta:
        """The parameters, from outputs of the shape (..., d_out, row)."""
        centre, farthest = (
            values[:, None] for values in self.constants(output, "centre", "farthest")
        )
        return (centre + farthest * (output / farthest).tanh()).unbind(-2)


def _as_times(values: Tensor) -> Tensor:
    """In float64, and above 0 even if a tiny time was rounded to 0 in float32."""
    return values.double().clamp(min=1e-30)
