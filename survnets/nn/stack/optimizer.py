import torch
from torch import Tensor

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_LONGEST_GRADIENT = 10.0


class StackedAdamW:
    """AdamW on weights (setting, member, size), with each setting's own rate and decay.

    Gradients are clipped member by member, so nothing passes from one member to another.
    """

    def __init__(self, weights: Tensor, learning_rate: Tensor, weight_decay: Tensor) -> None:
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.rate, self.shrink = learning_rate, 1 - learning_rate * weight_decay
        self.n_steps = 0

    def step(self, weights: Tensor, gradient: Tensor) -> None:
        """Update ``weights`` in place. ``gradient`` is used up as scratch space."""
        self.n_steps += 1
        length = torch.linalg.vector_norm(gradient, dim=-1, keepdim=True)
        gradient.mul_((_LONGEST_GRADIENT / length).clamp_(max=1))
        self.mean.lerp_(gradient, 1 - _BETA_1)
        self.square.lerp_(gradient.square_(), 1 - _BETA_2)
        correction = (1 - _BETA_2**self.n_steps) ** 0.5
        spread = torch.sqrt(self.square, out=gradient).add_(_EPSILON * correction)
        update = torch.div(self.mean, spread, out=gradient)
        size = correction / (1 - _BETA_1**self.n_steps)
        weights.detach().mul_(self.shrink).addcmul_(update, self.rate, value=-size)

    def narrow(self, kept: Tensor) -> None:
        """Go on with only some settings."""
        self.mean, self.square = self.mean[kept], self.square[kept]
        self.rate, self.shrink = self.rate[kept], self.shrink[kept]
