"""DeepHit's head: a probability for each cause and time bin, and one for outliving the bins."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves, StepCurves, TabulatedCurves
from survnets.errors import SurvnetsError
from survnets.nn.heads.base import Head
from survnets.outcome import Floats, Outcome, cause_codes

Spacing = Literal["quantile", "equal"]


class Binned(NamedTuple):
    """Each is (..., row). ``cause`` is 0 for a censored row.

    A row outlived ``n_survived`` whole bins. It then had its event in the next, or was censored
    after the share ``part`` of it.
    """

    n_survived: Tensor
    cause: Tensor
    part: Tensor


def negative_log_likelihood(mass: Tensor, incidence: Tensor, rows: Binned) -> Tensor:
    """The mean over rows. ``mass`` is (..., causes x bins + 1, row), and ``incidence`` its sums."""
    n_causes, n_bins = incidence.shape[-3:-1]
    cell = torch.arange(n_causes * n_bins + 1, device=mass.device)[:, None]
    cell_bin = torch.where(cell < n_causes * n_bins, cell % n_bins, n_bins)
    n_survived, cause, part = (target.unsqueeze(-2) for target in rows)
    # Summing the cells that a row allows is precise where 1 - incidence is not.
    later = (cell_bin + 1 - n_survived - part).clamp(0, 1)
    allowed = torch.where(cause > 0, cell == (cause - 1) * n_bins + n_survived, later)
    return -(mass * allowed).sum(-2).clamp(min=1e-30).log().mean(-1)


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


def deephit_loss(
    logits: Tensor, rows: Binned, alpha: Tensor, sigma: Tensor, n_causes: int = 1
) -> Tensor:
    """``alpha * likelihood + (1 - alpha) * ranking``, which is pycox's convention.

    ``logits`` is (..., causes x bins + 1, row); ``alpha`` and ``sigma`` are (..., 1).
    """
    mass = logits.softmax(-2)
    incidence = mass[..., :-1, :].unflatten(-2, (n_causes, -1)).cumsum(-2)
    alpha = alpha.squeeze(-1)
    likelihood = negative_log_likelihood(mass, incidence, rows)
    return alpha * likelihood + (1 - alpha) * ranking_loss(incidence, rows, sigma)


class DeepHitHead(Head, saved_as="deephit_head"):
    """Bin k is (cuts[k], cuts[k + 1]]. ``start_mass`` is (causes, bins).

    Each cause's branch puts out a logit for each bin, and a part of the one for outliving them.
    """

    cuts: Floats
    start_mass: Floats

    loss_settings: ClassVar[Mapping[str, float]] = {"alpha": 0.2, "sigma": 0.5}

    @classmethod
    def of(cls, y: Outcome, n_bins: int = 10, spacing: Spacing = "quantile") -> Self:
        """Bins up to the last event; repeated edges are merged."""
        events, shares = y["time"][y["event"]], np.linspace(0, 1, n_bins + 1)[1:]
        if events.max() == 0:
            raise SurvnetsError("All events are at time 0, so DeepHit has no time to put in bins.")
        ends = np.quantile(events, shares) if spacing == "quantile" else shares * events.max()
        cuts = np.unique(np.append(0, ends))
        return cls(cuts, np.diff(StepCurves.of(y).incidence(cuts[1:])[0], prepend=0))

    @property
    def n_branches(self) -> int:
        return len(self.start_mass)

    def start(self) -> Floats:
        mass = np.insert(self.start_mass, len(self.cuts) - 1, 1 - self.start_mass.sum(), axis=1)
        return np.log(mass + 0.01 / mass.size).ravel()

    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        position = np.interp(y["time"], self.cuts, np.arange(len(self.cuts)))
        n_survived = np.where(y["event"], np.maximum(np.ceil(position) - 1, 0), np.floor(position))
        return n_survived.astype(int), cause_codes(y), position - n_survived

    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        alpha, sigma = settings["alpha"], settings["sigma"]
        return deephit_loss(self._logits(output), Binned(*targets), alpha, sigma, self.n_branches)

    def curves(self, output: Floats) -> Curves:
        cells = self._logits(torch.tensor(output)).softmax(0).numpy()
        mass = cells[:-1].T.reshape(-1, *self.start_mass.shape)
        incidences = np.zeros((*mass.shape[:2], len(self.cuts)), np.float32)
        incidences[..., 1:] = mass.cumsum(axis=2)
        return TabulatedCurves(self.cuts, incidences)

    def _logits(self, output: Tensor) -> Tensor:
        if self.n_branches == 1:  # spares a copy in every step
            return output
        branches = output.unflatten(-2, (self.n_branches, -1))
        return torch.cat(
            [branches[..., :-1, :].flatten(-3, -2), branches[..., -1:, :].mean(-3)], -2
        )
