"""Curves that are evaluated once, however many scores read them at the same times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from survnets.curves.base import DerivedCurves
from survnets.outcome import Cause, Floats, Ints

_MOST_CELLS = 2**24


@dataclass(frozen=True)
class RememberedCurves(DerivedCurves):
    """The same curves, which keep their ``values`` at times that were asked for before."""

    values: dict[tuple[str, bytes], Floats] = field(default_factory=dict)

    @property
    def causes(self) -> Sequence[Cause]:
        return self.curves.causes

    def quantile(self, share: float) -> Floats:
        return self.curves.quantile(share)

    def survival_at(self, times: Floats) -> Floats:
        return self._recalled(self.curves.survival_at, times)

    def incidence_at(self, times: Floats) -> Floats:
        return self._recalled(self.curves.incidence_at, times)

    def shifted_incidence_at(self, times: Floats) -> Floats:
        return self._recalled(self.curves.shifted_incidence_at, times)

    def _recalled(self, evaluate: Callable[[Floats], Floats], times: Floats) -> Floats:
        key = (f"{evaluate.__name__}{times.shape}", times.tobytes())
        if key in self.values:
            return self.values[key]
        found = evaluate(times)
        if found.size + sum(kept.size for kept in self.values.values()) <= _MOST_CELLS:
            found.flags.writeable = False
            self.values[key] = found
        return found

    def take(self, rows: Ints) -> Self:
        return type(self)(self.curves.take(rows))
