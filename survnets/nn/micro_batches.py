"""A batch's outputs, and their exact gradient, in the memory of a part of it.

Cox's loss and DeepHit's ranking term tie a batch's rows together, so the losses of its parts do not
add up to its own. Instead each part is run without keeping its activations, the loss is taken of
all outputs, and the backward pass runs each part again, with the same random numbers.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from survnets.nn.randomness import States, set_states_beside_torch, states_beside_torch


def in_micro_batches(module: nn.Module, inputs: Any, size: int | None) -> Tensor:
    """Call ``module`` on at most ``size`` rows of the ``inputs`` at a time, and join the outputs.

    The inputs are anything that can be sliced by row, or a tuple or a dict of such things.
    """
    n_rows = _n_rows(inputs)
    if size is None or size >= n_rows:
        return module(inputs)
    n_parts = ceil(n_rows / size)
    edges = [index * n_rows // n_parts for index in range(n_parts + 1)]
    parts = [_take(inputs, slice(start, stop)) for start, stop in pairwise(edges)]
    if not torch.is_grad_enabled():
        return torch.cat([module(part) for part in parts])
    # torch restores the random state of those devices alone on which it sees a tensor.
    on_device = next(module.parameters()).new_empty(0)
    outputs = [
        checkpoint(
            lambda part, _: module(part),
            part,
            on_device,
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), _second_run(module, states_beside_torch())),
        )
        for part in parts
    ]
    return torch.cat(outputs)


def _is_several(inputs: Any) -> bool:
    return isinstance(inputs, tuple | list) and isinstance(inputs[0], Tensor)


def arguments_of(inputs: Any) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    """What a backbone is called with: a dict by keyword, and several tensors by position."""
    if isinstance(inputs, Mapping):
        return (), inputs
    return (tuple(inputs) if _is_several(inputs) else (inputs,)), {}


def _n_rows(inputs: Any) -> int:
    by_position, by_keyword = arguments_of(inputs)
    return len([*by_position, *by_keyword.values()][0])


def _take(inputs: Any, rows: slice) -> Any:
    if isinstance(inputs, Mapping):
        return {name: part[rows] for name, part in inputs.items()}
    return tuple(part[rows] for part in inputs) if _is_several(inputs) else inputs[rows]


@contextmanager
def _second_run(module: nn.Module, first_states: States) -> Iterator[None]:
    """Draw the first run's numbers again, and leave the running statistics as they are.

    ``checkpoint`` itself sees only to torch's generators.
    """
    present_states = states_beside_torch()
    set_states_beside_torch(first_states)
    layers = [layer for layer in module.modules() if getattr(layer, "track_running_stats", False)]
    kept = [(buffer, buffer.clone()) for layer in layers for buffer in layer.buffers()]
    try:
        yield
    finally:
        set_states_beside_torch(present_states)
        for buffer, before in kept:
            buffer.data.copy_(before)
