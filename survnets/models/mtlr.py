"""Neural multi-task logistic regression (Yu et al. 2011; Fotso 2018)."""

from survnets.models.binned_network import BinnedNetwork, binned_spaces
from survnets.nn.heads.base import Head
from survnets.nn.heads.mtlr import MTLRHead
from survnets.outcome import Outcome


class MTLR(BinnedNetwork, saved_as="mtlr"):
    """A network's log ratio of each time bin's probability to that of the next.

    Curves are linear within a bin. It takes the settings of ``NeuralModel``, and these.

    Args:
        n_bins: The number of bins up to the last event.
        spacing: Whether bins hold equally many events (``quantile``) or are of ``equal`` width.
    """

    outcome_fields = MTLRHead.outcome_fields
    search_grid, search_space = binned_spaces(n_bins=[8, 20])

    def _head(self, y: Outcome) -> Head:
        return MTLRHead.of(y, self.n_bins, self.spacing)
