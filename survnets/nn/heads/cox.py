"""DeepSurv's head: a log risk under proportional hazards."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survnets.curves import Curves, ProportionalCurves, competing
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, cause_codes, has
from survnets.stats.baseline import breslow_baseline, pooled_baseline

# Below this, exp() nears the end of float64. Such a row is e^-600 as much at risk as the highest.
_LOWEST_LOG_RISK = -600.0


def cox_loss(log_risk: Tensor, time: Tensor, event: Tensor, entry: Tensor | None = None) -> Tensor:
    """Minus Efron's partial log likelihood for each event, along the last axis; 0 without events.

    Rows may come in any order. ``time``, ``event`` and ``entry`` broadcast against ``log_risk``.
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
    if entry is not None:
        minus_entry, by_entry = torch.sort(-entry.gather(-1, order))
        n_waiting = torch.searchsorted(minus_entry, minus_time, right=True).expand_as(risk)
        waiting = functional.pad(risk.gather(-1, by_entry.expand_as(risk)).cumsum(-1), (1, 0))
        # Rounding could leave less than a row's own part, when far higher risks are waiting.
        at_risk = torch.maximum(at_risk - waiting.gather(-1, n_waiting), (1 - gone) * risk)
    return ((at_risk.log() - log_risk) * (event / event.sum(-1, keepdim=True).clamp(min=1))).sum(-1)


class CoxHead(Head, saved_as="cox_head"):
    """A log risk for each cause.

    Attributes:
        times, log_baselines: For each cause, its event times and the log baseline cumulative
            hazard at them, once fitted.
        pools_ties: Whether that baseline follows Efron's rule over all causes, and not Breslow's.
    """

    times: list[Floats] = field(default_factory=lambda: [np.empty(0)])
    log_baselines: list[Floats] = field(default_factory=lambda: [np.empty(0)])
    pools_ties: bool = False

    @classmethod
    def unfitted(cls, n_causes: int, pools_ties: bool = False) -> Self:
        return cls([np.empty(0)] * n_causes, [np.empty(0)] * n_causes, pools_ties)

    def start(self) -> Floats:
        return np.zeros(len(self.times))

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        # Ranks, because float32 would tie times that differ.
        times = [y["time"], y["entry"]] if has(y, "entry") else [y["time"]]
        time, *entry = np.unique(times, return_inverse=True)[1].reshape(len(times), -1)
        return time, cause_codes(y), *entry

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        """The mean over the events of all causes."""
        shape = output.shape[1:]
        time, cause, *entry = (target[:, None].expand(shape).contiguous() for target in targets)
        event = cause == torch.arange(1, shape[1] + 1, device=output.device)[:, None]
        share = event.sum(-1).double() / event.sum((-2, -1)).clamp(min=1)[:, None]
        return (cox_loss(output, time, event, *entry) * share).sum(-1)

    def fitted(self, output: Floats, y: Outcome) -> Self:
        baseline = pooled_baseline if self.pools_ties else breslow_baseline
        fits = [baseline(y, log_risk, cause) for cause, log_risk in enumerate(output, 1)]
        times, log_baselines = zip(*fits, strict=True)
        return replace(self, times=list(times), log_baselines=list(log_baselines))

    def curves(self, output: Floats) -> Curves:
        causes = zip(self.times, self.log_baselines, output, strict=True)
        return competing([ProportionalCurves(*cause) for cause in causes])
