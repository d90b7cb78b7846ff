"""DeepHit's head: a probability for each cause and time bin, and one for outliving the bins."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.nn.heads.binned import BinnedHead
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import ALPHA, SIGMA, weighted_loss
from survnets.outcome import Floats


class DeepHitHead(BinnedHead, saved_as="deephit_head"):
    """A probability for each cause and time bin, trained by ``deephit_loss``.

    Make it with ``DeepHitHead.of(y)``. Each cause's branch puts out a logit for each bin, and a
    part of the one for outliving them.
    """

    loss_settings: ClassVar[Mapping[str, float]] = {"alpha": ALPHA, "sigma": SIGMA}

    @property
    def n_branches(self) -> int:
        return self.n_causes

    def start(self) -> Floats:
        return np.log(self._positive_start_mass()).ravel()

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        alpha, sigma = settings["alpha"], settings["sigma"]
        return weighted_loss(self.logits(output), Binned(*targets), alpha, sigma, self.n_causes)

    def curves(self, output: Floats) -> Curves:
        return self._curves_of(self.logits(torch.tensor(output)).softmax(0)[:-1])

    def logits(self, output: Tensor) -> Tensor:
        """(..., causes x bins + 1, row), of which the last is that of outliving the bins."""
        if self.n_branches == 1:  # spares a copy in every step
            return output
        branches = output.unflatten(-2, (self.n_branches, -1))
        return torch.cat(
            [branches[..., :-1, :].flatten(-3, -2), branches[..., -1:, :].mean(-3)], -2
        )
