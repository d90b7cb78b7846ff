"""What lies between a step's matrix products, each as one pass over memory on the CPU.

``network.py`` and ``optimizer.py`` define in plain torch what these loops must give. A layer's
arrays are (network, unit, row), where a network is one member of one setting. ``weights`` and
``gradient`` are (network, size). The layer's biases start at ``bias_at``, and any scales and shifts
follow them.
"""

import numpy as np
from numpy import float32

from survnets.nn.stack.arithmetic import ONE, ZERO, Singles, clipped, exp, inlined, kernel
from survnets.nn.stack.network import EPSILON, MOMENTUM

_FLAT_BEYOND = float32(42)  # which keeps the sigmoid's products above float32's slow denormals


@inlined
def _sigmoid(x: float32) -> float32:
    return ONE / (ONE + exp(-clipped(x, _FLAT_BEYOND)))


@inlined
def _activation(x: float32, is_relu: bool) -> float32:
    if is_relu:
        return ZERO if x < ZERO else x
    return x * _sigmoid(x)


@inlined
def _slope(x: float32, is_relu: bool) -> float32:
    if is_relu:
        return ONE if x > ZERO else ZERO
    sigmoid = _sigmoid(x)
    return sigmoid * (ONE + x * (ONE - sigmoid))


@kernel
def activate(
    products: Singles, weights: Singles, bias_at: int, is_relu: bool, noise: Singles, rates: Singles
) -> Singles:
    """Give the layer's values after bias, activation and dropout.

    Their slopes, which are all that ``activate_backward`` needs, overwrite the ``products``.
    """
    n_networks, width, n_rows = products.shape
    values = np.empty_like(products)
    for net in range(n_networks):
        rate = rates[net]
        boost = ONE / (ONE - rate)
        for unit in range(width):
            bias = weights[net, bias_at + unit]
            for row in range(n_rows):
                x = products[net, unit, row] + bias
                keep = boost if noise[unit, row] >= rate else ZERO
                values[net, unit, row] = _activation(x, is_relu) * keep
                products[net, unit, row] = _slope(x, is_relu) * keep
    return values


@kernel
def activate_backward(upstream: Singles, slopes: Singles, gradient: Singles, bias_at: int) -> None:
    """Turn the values' gradient, ``upstream``, into the products', and fill in the biases'."""
    n_networks, width, n_rows = upstream.shape
    for net in range(n_networks):
        for unit in range(width):
            by_bias = ZERO
            for row in range(n_rows):
                by_product = upstream[net, unit, row] * slopes[net, unit, row]
                upstream[net, unit, row] = by_product
                by_bias += by_product
            gradient[net, bias_at + unit] = by_bias


@kernel
def normalise(
    products: Singles,
    weights: Singles,
    bias_at: int,
    is_relu: bool,
    noise: Singles,
    rates: Singles,
    moments: Singles,
    first_unit: int,
) -> tuple[Singles, Singles]:
    """Give the layer's values after bias, activation, batch normalisation and dropout.

    Also gives each unit's mean and inverse standard deviation, as (network, unit, 2), and updates
    the running ``moments`` (network, 2, units of all layers).
    """
    n_networks, width, n_rows = products.shape
    values = np.empty_like(products)
    statistics = np.empty((n_networks, width, 2), float32)
    share, unbiased = float32(1 / n_rows), float32(n_rows / max(n_rows - 1, 1))
    for net in range(n_networks):
        rate = rates[net]
        boost = ONE / (ONE - rate)
        for unit in range(width):
            bias, total = weights[net, bias_at + unit], ZERO
            for row in range(n_rows):
                value = _activation(products[net, unit, row] + bias, is_relu)
                values[net, unit, row] = value
                total += value
            statistics[net, unit, 0] = total * share
        for unit in range(width):
            mean, residue, squares = statistics[net, unit, 0], ZERO, ZERO
            for row in range(n_rows):
                deviation = values[net, unit, row] - mean
                residue += deviation
                squares += deviation * deviation
            mean += residue * share  # the first sum's rounding, which a flat unit would magnify
            variance, at = squares * share, first_unit + unit
            statistics[net, unit, 0] = mean
            statistics[net, unit, 1] = ONE / np.sqrt(variance + float32(EPSILON))
            moments[net, 0, at] += float32(MOMENTUM) * (mean - moments[net, 0, at])
            moments[net, 1, at] += float32(MOMENTUM) * (variance * unbiased - moments[net, 1, at])
        for unit in range(width):
            mean, shift = statistics[net, unit, 0], weights[net, bias_at + 2 * width + unit]
            factor = (ONE + weights[net, bias_at + width + unit]) * statistics[net, unit, 1]
            for row in range(n_rows):
                keep = boost if noise[unit, row] >= rate else ZERO
                values[net, unit, row] = ((values[net, unit, row] - mean) * factor + shift) * keep
    return values, statistics


