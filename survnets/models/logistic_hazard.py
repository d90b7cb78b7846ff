"""A network with a discrete hazard (Gensheimer and Narasimhan 2019)."""

from survnets.models.binned_network import BinnedNetwork, binned_spaces
from survnets.nn.heads.base import Head
from survnets.nn.heads.logistic_hazard import LogisticHazardHead
from survnets.outcome import Outcome


class LogisticHazard(BinnedNetwork, saved_as="logistic_hazard"):
    """A network's probability of the event in each time bin, given survival until that bin.

    Curves are linear within a bin. It takes the settings of ``NeuralModel``, and these.

    Args:
        n_bins: The number of bins up to the last event. Each learns from its own events, so many
            bins need many events.
        spacing: Whether bins hold equally many events (``quantile``) or are of ``equal`` width.
    """

    outcome_fields = LogisticHazardHead.outcome_fields
    search_grid, search_space = binned_spaces(n_bins=[6, 12])

    def _head(self, y: Outcome) -> Head:
        return LogisticHazardHead.of(y, self.n_bins, self.spacing)
