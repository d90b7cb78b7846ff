"""The stack's layers as ordinary modules, for one network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from survnets.nn.stack.network import Activation, skip_scale


def hidden_layers(
    d_in: int, d_hidden: Sequence[int], activation: Activation, batch_norm: bool, dropout: float
) -> nn.Sequential:
    """Each layer is linear, activation, optional batch normalisation, dropout."""
    layers: list[nn.Module] = []
    for d_from, d_to in pairwise([d_in, *d_hidden]):
        linear = nn.Linear(d_from, d_to)
        nn.init.kaiming_uniform_(linear.weight, nonlinearity="relu")
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU() if activation == "relu" else nn.SiLU()]
        if batch_norm:
            layers.append(nn.BatchNorm1d(d_to))
        layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers)


class OutputLayer(nn.Module):
    """The linear layer before a head. It starts at 0, and so at the fit without features.

    Args:
        d_hidden: Its inputs, of which each of ``n_branches`` parts of the outputs reads its own.
        d_skip: Further inputs after those, which all outputs read.
        d_out: The head's outputs.
        n_branches: As in ``Head``.
    """

    def __init__(self, d_hidden: int, d_skip: int, d_out: int, n_branches: int = 1) -> None:
        super().__init__()
        self.d_hidden, self.n_branches = d_hidden, n_branches
        self.weight = nn.Parameter(torch.zeros(d_out, d_hidden // n_branches))
        self.bias = nn.Parameter(torch.zeros(d_out))
        self.skip = nn.Parameter(torch.zeros(d_out, d_skip)) if d_skip else None

    def forward(self, embedding: Tensor) -> Tensor:
        hidden, features = embedding[:, : self.d_hidden], embedding[:, self.d_hidden :]
        weight = self.weight
        if self.n_branches > 1:
            weight = torch.block_diag(*weight.chunk(self.n_branches))
        outputs = nn.functional.linear(hidden, weight, self.bias)
        if self.skip is not None:
            outputs = outputs + skip_scale(features.shape[1]) * features @ self.skip.T
        return outputs