@kernel
def normalise_backward(
    upstream: Singles,
    products: Singles,
    weights: Singles,
    bias_at: int,
    is_relu: bool,
    noise: Singles,
    rates: Singles,
    statistics: Singles,
    gradient: Singles,
) -> None:
    """Turn the values' gradient, ``upstream``, into the products', and fill in the layer's own.

    Working the activations out again is quicker than fetching them from memory.
    """
    n_networks, width, n_rows = upstream.shape
    share = float32(1 / n_rows)
    for net in range(n_networks):
        rate = rates[net]
        boost = ONE / (ONE - rate)
        for unit in range(width):
            bias, mean = weights[net, bias_at + unit], statistics[net, unit, 0]
            by_scale = by_shift = ZERO
            for row in range(n_rows):
                deviation = _activation(products[net, unit, row] + bias, is_relu) - mean
                kept = upstream[net, unit, row] * (boost if noise[unit, row] >= rate else ZERO)
                upstream[net, unit, row] = kept
                by_scale += kept * deviation
                by_shift += kept
            gradient[net, bias_at + width + unit] = by_scale * statistics[net, unit, 1]
            gradient[net, bias_at + 2 * width + unit] = by_shift
        for unit in range(width):
            bias, mean = weights[net, bias_at + unit], statistics[net, unit, 0]
            inverse_sd = statistics[net, unit, 1]
            factor = (ONE + weights[net, bias_at + width + unit]) * inverse_sd
            through_sd = gradient[net, bias_at + width + unit] * inverse_sd * share
            through_mean = gradient[net, bias_at + 2 * width + unit] * share
            by_bias = ZERO
            for row in range(n_rows):
                x = products[net, unit, row] + bias
                deviation = _activation(x, is_relu) - mean
                by_value = upstream[net, unit, row] - through_mean - through_sd * deviation
                by_product = by_value * factor * _slope(x, is_relu)
                upstream[net, unit, row] = by_product
                by_bias += by_product
            gradient[net, bias_at + unit] = by_bias


@kernel
def evaluate(
    products: Singles,
    weights: Singles,
    bias_at: int,
    is_relu: bool,
    moments: Singles,
    first_unit: int,
) -> None:
    """Turn ``products`` into the layer's values outside training. Any ``moments`` normalise."""
    n_networks, width, n_rows = products.shape
    for net in range(n_networks):
        for unit in range(width):
            bias, factor, shift = weights[net, bias_at + unit], ONE, ZERO
            if moments.size:
                mean, variance = (
                    moments[net, 0, first_unit + unit],
                    moments[net, 1, first_unit + unit],
                )
                scale = ONE + weights[net, bias_at + width + unit]
                factor = scale / np.sqrt(variance + float32(EPSILON))
                shift = weights[net, bias_at + 2 * width + unit] - mean * factor
            for row in range(n_rows):
                value = _activation(products[net, unit, row] + bias, is_relu)
                products[net, unit, row] = value * factor + shift


@kernel
def adamw(
    weights: Singles,
    gradient: Singles,
    mean: Singles,
    square: Singles,
    rates: Singles,
    shrinks: Singles,
    constants: Singles,
) -> None:
    """``StackedAdamW``'s step, on arrays (setting, member, size) and settings (setting, 1, 1)."""
    longest, mean_pace, square_pace, floor, size = constants
    n_settings, n_members, n_weights = weights.shape
    for setting in range(n_settings):
        stride, shrink = size * rates[setting, 0, 0], shrinks[setting, 0, 0]
        for member in range(n_members):
            squares = ZERO
            for at in range(n_weights):
                squares += gradient[setting, member, at] * gradient[setting, member, at]
            factor = ONE / np.maximum(np.sqrt(squares), longest)
            for at in range(n_weights):
                index = setting, member, at
                clipped = gradient[index] * factor
                first = mean[index] + mean_pace * (clipped - mean[index])
                second = square[index] + square_pace * (clipped * clipped - square[index])
                mean[index], square[index] = first, second
                weights[index] = weights[index] * shrink - stride * first / (
                    np.sqrt(second) + floor
                )
