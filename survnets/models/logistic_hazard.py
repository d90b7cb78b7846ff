"""A network with a discrete hazard (Gensheimer and Narasimhan 2019)."""

from typing import ClassVar

from survnets.models.neural import NeuralModel
from survnets.models.sizes import Bins
from survnets.models.space import Space
from survnets.nn.heads.base import Head
from survnets.nn.heads.binned import Spacing
from survnets.nn.heads.coarse import CoarseHead
from survnets.nn.heads.logistic_hazard import LogisticHazardHead
from survnets.outcome import Outcome


class LogisticHazard(NeuralModel, saved_as="logistic_hazard"):
    """A network's probability of the event in each time bin, given survival until that bin.

    Curves are linear within a bin. It takes the settings of ``NeuralModel``, and these.

    Args:
        n_bins: The number of bins up to the last event. Each learns from its own events, so many
            bins need many events.
        spacing: Whether bins hold equally many events (``quantile``) or are of ``equal`` width.
    """

    n_bins: Bins = 10
    spacing: Spacing = "quantile"

    outcome_fields = LogisticHazardHead.outcome_fields
    search_grid: ClassVar[Space] = {
        "dropout": [0.1, 0.4],
        "learning_rate": [0.002, 0.008],
        "weight_decay": [0.1, 1.0, 4.0],
        "n_bins": [6, 12],
    }
    search_space: ClassVar[Space] = {
        **NeuralModel.search_space,
        "hidden_layer_sizes": [(32,), (64, 64)],
        "n_bins": [6, 12],
    }

    def _head(self, y: Outcome) -> Head:
        return LogisticHazardHead.of(y, self.n_bins, self.spacing)

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return CoarseHead.around(self._head, y) if self.spacing == "quantile" else self._head(y)
