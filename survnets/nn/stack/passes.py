"""A stack's passes through its network: by autograd on any device, and by hand on the CPU."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from survnets.nn.stack import kernels
from survnets.nn.stack.arithmetic import Singles
from survnets.nn.stack.network import Network, skip_scale


class Passes:
    """``Network`` and autograd. The arguments and their shapes are those of calling a network."""

    def __init__(self, network: Network, weights: Tensor, moments: Tensor) -> None:
        self.network, self.weights, self.moments = network, weights, moments

    def set_dropout(self, rates: Tensor) -> None:
        """Take each setting's rate, as (setting, 1, 1), for the steps that follow."""
        self.rates = rates[..., None]
        self.kept_shares = 1 - self.rates

    def evaluate(self, x: Tensor) -> Tensor:
        """The outputs outside training."""
        return self.network(self.weights.detach(), self.moments, x)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        """A training step's outputs, under uniform ``noise`` (hidden units, row)."""
        keep = (noise >= self.rates) / self.kept_shares
        self.output = self.network(self.weights, self.moments, x, keep)
        return self.output.detach()

    def backward(self, by_output: Tensor) -> Tensor:
        """The gradient in the weights, from that in the outputs of the last ``forward``."""
        return torch.autograd.grad(self.output, self.weights, by_output)[0]


class _Layer(NamedTuple):
    """``matrix`` and its gradient are views (network, unit, input) into the weight vectors."""

    matrix: Tensor
    by_matrix: Tensor
    bias_at: int
    units: slice


class _Trace(NamedTuple):
    """What a hidden layer keeps for the way back. ``saved`` is its products, or their slopes."""

    inputs: Tensor
    saved: Singles
    noise: Singles
    statistics: Singles | None


class CompiledPasses(Passes):
    """The same on the CPU: torch's matrix products, and one kernel between each and the next."""

    def __init__(self, network: Network, weights: Tensor, moments: Tensor) -> None:
        super().__init__(network, weights, moments)
        self.stack, self.is_relu = weights.shape[:2], network.activation == "relu"
        self.gradient = torch.empty_like(weights)
        flat, by_flat = weights.detach().flatten(0, 1), self.gradient.flatten(0, 1)
        self.vectors, self.by_vectors = flat.numpy(), by_flat.numpy()
        self.running = moments.flatten(0, 1).numpy()

        parts, by_parts = flat.split(network.sizes, 1), by_flat.split(network.sizes, 1)
        ends = list(accumulate(network.sizes))
        self.layers: list[_Layer] = []
        part = unit = 0
        for d_from, width in pairwise([network.d_in, *network.d_hidden]):
            matrix = parts[part].unflatten(1, (width, d_from))
            by_matrix = by_parts[part].unflatten(1, (width, d_from))
            self.layers.append(_Layer(matrix, by_matrix, ends[part], slice(unit, unit + width)))
            part, unit = part + (4 if network.batch_norm else 2), unit + width
        self.matrix = parts[part].unflatten(1, (network.d_out, -1))
        self.by_matrix = by_parts[part]
        self.bias, self.by_bias = parts[part + 1], by_parts[part + 1]
        if network.linear_skip:
            self.skip = parts[-1].unflatten(1, (network.d_out, -1))
            self.by_skip = by_parts[-1]

    def set_dropout(self, rates: Tensor) -> None:
        self.rate_by_network = rates.flatten().repeat_interleave(self.stack[1]).numpy()

    def evaluate(self, x: Tensor) -> Tensor:
        hidden = x = self._for_each_network(x)
        for layer in self.layers:
            hidden = torch.bmm(layer.matrix, hidden)
            activation = (self.vectors, layer.bias_at, self.is_relu)
            kernels.evaluate(hidden.numpy(), *activation, self.running, layer.units.start)
        return self._output(hidden, x)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        hidden = self.x = self._for_each_network(x)
        self.traces: list[_Trace] = []
        for layer in self.layers:
            products = torch.bmm(layer.matrix, hidden).numpy()
            layer_noise = noise.numpy()[layer.units]
            arguments = self._layer_arguments(layer, layer_noise)
            if self.network.batch_norm:
                first = layer.units.start
                values, statistics = kernels.normalise(products, *arguments, self.running, first)
            else:
                values, statistics = kernels.activate(products, *arguments), None
            self.traces.append(_Trace(hidden, products, layer_noise, statistics))
            hidden = torch.from_numpy(values)
        self.hidden = hidden
        return self._output(hidden, self.x)

    def backward(self, by_output: Tensor) -> Tensor:
        by_output = by_output.flatten(0, 1).contiguous()
        self.by_bias.copy_(by_output.sum(2))
        if self.network.linear_skip:
            products = torch.bmm(by_output, self.x.mT).flatten(1)
            torch.mul(products, skip_scale(self.network.d_in), out=self.by_skip)
        by_branch = self._by_branch(by_output)
        by_matrix = torch.bmm(by_branch, self._by_branch(self.hidden).mT)
        self.by_matrix.copy_(by_matrix.view_as(self.by_matrix))

        matrix, by_products = self._by_branch(self.matrix), by_branch
        for layer in reversed(self.layers):
            trace = self.traces.pop()
            by_products = torch.bmm(matrix.mT, by_products).view(trace.saved.shape)
            self._through_layer(layer, trace, by_products.numpy())
            layer.by_matrix.copy_(torch.bmm(by_products, trace.inputs.mT))
            matrix = layer.matrix
        return self.gradient

    def _through_layer(self, layer: _Layer, trace: _Trace, upstream: Singles) -> None:
        if trace.statistics is None:
            kernels.activate_backward(upstream, trace.saved, self.by_vectors, layer.bias_at)
        else:
            arguments = self._layer_arguments(layer, trace.noise)
            kernels.normalise_backward(
                upstream, trace.saved, *arguments, trace.statistics, self.by_vectors
            )

    def _layer_arguments(self, layer: _Layer, noise: Singles) -> tuple[Any, ...]:
        """What the kernels of a training step take after the products."""
        return self.vectors, layer.bias_at, self.is_relu, noise, self.rate_by_network

    def _for_each_network(self, x: Tensor) -> Tensor:
        """(network, d_in, row), in the same order in memory for a stack of any size."""
        return x.mT.expand(*self.stack, -1, -1).flatten(0, 1).contiguous().mT

    def _by_branch(self, values: Tensor) -> Tensor:
        """From (network, width, row) to (networks x branches, a branch's width, row)."""
        n_networks, width, n_rows = values.shape
        n_branches = self.network.n_branches
        return values.reshape(n_networks * n_branches, width // n_branches, n_rows)

    def _output(self, hidden: Tensor, x: Tensor) -> Tensor:
        output = torch.bmm(self._by_branch(self.matrix), self._by_branch(hidden))
        output = output.view(*self.bias.shape, -1).add_(self.bias[..., None])
        if self.network.linear_skip:
            output.baddbmm_(self.skip, x, alpha=skip_scale(self.network.d_in))
        return output.unflatten(0, self.stack)


def passes_of(network: Network, weights: Tensor, moments: Tensor) -> Passes:
    """The quickest for the device of the ``weights``."""
    return (CompiledPasses if weights.is_cpu else Passes)(network, weights, moments)
