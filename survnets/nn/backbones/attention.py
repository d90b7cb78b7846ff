"""Gated attention over a bag of instances (Ilse, Tomczak and Welling 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from survnets.nn.backbones.scaling import Standardise

_MOST_SAMPLED_INSTANCES = 500
_DROPOUT = 0.3


class GatedAttention(nn.Module):
    """Each instance passes one layer, and the bag is their mean, weighted by a learnt attention.

    Args:
        d_in: The width of an instance.
        width: The number of outputs.
    """

    def __init__(self, d_in: int, width: int = 64) -> None:
        super().__init__()
        self.standardise = Standardise(d_in, dim=-1)
        self.embed = nn.Sequential(nn.Linear(d_in, width), nn.ReLU())
        self.gates = nn.Linear(width, width)  # half for the tanh, and half for the sigmoid
        self.score = nn.Linear(width // 2, 1)
        self.dropout = nn.Dropout(_DROPOUT)

    def learn_scale(self, bags: Sequence[Tensor]) -> None:
        """Learn the mean and SD of each feature from some training bags."""
        sample = [bag[:: len(bag) // _MOST_SAMPLED_INSTANCES + 1] for bag in bags]
        self.standardise.learn(sample, are_alike=True)

    def forward(self, instances: Tensor, mask: Tensor) -> Tensor:
        """Pool ``instances`` (rows, instances, d_in), where ``mask`` is False for padding."""
        hidden, weights = self._attend(instances, mask)
        return self.dropout((weights[:, None] @ hidden)[:, 0])

    def attention(self, instances: Tensor, mask: Tensor) -> Tensor:
        """Each instance's weight, as (rows, instances). A bag's weights sum to 1."""
        return self._attend(instances, mask)[1]

    def _attend(self, instances: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.embed(self.standardise(instances))
        values, gates = self.gates(hidden).chunk(2, dim=-1)
        scores = self.score(values.tanh() * gates.sigmoid())[..., 0]
        return hidden, scores.masked_fill(~mask, -torch.inf).softmax(1)
