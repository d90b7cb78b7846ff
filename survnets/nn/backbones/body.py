"""All of a model's network before its output layer: backbones, their join, and any layers."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from survnets.data.inputs import TABLE, InputForm
from survnets.errors import SurvnetsError, listing
from survnets.nn.backbones.recurrent import StandardisedVisits
from survnets.nn.examples import Rows


class Branch(nn.Module):
    """One input's backbone, and the output that stands for it where a patient lacks the input."""

    def __init__(self, backbone: nn.Module, form: InputForm, width: int) -> None:
        super().__init__()
        self.backbone, self.form = backbone, form
        self.absent = nn.Parameter(torch.zeros(width))

    def forward(self, items: Sequence[Any]) -> Tensor:
        """The outputs (rows, width), from each row's item of ``Rows``."""
        present = [index for index, item in enumerate(items) if item is not None]
        if not present:
            return self.absent.expand(len(items), -1)
        outputs = self.backbone(*collate([items[at] for at in present], self.form, self.absent))
        if len(present) == len(items):
            return outputs
        filled = self.absent.to(outputs.dtype).repeat(len(items), 1)
        return filled.index_copy(0, torch.tensor(present, device=filled.device), outputs)


class Body(nn.Module):
    """Joins the outputs of the inputs' backbones and the table's features, and adds any layers.

    Args:
        branches: Each input column's ``Branch``.
        table: What the table's features pass before the join.
        layers: What follows the join.
        linear_skip: Whether the table's features are appended to the result.
    """

    like: Tensor

    def __init__(
        self, branches: Mapping[str, Branch], table: nn.Module, layers: nn.Module, linear_skip: bool
    ) -> None:
        super().__init__()
        # No ModuleDict, which refuses names such as "scan.t1".
        self.names = list(branches)
        self.branches = nn.ModuleList(branches.values())
        self.table, self.layers, self.linear_skip = table, layers, linear_skip
        self.register_buffer("like", torch.zeros(1), persistent=False)  # its device and type

    def branch(self, name: str) -> Branch:
        """The branch of one input column."""
        return self.branches[self.names.index(name)]  # type: ignore[return-value]

    def backbone_of(self, name: str) -> nn.Module:
        """The backbone of one input column or of ``TABLE``, without what a model puts around it."""
        backbone = self.table if name == TABLE else self.branch(name).backbone
        return backbone.reader if isinstance(backbone, StandardisedVisits) else backbone

    def forward(self, rows: Rows | Tensor) -> Tensor:
        """The embedding (rows, width). Without inputs, the encoded table alone will do."""
        if isinstance(rows, Tensor) and self.names:
            raise SurvnetsError(
                f"This network also needs {listing(self.names)}, which a tensor does not hold. Use "
                "the model's predict_curves or embed, or its backbone_ for one input alone."
            )
        rows = Rows(rows, {}) if isinstance(rows, Tensor) else rows
        return self.join(rows.table, [self.branch(name)(rows.items[name]) for name in self.names])

    def join(self, features: Tensor, outputs: Sequence[Tensor]) -> Tensor:
        """The embedding, from the table's ``features`` and the ``outputs`` of the branches."""
        features = features.to(self.like)
        hidden = self.layers(torch.cat([*outputs, self.table(features)], dim=1))
        return torch.cat([hidden, features], dim=1) if self.linear_skip else hidden


def body_of(module: nn.Module) -> Body:
    """The backbone of a ``SurvivalModule`` that a model has made."""
    assert isinstance(module.backbone, Body)
    return module.backbone


def collate(items: Sequence[Any], form: InputForm, like: Tensor) -> tuple[Any, ...]:
    """The arguments of a backbone, with the device and type of ``like``."""
    items = [item() if callable(item) else item for item in items]
    if form.kind == "text":
        return (items,)
    if form.kind not in ("bag", "sequence"):
        if len(shapes := {tuple(item.shape) for item in items}) > 1:
            raise SurvnetsError(
                f"augment must give every row the same shape, and it gives {listing(shapes)}. "
                "End it by resizing or padding."
            )
        return (torch.stack(items).to(like),)
    lengths = torch.tensor([len(bag) for bag in items], device=like.device)
    instances = nn.utils.rnn.pad_sequence(items, batch_first=True).to(like)
    return instances, torch.arange(instances.shape[1], device=like.device) < lengths[:, None]


def measure_width(backbone: nn.Module, arguments: Sequence[Any], what: str) -> int:
    """The width of a backbone's outputs for some rows. This also sizes its lazy modules."""
    shapes = [tuple(getattr(argument, "shape", [len(argument)])) for argument in arguments]
    try:
        with torch.no_grad():
            outputs = backbone.eval()(*arguments)
    except (RuntimeError, TypeError) as error:
        raise SurvnetsError(
            f"The backbone for {what} fails on arguments of the shapes {shapes}: {error}. Make it "
            "take those; lazy modules such as nn.LazyLinear size themselves."
        ) from error
    if not isinstance(outputs, Tensor) or outputs.ndim != 2 or len(outputs) != len(arguments[0]):
        found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise SurvnetsError(
            f"The backbone for {what} must return (rows, width), but for {len(arguments[0])} rows "
            f"it returns {found}. End it with a pooling layer or nn.Flatten()."
        )
    return outputs.shape[1]
