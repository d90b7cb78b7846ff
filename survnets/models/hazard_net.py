from collections.abc import Sequence

from pydantic import PositiveFloat, PositiveInt

from survnets.models.neural import EmbeddingPieces, NeuralModel
from survnets.nn.heads.base import Head
from survnets.nn.heads.coarse import stepped_if_coarse
from survnets.nn.heads.hazard import HazardHead
from survnets.outcome import Outcome


class HazardNet(NeuralModel):
    """A hazard that is constant within each of ``n_bins`` bins of equally many events.

    Effects follow a polynomial in time with ``n_time_terms`` terms, each ``time_damping`` times as
    free as the one before. One term gives proportional hazards. Each competing cause has a hazard
    of its own.
    """

    n_bins: PositiveInt = 16
    n_time_terms: PositiveInt = 3
    time_damping: PositiveFloat = 0.6
    hidden_layer_sizes: Sequence[PositiveInt] = (64,)
    embedding_pieces: EmbeddingPieces = "auto"
    linear_skip: bool = True
    learning_rate: PositiveFloat = 0.004
    inner_folds: PositiveInt = 10

    outcome_fields = ("entry", "cause")

    def _head(self, y: Outcome) -> Head:
        shape = (self.n_bins, self.n_time_terms, self.time_damping)
        return stepped_if_coarse(lambda own: HazardHead.of(own, *shape), y)
