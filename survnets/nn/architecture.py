"""The shape of a model's network, from which it is built again for its saved weights."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import nn

from survnets.data.inputs import TABLE, InputForm
from survnets.errors import SurvnetsError, listing
from survnets.nn.backbones.attention import GatedAttention
from survnets.nn.backbones.body import Body, Branch
from survnets.nn.backbones.convolutional import ConvNet, channels_first
from survnets.nn.backbones.copies import copy_of
from survnets.nn.backbones.layers import OutputLayer, hidden_layers
from survnets.nn.backbones.recurrent import Recurrent, StandardisedVisits
from survnets.nn.heads.base import Head
from survnets.nn.stack.network import Activation, Network
from survnets.outcome import Floats
from survnets.records import Record

Weights = dict[str, np.ndarray]


class Architecture(Record, saved_as="architecture"):
    """Backbones, whose outputs are joined with the table's features; then any hidden layers.

    Attributes:
        d_table: The number of encoded features.
        inputs: The form of each input column.
        widths: The width of each backbone's outputs, by its column's name or ``TABLE``.
        d_hidden, activation, batch_norm, dropout, linear_skip, n_branches: As in ``Network``.
    """

    d_table: int
    inputs: dict[str, InputForm]
    widths: dict[str, int]
    d_hidden: list[int]
    activation: Activation
    batch_norm: bool
    dropout: float
    linear_skip: bool
    n_branches: int

    @classmethod
    def of_stack(cls, network: Network, dropout: float) -> Self:
        """That of one member of a stack."""
        return cls(
            d_table=network.d_in,
            inputs={},
            widths={},
            d_hidden=network.d_hidden,
            activation=network.activation,
            batch_norm=network.batch_norm,
            dropout=dropout,
            linear_skip=network.linear_skip,
            n_branches=network.n_branches,
        )

    @property
    def d_joined(self) -> int:
        """The width of the join."""
        return sum(self.widths.values()) + (0 if TABLE in self.widths else self.d_table)

    def body(self, backbones: Mapping[str, nn.Module]) -> Body:
        """The network up to its output layer, around these very backbones."""
        layers = hidden_layers(
            self.d_joined, self.d_hidden, self.activation, self.batch_norm, self.dropout
        )
        if not self.d_hidden and self.widths and self.dropout:
            layers.append(nn.Dropout(self.dropout))
        branches = {
            name: Branch(backbones[name], form, self.widths[name])
            for name, form in self.inputs.items()
        }
        return Body(branches, backbones.get(TABLE, nn.Identity()), layers, self.linear_skip)

    def output_layer(self, head: Head) -> OutputLayer:
        """The layer from the body to a head."""
        return OutputLayer(
            d_hidden=self.d_hidden[-1] if self.d_hidden else self.d_joined,
            d_skip=self.d_table if self.linear_skip else 0,
            d_out=len(head.start()),
            n_branches=self.n_branches if self.n_branches == head.n_branches else 1,
        )


def own_backbones(
    inputs: Mapping[str, InputForm], given: Mapping[str, nn.Module]
) -> dict[str, nn.Module]:
    """The backbones for one network. A module that is ``given`` for two inputs stays one."""
    copies = {name: backbone.float().cpu() for name, backbone in copy_of(dict(given)).items()}
    for backbone in copies.values():
        state = backbone.state_dict(keep_vars=True)
        if odd := [key for key, value in state.items() if not isinstance(value, torch.Tensor)]:
            raise SurvnetsError(
                f"A backbone's state is saved as tensors, and {listing(odd)} is none. Keep it in "
                "a buffer, or have get_extra_state return a tensor."
            )
    backbones = {name: _built_in(form) for name, form in inputs.items() if name not in given}
    backbones |= copies
    for name, form in inputs.items():
        if form.kind == "sequence":
            backbones[name] = StandardisedVisits(backbones[name], form.shape[0])
    return backbones


def weights_of(module: nn.Module) -> Weights:
    """A module's state, as a saved model holds it."""
    state = module.state_dict().items()
    return {name: values.detach().cpu().numpy().copy() for name, values in state}


def load_weights(module: nn.Module, weights: Weights) -> None:
    """The inverse of ``weights_of``."""
    try:
        module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    except RuntimeError as error:
        raise SurvnetsError(
            "The saved weights do not fit this backbone. Give one of the same class and sizes as "
            f"in training. {error}"
        ) from None
    first_names: dict[int, str] = {}
    for name, parameter in module.named_parameters(remove_duplicate=False):
        first = first_names.setdefault(id(parameter), name)
        if first != name and not np.array_equal(weights[first], weights[name], equal_nan=True):
            raise SurvnetsError(
                f"The saved weights do not fit this backbone: it ties {name} to {first}, and "
                "those were trained apart. Give each a module of its own, as in training."
            )


def load_stack_member(
    body: Body, output_layer: OutputLayer, weights: Floats, moments: Floats
) -> None:
    """Give these modules the weight vector and the running moments of one member of a stack."""
    parameters = [*body.parameters(), *output_layer.parameters()]  # in the order of the vector
    nn.utils.vector_to_parameters(torch.tensor(weights), parameters)
    layers = [layer for layer in body.modules() if isinstance(layer, nn.BatchNorm1d)]
    parts = torch.tensor(moments).split([layer.num_features for layer in layers] or 1, dim=1)
    for layer, (mean, variance) in zip(layers, parts[: len(layers)], strict=True):
        layer.weight.data += 1  # the stack stores how far a scale is from 1
        layer.running_mean, layer.running_var = mean.clone(), variance.clone()


def _built_in(form: InputForm) -> nn.Module:
    if form.kind == "bag":
        return GatedAttention(form.shape[0])
    if form.kind == "sequence":
        return Recurrent(form.shape[0])
    return ConvNet(form.shape if form.kind == "image" else channels_first(form.shape))
