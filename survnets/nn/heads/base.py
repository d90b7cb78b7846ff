"""What every head can do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Outcome, causes_of, require_fields
from survnets.records import Record


class Head(Record, ABC):
    """Turns a network's outputs into a loss and into curves, in either engine.

    Its fields hold what it learnt from the training outcomes, such as time bins.

    Attributes:
        loss_settings: The default of each setting that ``loss`` reads.
    """

    loss_settings: ClassVar[Mapping[str, float]] = {}

    @property
    def needs_fitting(self) -> bool:
        """Whether ``curves`` needs ``fitted`` first, as for a baseline hazard."""
        return type(self).fitted is not Head.fitted

    @property
    def n_branches(self) -> int:
        """The outputs fall into this many equal parts, each with a last hidden layer of its own."""
        return 1

    @abstractmethod
    def start(self) -> Floats:
        """The outputs (d_out,) of the fit without features, where training begins."""

    @abstractmethod
    def targets(self, y: Outcome) -> Sequence[np.ndarray]:
        """What the loss needs of the outcome, as arrays of shape (rows,).

        ``y`` may be all training rows or one batch of them, and the loss must be the same.
        """

    @abstractmethod
    def loss(
        self, output: Tensor, targets: Sequence[Tensor], settings: Mapping[str, Tensor]
    ) -> Tensor:
        """The mean loss of a batch, for each setting and member.

        ``output`` is (setting, member, d_out, row), each target is (member, row), and each of the
        ``settings`` is (setting, 1, 1).
        """

    def constants(self, like: Tensor, *names: str) -> list[Tensor]:
        """Fields as tensors of the type and device of ``like``, copied there only once."""
        copies = vars(self).setdefault("_copies", {})
        key = (names, like.dtype, like.device)
        if key not in copies:
            # Lightning validates first, in inference mode, whose tensors training cannot use.
            with torch.inference_mode(False):
                copies[key] = [like.new_tensor(getattr(self, name)) for name in names]
        return copies[key]

    def __getstate__(self) -> dict[str, Any]:
        """Without the ``constants``, which may lie on a GPU that the next process lacks."""
        return {name: value for name, value in vars(self).items() if name != "_copies"}

    def state(self) -> dict[str, Any]:
        """Its name and the numbers that it took from the outcomes, as a checkpoint holds them."""
        learnt: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Head):
                learnt[field.name] = value.state()
            elif isinstance(value, np.ndarray | float):
                learnt[field.name] = torch.from_numpy(np.array(value))
        return {"class": type(self).__name__, "learnt": learnt}

    def with_state(self, state: Mapping[str, Any]) -> Self:
        """A copy with the numbers of another head's ``state``."""
        if state["class"] != type(self).__name__:
            raise SurvnetsError(
                f"The checkpoint was trained with a {state['class']}, and this module has a "
                f"{type(self).__name__}. Pass head={state['class']}.of(...), as in training."
            )
        learnt = {}
        for name, value in state["learnt"].items():
            if isinstance(value, Tensor):
                learnt[name] = value.cpu().numpy() if value.ndim else value.item()
            else:
                learnt[name] = getattr(self, name).with_state(value)
        return replace(self, **learnt)

    def fitted(self, output: Floats, y: Outcome) -> Self:
        """The head of one trained member, given its outputs (d_out, rows) on its training rows."""
        return self

    @abstractmethod
    def curves(self, output: Floats) -> Curves:
        """One member's curves, from its outputs (d_out, rows)."""


def require_supported(head: Head, y: Outcome, fields: Collection[str], n_causes: int = 1) -> None:
    """Refuse a field or a cause of ``y`` that the head's loss would ignore."""
    name = type(head).__name__
    require_fields(y, name, fields)
    if len(causes_of(y)) > n_causes:
        raise SurvnetsError(
            f"y has cause {len(causes_of(y))}, for which this {name} has no output. "
            f"Make it with {name}.of(y), from outcomes that hold every cause."
        )
