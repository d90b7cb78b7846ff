"""What the networks that put out a number for each time bin share."""

from survnets.models.neural import NeuralModel
from survnets.models.sizes import Bins
from survnets.models.space import Space
from survnets.nn.heads.base import Head
from survnets.nn.heads.binned import Spacing
from survnets.nn.heads.coarse import CoarseHead
from survnets.outcome import Outcome


class BinnedNetwork(NeuralModel):
    """A network whose head has ``n_bins`` bins of time, at the given ``spacing``."""

    n_bins: Bins = 10
    spacing: Spacing = "quantile"

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return CoarseHead.around(self._head, y) if self.spacing == "quantile" else self._head(y)


def binned_spaces(n_bins: list[int]) -> tuple[Space, Space]:
    """The ``search_grid`` and the ``search_space`` of a network that tries these ``n_bins``."""
    grid = {name: NeuralModel.search_grid[name] for name in NeuralModel.stackable}
    space = {**NeuralModel.search_space, "hidden_layer_sizes": [(32,), (64, 64)]}
    return {**grid, "n_bins": n_bins}, {**space, "n_bins": n_bins}
