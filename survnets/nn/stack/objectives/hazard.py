"""The likelihood of a piecewise constant hazard, and its gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from survnets.nn.heads.hazard import HazardHead
from survnets.nn.losses.piecewise_hazard import LARGEST_LOG_HAZARD, Spans, exposure_in
from survnets.nn.stack.objectives.base import Objective, excess, shared_product


class _Rows(NamedTuple):
    """Each is (..., member, cause, bin, row), with a length of 1 where it does not vary.

    Attributes:
        exposure: The share of each bin that the row spent at risk, over the number of rows.
        minus_weight: Minus 1 over the number of rows for an event, and else 0.
        minus_gap: Minus the ``gap`` of an event, and else any negative number.
    """

    exposure: Tensor
    minus_weight: Tensor
    minus_gap: Tensor
    event_bin: Tensor
    cause_index: Tensor


class _Forward(NamedTuple):
    """``expected`` is hazard times exposure. The last three are those of the event's bin."""

    loss: Tensor
    log_hazard: Tensor
    expected: Tensor
    cause_shares: Tensor | None
    log_survival: Tensor
    chance: Tensor


class HazardObjective(Objective):
    """That of a ``HazardHead``."""

    head: HazardHead

    def prepare(self, targets: Sequence[Tensor]) -> Sequence[Tensor]:
        rows = Spans(*(target[..., None, None, :] for target in targets))
        bins = torch.arange(len(self.head.basis), device=rows.gap.device).to(rows.gap)[:, None]
        n_rows, is_event = rows.gap.shape[-1], rows.gap > 0
        return _Rows(
            exposure=exposure_in(rows.entry, rows.survived, bins).div_(n_rows),
            minus_weight=is_event.to(rows.gap) / -n_rows,
            minus_gap=torch.where(is_event, -rows.gap, -1),
            event_bin=rows.event_bin,
            cause_index=rows.cause_index,
        )

    def loss(self, output: Tensor, prepared: Sequence[Tensor]) -> Tensor:
        return self._forward(output, _Rows(*prepared)).loss

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        rows = _Rows(*prepared)
        loss, log_hazard, gradient, shares, log_survival, chance = self._forward(output, rows)
        # The chance is 1 - exp(-H), so the slope of its log in log H is H exp(-H) / chance.
        at_event = log_survival.exp().mul_(log_survival).div_(chance).mul_(rows.minus_weight).neg_()
        if shares is not None:
            weight = rows.minus_weight.expand_as(at_event)
            at_event = shares * (at_event - weight)
            at_event.scatter_add_(-3, rows.cause_index.expand_as(weight), weight)
        gradient.scatter_add_(-2, rows.event_bin.expand_as(at_event), at_event)
        bounds = (-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD)  # a clamped hazard has no slope
        gradient = torch.ops.aten.hardtanh_backward(gradient, log_hazard, *bounds)
        [basis] = self.head.constants(output, "basis")
        by_output = shared_product(basis.T, gradient).view_as(output)
        return loss, by_output.div_(excess(loss)[..., None, None])

    def _forward(self, output: Tensor, rows: _Rows) -> _Forward:
        basis, log_baseline = self.head.constants(output, "basis", "log_baseline")
        n_causes = len(log_baseline)
        log_hazard = shared_product(basis, output.unflatten(2, (n_causes, -1)))
        log_hazard += log_baseline[..., None]
        hazard = log_hazard.clamp(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD).exp_()

        in_bin = hazard.gather(-2, rows.event_bin.expand_as(hazard[..., :1, :]))
        total = in_bin.sum(-3, keepdim=True) if n_causes > 1 else in_bin
        log_survival = total * rows.minus_gap
        of_own_cause = chance = log_survival.expm1().neg_()
        shares = None
        if n_causes > 1:
            shares = in_bin / total
            of_own_cause = chance * shares.gather(-3, rows.cause_index.expand_as(chance))
        expected = hazard.mul_(rows.exposure)
        by_row = expected.sum((-3, -2), keepdim=True)
        loss = by_row.addcmul_(of_own_cause.log(), rows.minus_weight).sum((-3, -2, -1))
        return _Forward(loss, log_hazard, expected, shares, log_survival, chance)
