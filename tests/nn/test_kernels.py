"""The CPU's kernels against plain torch, which defines them."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from survnets.nn.stack import kernels
from survnets.nn.stack.network import Network
from survnets.nn.stack.optimizer import StackedAdamW
from survnets.nn.stack.passes import CompiledPasses, Passes

SHAPES = [
    {"d_hidden": [8, 6]},
    {"d_hidden": [8, 6], "n_branches": 2, "linear_skip": True},
    {"d_hidden": [], "linear_skip": True},
    {"d_hidden": [8], "d_in": 0},
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("activation", ["relu", "silu"])
@pytest.mark.parametrize(("stack", "n_rows"), [((3, 2), 77), ((1, 1), 1)])
def test_compiled_passes_equal_autograd_in_float64(shape, batch_norm, activation, stack, n_rows):
    torch.manual_seed(0)
    usual = {"d_in": 5, "d_out": 4, "activation": activation, "batch_norm": batch_norm}
    network = Network(**usual | shape)
    weights = 0.4 * torch.randn(*stack, sum(network.sizes))
    moments = 0.5 + torch.rand(*stack, *network.initial_moments().shape)
    x = torch.randn(stack[1], network.d_in, n_rows)
    noise = torch.rand(sum(network.d_hidden), n_rows)
    rates = torch.tensor([0.25, 0, 0.5])[: stack[0], None, None]
    upstream = torch.randn(*stack, 4, n_rows) / n_rows

    def results(kind, dtype):
        moments_copy = moments.to(dtype, copy=True)
        passes = kind(network, weights.to(dtype, copy=True).requires_grad_(), moments_copy)
        passes.set_dropout(rates.to(dtype))
        output = passes.forward(x.to(dtype), noise.to(dtype))
        gradient = passes.backward(upstream.to(dtype))
        return [
            part.float() for part in (output, gradient, moments_copy, passes.evaluate(x.to(dtype)))
        ]

    found, expected = results(CompiledPasses, torch.float32), results(Passes, torch.float64)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-5)


def activated(x, is_relu):
    """The values and slopes, without bias or dropout."""
    slopes, zeros = np.array(x, np.float32)[None, None], np.zeros((1, len(x)), np.float32)
    values = kernels.activate(slopes, zeros, 0, is_relu, zeros, zeros[0])
    return values[0, 0], slopes[0, 0]


def test_silu_is_precise_over_the_whole_range():
    x = np.concatenate([np.linspace(-100, 100, 20_001), [-1e10, 1e10, 1e38]]).astype(np.float32)
    exact = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    expected = functional.silu(exact)
    values, slopes = activated(x, is_relu=False)
    np.testing.assert_allclose(values, expected.detach(), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(slopes, torch.autograd.grad(expected.sum(), exact)[0], atol=2e-6)


@pytest.mark.parametrize("is_relu", [False, True])
def test_what_is_not_finite_stays_so(is_relu):
    assert not np.isfinite(activated([np.nan, np.inf] * 40, is_relu)[0]).any()


def test_the_optimisers_kernel_equals_its_plain_form():
    torch.manual_seed(0)
    rates, decays = torch.tensor([[[0.1]], [[0.003]]]), torch.tensor([[[0.0]], [[2.0]]])
    found = torch.randn(2, 3, 77)
    expected = found.clone()
    compiled, plain = StackedAdamW(found, rates, decays), StackedAdamW(expected, rates, decays)
    plain._update_by_kernel = plain._update
    for size in (1e-9, 1, 50, 0, 0.01):
        gradient = size * torch.randn(2, 3, 77)
        compiled.step(found, gradient.clone())
        plain.step(expected, gradient)
    torch.testing.assert_close(found, expected)
