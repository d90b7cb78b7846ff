"""Predicted survival curves, one for each row, evaluated on demand."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Ints

_BLOCK_CELLS = 2**23
_ROUNDING = 1e-12


class Curves(ABC):
    """Right-continuous survival curves, in the unit of the training times.

    A form defines ``knots``, ``_survival``, ``_take`` and its length; the rest follows.
    """

    @property
    @abstractmethod
    def knots(self) -> Floats:
        """Sorted times between which every curve is smooth. Quantiles are sought up to the last."""

    @property
    def is_step(self) -> bool:
        """Whether the curves are constant between the knots."""
        return False

    @abstractmethod
    def _survival(self, times: Floats) -> Floats:
        """(rows, k) from ``times`` that are shared, (1, k), or each row's own, (rows, k)."""

    @abstractmethod
    def _take(self, rows: Ints) -> Self: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> Self:
        """The curves of some rows, chosen by position, slice or mask."""
        return self._take(np.atleast_1d(np.arange(len(self))[rows]))

    def survival(self, times: ArrayLike) -> Floats:
        """(rows, times): the probability of no event up to and including each time."""
        return self._survival(_checked(times)[None, :])

    def survival_at_own(self, times: ArrayLike) -> Floats:
        """(rows,): each row's survival at its own time."""
        return self._survival(_checked(times)[:, None])[:, 0]

    def survival_columns(self, times: ArrayLike) -> Iterator[Floats]:
        """The columns of ``survival(times)`` in turn, without holding them all."""
        times = _checked(times)
        n_columns = max(1, _BLOCK_CELLS // max(len(self), 1))
        for start in range(0, len(times), n_columns):
            yield from np.ascontiguousarray(self.survival(times[start : start + n_columns]).T)

    def incidence(self, times: ArrayLike) -> Floats:
        """(rows, causes, times): the probability of each cause's event by each time."""
        return 1 - self.survival(times)[:, None, :]

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """(rows, times): minus the logarithm of survival."""
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(self.survival(times))

    def risk(self, times: ArrayLike) -> Floats:
        """(rows,): the probability of an event, averaged over ``times``. Higher is worse."""
        return 1 - sum(self.survival_columns(times), np.zeros(len(self))) / np.size(times)

    def median(self) -> Floats:
        """(rows,): infinite where the curve does not fall to one half."""
        return self.quantile(0.5)

    def quantile(self, share: float) -> Floats:
        """(rows,): the first time with survival at most ``1 - share``; infinite if not reached."""
        if not 0 < share < 1:
            raise SurvnetsError(f"A quantile needs a share between 0 and 1, not {share}.")
        knots = np.concatenate([[0.0], self.knots])

        def reached(times: Floats) -> np.ndarray:
            return self.survival_at_own(times) <= 1 - share + _ROUNDING

        low, high = np.zeros(len(self), int), np.full(len(self), len(knots) - 1)
        while (low < high).any():
            middle = (low + high) // 2
            is_reached = reached(knots[middle])
            high = np.where(is_reached, middle, high)
            low = np.where(is_reached, low, np.minimum(middle + 1, high))
        before, after = knots[np.maximum(high - 1, 0)], knots[high]
        for _ in range(0 if self.is_step else 45):
            between = (before + after) / 2
            is_reached = reached(between)
            before = np.where(is_reached, before, between)
            after = np.where(is_reached, between, after)
        return np.where(reached(after), after, np.inf)

    def rmst(self, horizon: float) -> Floats:
        """(rows,): the restricted mean survival time, the area under the curve to ``horizon``."""
        if np.ndim(horizon):
            raise SurvnetsError("rmst takes one horizon at a time.")
        edges = np.concatenate([[0.0], self.knots[self.knots < horizon], _checked(horizon)])
        nodes, weights = np.polynomial.legendre.leggauss(1 if self.is_step else 4)
        half_widths = np.diff(edges)[:, None] / 2
        times = (edges[:-1, None] + half_widths * (1 + nodes)).ravel()
        parts = zip((half_widths * weights).ravel(), self.survival_columns(times), strict=True)
        return sum((weight * survival for weight, survival in parts), np.zeros(len(self)))


def _checked(times: ArrayLike) -> Floats:
    values = np.atleast_1d(np.asarray(times, dtype=float))
    if values.ndim != 1 or not (values >= 0).all():
        raise SurvnetsError("Times must be a number or a flat list of numbers, each 0 or more.")
    return values


def step_values(
    knots: Floats, values: Floats, times: Floats, initial: float, *, just_before: bool = False
) -> Floats:
    """A right-continuous step function at ``times``, or its left limits there."""
    side: Any = "left" if just_before else "right"
    return np.concatenate([[initial], values])[np.searchsorted(knots, times, side=side)]


@dataclass(frozen=True)
class StepCurves(Curves):
    """One step curve, shared by ``n_rows`` rows."""

    times: Floats
    values: Floats
    n_rows: int = 1

    is_step = True

    @property
    def knots(self) -> Floats:
        return self.times

    def _survival(self, times: Floats) -> Floats:
        return step_values(self.times, self.values, times, 1.0) * np.ones((self.n_rows, 1))

    def _take(self, rows: Ints) -> Self:
        return replace(self, n_rows=len(rows))

    def __len__(self) -> int:
        return self.n_rows


@dataclass(frozen=True)
class ProportionalCurves(Curves):
    """A step baseline, as the logarithm of its cumulative hazard, and each row's log risk."""

    times: Floats
    log_baseline: Floats
    log_risk: Floats

    is_step = True

    @property
    def knots(self) -> Floats:
        return self.times

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        return self._cumulative_hazard(_checked(times)[None, :])

    def _cumulative_hazard(self, times: Floats) -> Floats:
        log_baseline = step_values(self.times, self.log_baseline, times, -np.inf)
        with np.errstate(over="ignore"):
            return np.exp(log_baseline + self.log_risk[:, None])

    def _survival(self, times: Floats) -> Floats:
        return np.exp(-self._cumulative_hazard(times))

    def _take(self, rows: Ints) -> Self:
        return replace(self, log_risk=self.log_risk[rows])

    def __len__(self) -> int:
        return len(self.log_risk)


@dataclass(frozen=True)
class TabulatedCurves(Curves):
    """``incidences`` (rows, causes, cuts) at ``cuts`` from 0, joined by lines or held as steps."""

    cuts: Floats
    incidences: Floats
    interpolate: bool = True

    @property
    def knots(self) -> Floats:
        return self.cuts

    @property
    def is_step(self) -> bool:
        return not self.interpolate

    def incidence(self, times: ArrayLike) -> Floats:
        return self._incidence(_checked(times)[None, :])

    def _incidence(self, times: Floats) -> Floats:
        return _look_up(self.cuts, self.incidences, times, self.interpolate)

    def _survival(self, times: Floats) -> Floats:
        return np.clip(1 - self._incidence(times).sum(axis=1), 0, 1)

    def _take(self, rows: Ints) -> Self:
        return replace(self, incidences=self.incidences[rows])

    def __len__(self) -> int:
        return len(self.incidences)


@dataclass(frozen=True)
class HazardCurves(Curves):
    """``cumulative`` hazards (rows, causes, cuts) at ``cuts`` from 0, joined by lines."""

    cuts: Floats
    cumulative: Floats

    @property
    def knots(self) -> Floats:
        return self.cuts

    def _survival(self, times: Floats) -> Floats:
        return np.exp(-_look_up(self.cuts, self.cumulative, times, interpolate=True).sum(axis=1))

    def _take(self, rows: Ints) -> Self:
        return replace(self, cumulative=self.cumulative[rows])

    def __len__(self) -> int:
        return len(self.cumulative)


def _look_up(cuts: Floats, table: Floats, times: Floats, interpolate: bool) -> Floats:
    """(rows, causes, k) from a ``table`` (rows, causes, cuts), which is flat after the last cut."""

    def at(index: Ints) -> Floats:
        if len(index) == 1:
            return table[:, :, index[0]].astype(float)
        return np.take_along_axis(table, index[:, None, :], axis=2).astype(float)

    left = np.searchsorted(cuts, times, side="right") - 1
    if not interpolate:
        return at(left)
    share = np.interp(times, cuts, np.arange(len(cuts))) - left
    before, after = at(left), at(np.minimum(left + 1, len(cuts) - 1))
    return before + share[:, None, :] * (after - before)


@dataclass(frozen=True)
class AveragedCurves(Curves):
    """The weighted mean of several sets of curves for the same rows.

    ``weights`` is (members,), or (members, rows) to weigh each row apart, as out-of-fold curves do.
    """

    members: Sequence[Curves]
    weights: Floats

    @cached_property
    def knots(self) -> Floats:
        return np.unique(np.concatenate([member.knots for member in self.members]))

    @property
    def is_step(self) -> bool:
        return all(member.is_step for member in self.members)

    def _survival(self, times: Floats) -> Floats:
        total = np.zeros((len(self), times.shape[1]))
        for share, member in zip(self.weights / self.weights.sum(0), self.members, strict=True):
            if share.all():
                total += np.reshape(share, (-1, 1)) * member._survival(times)
            elif share.any():
                rows = np.flatnonzero(share)
                own_times = times if len(times) == 1 else times[rows]
                total[rows] += share[rows, None] * member._take(rows)._survival(own_times)
        return np.minimum(total, 1)

    def _take(self, rows: Ints) -> Self:
        weights = self.weights if self.weights.ndim == 1 else self.weights[:, rows]
        return type(self)([member._take(rows) for member in self.members], weights)

    def __len__(self) -> int:
        return len(self.members[0])
