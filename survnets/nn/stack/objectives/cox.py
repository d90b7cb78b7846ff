"""Cox's partial likelihood with Efron's ties, and its gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from survnets.nn.losses.cox import LOWEST_LOG_RISK
from survnets.nn.stack.objectives.base import Objective


class _RiskSets(NamedTuple):
    """Each is (..., member, cause, row), or has two entries for each row, as (..., 2 x rows).

    Risks are summed in an ``order`` from the last time to the first, with a time's events after its
    censored rows. Efron's sum for a tied event then lies between two of those running sums: the one
    that ends before the tied events, and the one that ends after them.

    Attributes:
        ends, shares: Where those two sums end, and the share that each has in the row's.
        places_from_last, ends_from_last: Places in the reverse order.
        minus_weight: Minus the row's weight in the loss, which is 0 unless it is an event.
        weighted_shares: The shares times that weight.
    """

    order: Tensor
    ends: Tensor
    shares: Tensor
    places_from_last: Tensor
    ends_from_last: Tensor
    minus_weight: Tensor
    weighted_shares: Tensor


class CoxObjective(Objective):
    """That of a ``CoxHead``, without delayed entry. Its loss never reaches ``LARGEST_LOSS``."""

    def prepare(self, targets: Sequence[Tensor]) -> Sequence[Tensor]:
        time, cause = (target.unsqueeze(-2) for target in targets)
        event = cause == torch.arange(1, len(self.head.start()) + 1, device=cause.device)[:, None]
        key, order = torch.add(event, time, alpha=-2).sort(stable=True)
        counting = torch.arange(key.shape[-1], device=key.device).expand_as(order)
        places = torch.empty_like(order).scatter_(-1, order, counting)
        first = torch.searchsorted(key, key).gather(-1, places)
        beyond = torch.searchsorted(key, key, right=True).gather(-1, places)
        gone = (places - first).double() / (beyond - first)
        ends = (torch.cat([first, beyond], -1) - 1).clamp_(min=0)
        shares = torch.stack([gone * (first > 0), 1 - gone], -2)
        weight = event / event.sum((-2, -1), keepdim=True, dtype=torch.float64).clamp_(min=1)
        last = key.shape[-1] - 1
        return _RiskSets(
            order=order,
            ends=ends,
            shares=shares,
            places_from_last=last - places,
            ends_from_last=last - ends,
            minus_weight=-weight,
            weighted_shares=shares * weight.unsqueeze(-2),
        )

    def loss(self, output: Tensor, prepared: Sequence[Tensor]) -> Tensor:
        return _forward(output, _RiskSets(*prepared))[0]

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        sets = _RiskSets(*prepared)
        loss, risk, at_risk = _forward(output, sets)
        by_sums = (sets.weighted_shares / at_risk.unsqueeze(-2)).flatten(-2)
        ends = sets.ends_from_last.expand_as(by_sums)
        # A risk is part of every running sum that ends at its place or later.
        from_last = torch.zeros_like(risk).scatter_add_(-1, ends, by_sums).cumsum_(-1)
        by_risk = _taken(from_last, sets.places_from_last)
        return loss, torch.addcmul(sets.minus_weight, risk, by_risk, out=torch.empty_like(output))


def _forward(output: Tensor, sets: _RiskSets) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, each row's risk, and the sum of the risks that it is compared with."""
    log_risk = output.log_softmax(-1, dtype=torch.float64).clamp_(min=LOWEST_LOG_RISK)
    risk = log_risk.exp()
    sums = _taken(_taken(risk, sets.order).cumsum_(-1), sets.ends)
    at_risk = sums.unflatten(-1, (2, -1)).mul_(sets.shares).sum(-2)
    return log_risk.sub_(at_risk.log()).mul_(sets.minus_weight).sum((-2, -1)), risk, at_risk


def _taken(values: Tensor, places: Tensor) -> Tensor:
    """The same ``places`` along the rows, for every setting."""
    return values.gather(-1, places.expand(len(values), *places.shape))
