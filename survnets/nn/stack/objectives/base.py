"""What the stack needs of a loss, and how any head gives that."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from survnets.nn.heads.base import Head

# A loss above this is scaled down to it, so that its gradient fits float32 until it is clipped.
LARGEST_LOSS = 1e4


class Objective:
    """A head's loss at each of a stack's ``settings``. Shapes are those of ``Head.loss``."""

    def __init__(self, head: Head, settings: Mapping[str, Tensor]) -> None:
        self.head, self.settings = head, settings

    def prepare(self, targets: Sequence[Tensor]) -> Sequence[Tensor]:
        """What depends on the targets (..., member, row) alone, with the same leading axes."""
        return targets

    def loss(self, output: Tensor, prepared: Sequence[Tensor]) -> Tensor:
        """The mean loss of a batch, as (setting, member)."""
        return self.head.loss(output, prepared, self.settings)

    def loss_and_gradient(
        self, output: Tensor, prepared: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The loss, and its gradient in the ``output`` over its ``excess``."""
        output = output.detach().requires_grad_()
        loss = self.loss(output, prepared)
        [gradient] = torch.autograd.grad(loss, output, excess(loss.detach()).reciprocal_())
        return loss.detach(), gradient


def excess(loss: Tensor) -> Tensor:
    """How many times too large each loss is, and 1 where it is not."""
    return (loss / LARGEST_LOSS).clamp_(min=1)


def shared_product(matrix: Tensor, values: Tensor) -> Tensor:
    """``matrix @ values``, without the copies that broadcasting would make."""
    flat = values.flatten(0, -3)
    return torch.bmm(matrix.expand(len(flat), -1, -1), flat).unflatten(0, values.shape[:-2])
