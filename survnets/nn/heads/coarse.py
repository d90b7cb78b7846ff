"""A binned head for times that are coarse, such as whole years or yearly visits."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from torch import Tensor

from survnets.curves import CountedCurves, Curves
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, event_times, has, is_coarse


class CoarseHead(Head):
    """``inner`` on a clock that counts the event ``times`` passed, so its curves step at those."""

    inner: Head
    times: Floats

    @property
    def n_branches(self) -> int:
        return self.inner.n_branches

    def start(self) -> Floats:
        return self.inner.start()

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        return self.inner.targets(_counted(y, self.times))

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        return self.inner.loss(output, targets, settings)

    def curves(self, output: Floats) -> Curves:
        return CountedCurves(self.inner.curves(output), self.times)


def stepped_if_coarse(make: Callable[[Outcome], Head], y: Outcome) -> Head:
    """A smooth curve would spread a jump over the time before it, and could not jump at 0."""
    if not is_coarse(y):
        return make(y)
    times = event_times(y)
    return CoarseHead(make(_counted(y, times)), times)


def _counted(y: Outcome, times: Floats) -> Outcome:
    y = y.copy()
    for name in ("time", "entry") if has(y, "entry") else ("time",):
        y[name] = np.searchsorted(times, y[name], side="right")
    return y
