"""A binned head for times that are coarse, such as whole years or yearly visits."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from torch import Tensor

from survnets.curves import CountedCurves, Curves, step_values
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, RiskSets, has


class CoarseHead(Head, saved_as="coarse_head"):
    """``inner`` on a clock that counts events, which reads ``counts`` at the event ``times``.

    A time with many events lasts long on that clock, so it takes its share of a bin's hazard. A
    smooth curve would spread a jump over the time before it, and could not jump at 0.
    """

    inner: Head
    times: Floats
    counts: Floats

    @classmethod
    def around(cls, make_head: Callable[[Outcome], Head], y: Outcome) -> Self:
        """Around the head that ``make_head`` makes of the outcome on that clock."""
        sets = RiskSets.of(y)
        counts = np.cumsum(sets.events())
        return cls(make_head(_counted(y, sets.times, counts)), sets.times, counts)

    @property
    def n_branches(self) -> int:
        return self.inner.n_branches

    def start(self) -> Floats:
        return self.inner.start()

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        return self.inner.targets(_counted(y, self.times, self.counts))

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        return self.inner.loss(output, targets, settings)

    def curves(self, output: Floats) -> Curves:
        return CountedCurves(self.inner.curves(output), self.times, self.counts)


def _counted(y: Outcome, times: Floats, counts: Floats) -> Outcome:
    y = y.copy()
    for name in ("time", "entry") if has(y, "entry") else ("time",):
        y[name] = step_values(times, counts, y[name], 0)
    return y
