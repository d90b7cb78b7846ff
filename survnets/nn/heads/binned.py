"""What the heads share that give a probability to each cause and time bin."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Literal, Self, get_args

import numpy as np
from torch import Tensor

from survnets.curves import Curves, StepCurves, TabulatedCurves
from survnets.errors import SurvnetsError, unknown
from survnets.nn.heads.base import Head, require_supported
from survnets.nn.losses.bins import binned_targets
from survnets.outcome import Floats, Outcome, require_events, require_fields

Spacing = Literal["quantile", "equal"]


class BinnedHead(Head):
    """A head whose curves are linear within each bin, (cuts[k], cuts[k + 1]].

    Attributes:
        start_mass: (causes, bins), each one's probability in the fit without features.
        outcome_fields: The optional fields of ``y`` that the loss takes.
    """

    cuts: Floats
    start_mass: Floats

    outcome_fields: ClassVar[tuple[str, ...]] = ("cause",)

    @classmethod
    def of(cls, y: Outcome, n_bins: int = 10, spacing: Spacing = "quantile") -> Self:
        """A head with bins up to the last event, and outputs for each cause of ``y``.

        Args:
            y: The training outcomes.
            n_bins: The number of bins. Repeated edges are merged, and with ``quantile`` a bin in
                which many more than its share of the rows end is split.
            spacing: Whether bins hold equally many events (``quantile``) or have ``equal`` widths.
        """
        require_fields(y, cls.__name__, cls.outcome_fields)
        require_events(y)
        if spacing not in get_args(Spacing):
            raise unknown("spacing", spacing, get_args(Spacing))
        events, shares = y["time"][y["event"]], np.linspace(0, 1, n_bins + 1)[1:]
        if events.max() == 0:
            raise SurvnetsError("All events are at time 0, so there is no time to put in bins.")
        ends = np.quantile(events, shares) if spacing == "quantile" else shares * events.max()
        cuts = np.unique(np.append(0, ends))
        if spacing == "quantile":
            cuts = _with_crowded_bins_split(cuts, y["time"], n_bins)
        return cls(cuts, np.diff(StepCurves.of(y).incidence(cuts[1:])[0], prepend=0))

    @property
    def n_causes(self) -> int:
        """The number of causes that have outputs."""
        return len(self.start_mass)

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        require_supported(self, y, self.outcome_fields, self.n_causes)
        return binned_targets(self.cuts, y)

    def _positive_start_mass(self) -> Floats:
        """(causes, bins + 1), where each cause ends with the probability of outliving the bins."""
        mass = np.insert(self.start_mass, len(self.cuts) - 1, 1 - self.start_mass.sum(), axis=1)
        return mass + 0.01 / mass.size

    def _by_cause(self, output: Tensor) -> Tensor:
        """From (..., causes x bins, row) to (..., cause, bin, row)."""
        return output.unflatten(-2, self.start_mass.shape)

    def _curves_of(self, cells: Tensor) -> Curves:
        """From the probabilities (causes x bins, row)."""
        mass = cells.numpy().T.reshape(-1, *self.start_mass.shape)
        incidences = np.zeros((*mass.shape[:2], len(self.cuts)), np.float32)
        incidences[..., 1:] = mass.cumsum(axis=2)
        return TabulatedCurves(self.cuts, incidences)


def _with_crowded_bins_split(cuts: Floats, times: Floats, n_bins: int) -> Floats:
    """The last events are far apart, and few are at risk for them, so they carry much probability.

    One bin would spread it over all the time in which most rows are still followed.
    """
    added = []
    for low, high in pairwise(cuts):
        within = times[(times > low) & (times <= high)]
        if (n_parts := int(len(within) * n_bins / len(times))) > 1:
            added += list(np.quantile(within, np.arange(1, n_parts) / n_parts))
    return np.union1d(cuts, added)
