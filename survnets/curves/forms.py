"""Curves as steps, proportional hazards, cumulative hazards and averages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves.base import (
    CombinedCurves,
    Curves,
    DerivedCurves,
    checked_times,
    look_up,
    numbered_causes,
)
from survnets.errors import SurvnetsError
from survnets.outcome import Cause, Floats, Ints, Outcome, aalen_johansen, product_limit


def step_values(
    knots: Floats, values: Floats, times: Floats, initial: float, *, just_before: bool = False
) -> Floats:
    """Read a right-continuous step function.

    Args:
        knots: The rising times at which it steps.
        values: Its value from each knot on.
        times: Where to read it, in any shape. The result has that shape.
        initial: Its value before the first knot.
        just_before: Whether to give the left limits.
    """
    side: Any = "left" if just_before else "right"
    return np.concatenate([[initial], values])[np.searchsorted(knots, times, side=side)]


@dataclass(frozen=True)
class StepCurves(Curves):
    """One step curve that all rows share, such as Kaplan-Meier's.

    Attributes:
        times: The rising times at which it steps.
        values: The survival from each on.
        n_rows: The number of rows.
        incidences: With competing risks, each cause's incidence, as (causes, times).
    """

    times: Floats
    values: Floats
    n_rows: int = 1
    incidences: Floats | None = None

    is_step = True

    @classmethod
    def of(cls, y: Outcome, n_rows: int = 1, n_causes: int = 1) -> Self:
        """Kaplan-Meier, or with causes Aalen-Johansen, for at least ``n_causes``."""
        times, survival = product_limit(y)
        return cls(times, survival, n_rows, aalen_johansen(y, n_causes)[1])

    @property
    def knots(self) -> Floats:
        return self.times

    @property
    def causes(self) -> Sequence[Cause]:
        return numbered_causes(1 if self.incidences is None else len(self.incidences))

    def incidence_at(self, times: Floats) -> Floats:
        if self.incidences is None:
            return super().incidence_at(times)
        causes = [step_values(self.times, values, times, 0.0) for values in self.incidences]
        return np.stack(causes, axis=1) * np.ones((self.n_rows, 1, 1))

    def survival_at(self, times: Floats) -> Floats:
        return step_values(self.times, self.values, times, 1.0) * np.ones((self.n_rows, 1))

    def take(self, rows: Ints) -> Self:
        return replace(self, n_rows=len(rows))

    def __len__(self) -> int:
        return self.n_rows


@dataclass(frozen=True)
class ProportionalCurves(Curves):
    """Proportional hazards: survival is ``exp(-exp(log_baseline + log_risk))``.

    Attributes:
        times: The rising times at which the baseline steps.
        log_baseline: The logarithm of the baseline's cumulative hazard from each on.
        log_risk: One for each row.
    """

    times: Floats
    log_baseline: Floats
    log_risk: Floats

    is_step = True

    @property
    def knots(self) -> Floats:
        return self.times

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        return self._cumulative_hazard(checked_times(times)[None, :])

    def _cumulative_hazard(self, times: Floats) -> Floats:
        log_baseline = step_values(self.times, self.log_baseline, times, -np.inf)
        with np.errstate(over="ignore"):
            return np.exp(log_baseline + self.log_risk[:, None])

    def survival_at(self, times: Floats) -> Floats:
        return np.exp(-self._cumulative_hazard(times))

    def take(self, rows: Ints) -> Self:
        return replace(self, log_risk=self.log_risk[rows])

    def __len__(self) -> int:
        return len(self.log_risk)


class OddsCurves(ProportionalCurves):
    """Proportional odds: survival is ``1 / (1 + exp(log_baseline + log_risk))``.

    The attributes are those of ``ProportionalCurves``, for the odds of an event by each time.
    """

    def _cumulative_hazard(self, times: Floats) -> Floats:
        return np.log1p(super()._cumulative_hazard(times))


@dataclass(frozen=True)
class HazardCurves(Curves):
    """Curves whose hazard is constant between some times, and 0 after the last.

    Attributes:
        cuts: The times, rising from 0.
        cumulative: The cumulative hazard at them, as (rows, cuts).
    """

    cuts: Floats
    cumulative: Floats

    @property
    def knots(self) -> Floats:
        return self.cuts

    def survival_at(self, times: Floats) -> Floats:
        return np.exp(-look_up(self.cuts, self.cumulative[:, None], times, interpolate=True)[:, 0])

    def take(self, rows: Ints) -> Self:
        return replace(self, cumulative=self.cumulative[rows])

    def __len__(self) -> int:
        return len(self.cumulative)


@dataclass(frozen=True)
class CountedCurves(DerivedCurves):
    """Steps that follow other curves on a clock that counts events, as ``CoarseHead`` gives.

    Attributes:
        curves: The curves on that clock.
        times: The rising times of the steps.
        counts: What the clock reads from each on.
    """

    times: Floats
    counts: Floats
    is_step = True

    @property
    def knots(self) -> Floats:
        return self.times

    def survival_at(self, times: Floats) -> Floats:
        return self.curves.survival_at(self._counted(times))

    def incidence_at(self, times: Floats) -> Floats:
        return self.curves.incidence_at(self._counted(times))

    def shifted_incidence_at(self, times: Floats) -> Floats:
        return self.curves.shifted_incidence_at(self._counted(times))

    def _counted(self, times: Floats) -> Floats:
        return step_values(self.times, self.counts, times, 0)


@dataclass(frozen=True)
class AveragedCurves(CombinedCurves):
    """The weighted mean of several sets of curves for the same rows.

    Attributes:
        members: The sets of curves, which must have the same causes.
        weights: (members,), or (members, rows) to weigh each row apart. They need not sum to 1.
    """

    weights: Floats

    def __post_init__(self) -> None:
        if len({tuple(member.causes) for member in self.members}) > 1:
            raise SurvnetsError("Only curves of the same causes can be averaged.")

    @property
    def causes(self) -> Sequence[Cause]:
        return self.members[0].causes

    def survival_at(self, times: Floats) -> Floats:
        return self._mean(lambda member, at: member.survival_at(at)[:, None], times, 1)[:, 0]

    def incidence_at(self, times: Floats) -> Floats:
        return self._mean(lambda member, at: member.incidence_at(at), times)

    def shifted_incidence_at(self, times: Floats) -> Floats:
        return self._mean(lambda member, at: member.shifted_incidence_at(at), times)

    def _mean(
        self,
        evaluate: Callable[[Curves, Floats], Floats],
        times: Floats,
        n_causes: int | None = None,
    ) -> Floats:
        total = np.zeros((len(self), n_causes or len(self.causes), times.shape[1]))
        for share, member in zip(self.weights / self.weights.sum(0), self.members, strict=True):
            if share.all():
                total += np.reshape(share, (-1, 1, 1)) * evaluate(member, times)
            elif share.any():
                rows = np.flatnonzero(share)
                at = times if len(times) == 1 else times[rows]
                total[rows] += share[rows, None, None] * evaluate(member.take(rows), at)
        return np.minimum(total, 1)

    def take(self, rows: Ints) -> Self:
        weights = self.weights if self.weights.ndim == 1 else self.weights[:, rows]
        return type(self)([member.take(rows) for member in self.members], weights)
