"""Reading visits in order, as in Dynamic-DeepHit (Lee, Yoon and van der Schaar 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from survnets.nn.backbones.scaling import Standardise

_DROPOUT = 0.2


class Recurrent(nn.Module):
    """A GRU over the visits. It gives its last state, and a mean of all by a learnt attention.

    Args:
        d_in: The width of a visit.
        width: That of the state. There are twice as many outputs.
    """

    def __init__(self, d_in: int, width: int = 16) -> None:
        super().__init__()
        self.gru = nn.GRU(d_in, width, batch_first=True)
        self.score = nn.Linear(width, 1)
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, visits: Tensor, mask: Tensor) -> Tensor:
        """Read ``visits`` (rows, visits, d_in), where ``mask`` is False for padding at the end."""
        states = self.gru(visits)[0]
        last = states[torch.arange(len(states)), mask.sum(1) - 1]
        weights = self.score(states)[..., 0].masked_fill(~mask, -torch.inf).softmax(1)
        return self.dropout(torch.cat([last, (weights[:, None] @ states)[:, 0]], dim=1))


class StandardisedVisits(nn.Module):
    """Gives any ``reader`` standardised visits, in which a value not yet measured is 0."""

    def __init__(self, reader: nn.Module, d_in: int) -> None:
        super().__init__()
        self.reader, self.standardise = reader, Standardise(d_in, dim=-1)

    def learn_scale(self, sequences: Sequence[Tensor]) -> None:
        """Learn the mean and SD of each feature from some training patients."""
        visits = torch.cat(list(sequences))
        self.standardise.learn([visits.where(~visits.isnan(), visits.nanmean(0)).nan_to_num()])

    def forward(self, visits: Tensor, mask: Tensor) -> Tensor:
        """Pass on ``visits`` (rows, visits, d_in), with 0 wherever ``mask`` is False."""
        return self.reader(self.standardise(visits).nan_to_num() * mask[..., None], mask)
