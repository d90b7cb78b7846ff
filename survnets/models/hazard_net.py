"""A network with a piecewise constant hazard."""

from pydantic import PositiveFloat

from survnets.models.neural import EmbeddingPieces, NeuralModel
from survnets.models.sizes import Bins, Count, Layers
from survnets.nn.heads.base import Head
from survnets.nn.heads.coarse import CoarseHead
from survnets.nn.heads.hazard import HazardHead
from survnets.outcome import Outcome


class HazardNet(NeuralModel, saved_as="hazard_net"):
    """A network's hazard for each time bin and cause, with effects that change over time.

    It takes the settings of ``NeuralModel``, some with defaults of its own, and these.

    Args:
        n_bins: The number of bins, which hold equally many events.
        n_time_terms: Effects follow a polynomial in time with this many terms. One term gives
            proportional hazards.
        time_damping: How free each term is, against the one before.
    """

    n_bins: Bins = 16
    n_time_terms: Count = 3
    time_damping: PositiveFloat = 0.6
    hidden_layer_sizes: Layers = (64,)
    embedding_pieces: EmbeddingPieces = "auto"
    linear_skip: bool = True
    learning_rate: PositiveFloat = 0.004
    inner_folds: Count = 10

    outcome_fields = ("entry", "cause")

    def _head(self, y: Outcome) -> Head:
        return HazardHead.of(y, self.n_bins, self.n_time_terms, self.time_damping)

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return CoarseHead.around(self._head, y)
