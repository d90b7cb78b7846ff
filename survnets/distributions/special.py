"""Incomplete gamma and beta functions in logs, twice differentiable in every argument.

On a log or logit scale both integrands are log-concave. So the tail that leads away from the mode
is a short quadrature at any shape, and its derivatives in the shapes are moments over the same
nodes. The other tail is its complement.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import torch
from numpy.polynomial.legendre import leggauss
from torch import Tensor

LOG_ROOT_2PI = math.log(2 * math.pi) / 2

# The square of exp(200) still fits float64, as a second derivative needs.
_LARGEST_EXPONENT = 200.0
_N_GAMMA_NODES, _N_BETA_NODES = 28, 44
_FALL = 33.0  # the quadrature ends where the integrand has fallen by exp(-33)
_BEND = 6.0  # beyond this distance, nodes spread out geometrically
_CHUNK = 2**12  # points at a time, so that their nodes stay in the cache


def capped_exp(x: Tensor) -> Tensor:
    """``exp(x)``, held at a value whose square is still finite."""
    return x.clamp(max=_LARGEST_EXPONENT).exp()


def log1mexp(x: Tensor) -> Tensor:
    """``log(1 - exp(x))``, for x below 0."""
    near = (-x.clamp(-1, -1e-150).expm1()).log()
    return torch.where(x > -0.7, near, (-x.clamp(max=-0.5).exp()).log1p())


def exp_remainder(x: Tensor) -> Tensor:
    """``(exp(x) - 1 - x) / x^2``, which is smooth through 0."""
    is_small = x.abs() < 0.01
    small = x * is_small
    large = torch.where(is_small, 1, x.clamp(max=_LARGEST_EXPONENT))
    series = 1 / 2 + small * (1 / 6 + small * (1 / 24 + small * (1 / 120 + small / 720)))
    return torch.where(is_small, series, (large.expm1() - large) / large**2)


def stirling_remainder(inverse: Tensor) -> Tensor:
    """What ``lgamma(1 / inverse)`` has beyond Stirling's formula; 0 at 0."""
    small, a = inverse.clamp(max=0.05), 1 / inverse.clamp(min=0.03)
    square = small**2
    series = small * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    return torch.where(inverse < 0.04, series, a.lgamma() - (a - 0.5) * a.log() + a - LOG_ROOT_2PI)


def log_gamma_tail(a: Tensor, v: Tensor, upper: Tensor | bool = True) -> Tensor:
    """``log Q(a, x)``, or ``log P(a, x)`` where not ``upper``, at ``x = a exp(v)``."""
    v = v.clamp(max=_LARGEST_EXPONENT)
    log_density = a.log() / 2 - LOG_ROOT_2PI - stirling_remainder(1 / a) - a * (v.expm1() - v)
    is_above = v >= 0
    outer = log_density + _with_derivatives(_gamma_ratio, is_above, a, v)
    return torch.where(is_above == upper, outer, log1mexp(outer))


def gamma_tail_ratio(is_above: Tensor, a: Tensor, v: Tensor) -> Sequence[Tensor]:
    """The log of a tail over the density of v, and its derivatives in a and v, without autograd.

    The tail is that of ``log_gamma_tail``, and ``is_above`` must be ``v >= 0``.
    """
    return _in_chunks(_gamma_ratio, is_above, (a, v), order=1)


