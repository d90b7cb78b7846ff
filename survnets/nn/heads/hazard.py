"""A hazard that is constant within each time bin, with effects that change smoothly over time."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves, HazardCurves, competing
from survnets.errors import SurvnetsError
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, cause_codes, causes_of, entries, events_of

_LARGEST_LOG_HAZARD = 30.0


class HazardHead(Head, saved_as="hazard_head"):
    """The hazard summed over bin k, (cuts[k], cuts[k + 1]], is exp(log_baseline + basis @ output).

    ``log_baseline`` (causes, bins) is the fit without features. The columns of ``basis``
    (bins, terms) are a constant and ever smaller Legendre polynomials in the bin's number.
    """

    cuts: Floats
    log_baseline: Floats
    basis: Floats

    @classmethod
    def of(cls, y: Outcome, n_bins: int = 16, n_terms: int = 3, damping: float = 0.6) -> Self:
        """Bins of equally many events, the last reaching to the end of follow-up."""
        if y["time"].max() == 0:
            raise SurvnetsError("All times are 0, so there is no time to put in bins.")
        shares = np.arange(1, n_bins) / n_bins
        inner = np.quantile(y["time"][y["event"]], shares, method="inverted_cdf")
        cuts = np.unique([0, *inner, y["time"].max()])
        middles = (2 * np.arange(len(cuts) - 1) + 1) / (len(cuts) - 1) - 1
        basis = np.polynomial.legendre.legvander(middles, n_terms - 1)
        basis *= damping ** np.arange(n_terms)
        entry, survived, bin_, gap = _positions(cuts, y)
        # Those at risk through an event's gap count in full; its own row, for about half of it.
        exposure = np.array(
            [_exposure(entry, survived + gap / 2, k).sum() for k in range(len(basis))]
        )
        events = [np.bincount(bin_, events_of(y, cause), len(basis)) for cause in causes_of(y)]
        return cls(cuts, np.log(np.maximum(events, 0.5) / np.maximum(exposure, 0.5)), basis)

    def start(self) -> Floats:
        return np.zeros(len(self.log_baseline) * self.basis.shape[1])

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        return *_positions(self.cuts, y), np.maximum(cause_codes(y) - 1, 0)

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        entry, survived, bin_, gap, cause = (target[:, None, :] for target in targets)
        basis, log_baseline = self.constants(output, "basis", "log_baseline")
        effects = basis @ output.unflatten(2, (len(log_baseline), -1))
        log_hazard = effects + log_baseline[..., None]  # (setting, member, cause, bin, row)
        hazard = log_hazard.clamp(-_LARGEST_LOG_HAZARD, _LARGEST_LOG_HAZARD).exp()
        bins = torch.arange(len(basis), device=output.device)[:, None]
        survival = (hazard * _exposure(entry, survived, bins)[:, None]).sum((2, 3))

        in_bin = hazard.take_along_dim(bin_[None, :, None], dim=3).squeeze(3)
        total = in_bin.sum(2, keepdim=True)
        share = in_bin.take_along_dim(cause[None], dim=2) / total
        event = torch.log(-torch.expm1(-total * torch.where(gap > 0, gap, 1)) * share)
        return (survival - (event * (gap > 0)).squeeze(2)).mean(-1)

    def curves(self, output: Floats) -> Curves:
        effects = self.basis @ output.reshape(len(self.log_baseline), -1, output.shape[1])
        log_hazard = np.minimum(self.log_baseline[:, None] + effects.mT, _LARGEST_LOG_HAZARD)
        cumulative = np.zeros((*log_hazard.shape[:2], len(self.cuts)), np.float32)
        cumulative[..., 1:] = np.exp(log_hazard).cumsum(axis=2)
        return competing([HazardCurves(self.cuts, of_cause) for of_cause in cumulative])


def _positions(cuts: Floats, y: Outcome) -> tuple[np.ndarray, ...]:
    """In bins: each row's entry, how far it is known to have survived, its bin, its event's gap.

    An event lies in the gap since the previous distinct time. That is the usual likelihood for
    exact times, and stays right for times in whole months or years. Time 0 joins the first gap.
    """
    distinct = np.union1d(cuts, y["time"])
    rank = np.maximum(np.searchsorted(distinct, y["time"]), y["event"])
    position = np.interp(distinct, cuts, np.arange(len(cuts)))
    survived = position[rank - y["event"]]
    entry = np.interp(entries(y), cuts, np.arange(len(cuts)))
    survived = np.maximum(survived, entry)
    gap = np.maximum(position[rank] - survived, 1e-9) * y["event"]
    return entry, survived, np.minimum(survived.astype(int), len(cuts) - 2), gap


def _exposure(entry: Any, survived: Any, bins: Any) -> Any:
    return (survived - bins).clip(0, 1) - (entry - bins).clip(0, 1)
