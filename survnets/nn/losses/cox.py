"""Cox's partial likelihood."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from survnets.errors import SurvnetsError, unknown
from survnets.nn.losses.inputs import (
    Column,
    as_tensors,
    checked_column,
    checked_outcome,
    one_per_row,
)
from survnets.outcome import Ints, Outcome, cause_codes, has

Ties = Literal["efron", "breslow"]

# Below this, exp() nears the end of float64. Such a row is e^-600 as much at risk as the highest.
LOWEST_LOG_RISK = -600.0


def cox_loss(
    log_risk: Tensor,
    time: Column,
    event: Column,
    *,
    ties: Ties = "efron",
    entry: Column | None = None,
    strata: Column | None = None,
) -> Tensor:
    """Minus Cox's partial log likelihood, averaged over the events; 0 for a batch without any.

    An event of row i adds ``log(sum of exp(log_risk[j])) - log_risk[i]``, over the rows j of the
    batch that are at risk at its time. Under Efron's rule, the k-th of d tied events, counted
    from 0, takes k / d of the tied rows' terms out of that sum. Rows may come in any order.

    Args:
        log_risk: (rows,) or (rows, 1). Higher is worse.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 1 or True for an event. For one of several causes, pass ``cause == 2``.
        ties: ``efron`` or ``breslow``.
        entry: (rows,). A row is at risk in (entry, time].
        strata: (rows,), any labels. A row is compared only with those of its own stratum.

    Returns:
        A scalar in float64.

    Example:
        >>> cox_loss(torch.zeros(2), torch.tensor([1.0, 2.0]), torch.tensor([1, 0]))
        tensor(0.6931, dtype=torch.float64)

    References:
        Cox (1972), Regression models and life-tables. Efron (1977), The efficiency of Cox's
        likelihood function for censored data.
    """
    if ties not in get_args(Ties):
        raise unknown("rule for ties", ties, get_args(Ties))
    log_risk = one_per_row("log_risk", log_risk)
    y = checked_outcome(len(log_risk), time, event, entry=entry)
    targets = as_tensors(cox_targets(y), log_risk)
    if strata is None:
        return partial_likelihood_loss(log_risk, *targets, ties=ties)

    total = log_risk.new_zeros(())
    for rows in as_tensors(_strata_by_size(checked_column("strata", strata, len(y))), log_risk):
        ranks, events, *entries = (target[rows] for target in targets)
        means = partial_likelihood_loss(log_risk[rows], ranks, events, *entries, ties=ties)
        total = total + (means * events.sum(-1)).sum()
    return total / max(y["event"].sum(), 1)


def _strata_by_size(strata: np.ndarray) -> Iterator[Ints]:
    """The rows (stratum, row) of all strata of one size, so that matched pairs take one pass."""
    codes = pd.factorize(strata)[0]
    if (codes < 0).any():
        raise SurvnetsError("strata has missing values. Give those rows a stratum of their own.")
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)[codes[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)


def cox_targets(y: Outcome) -> tuple[Ints, ...]:
    """Each row's time, cause and any entry. Times are ranks, since float32 could tie them."""
    times = [y["time"], y["entry"]] if has(y, "entry") else [y["time"]]
    time, *entry = np.unique(times, return_inverse=True)[1].reshape(len(times), -1)
    return time, cause_codes(y), *entry


def partial_likelihood_loss(
    log_risk: Tensor,
    time: Tensor,
    event: Tensor,
    entry: Tensor | None = None,
    *,
    ties: Ties = "efron",
) -> Tensor:
    """``cox_loss`` along the last axis. The other tensors broadcast against ``log_risk``."""
    minus_time, order = torch.sort(-time)
    event = event.gather(-1, order).double()
    first = torch.searchsorted(minus_time, minus_time)
    last = torch.searchsorted(minus_time, minus_time, right=True) - 1
    before = event.cumsum(-1) - event
    tied_before = before - before.gather(-1, first)
    n_tied = (tied_before + event).gather(-1, last)
    gone = event * tied_before / n_tied.clamp(min=1) if ties == "efron" else 0.0

    # A shifted sum in float64 is as safe as logcumsumexp here, and several times quicker.
    log_risk = log_risk.gather(-1, order.expand_as(log_risk)).double()
    log_risk = (log_risk - log_risk.detach().amax(-1, keepdim=True)).clamp(min=LOWEST_LOG_RISK)
    risk, last = log_risk.exp(), last.expand_as(log_risk)
    tied_risk = torch.zeros_like(risk).scatter_add(-1, last, risk * event)
    at_risk = risk.cumsum(-1).gather(-1, last) - gone * tied_risk.gather(-1, last)
    if entry is not None:
        minus_entry, by_entry = torch.sort(-entry.gather(-1, order))
        n_waiting = torch.searchsorted(minus_entry, minus_time, right=True).expand_as(risk)
        waiting = functional.pad(risk.gather(-1, by_entry.expand_as(risk)).cumsum(-1), (1, 0))
        # Rounding could leave less than a row's own part, when far higher risks are waiting.
        at_risk = torch.maximum(at_risk - waiting.gather(-1, n_waiting), (1 - gone) * risk)
    return ((at_risk.log() - log_risk) * (event / event.sum(-1, keepdim=True).clamp(min=1))).sum(-1)
