"""One setting's trained members. They predict on the CPU, in float64, wherever they trained."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import torch

from survnets.curves import Curves
from survnets.nn.heads.base import Head
from survnets.nn.network import Network
from survnets.outcome import Bools, Floats, Outcome
from survnets.records import Record

_ROWS_AT_A_TIME = 8192


class Ensemble(Record):
    """``weights``, ``moments`` and ``heads`` have one entry for each member."""

    network: Network
    weights: Floats
    moments: Floats
    heads: list[Head]

    def outputs(self, x: Floats) -> Iterator[Floats]:
        """Each member's (d_out, rows)."""
        for weights, moments, head in zip(self.weights, self.moments, self.heads, strict=True):
            state = [
                torch.tensor(part, dtype=torch.float64)[None, None] for part in (weights, moments)
            ]
            output = np.empty((self.network.d_out, len(x)))
            for start in range(0, len(x), _ROWS_AT_A_TIME):
                rows = slice(start, start + _ROWS_AT_A_TIME)
                output[:, rows] = self.network(state[0], state[1], torch.tensor(x[rows].T))[0, 0]
            output += head.start()[:, None]
            yield output

    def member_curves(self, x: Floats) -> list[Curves]:
        return [head.curves(out) for head, out in zip(self.heads, self.outputs(x), strict=True)]

    def with_fitted_heads(self, x: Floats, y: Outcome, trained_on: Bools) -> Self:
        members = zip(self.heads, self.outputs(x), trained_on, strict=True)
        return replace(
            self, heads=[head.fitted(out[:, rows], y[rows]) for head, out, rows in members]
        )
