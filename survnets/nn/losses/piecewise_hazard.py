"""The likelihood of a hazard that is constant within each time bin."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survnets.nn.losses.bins import causes_within, position_in_bins
from survnets.nn.losses.inputs import Column, as_tensors, checked_bins
from survnets.outcome import Floats, Outcome, entries

LARGEST_LOG_HAZARD = 30.0


def piecewise_hazard_loss(
    logits: Tensor, time: Column, event: Column, cuts: Column, *, entry: Column | None = None
) -> Tensor:
    """Minus the mean log likelihood of a hazard that is constant within each bin.

    The hazard summed over bin k is ``h[k] = softplus(logits[k])``, as in pycox's PC-Hazard. A row
    adds ``h[k]`` times the share of bin k that it spent at risk, for every bin and cause. An event
    also adds ``-log(h[k])`` of its own bin and cause.

    Args:
        logits: (rows, bins), or (rows, causes, bins) for competing risks.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 0 for censoring, else the cause from 1.
        cuts: (bins + 1,), rising from 0. Bin k is (cuts[k], cuts[k + 1]]. A row that outlives the
            last cut counts as censored there.
        entry: (rows,). A row is at risk in (entry, time].

    Returns:
        A scalar in float64.

    Example:
        >>> piecewise_hazard_loss(torch.zeros(1, 2), [9.0], [0], cuts=[0, 6, 12])
        tensor(1.0397, dtype=torch.float64)

    References:
        Kvamme and Borgan (2021), Continuous and discrete-time survival prediction with neural
        networks.
    """
    logits, y, edges = checked_bins(logits, time, event, cuts, entry)
    hazard = functional.softplus(logits.clamp(min=-LARGEST_LOG_HAZARD))
    rows = Spans(*as_tensors(span_targets(edges, y), logits))
    return hazard_likelihood_loss(hazard, rows, times_are_exact=True)


class Spans(NamedTuple):
    """Each is (..., row). A row was free of events from ``entry`` to ``survived``, both in bins.

    Its event lies within the next ``gap`` of the bin ``event_bin``, and ``cause_index`` counts
    from 0. A censored row has a ``gap`` of 0.
    """

    entry: Tensor
    survived: Tensor
    event_bin: Tensor
    gap: Tensor
    cause_index: Tensor


def span_targets(cuts: Floats, y: Outcome, grid: Floats | None = None) -> tuple[np.ndarray, ...]:
    """The fields of ``Spans``.

    An event lies in the gap since the previous time of the ``grid``, which includes the cuts, and
    time 0 joins the first gap. Without a grid, times are exact.
    """
    cause = causes_within(cuts, y)
    is_event = cause > 0
    since = until = y["time"]
    if grid is not None:
        until = np.where(is_event & (until == 0), grid[1], until)
        since = np.where(is_event, grid[np.searchsorted(grid, until) - 1], until)
    entry = position_in_bins(cuts, entries(y))
    survived = np.maximum(position_in_bins(cuts, since), entry)
    gap = np.maximum(position_in_bins(cuts, until) - survived, 1e-9) * is_event
    event_bin = np.clip(np.searchsorted(cuts, until) - 1, 0, len(cuts) - 2)
    return entry, survived, event_bin, gap, np.maximum(cause - 1, 0)


def hazard_likelihood_loss(hazard: Tensor, rows: Spans, times_are_exact: bool = False) -> Tensor:
    """The mean over rows, from each bin's summed ``hazard`` (..., cause, bin, row).

    An event counts by the probability of its gap or, if ``times_are_exact``, by its density.
    """
    entry, survived, event_bin, gap, cause_index = (target.unsqueeze(-2) for target in rows)
    bins = torch.arange(hazard.shape[-2], device=hazard.device)[:, None]
    survival = (hazard * exposure_in(entry, survived, bins).unsqueeze(-3)).sum((-3, -2))

    in_bin = hazard.take_along_dim(event_bin.unsqueeze(-3), dim=-2).squeeze(-2)
    total = in_bin.sum(-2, keepdim=True)
    share = in_bin.take_along_dim(cause_index, dim=-2) / total
    chance = total if times_are_exact else -torch.expm1(-total * torch.where(gap > 0, gap, 1))
    return (survival - (torch.log(chance * share) * (gap > 0)).squeeze(-2)).mean(-1)


def exposure_in(entry: Any, survived: Any, bins: Any) -> Any:
    """The share of each of the ``bins`` that lies between two positions, as arrays or tensors."""
    return (survived - bins).clip(0, 1) - (entry - bins).clip(0, 1)
