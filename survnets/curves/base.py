"""What all curves can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves.matrix import survival_matrix
from survnets.errors import SurvnetsError, listing
from survnets.outcome import Cause, Floats, Ints, refuse_durations

_BLOCK_CELLS = 2**23
_ROUNDING, _TINY = 1e-12, 1e-300


class Curves(ABC):
    """Predicted survival curves, one for each row, evaluated on demand.

    They are right-continuous, in the unit of the training times. With competing risks, survival is
    freedom from all causes. Index them as an array, to get the curves of some rows.

    A subclass defines ``knots``, ``survival_at``, ``take`` and ``__len__``; the rest follows. For
    competing risks it adds ``causes`` and ``incidence_at``.

    Example:
        >>> curves = Curves.from_survival([[0.9, 0.6], [0.8, 0.2]], times=[12, 24])
        >>> curves.survival([6, 18])
        array([[1. , 0.9],
               [1. , 0.8]])
        >>> curves[1].given(12).survival(24)
        array([[0.25]])
    """

    @staticmethod
    def from_survival(survival: Any, times: Any = None, *, interpolate: bool = False) -> "Curves":
        """Make curves of survival probabilities that were predicted elsewhere.

        A curve that rises, or leaves 0 to 1, by more than rounding is refused.

        Args:
            survival: An array or a tensor of (rows, times). Without ``times``, a DataFrame whose
                index holds the times and whose columns are the rows, as pycox and lifelines give.
            times: In rising order. Survival starts from 1, and stays level after the last.
            interpolate: Whether straight lines join the values, in place of steps.

        Example:
            >>> Curves.from_survival([[0.9, 0.6], [0.7, 0.2]], times=[12, 24]).median()
            array([inf, 24.])
        """
        survival, times = survival_matrix(survival, times)
        return TabulatedCurves.from_times(times, 1 - survival[:, None], interpolate)

    @property
    @abstractmethod
    def knots(self) -> Floats:
        """Sorted times between which every curve is smooth. Quantiles are sought up to the last."""

    @property
    def is_step(self) -> bool:
        """Whether the curves are constant between the knots."""
        return False

    @property
    def causes(self) -> Sequence[Cause]:
        """The causes along the axis of ``incidence``. Where nothing competes, that is None."""
        return (None,)

    @abstractmethod
    def survival_at(self, times: Floats) -> Floats:
        """Survival as (rows, k), at ``times`` that are shared, (1, k), or by row, (rows, k)."""

    def incidence_at(self, times: Floats) -> Floats:
        """The incidence as (rows, causes, k), at ``times`` as for ``survival_at``."""
        return 1 - self.survival_at(times)[:, None, :]

    def shifted_incidence_at(self, times: Floats) -> Floats:
        """As ``incidence_at``, less any constant that keeps late gains from rounding away."""
        return self.incidence_at(times)

    @abstractmethod
    def take(self, rows: Ints) -> Self:
        """The curves of the rows at these positions."""

    @abstractmethod
    def __len__(self) -> int: ...

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For notebooks, which would otherwise show every array inside."""
        printer.text(f"<Curves of {len(self):,} rows: see survival(times), median(), rmst(time)>")

    def __getitem__(self, rows: Any) -> Self:
        """The curves of some rows, chosen by position, slice or mask."""
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    def survival(self, times: ArrayLike) -> Floats:
        """The probability of no event up to and including each time, as (rows, times)."""
        return self.survival_at(checked_times(times)[None, :])

    def survival_at_own(self, times: ArrayLike) -> Floats:
        """Each row's survival at one time, given one time for each row."""
        return self.survival_at(checked_times(times)[:, None])[:, 0]

    def survival_columns(self, times: ArrayLike) -> Iterator[Floats]:
        """The columns of ``survival(times)`` in turn, without holding them all."""
        times = checked_times(times)
        n_columns = max(1, _BLOCK_CELLS // max(len(self), 1))
        for start in range(0, len(times), n_columns):
            yield from np.ascontiguousarray(self.survival(times[start : start + n_columns]).T)

    def incidence(self, times: ArrayLike) -> Floats:
        """The probability of each cause's event by each time, as (rows, causes, times)."""
        return self.incidence_at(checked_times(times)[None, :])

    def of_cause(self, cause: Cause) -> "Curves":
        """Curves whose survival is one minus the incidence of ``cause``, or with None of any."""
        if cause is None or (cause == 1 and None in self.causes):
            return self
        if cause not in self.causes:
            raise SurvnetsError(
                f"These curves have no cause {cause}. Choose from: {listing(self.causes)}."
            )
        return _CauseCurves(self, self.causes.index(cause))

    def given(self, survived: ArrayLike) -> "Curves":
        """The curves given no event by some time. Their times still count from 0.

        Args:
            survived: That time: one for all rows, or one for each.
        """
        since = checked_times(survived)
        if len(since) not in (1, len(self)):
            raise SurvnetsError(f"Give one time, or one for each of the {len(self)} rows.")
        return _ConditionalCurves(self, since * np.ones(len(self)))

    def cumulative_hazard(self, times: ArrayLike) -> Floats:
        """Minus the logarithm of survival, as (rows, times)."""
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(self.survival(times))

    def risk(self, times: ArrayLike) -> Floats:
        """Each row's probability of an event, averaged over ``times``. Higher is worse."""
        return 1 - sum(self.survival_columns(times), np.zeros(len(self))) / np.size(times)

    def median(self) -> Floats:
        """Each row's median time; infinite where the curve does not fall to one half."""
        return self.quantile(0.5)

    def quantile(self, share: float) -> Floats:
        """Each row's first time with survival at most ``1 - share``; infinite if not reached."""
        require_share(share)
        knots = np.concatenate([[0.0], self.knots])

        def reached(times: Floats) -> np.ndarray:
            return self.survival_at_own(times) <= 1 - share + _ROUNDING

        low = np.zeros(len(self), int)
        high = np.full(len(self), len(knots) - 1)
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
        """Each row's restricted mean survival time: the area under its curve to ``horizon``."""
        if np.ndim(horizon):
            raise SurvnetsError("rmst takes one horizon at a time.")
        edges = np.concatenate([[0.0], self.knots[self.knots < horizon], checked_times(horizon)])
        nodes, weights = np.polynomial.legendre.leggauss(1 if self.is_step else 4)
        half_widths = np.diff(edges)[:, None] / 2
        times = (edges[:-1, None] + half_widths * (1 + nodes)).ravel()
        parts = zip((half_widths * weights).ravel(), self.survival_columns(times), strict=True)
        return sum((weight * survival for weight, survival in parts), np.zeros(len(self)))


def numbered_causes(count: int) -> Sequence[Cause]:
    """The ``causes`` of curves with this many incidences."""
    return range(1, count + 1) if count > 1 else (None,)


def require_share(share: float) -> None:
    """Refuse a quantile's share unless it lies between 0 and 1."""
    if not 0 < share < 1:
        raise SurvnetsError(f"A quantile needs a share between 0 and 1, not {share}.")


def checked_times(times: ArrayLike) -> Floats:
    """One time or several as a flat array. Negative times and durations are refused."""
    refuse_durations("times", times)
    values = np.array(times, dtype=float, ndmin=1)  # a copy: torch takes no view of y
    if values.ndim != 1 or not (values >= 0).all():
        raise SurvnetsError("Times must be a number or a flat list of numbers, each 0 or more.")
    return values


@dataclass(frozen=True)
class TabulatedCurves(Curves):
    """Curves that are read from a table. They stay level after its last time.

    Attributes:
        cuts: The times, rising from 0.
        incidences: The probability of each cause's event by then, as (rows, causes, cuts).
        interpolate: Whether straight lines join the values, in place of steps.
    """

    cuts: Floats
    incidences: Floats
    interpolate: bool = True

    @classmethod
    def from_times(cls, times: Floats, incidences: Floats, interpolate: bool) -> Self:
        """From ``incidences`` at ``times`` that need not begin with 0."""
        if times[0] == 0:
            return cls(times, incidences, interpolate)
        return cls(np.append(0, times), np.insert(incidences, 0, 0, axis=2), interpolate)

    @property
    def knots(self) -> Floats:
        return self.cuts

    @property
    def is_step(self) -> bool:
        return not self.interpolate

    @property
    def causes(self) -> Sequence[Cause]:
        return numbered_causes(self.incidences.shape[1])

    def incidence_at(self, times: Floats) -> Floats:
        return look_up(self.cuts, self.incidences, times, self.interpolate)

    def survival_at(self, times: Floats) -> Floats:
        return np.clip(1 - self.incidence_at(times).sum(axis=1), 0, 1)

    def take(self, rows: Ints) -> Self:
        return replace(self, incidences=self.incidences[rows])

    def __len__(self) -> int:
        return len(self.incidences)


def look_up(cuts: Floats, table: Floats, times: Floats, interpolate: bool) -> Floats:
    """Read a ``table`` (rows, causes, cuts) at ``times``. It is flat after the last cut."""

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
class DerivedCurves(Curves):
    """A function of other ``curves``, for the same rows."""

    curves: Curves

    @property
    def knots(self) -> Floats:
        return self.curves.knots

    @property
    def is_step(self) -> bool:
        return self.curves.is_step

    @property
    def causes(self) -> Sequence[Cause]:
        return self.curves.causes

    def take(self, rows: Ints) -> Self:
        return replace(self, curves=self.curves.take(rows))

    def __len__(self) -> int:
        return len(self.curves)


@dataclass(frozen=True)
class CombinedCurves(Curves):
    """A function of several ``members``, each for the same rows."""

    members: Sequence[Curves]

    @cached_property
    def knots(self) -> Floats:
        return np.unique(np.concatenate([member.knots for member in self.members]))

    @property
    def is_step(self) -> bool:
        return all(member.is_step for member in self.members)

    def __len__(self) -> int:
        return len(self.members[0])


@dataclass(frozen=True)
class _CauseCurves(DerivedCurves):
    """One minus the incidence at ``position`` on the cause axis."""

    position: int

    @property
    def causes(self) -> Sequence[Cause]:
        return (None,)

    def survival_at(self, times: Floats) -> Floats:
        return np.clip(1 - self.curves.incidence_at(times)[:, self.position], 0, 1)


@dataclass(frozen=True)
class _ConditionalCurves(DerivedCurves):
    """A row that ``curves`` give no chance of reaching ``since`` has its event at once."""

    since: Floats

    @cached_property
    def knots(self) -> Floats:
        return np.union1d(self.curves.knots, self.since)

    @cached_property
    def _reached(self) -> Floats:
        return np.maximum(self.curves.survival_at(self.since[:, None]), _TINY)

    def survival_at(self, times: Floats) -> Floats:
        survival = np.minimum(self.curves.survival_at(times) / self._reached, 1)
        return np.where(times > self.since[:, None], survival, 1)

    def incidence_at(self, times: Floats) -> Floats:
        if len(self.causes) == 1:
            return super().incidence_at(times)
        shifted = self.curves.shifted_incidence_at
        # As shares of the fall in survival, which stays precise where little survival is left.
        gained = np.maximum(shifted(times) - shifted(self.since[:, None]), _TINY)
        return gained / gained.sum(axis=1, keepdims=True) * (1 - self.survival_at(times))[:, None]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.curves.take(rows), self.since[rows])
