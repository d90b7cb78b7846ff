"""DeepHit's loss, and its gradient."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from survnets.nn.heads.deephit import DeepHitHead
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import LEAST_SINGLE, allowed_cells
from survnets.nn.stack.objectives import deephit_kernel
from survnets.nn.stack.objectives.base import Objective, excess, shared_product

# Incidences are taken by a product with a matrix of cells x cells, which pays up to about here.
MOST_CELLS = 256
_NO_RIVAL = -1e30  # a log that stands for 0, and leaves no NaN in a bin that no row outlives


class _Rows(NamedTuple):
    """Each is (..., member, cell, row). A cell is a cause's bin, and the last is outliving them.

    Attributes:
        allowed: The share of each cell that agrees with the row's outcome.
        log_pair_weight: The log of a pair's weight in the ranking term, if the row outlives the
            cell's bin, and else ``_NO_RIVAL``.
        own_cell: (..., member, 1, row), that of the row's event. A censored row has the last.
    """

    allowed: Tensor
    log_pair_weight: Tensor
    own_cell: Tensor


class _Forward(NamedTuple):
    """``rivals`` is each row's share of its cell's sum, and ``terms`` each event's ranking term."""

    loss: Tensor
    mass: Tensor
    likelihood: Tensor
    rivals: Tensor
    terms: Tensor


class DeepHitObjective(Objective):
    """That of a ``DeepHitHead``."""

    head: DeepHitHead

    def __init__(self, head: DeepHitHead, settings: Mapping[str, Tensor]) -> None:
        super().__init__(head, settings)
        self.alpha, self.sigma = settings["alpha"][..., None], settings["sigma"][..., None]
        self.ranking_share = 1 - self.alpha
        self.ranking_slope = self.ranking_share / self.sigma
        self.n_bins = len(head.cuts) - 1
        self.last_cell = head.n_causes * self.n_bins
        cells = torch.arange(self.last_cell + 1, device=self.alpha.device)
        causes = cells // self.n_bins
        self.summing = (causes[:, None] == causes).tril().float()
        self.cell_bins = torch.where(cells < self.last_cell, cells % self.n_bins, self.n_bins)

    def prepare(self, targets: Sequence[Tensor]) -> Sequence[Tensor]:
        rows = Binned(*targets)
        outlives = self.cell_bins[:, None] < rows.n_survived.unsqueeze(-2)
        return _Rows(
            allowed=allowed_cells(rows, self.head.n_causes, self.n_bins),
            log_pair_weight=torch.where(outlives, -2 * math.log(outlives.shape[-1]), _NO_RIVAL),
            own_cell=self._own_cell(rows).unsqueeze(-2),
        )

    def loss(self, output: Tensor, prepared: Sequence[Tensor]) -> Tensor:
        return self._forward(output, _Rows(*prepared)).loss[..., 0, 0]

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        rows = _Rows(*prepared)
        loss, mass, likelihood, rivals, terms = self._forward(output, rows)
        own_cell = rows.own_cell.expand_as(terms)
        too_large = excess(loss)

        # An event pulls its own incidence up, and pushes its rivals' down by as much in all.
        pulls = torch.mul(terms, self.ranking_slope / too_large, out=torch.empty_like(likelihood))
        pushes = mass.new_zeros(*mass.shape[:2], 1, mass.shape[2]).scatter_add_(-1, own_cell, pulls)
        by_incidence = rivals.mul_(pushes.mT).scatter_add_(-2, own_cell, pulls.neg_())
        by_mass = shared_product(self.summing.T, by_incidence)
        by_likelihood = torch.div(self.alpha / too_large, likelihood, out=likelihood)
        by_mass.addcmul_(rows.allowed, by_likelihood, value=-1 / mass.shape[-1])
        by_logits = torch.ops.aten._softmax_backward_data(by_mass, mass, -2, mass.dtype)  # noqa: SLF001
        return loss[..., 0, 0], self._by_output(by_logits)

    def _forward(self, output: Tensor, rows: _Rows) -> _Forward:
        mass = self.head.logits(output).softmax(-2)
        likelihood = (mass * rows.allowed).sum(-2, keepdim=True).clamp_(min=LEAST_SINGLE)
        incidence = shared_product(self.summing, mass)
        own_cell = rows.own_cell.expand_as(likelihood)
        at_event = incidence.gather(-2, own_cell)

        # The log of each cell's sum over its rivals: its largest term, over that term's share.
        log_rivals = torch.addcdiv(rows.log_pair_weight, incidence, self.sigma, out=incidence)
        rivals = log_rivals.softmax(-1)
        log_sums = log_rivals.amax(-1).sub_(rivals.amax(-1).log_()).unsqueeze(-2)
        terms = log_sums.gather(-1, own_cell).double().addcdiv_(at_event, self.sigma, value=-1)
        ranking = terms.exp_().sum(-1, keepdim=True).mul_(self.ranking_share)
        loss = ranking.addcmul_(self.alpha, likelihood.log().mean(-1, keepdim=True), value=-1)
        return _Forward(loss, mass, likelihood, rivals, terms)

    def _own_cell(self, rows: Binned) -> Tensor:
        event_cell = torch.add(rows.n_survived, rows.cause - 1, alpha=self.n_bins)
        return event_cell.masked_fill_(rows.cause == 0, self.last_cell)

    def _by_output(self, by_logits: Tensor) -> Tensor:
        """The way back through ``DeepHitHead.logits``."""
        n_causes = self.head.n_causes
        if n_causes == 1:
            return by_logits
        in_bins = by_logits[..., :-1, :].unflatten(-2, (n_causes, -1))
        outliving = (by_logits[..., None, -1:, :] / n_causes).expand_as(in_bins[..., :1, :])
        return torch.cat([in_bins, outliving], -2).flatten(-3, -2)


class CompiledDeepHitObjective(DeepHitObjective):
    """The same on the CPU, where passes over memory would cost more than the arithmetic."""

    def prepare(self, targets: Sequence[Tensor]) -> Sequence[Tensor]:
        rows = Binned(*targets)
        allowed = allowed_cells(rows, self.head.n_causes, self.n_bins)
        return allowed, rows.n_survived, self._own_cell(rows)

    def loss(self, output: Tensor, prepared: Sequence[Tensor]) -> Tensor:
        return self._by_kernel(self.head.logits(output), prepared, output.new_empty(0, 0, 0, 0))

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        logits = self.head.logits(output)
        by_logits = torch.empty_like(logits)
        return self._by_kernel(logits, prepared, by_logits), self._by_output(by_logits)

    def _by_kernel(self, logits: Tensor, prepared: Sequence[Tensor], gradient: Tensor) -> Tensor:
        arrays = (part.numpy() for part in (logits, *prepared))
        settings = (values.flatten().numpy() for values in (self.alpha, self.sigma))
        loss = deephit_kernel.losses(*arrays, self.n_bins, *settings, gradient.numpy())
        return torch.from_numpy(loss)