def log_beta_density(a: Tensor, b: Tensor, v: Tensor) -> Tensor:
    """The log density of ``v = logit(x) - log(a / b)``, for x from Beta(a, b)."""
    n = a + b
    p, q = a / n, b / n
    near = v.clamp(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    down, up = -p * near, q * near
    bend = (q * (down.expm1() - down) + p * (up.expm1() - up)).log1p()
    remainders = stirling_remainder(1 / n) - stirling_remainder(1 / a) - stirling_remainder(1 / b)
    peak = (a * q).log() / 2 - LOG_ROOT_2PI + remainders
    return peak - n * bend - torch.where(v > 0, b, -a) * (v - near)


def log_beta_tail(a: Tensor, b: Tensor, v: Tensor, upper: Tensor | bool = True) -> Tensor:
    """``log(1 - I_x(a, b))``, or ``log I_x(a, b)`` where not ``upper``, for v as above."""
    logit, is_above = v + (a / b).log(), v >= 0
    is_mirrored = logit > 0  # only the smaller of x and 1 - x is known to full precision
    first = torch.where(is_mirrored, b, a)
    logit = torch.where(is_mirrored, -logit, logit)
    ratio = _with_derivatives(_beta_ratio, is_above != is_mirrored, first, a + b, logit)
    outer = log_beta_density(a, b, v) + ratio
    return torch.where(is_above == upper, outer, log1mexp(outer))


def _with_derivatives(
    ratio: Callable[..., Sequence[Tensor]], is_above: Tensor, *arguments: Tensor
) -> Tensor:
    """The log of tail over density, as its Taylor polynomial about the ``arguments``.

    ``ratio`` gives the value and then, at the order 2, for each argument, its first derivative and
    its second derivatives with the arguments up to itself. Autograd then never sees the nodes.
    """
    is_tracked = torch.is_grad_enabled() and any(part.requires_grad for part in arguments)
    value, *rest = _in_chunks(ratio, is_above, arguments, order=2 if is_tracked else 0)
    if not is_tracked:
        return value
    derivatives = iter(rest)
    steps = [part - part.detach() for part in arguments]
    for index, step in enumerate(steps):
        slope = next(derivatives)
        for earlier in steps[:index]:
            slope = slope + next(derivatives) * earlier
        value = value + step * (slope + next(derivatives) / 2 * step)
    return value


@torch.no_grad()
def _in_chunks(
    ratio: Callable[..., Sequence[Tensor]],
    is_above: Tensor,
    arguments: Sequence[Tensor],
    order: int,
) -> list[Tensor]:
    """``ratio`` at every point, with its derivatives up to that ``order``."""
    full = torch.broadcast_tensors(is_above.double() * 2 - 1, *arguments)
    size = _CHUNK if is_above.is_cpu else _CHUNK << 8
    chunks = zip(*(part.reshape(-1, 1).split(size) for part in full), strict=True)
    results = zip(*(ratio(*chunk, order) for chunk in chunks), strict=True)
    joined = (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in results)
    return [values.view(full[0].shape) for values in joined]


@cache
def _rule(n_nodes: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Gauss and Legendre's nodes and weights on (0, 1), copied to each device only once."""
    nodes, weights = leggauss(n_nodes)
    return torch.tensor((1 + nodes) / 2, device=device), torch.tensor(weights / 2, device=device)


def _tail_nodes(
    fall: Callable[[Tensor], Tensor],
    slope: Callable[[Tensor], Tensor],
    curvature: Tensor,
    side: Tensor,
    n_nodes: int,
) -> tuple[Tensor, Tensor]:
    """Nodes and weights to integrate ``exp(-fall)`` from 0 to one ``side``; ``fall`` is convex."""
    room = _FALL / curvature
    reach = torch.minimum(_FALL / slope(0 * side).abs(), (room + (2 * room).sqrt()).log1p())
    end = side * reach
    for _ in range(3):  # Newton's steps to where the integrand has fallen far enough
        end.addcdiv_(fall(end).sub_(_FALL), slope(end), value=-1)
    span = (side * end / _BEND).log1p()
    nodes, weights = _rule(n_nodes, side.device)
    stretch = (span * nodes).expm1_()
    weights = (stretch + 1).mul_(weights).mul_(_BEND * span)
    return stretch.mul_(_BEND * side), weights


def _sum(values: Tensor) -> Tensor:
    return values.sum(1, keepdim=True)


def _gamma_ratio(side: Tensor, a: Tensor, v: Tensor, order: int) -> Sequence[Tensor]:
    x = a * v.exp()

    def fall(step: Tensor) -> Tensor:
        return step.expm1().mul_(x).addcmul_(step, a, value=-1)

    steps, weights = _tail_nodes(fall, lambda step: a * (v + step).expm1(), x, side, _N_GAMMA_NODES)
    fallen = fall(steps)
    total = _sum(weights.mul_((-fallen).exp_()))
    if order == 0:
        return [total.log()]
    by_a = -_sum(weights.mul_(fallen)) / (total * a)
    hazard = side / total
    by_v = a * v.expm1() - hazard
    if order == 1:
        return total.log(), by_a, by_v
    by_aa = _sum(weights.mul_(fallen)) / (total * a**2) - by_a**2
    return total.log(), by_a, by_aa, by_v, hazard * by_a + v.expm1(), hazard * by_v + x


def _beta_ratio(side: Tensor, a: Tensor, n: Tensor, logit: Tensor, order: int) -> Sequence[Tensor]:
    x = logit.sigmoid()
    curvature = n * x * (1 - x)

    def rise(step: Tensor) -> Tensor:
        near = step.clamp(max=_LARGEST_EXPONENT)
        return near.expm1().mul_(x).log1p_().add_(step - near)

    steps, weights = _tail_nodes(
        lambda step: n * rise(step) - a * step,
        lambda step: n * (logit + step).sigmoid() - a,
        curvature,
        side,
        _N_BETA_NODES,
    )
    risen = rise(steps)
    total = _sum(weights.mul_((a * steps).addcmul_(risen, n, value=-1).exp_()))
    if order == 0:
        return [total.log()]
    weights /= total
    by_a, by_n = _sum(weights * steps), -_sum(weights * risen)
    steps = steps.sub_(by_a)
    risen = risen.add_(by_n)
    hazard = side / total
    weighted, by_logit = weights * steps, n * x - a - hazard
    of_a = [by_a, _sum(weighted * steps)]
    of_n = [by_n, -_sum(weighted * risen), _sum(weights * risen**2)]
    of_logit = [by_logit, hazard * by_a - 1, hazard * by_n + x, hazard * by_logit + curvature]
    return [total.log(), *of_a, *of_n, *of_logit]
