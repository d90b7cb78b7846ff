"""DeepSurv's head: a log risk under proportional hazards."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves, ProportionalCurves
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome
from survnets.stats.partial_likelihood import breslow_baseline

# Below this, exp() nears the end of float64. Such a row is e^-600 as much at risk as the highest.
_LOWEST_LOG_RISK = -600.0


def cox_loss(log_risk: Tensor, time: Tensor, event: Tensor) -> Tensor:
    """Minus Efron's partial log likelihood for each event, along the last axis; 0 without events.

    Rows may come in any order. ``time`` and ``event`` broadcast against ``log_risk``.
    """
    minus_time, order = torch.sort(-time)
    event = event.gather(-1, order).double()
    first = torch.searchsorted(minus_time, minus_time)
    last = torch.searchsorted(minus_time, minus_time, right=True) - 1
    before = event.cumsum(-1) - event
    tied_before = before - before.gather(-1, first)
    n_tied = (tied_before + event).gather(-1, last)
    gone = event * tied_before / n_tied.clamp(min=1)

    # A shifted sum in float64 is as safe as logcumsumexp here, and several times quicker.
    log_risk = log_risk.gather(-1, order.expand_as(log_risk)).double()
    log_risk = (log_risk - log_risk.detach().amax(-1, keepdim=True)).clamp(min=_LOWEST_LOG_RISK)
    risk, last = log_risk.exp(), last.expand_as(log_risk)
    tied_risk = torch.zeros_like(risk).scatter_add(-1, last, risk * event)
    at_risk = risk.cumsum(-1).gather(-1, last) - gone * tied_risk.gather(-1, last)
    return ((at_risk.log() - log_risk) * (event / event.sum(-1, keepdim=True).clamp(min=1))).sum(-1)


class CoxHead(Head):
    """``log_baseline`` is Breslow's log cumulative hazard at ``times``, once fitted."""

    times: Floats
    log_baseline: Floats

    @classmethod
    def unfitted(cls) -> Self:
        return cls(np.empty(0), np.empty(0))

    def start(self) -> Floats:
        return np.zeros(1)

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        # Ranks, because float32 would tie times that differ.
        return np.unique(y["time"], return_inverse=True)[1], y["event"]

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        return cox_loss(output.squeeze(2), *targets)

    def fitted(self, output: Floats, y: Outcome) -> Self:
        return type(self)(*breslow_baseline(y, output[0]))

    def curves(self, output: Floats) -> Curves:
        return ProportionalCurves(self.times, self.log_baseline, output[0])
