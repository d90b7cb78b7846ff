"""A network with a piecewise constant hazard."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import PositiveFloat

from survnets.models.network_settings import EmbeddingPieces
from survnets.models.neural import NeuralModel
from survnets.models.sizes import Bins, Count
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
    embedding_pieces: EmbeddingPieces = "auto"
    linear_skip: bool = True

    outcome_fields = ("entry", "cause")
    table_defaults: ClassVar[Mapping[str, Any]] = {
        **NeuralModel.table_defaults,
        "hidden_layer_sizes": (64,),
        "learning_rate": 0.004,
        "inner_folds": 10,
    }

    def _head(self, y: Outcome) -> Head:
        return HazardHead.of(y, self.n_bins, self.n_time_terms, self.time_damping)

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return CoarseHead.around(self._head, y)
