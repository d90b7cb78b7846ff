"""The likelihood of a discrete hazard: the chance of an event in a bin, given survival so far."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from survnets.nn.losses.bins import Binned, binned_targets, position_in_bins
from survnets.nn.losses.inputs import Column, as_tensors, checked_bins
from survnets.outcome import Floats, Outcome, has


def logistic_hazard_loss(
    logits: Tensor, time: Column, event: Column, cuts: Column, *, entry: Column | None = None
) -> Tensor:
    """Minus the mean log likelihood of a discrete hazard, also known as Nnet-survival.

    A row that reaches bin k has its event there with the probability ``h[k] = sigmoid(logits[k])``.
    Competing causes share a softmax, in which surviving the bin has the logit 0. A row adds
    ``-log(1 - h[k])`` for each bin that it outlives, and ``-log(h[k])`` for its event. Curves are
    linear within a bin, so a row censored after the share s of one adds ``-log(1 - s * h[k])``.

    Args:
        logits: (rows, bins), or (rows, causes, bins) for competing risks.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 0 for censoring, else the cause from 1.
        cuts: (bins + 1,), rising from 0. Bin k is (cuts[k], cuts[k + 1]]. A row that outlives the
            last cut counts as censored there.
        entry: (rows,). A row's likelihood is divided by its survival at this time.

    Returns:
        A scalar in float64.

    Example:
        >>> logistic_hazard_loss(torch.zeros(1, 2), [9.0], [1], cuts=[0, 6, 12])
        tensor(1.3863, dtype=torch.float64)

    References:
        Gensheimer and Narasimhan (2019), A scalable discrete-time survival model for neural
        networks.
    """
    logits, y, edges = checked_bins(logits, time, event, cuts, entry)
    targets = as_tensors(discrete_hazard_targets(edges, y), logits)
    return discrete_hazard_loss(logits, Binned(*targets[:3]), *targets[3:])


def discrete_hazard_targets(cuts: Floats, y: Outcome) -> tuple[np.ndarray, ...]:
    """The fields of ``Binned``, and then any entry, in bins."""
    targets = binned_targets(cuts, y)
    return (*targets, position_in_bins(cuts, y["entry"])) if has(y, "entry") else targets


def discrete_hazard_loss(logits: Tensor, rows: Binned, entry: Tensor | None = None) -> Tensor:
    """``logistic_hazard_loss`` of ``logits`` (..., cause, bin, row)."""
    n_causes, n_bins = logits.shape[-3:-1]
    bins = torch.arange(n_bins, device=logits.device)[:, None]
    log_odds = logits.squeeze(-3) if n_causes == 1 else logits.logsumexp(-3)  # of any event

    def log_odds_left(position: Tensor) -> Tensor:
        """``log(1 + odds * (1 - s))``, for the share s of each bin that has passed."""
        left = (bins + 1 - position.unsqueeze(-2)).clamp(0, 1).to(logits.dtype)
        return softplus(log_odds + left.log())

    # With h = odds / (1 + odds), 1 - s * h is (1 + odds * (1 - s)) / (1 + odds). An event's h has
    # the same denominator, so it counts as outliving its bin, times its odds.
    is_event = rows.cause > 0
    at_entry = softplus(log_odds) if entry is None else log_odds_left(entry)
    at_exit = log_odds_left(rows.n_survived + torch.where(is_event, 1, rows.part))
    cell = (((rows.cause - 1) * n_bins + rows.n_survived) * is_event).expand(*logits.shape[:-3], -1)
    at_event = logits.flatten(-3, -2).gather(-2, cell.unsqueeze(-2)).squeeze(-2)
    return ((at_entry - at_exit).sum(-2) - at_event * is_event).mean(-1)
