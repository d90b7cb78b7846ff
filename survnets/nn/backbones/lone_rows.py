"""Batch normalisation of a single row, which torch refuses in training.

A model makes its own batches, and in one of them just one patient may have an input.
"""

from typing import Any

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def allow_lone_rows(network: nn.Module) -> None:
    """Have each layer use its running statistics whenever it gets one value for each channel."""
    for layer in network.modules():
        if isinstance(layer, _BatchNorm):
            layer.register_forward_pre_hook(_before)
            # A micro-batch's second pass ends by an exception, once it has what it needs.
            layer.register_forward_hook(_after, always_call=True)


def _before(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
    vars(layer)["was_training"] = layer.training
    if arguments and arguments[0].numel() == arguments[0].shape[1]:
        layer.training = False


def _after(layer: nn.Module, *_: Any) -> None:
    layer.training = vars(layer).pop("was_training", layer.training)
