"""The head of a discrete hazard."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survnets.curves import Curves
from survnets.nn.heads.base import require_supported
from survnets.nn.heads.binned import BinnedHead
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.logistic_hazard import discrete_hazard_loss, discrete_hazard_targets
from survnets.outcome import Floats, Outcome


class LogisticHazardHead(BinnedHead, saved_as="logistic_hazard_head"):
    """For each cause and bin, the log odds against outliving it: see ``logistic_hazard_loss``.

    Make it with ``LogisticHazardHead.of(y)``. It takes delayed entry and competing causes.
    """

    outcome_fields: ClassVar[tuple[str, ...]] = ("entry", "cause")

    def start(self) -> Floats:
        mass = self._positive_start_mass()
        in_bins, outliving = mass[:, :-1], mass[0, -1]
        of_any_cause = in_bins.sum(axis=0)
        later = outliving + of_any_cause.sum() - of_any_cause.cumsum()
        return np.log(in_bins / later).ravel()

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        require_supported(self, y, self.outcome_fields, self.n_causes)
        return discrete_hazard_targets(self.cuts, y)

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        return discrete_hazard_loss(self._by_cause(output), Binned(*targets[:3]), *targets[3:])

    def curves(self, output: Floats) -> Curves:
        logits = self._by_cause(torch.tensor(output))
        log_survival = functional.logsigmoid(-logits.logsumexp(0)).cumsum(0)
        # An event in a bin is as likely as outliving that bin, times the odds.
        return self._curves_of((log_survival + logits).exp().flatten(0, 1))
