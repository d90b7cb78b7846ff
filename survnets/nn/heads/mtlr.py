"""The head of multi-task logistic regression."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.nn.heads.binned import BinnedHead
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import negative_log_likelihood
from survnets.nn.losses.mtlr import mtlr_mass
from survnets.outcome import Floats


class MTLRHead(BinnedHead, saved_as="mtlr_head"):
    """For each cause and bin, the log of its probability over the next bin's: see ``mtlr_loss``.

    Make it with ``MTLRHead.of(y)``. It takes competing causes.
    """

    def start(self) -> Floats:
        return -np.diff(np.log(self._positive_start_mass())).ravel()

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        mass = mtlr_mass(self._by_cause(output))
        return negative_log_likelihood(mass, Binned(*targets), self.n_causes)

    def curves(self, output: Floats) -> Curves:
        return self._curves_of(mtlr_mass(self._by_cause(torch.tensor(output)))[:-1])
