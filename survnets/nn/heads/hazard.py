"""A hazard that is constant within each time bin, with effects that change smoothly over time."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np
from torch import Tensor

from survnets.curves import Curves, HazardCurves, competing
from survnets.errors import SurvnetsError
from survnets.nn.heads.base import Head, require_supported
from survnets.nn.losses.piecewise_hazard import (
    LARGEST_LOG_HAZARD,
    Spans,
    exposure_in,
    hazard_likelihood_loss,
    span_targets,
)
from survnets.outcome import Floats, Outcome, causes_of, events_of, require_events

_MOST_SAVED_TIMES = 256


class HazardHead(Head, saved_as="hazard_head"):
    """A hazard for each cause and time bin, with the likelihood of ``piecewise_hazard_loss``.

    Make it with ``HazardHead.of(y)``. The hazard summed over bin k, (cuts[k], cuts[k + 1]], is
    ``exp(log_baseline + basis @ output)``.

    Attributes:
        log_baseline: (causes, bins), the fit without features.
        basis: (bins, terms), a constant and ever smaller Legendre polynomials in the bin's number.
        times: The cuts and the distinct training times; if empty, the cuts alone. An event lies in
            the gap since the previous one. That is the usual likelihood for exact times, and stays
            right for times in whole months or years.
    """

    cuts: Floats
    log_baseline: Floats
    basis: Floats
    times: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, y: Outcome, n_bins: int = 16, n_terms: int = 3, damping: float = 0.6) -> Self:
        """A head with bins of equally many events, the last reaching to the end of follow-up.

        Args:
            y: The training outcomes, with any delayed entry and competing causes.
            n_bins: The number of bins; repeated edges are merged.
            n_terms: The outputs for each cause. One gives proportional hazards.
            damping: The size of each term of the polynomial, against the one before.
        """
        require_events(y)
        if y["time"].max() == 0:
            raise SurvnetsError("All times are 0, so there is no time to put in bins.")
        shares = np.arange(1, n_bins) / n_bins
        inner = np.quantile(y["time"][y["event"]], shares, method="inverted_cdf")
        cuts = np.unique([0, *inner, y["time"].max()])
        middles = (2 * np.arange(len(cuts) - 1) + 1) / (len(cuts) - 1) - 1
        basis = np.polynomial.legendre.legvander(middles, n_terms - 1)
        basis *= damping ** np.arange(n_terms)
        times = np.union1d(cuts, y["time"])
        entry, survived, bin_, gap, _ = span_targets(cuts, y, times)
        # Those at risk through an event's gap count in full; its own row, for about half of it.
        exposure = np.array(
            [exposure_in(entry, survived + gap / 2, k).sum() for k in range(len(basis))]
        )
        events = [np.bincount(bin_, events_of(y, cause), len(basis)) for cause in causes_of(y)]
        log_baseline = np.log(np.maximum(events, 0.5) / np.maximum(exposure, 0.5))
        return cls(cuts, log_baseline, basis, times)

    @property
    def needs_fitting(self) -> bool:
        return False

    def start(self) -> Floats:
        return np.zeros(len(self.log_baseline) * self.basis.shape[1])

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        require_supported(self, y, ("entry", "cause"), len(self.log_baseline))
        return span_targets(self.cuts, y, self.times if len(self.times) else self.cuts)

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        basis, log_baseline = self.constants(output, "basis", "log_baseline")
        effects = basis @ output.unflatten(2, (len(log_baseline), -1))
        log_hazard = effects + log_baseline[..., None]  # (setting, member, cause, bin, row)
        hazard = log_hazard.clamp(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD).exp()
        return hazard_likelihood_loss(hazard, Spans(*(target[None] for target in targets)))

    def fitted(self, output: Floats, y: Outcome) -> Self:
        """With ``times`` thinned. Curves do not need them, and each member would save them all."""
        if len(self.times) <= _MOST_SAVED_TIMES + len(self.cuts):
            return self
        kept = np.linspace(0, len(self.times) - 1, _MOST_SAVED_TIMES).astype(int)
        return replace(self, times=np.union1d(self.cuts, self.times[kept]))

    def curves(self, output: Floats) -> Curves:
        effects = self.basis @ output.reshape(len(self.log_baseline), -1, output.shape[1])
        log_hazard = np.minimum(self.log_baseline[:, None] + effects.mT, LARGEST_LOG_HAZARD)
        cumulative = np.zeros((*log_hazard.shape[:2], len(self.cuts)), np.float32)
        cumulative[..., 1:] = np.exp(log_hazard).cumsum(axis=2)
        return competing([HazardCurves(self.cuts, of_cause) for of_cause in cumulative])
