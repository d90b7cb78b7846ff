"""What a stack's steps ask of their device: how many operations, and any traffic with the host."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from survnets.nn.stack.module import Stack

_LAUNCH_NOTHING = ("empty", "new_empty", "_unsafe_view")
_FROM_THE_HOST = ("tensor", "new_tensor", "as_tensor", "from_numpy")
_READ_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass(frozen=True)
class Steps:
    """An epoch's steps.

    Attributes:
        n_operations: Those of the whole epoch that are not views, for each step.
        faults: The operations within a step that copy from the host, or wait for the device.
        are_alike: Whether all steps ran the same operations, on tensors of the same shapes.
    """

    n_operations: float
    faults: list[str]
    are_alike: bool


class _Operations(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.launched: list[tuple[str, list[torch.Size]]] = []
        self.faults: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [argument for argument in args if isinstance(argument, Tensor)]
        if not func.is_view and not func.__name__.startswith(_LAUNCH_NOTHING):
            self.launched.append((func.__name__, [tensor.shape for tensor in tensors]))
        # A CPU tensor without axes is passed to a kernel as a plain number.
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.faults.append(f"{func.__name__} takes a tensor from the host")
        if _READ_VALUES & set(func.tags):
            self.faults.append(f"{func.__name__} waits for the device")
        return func(*args, **kwargs or {})


class _Constructors(TorchFunctionMode):
    """Tensors that are made on the device from the host's numbers, which no operation shows."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__()
        self.faults = faults

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func.__name__ in _FROM_THE_HOST and not result.is_cpu:
            self.faults.append(f"{func.__name__} copies from the host")
        return result


def watched_steps(stack: Stack) -> Steps:
    """Train for two epochs, and watch the second. The first may copy constants to the device."""
    stack.training_step(None)
    operations, descend = _Operations(), stack.descend
    launched, faults = [], set()

    def watched_descend(*arguments: Any) -> Tensor:
        n_before = len(operations.launched)
        operations.faults.clear()
        with _Constructors(operations.faults):
            loss = descend(*arguments)
        launched.append(operations.launched[n_before:])
        faults.update(operations.faults)
        return loss

    stack.descend = watched_descend  # type: ignore[method-assign, assignment]
    with operations:
        stack.training_step(None)
    del stack.descend
    return Steps(
        n_operations=len(operations.launched) / len(launched),
        faults=sorted(faults),
        are_alike=all(step == launched[0] for step in launched),
    )
