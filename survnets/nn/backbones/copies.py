"""Copies of a user's modules, so that those are never changed."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.nn.parameter import UninitializedBuffer

Value = TypeVar("Value")


def copy_of(value: Value) -> Value:
    """A deep copy of a module or a dict of them, in which what they share stays shared.

    ``deepcopy`` alone fails on the buffers of a lazy module, such as ``nn.LazyBatchNorm2d``, and on
    a tensor that is computed from parameters, as in ``weight_norm``.
    """
    copies: dict[int, Any] = {}
    for tensor in _tensors_within(value):
        if isinstance(tensor, UninitializedBuffer):
            copies[id(tensor)] = UninitializedBuffer()
        elif not tensor.is_leaf:
            copies[id(tensor)] = tensor.detach().clone()
    return deepcopy(value, copies)


def _tensors_within(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Mapping):
        for part in value.values():
            yield from _tensors_within(part)
    elif isinstance(value, nn.Module):
        yield from value.buffers()
        for module in value.modules():
            yield from (part for part in vars(module).values() if isinstance(part, Tensor))
