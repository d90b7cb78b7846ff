"""Curves of which each is the mean of several rows of other curves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survnets.curves.base import DerivedCurves
from survnets.outcome import Floats, Ints


@dataclass(frozen=True)
class PooledCurves(DerivedCurves):
    """Row i pools the next ``counts[i]`` rows of ``curves``, whose ``weights`` sum to 1."""

    counts: Ints
    weights: Floats

    def survival_at(self, times: Floats) -> Floats:
        return np.minimum(self._pooled(self.curves.survival_at, times), 1)

    def incidence_at(self, times: Floats) -> Floats:
        return self._pooled(self.curves.incidence_at, times)

    def shifted_incidence_at(self, times: Floats) -> Floats:
        return self._pooled(self.curves.shifted_incidence_at, times)

    def take(self, rows: Ints) -> Self:
        counts = self.counts[rows]
        shifts = _starts(self.counts)[rows] - _starts(counts)
        parts = np.repeat(shifts, counts) + np.arange(counts.sum())
        return type(self)(self.curves.take(parts), counts, self.weights[parts])

    def __len__(self) -> int:
        return len(self.counts)

    def _pooled(self, evaluate: Callable[[Floats], Floats], times: Floats) -> Floats:
        values = evaluate(times if len(times) == 1 else np.repeat(times, self.counts, axis=0))
        return pooled(values, self.counts, self.weights)


def pooled(values: Floats, counts: Ints, weights: Floats) -> Floats:
    """The weighted sums of runs of ``counts`` rows of ``values``."""
    return np.add.reduceat((values.T * weights).T, _starts(counts))


def _starts(counts: Ints) -> Ints:
    return np.cumsum(counts) - counts
