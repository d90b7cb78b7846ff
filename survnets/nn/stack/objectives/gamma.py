"""The gamma family's likelihood under right censoring, and its gradient."""

from collections.abc import Sequence

import torch
from torch import Tensor

from survnets.distributions.censoring import Kind
from survnets.distributions.special import gamma_tail_ratio, log1mexp
from survnets.nn.heads.parametric import ParametricHead
from survnets.nn.losses.parametric import as_times
from survnets.nn.stack.objectives.base import Objective, excess

# Up to about this shape, the plain formula of the density is precise enough to give the tail too.
LARGEST_LOG_SHAPE = 10.0


class GammaObjective(Objective):
    """That of a ``ParametricHead`` of the gamma family. The loss alone is the head's own."""

    head: ParametricHead

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        kinds, time = prepared
        is_event, log_time = kinds == Kind.EXACT, as_times(time).log_()
        moved = output.double()
        centre, farthest = self.head.centre_and_bounds(moved)
        bounded = (moved / farthest).tanh_()
        log_scale, log_shape = torch.addcmul(centre, farthest, bounded).unbind(-2)

        # The density is that of log time. Times the ratio, it is the tail away from the mode.
        shape, log_x = log_shape.exp(), log_time - log_scale
        x, v = log_x.exp(), log_x - log_shape
        log_density = (shape * log_x).sub_(x).sub_(shape.lgamma())
        is_above = v >= 0
        log_ratio, ratio_by_shape, ratio_by_v = gamma_tail_ratio(is_above, shape, v)
        log_tail = log_density + log_ratio
        log_survival = torch.where(is_above, log_tail, log1mexp(log_tail))
        loss = torch.where(is_event, log_time - log_density, -log_survival).mean(-1)

        # Each slope is (setting, member, parameter, row).
        of_density = torch.stack([x - shape, (log_x - shape.digamma()).mul_(shape)], -2)
        minus_of_ratio = torch.stack(
            [ratio_by_v, torch.addcmul(ratio_by_v, shape, ratio_by_shape, value=-1)], -2
        )
        by_tail = (log_tail - log_survival).exp_().neg_().masked_fill_(is_above, 1)
        of_survival = (of_density - minus_of_ratio).mul_(by_tail.unsqueeze(-2))
        slopes = torch.where(is_event.unsqueeze(-2), of_density, of_survival)
        slopes.mul_(bounded.square_().sub_(1))  # through the bound, and with the loss's minus
        divisor = excess(loss).mul_(output.shape[-1])[..., None, None]
        return loss, torch.div(slopes, divisor, out=torch.empty_like(output))
