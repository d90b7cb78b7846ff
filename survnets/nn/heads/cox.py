"""DeepSurv's head: a log risk under proportional hazards."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.nn.heads.base import Head, require_supported
from survnets.nn.losses.cox import cox_targets, partial_likelihood_loss
from survnets.outcome import Floats, Outcome, causes_of
from survnets.stats.baseline import breslow_baseline, pooled_baseline


class CoxHead(Head, saved_as="cox_head"):
    """A log risk for each cause, trained by ``cox_loss`` with Efron's ties.

    ``CoxHead()`` serves one kind of event, and ``CoxHead.of(y)`` any outcome. Curves need a
    baseline hazard, so call ``fitted`` after training.

    Attributes:
        times, log_baselines: For each cause, its event times and the log baseline cumulative
            hazard at them, once fitted.
        pools_ties: Whether that baseline follows Efron's rule over all causes, and not Breslow's.
    """

    times: list[Floats] = field(default_factory=lambda: [np.empty(0)])
    log_baselines: list[Floats] = field(default_factory=lambda: [np.empty(0)])
    pools_ties: bool = False

    @classmethod
    def of(cls, y: Outcome, pools_ties: bool = False) -> Self:
        """A head with an output for each cause of ``y``.

        Args:
            y: The training outcomes, with any delayed entry and competing causes.
            pools_ties: Whether the baseline follows Efron's rule, which suits coarse times.
        """
        n_causes = len(causes_of(y))
        return cls([np.empty(0)] * n_causes, [np.empty(0)] * n_causes, pools_ties)

    def start(self) -> Floats:
        return np.zeros(len(self.times))

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        require_supported(self, y, ("entry", "cause"), len(self.times))
        return cox_targets(y)

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        """The mean over the events of all causes."""
        shape = output.shape[1:]
        time, cause, *entry = (target[:, None].expand(shape).contiguous() for target in targets)
        event = cause == torch.arange(1, shape[1] + 1, device=output.device)[:, None]
        share = event.sum(-1).double() / event.sum((-2, -1)).clamp(min=1)[:, None]
        return (partial_likelihood_loss(output, time, event, *entry) * share).sum(-1)

    def fitted(self, output: Floats, y: Outcome) -> Self:
        baseline = pooled_baseline if self.pools_ties else breslow_baseline
        fits = [baseline(y, log_risk, cause) for cause, log_risk in enumerate(output, 1)]
        times, log_baselines = zip(*fits, strict=True)
        return replace(self, times=list(times), log_baselines=list(log_baselines))

    def curves(self, output: Floats) -> Curves:
        causes = zip(self.times, self.log_baselines, output, strict=True)
        return competing([ProportionalCurves(*cause) for cause in causes])
