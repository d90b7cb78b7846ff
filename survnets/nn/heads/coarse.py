"""A binned head for times that are coarse, such as whole years or yearly visits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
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
        """Put a head on that clock, as in ``CoarseHead.around(DeepHitHead.of, y)``.

        Args:
            make_head: Makes a head with bins from an outcome, which it is given on that clock.
            y: The training outcomes.
        """
        sets = RiskSets.of(y)
        counts = np.cumsum(sets.events())
        return cls(make_head(_counted(y, sets.times, counts)), sets.times, counts)

    @property
    def loss_settings(self) -> Mapping[str, float]:  # type: ignore[override]
        return self.inner.loss_settings

    @property
    def needs_fitting(self) -> bool:
        return self.inner.needs_fitting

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

    def fitted(self, output: Floats, y: Outcome) -> Self:
        return replace(self, inner=self.inner.fitted(output, _counted(y, self.times, self.counts)))

    def curves(self, output: Floats) -> Curves:
        return CountedCurves(self.inner.curves(output), self.times, self.counts)


def _counted(y: Outcome, times: Floats, counts: Floats) -> Outcome:
    """``y`` on the clock. An event between its ``times`` counts at the next, where curves step."""
    counted = y.copy()
    # An event after the last of them outlives the clock, and so every bin.
    at_next = np.append(counts, counts[-1] + 1)[np.searchsorted(times, y["time"])]
    counted["time"] = np.where(y["event"], at_next, step_values(times, counts, y["time"], 0))
    if has(y, "entry"):
        counted["entry"] = step_values(times, counts, y["entry"], 0)
    return counted
