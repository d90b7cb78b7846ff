"""The likelihood of multi-task logistic regression."""

from torch import Tensor

from survnets.nn.losses.bins import Binned, binned_targets
from survnets.nn.losses.deephit import negative_log_likelihood, with_outliving
from survnets.nn.losses.inputs import Column, as_tensors, checked_bins


def mtlr_loss(logits: Tensor, time: Column, event: Column, cuts: Column) -> Tensor:
    """Minus the mean log likelihood of multi-task logistic regression (MTLR).

    The probability of an event in bin k is proportional to ``exp(sum(logits[k:]))``, and that of
    outliving the bins to 1. An event counts by the probability of its cause and bin. A censored
    row counts by its survival, on a curve that is linear within a bin.

    Args:
        logits: (rows, bins), or (rows, causes, bins) for competing risks.
        time: (rows,), the time of the event or of censoring.
        event: (rows,), 0 for censoring, else the cause from 1.
        cuts: (bins + 1,), rising from 0. Bin k is (cuts[k], cuts[k + 1]]. A row that outlives the
            last cut counts as censored there.

    Returns:
        A scalar in float64.

    Example:
        >>> mtlr_loss(torch.zeros(1, 2), [9.0], [1], cuts=[0, 6, 12])
        tensor(1.0986, dtype=torch.float64)

    References:
        Yu, Greiner, Lin and Baracos (2011), Learning patient-specific cancer survival
        distributions as a sequence of dependent regressors.
    """
    logits, y, edges = checked_bins(logits, time, event, cuts)
    rows = Binned(*as_tensors(binned_targets(edges, y), logits))
    return negative_log_likelihood(mtlr_mass(logits), rows, len(logits))


def mtlr_mass(logits: Tensor) -> Tensor:
    """The probabilities (..., causes x bins + 1, row), from ``logits`` (..., cause, bin, row)."""
    return with_outliving(logits.flip(-2).cumsum(-2).flip(-2)).softmax(-2)
