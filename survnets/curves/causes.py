"""Curves for competing risks, made of curves for one cause each."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from survnets.curves.base import CombinedCurves, Curves, DerivedCurves
from survnets.errors import SurvnetsError
from survnets.outcome import Cause, Floats, Ints

_MOST_CELLS, _ROWS_AT_A_TIME = 512, 4096
_HIGHEST_HAZARD = 700.0


def competing(members: Sequence[Curves]) -> Curves:
    """Join the curves of cause-specific hazards into curves of competing risks.

    Args:
        members: For each cause in order, curves of ``exp(-cumulative hazard)``. A single cause
            competes with nothing, and is returned as it is.
    """
    return members[0] if len(members) == 1 else CompetingCurves(members)


@dataclass(frozen=True)
class CompetingCurves(CombinedCurves):
    """Survival is the members' product, and its fall is divided as their hazards are.

    That is done between neighbouring knots, or in 512 cells of equally many if there are more.
    """

    @property
    def causes(self) -> Sequence[Cause]:
        return range(1, len(self.members) + 1)

    def survival_at(self, times: Floats) -> Floats:
        return np.asarray(prod(member.survival_at(times) for member in self.members))

    def incidence_at(self, times: Floats) -> Floats:
        incidence = self._in_blocks(times, from_end=False)
        return np.maximum(incidence, 0, out=incidence)

    def shifted_incidence_at(self, times: Floats) -> Floats:
        """Less its last value."""
        return self._in_blocks(times, from_end=True)

    def _in_blocks(self, times: Floats, from_end: bool) -> Floats:
        incidence = np.empty((len(self), len(self.members), times.shape[1]))
        for start in range(0, len(self), _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            at = times if len(times) == 1 else times[rows]
            incidence[rows] = _incidences(self[rows], at, from_end)
        return incidence

    def take(self, rows: Ints) -> Self:
        return type(self)([member.take(rows) for member in self.members])


def _incidences(curves: CompetingCurves, times: Floats, from_end: bool) -> Floats:
    """The incidences of all rows at once, as they stand or less their last values."""
    picks = np.linspace(0, len(curves.knots) - 1, _MOST_CELLS).round().astype(int)
    ends = curves.knots[np.unique(picks)]
    cumulative = np.stack([member.cumulative_hazard(ends) for member in curves.members], axis=1)
    cumulative = np.minimum(cumulative, _HIGHEST_HAZARD)
    hazard = np.diff(cumulative, prepend=0)
    share = hazard / np.maximum(hazard.sum(axis=1, keepdims=True), 1e-300)
    survival = np.exp(-cumulative.sum(axis=1, keepdims=True))
    if from_end:
        falls = np.append(np.diff(survival) * share[..., 1:], 0 * share[..., :1], axis=2)
        at_end = np.cumsum(falls[..., ::-1], axis=2)[..., ::-1]
    else:
        at_end = np.cumsum(-np.diff(survival, prepend=1) * share, axis=2)

    cell = np.minimum(np.searchsorted(ends, times), len(ends) - 1)[:, None, :]
    at_end, share, survival = (
        np.take_along_axis(values, cell, axis=2) for values in (at_end, share, survival)
    )
    return at_end - (curves.survival_at(times)[:, None] - survival) * share


@dataclass(frozen=True)
class SingleCauseCurves(DerivedCurves):
    """The incidence of one of several causes, as Fine and Gray's model gives. Survival is unknown.

    Attributes:
        curves: One minus that incidence.
        cause: The cause's number, from 1.
    """

    cause: int

    @property
    def causes(self) -> Sequence[Cause]:
        return (self.cause,)

    def survival_at(self, times: Floats) -> Floats:
        raise SurvnetsError(
            f"These curves know only cause {self.cause}, and so not the survival free of all "
            f"causes. Use incidence(times) or of_cause({self.cause})."
        )

    def incidence_at(self, times: Floats) -> Floats:
        return self.curves.incidence_at(times)
