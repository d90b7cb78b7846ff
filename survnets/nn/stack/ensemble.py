"""One setting's trained members. They predict on the CPU, in float64, wherever they trained."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch

from survnets.curves import Curves
from survnets.nn.heads.base import Head
from survnets.nn.stack.network import Network
from survnets.outcome import Bools, Floats, Outcome
from survnets.records import Record

_ROWS_AT_A_TIME = 2048


class Ensemble(Record, saved_as="ensemble"):
    """``weights``, ``moments`` and ``heads`` have one entry for each member."""

    network: Network
    weights: Floats
    moments: Floats
    heads: list[Head]

    def outputs(self, x: Floats) -> Floats:
        """Run every member on the rows of ``x``, which gives (member, d_out, rows)."""
        weights = torch.tensor(self.weights[None]).double()
        moments = torch.tensor(self.moments[None]).double()
        outputs = np.empty((len(self.heads), self.network.d_out, len(x)))
        for start in range(0, len(x), _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            inputs = torch.tensor(x[rows].T).double()
            outputs[..., rows] = self.network(weights, moments, inputs)[0].numpy()
        outputs += self.heads[0].start()[:, None]
        return outputs

    def member_curves(self, outputs: Floats) -> list[Curves]:
        """Each member's curves, from its ``outputs``."""
        return [head.curves(output) for head, output in zip(self.heads, outputs, strict=True)]

    def with_fitted_heads(self, outputs: Floats, y: Outcome, trained_on: Bools) -> Self:
        """The ensemble in which each head has learnt from the rows that its member trained on."""
        members = zip(self.heads, outputs, trained_on, strict=True)
        heads = [head.fitted(output[:, rows], y[rows]) for head, output, rows in members]
        return replace(self, heads=heads)
