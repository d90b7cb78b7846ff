"""DeepHit's loss: the likelihood of a probability for each cause and bin, and a ranking term."""

import torch
from torch import Tensor
from torch.nn import functional

from survnets.errors import SurvnetsError
from survnets.nn.losses.bins import Binned, binned_targets
from survnets.nn.losses.inputs import Column, as_tensors, checked_bins

ALPHA, SIGMA = 0.2, 0.5
LEAST_SINGLE, _LEAST_DOUBLE = 1e-30, 1e-300  # the least likelihood, in float32 and in float64


def deephit_loss(
    logits: Tensor,
    time: Column,
    event: Column,
    cuts: Column,
    *,
    alpha: float = ALPHA,
    sigma: float = SIGMA,
) -> Tensor:
    """``alpha * deephit_likelihood_loss + (1 - alpha) * deephit_ranking_loss``.

    One softmax gives the probability of each cause in each bin, and of outliving the bins, whose
    logit is 0. That and the meaning of ``alpha`` are pycox's conventions.

    Args:
        logits: (rows, bins), or (rows, causes, bins) for competing risks.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 0 for censoring, else the cause from 1.
        cuts: (bins + 1,), rising from 0. Bin k is (cuts[k], cuts[k + 1]]. A row that outlives the
            last cut counts as censored there.
        alpha: From 0 to 1; 1 turns the ranking term off.
        sigma: The difference in probability that the ranking term takes for large.

    Returns:
        A scalar in float64.

    Example:
        >>> time, event = torch.tensor([3.0, 20.0]), torch.tensor([1, 0])
        >>> deephit_loss(torch.zeros(2, 2), time, event, cuts=[0, 6, 12])
        tensor(0.4197, dtype=torch.float64)

    References:
        Lee, Zame, Yoon and van der Schaar (2018), DeepHit: a deep learning approach to survival
        analysis with competing risks.
    """
    if not 0 <= alpha <= 1:
        raise SurvnetsError(f"alpha is the likelihood's share: give 0 to 1, not {alpha}.")
    if not sigma > 0:
        raise SurvnetsError(f"sigma divides differences: give a number above 0, not {sigma}.")
    logits, y, edges = checked_bins(logits, time, event, cuts)
    rows = Binned(*as_tensors(binned_targets(edges, y), logits))
    cells, n_causes = with_outliving(logits), len(logits)
    if alpha == 1:
        return negative_log_likelihood(cells.softmax(-2), rows, n_causes)
    return weighted_loss(
        cells, rows, cells.new_tensor([alpha]), cells.new_tensor([sigma]), n_causes
    )


def deephit_likelihood_loss(logits: Tensor, time: Column, event: Column, cuts: Column) -> Tensor:
    """DeepHit's likelihood term: the mean of minus each row's log probability.

    For an event, that is the probability of its cause and bin. For a censored row it is the
    survival at its time, on a curve that is linear within a bin. The arguments, their shapes and
    the reference are those of ``deephit_loss``.

    Example:
        >>> deephit_likelihood_loss(torch.zeros(1, 2), [3.0], [1], cuts=[0, 6, 12])
        tensor(1.0986, dtype=torch.float64)
    """
    return deephit_loss(logits, time, event, cuts, alpha=1)


def deephit_ranking_loss(
    logits: Tensor, time: Column, event: Column, cuts: Column, *, sigma: float = SIGMA
) -> Tensor:
    """DeepHit's ranking term: the sum of ``exp(-(F_i(k) - F_j(k)) / sigma)``, over rows squared.

    Row i has its event in bin k, row j outlives that bin, and F is the incidence of i's cause. It
    costs rows x bins. The arguments, their shapes and the reference are those of ``deephit_loss``.

    Example:
        >>> deephit_ranking_loss(torch.zeros(2, 2), [3.0, 20.0], [1, 0], cuts=[0, 6, 12])
        tensor(0.2500, dtype=torch.float64)
    """
    return deephit_loss(logits, time, event, cuts, alpha=0, sigma=sigma)


def with_outliving(logits: Tensor) -> Tensor:
    """From (..., cause, bin, row) to (..., causes x bins + 1, row), of which the last is 0."""
    return functional.pad(logits.flatten(-3, -2), (0, 0, 0, 1))


def weighted_loss(
    logits: Tensor, rows: Binned, alpha: Tensor, sigma: Tensor, n_causes: int = 1
) -> Tensor:
    """``deephit_loss`` of ``logits`` (..., causes x bins + 1, row); the settings are (..., 1)."""
    mass = logits.softmax(-2)
    incidence = mass[..., :-1, :].unflatten(-2, (n_causes, -1)).cumsum(-2)
    alpha = alpha.squeeze(-1)
    likelihood = negative_log_likelihood(mass, rows, n_causes)
    return alpha * likelihood + (1 - alpha) * ranking_loss(incidence, rows, sigma)


def negative_log_likelihood(mass: Tensor, rows: Binned, n_causes: int) -> Tensor:
    """The mean over rows. ``mass`` is (..., causes x bins + 1, row)."""
    # Summing the cells that a row allows is precise where 1 - incidence is not.
    allowed = allowed_cells(rows, n_causes, (mass.shape[-2] - 1) // n_causes)
    least = _LEAST_DOUBLE if mass.dtype == torch.float64 else LEAST_SINGLE
    return -(mass * allowed).sum(-2).clamp(min=least).log().mean(-1)


def allowed_cells(rows: Binned, n_causes: int, n_bins: int) -> Tensor:
    """The share of each cell that agrees with a row's outcome, as (..., causes x bins + 1, row)."""
    cell = torch.arange(n_causes * n_bins + 1, device=rows.cause.device)[:, None]
    cell_bin = torch.where(cell < n_causes * n_bins, cell % n_bins, n_bins)
    n_survived, cause, part = (target.unsqueeze(-2) for target in rows)
    later = (cell_bin + 1 - n_survived - part).clamp(0, 1)
    return torch.where(cause > 0, cell == (cause - 1) * n_bins + n_survived, later)


def ranking_loss(incidence: Tensor, rows: Binned, sigma: Tensor) -> Tensor:
    """The sum of ``exp(-(F_i(k) - F_j(k)) / sigma)`` over rows^2, in rows x bins.

    Row i has its event in bin k, row j outlives that bin, and F is the ``incidence``
    (..., cause, bin, row) of i's cause. The sum over j is taken once for each bin, relative to its
    largest term, so a small ``sigma`` (..., 1) is safe. The result is float64.
    """
    n_bins, n_rows = incidence.shape[-2:]
    bins = torch.arange(n_bins, device=incidence.device)[:, None]
    outlives = (bins < rows.n_survived[..., None, None, :]).to(incidence.dtype)
    rivals = incidence * outlives
    highest = rivals.detach().amax(-1, keepdim=True)
    sums = ((rivals - highest).div_(sigma[..., None, None]).exp_() * outlives).sum(-1)

    has_event = rows.cause > 0
    cell = (((rows.cause - 1) * n_bins + rows.n_survived) * has_event).expand(*sums.shape[:-2], -1)
    at_event = incidence.flatten(-3, -2).gather(-2, cell.unsqueeze(-2)).squeeze(-2)
    lead = (highest.flatten(-3).gather(-1, cell) - at_event).double() * has_event
    terms = (lead / sigma).exp() * (sums.flatten(-2).gather(-1, cell) * has_event)
    return terms.sum(-1) / n_rows**2
