"""DeepHit (Lee et al. 2018)."""

from typing import ClassVar

from pydantic import PositiveFloat

from survnets.models.binned_network import BinnedNetwork
from survnets.models.neural import NeuralModel
from survnets.models.space import Range, Space
from survnets.nn.heads.base import Head
from survnets.nn.heads.deephit import DeepHitHead
from survnets.outcome import Outcome
from survnets.settings import Share


class DeepHit(BinnedNetwork, saved_as="deephit"):
    """A network's probability for each time bin, with curves that are linear within a bin.

    With competing risks, each cause has its own copy of the last hidden layer. It takes the
    settings of ``NeuralModel``, and these.

    Args:
        alpha: The loss is ``alpha * likelihood + (1 - alpha) * ranking``, as in pycox.
        sigma: The difference in probability that the ranking term takes for large.
        n_bins: The number of bins up to the last event. A crowded ``quantile`` bin is split.
        spacing: Whether bins hold equally many events (``quantile``) or are of ``equal`` width.
    """

    alpha: Share = 0.2
    sigma: PositiveFloat = 0.5

    outcome_fields = ("cause",)
    stackable = (*NeuralModel.stackable, "alpha", "sigma")
    search_grid: ClassVar[Space] = {
        "dropout": [0.1, 0.4],
        "weight_decay": [0.3, 2.0],
        "alpha": [0.1, 0.5],
        "sigma": [0.2, 1.0],
        "n_bins": [8, 20],
    }
    search_space: ClassVar[Space] = {
        **NeuralModel.search_space,
        "hidden_layer_sizes": [(32,), (64, 64)],
        "alpha": Range(0.1, 1),
        "sigma": Range(0.1, 1, log=True),
        "n_bins": [8, 20],
    }

    def _head(self, y: Outcome) -> Head:
        return DeepHitHead.of(y, self.n_bins, self.spacing)
