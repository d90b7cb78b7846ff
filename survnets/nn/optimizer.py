from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_LONGEST_GRADIENT = 10.0


class StackedAdamW(torch.optim.Optimizer):
    """AdamW on weights (setting, member, size), with each setting's own rate and decay.

    Gradients are clipped member by member, so nothing passes from one member to another.
    """

    def __init__(self, weights: nn.Parameter, learning_rate: Tensor, weight_decay: Tensor) -> None:
        super().__init__([weights], {})
        self.n_steps = 0
        self.state[weights] = {
            "mean": torch.zeros_like(weights),
            "square": torch.zeros_like(weights),
            "rate": learning_rate,
            "shrink": 1 - learning_rate * weight_decay,
        }

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        ((weights, state),) = self.state.items()
        self.n_steps += 1
        with torch.no_grad():
            gradient, mean, square = cast(Tensor, weights.grad), state["mean"], state["square"]
            length = torch.linalg.vector_norm(gradient, dim=-1, keepdim=True)
            gradient.mul_((_LONGEST_GRADIENT / length).clamp_(max=1))
            mean.lerp_(gradient, 1 - _BETA_1)
            square.lerp_(gradient.square_(), 1 - _BETA_2)
            correction = (1 - _BETA_2**self.n_steps) ** 0.5
            spread = torch.sqrt(square, out=gradient).add_(_EPSILON * correction)
            size = correction / (1 - _BETA_1**self.n_steps)
            update = torch.div(mean, spread, out=gradient)
            weights.mul_(state["shrink"]).addcmul_(update, state["rate"], value=-size)
        return loss

    def narrow(self, kept: Tensor) -> nn.Parameter:
        """Go on with only some settings, whose weights are returned as the new parameter."""
        weights, state = self.state.popitem()
        weights = nn.Parameter(weights.detach()[kept])
        self.param_groups[0]["params"] = [weights]
        self.state[weights] = {name: values[kept] for name, values in state.items()}
        return weights
