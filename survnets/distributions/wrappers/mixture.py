"""A mixture of distributions."""

import math
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import (
    LOGIT,
    Distribution,
    Parameter,
    Piece,
    RoughSample,
    Theta,
    log_density_from,
    log_survival_from,
)
from survnets.distributions.wrappers.base import Wrapper
from survnets.distributions.wrappers.names import named
from survnets.errors import SurvnetsError


class Mixture(Distribution, saved_as="mixture"):
    """A mixture of two or more distributions, as in ``Mixture("gamma", "weibull")``.

    The components' parameters are numbered, as in ``shape_1``, and followed by ``weight_1``...
    The last weight is what remains. Covariates act on the log odds against the last component.

    Args:
        *parts: The components, or their names.
        components: The same, as one sequence.
    """

    components: tuple[Distribution, ...]

    def __init__(self, *parts: str | Distribution, components: Sequence[Distribution] = ()) -> None:
        object.__setattr__(self, "components", tuple(map(named, [*parts, *components])))
        if len(self.components) < 2:
            raise SurvnetsError("A mixture needs two or more families: Mixture('gamma', 'gamma').")

    @property
    def name(self) -> str:
        names = [component.name for component in self.components]
        return "+".join(f"({name})" if "+" in name or "cure_" in name else name for name in names)

    @property
    def parameters(self) -> Sequence[Parameter]:
        numbered = [
            parameter._replace(name=f"{parameter.name}_{number}")
            for number, component in enumerate(self.components, start=1)
            for parameter in component.parameters
        ]
        # An inner mixture's weight_1 becomes weight_1_1, so no name repeats.
        numbers = range(1, len(self.components))
        return numbered + [Parameter(f"weight_{number}", LOGIT, "weight") for number in numbers]

    @property
    def n_starts(self) -> int:
        return 48 * (len(self.components) - 1)

    def split(self, theta: Theta) -> list[tuple[Distribution, Theta]]:
        """Each component with its parameters."""
        edges = accumulate((len(base.parameters) for base in self.components), initial=0)
        parts = [theta[start:stop] for start, stop in pairwise(edges)]
        return list(zip(self.components, parts, strict=True))

    def log_weights(self, theta: Theta) -> Sequence[Tensor]:
        """The logarithm of each component's weight."""
        return self._logits(theta).log_softmax(0).unbind()

    def _logits(self, theta: Theta) -> Tensor:
        logits = theta[1 - len(self.components) :]
        return torch.stack(torch.broadcast_tensors(*logits, logits[0].new_zeros(())))

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        each = [log_density_from(0.0, base, time, part) for base, part in self.split(theta)]
        return _log_mixed(self.log_weights(theta), each)

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        each = [log_survival_from(0.0, base, time, part) for base, part in self.split(theta)]
        return mixed_log_survival(self.log_weights(theta), each)

    def earliest(self, theta: Theta) -> Tensor:
        each = [base.earliest(part) for base, part in self.split(theta)]
        return torch.stack(torch.broadcast_tensors(*each)).amin(0)

    def moment(self, order: int, theta: Theta) -> Tensor:
        parts = zip(self.log_weights(theta), self.split(theta), strict=True)
        terms = [weight.exp() * base.moment(order, part) for weight, (base, part) in parts]
        return sum(terms[1:], terms[0])

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        """Each component takes the rows around a random rank, over a random width."""
        time, order = sample.time.sort()
        running = sample.weight.gather(1, order).cumsum(1)
        rank = (running / running[:, -1:]).gather(1, torch.searchsorted(time, sample.time.clone()))
        size = (len(self.components), len(time), 1)
        centre = rng.uniform(0, 1, size)
        log_width = rng.uniform(-3.5, 0, size)
        centre[:, 0, 0] = (np.arange(size[0]) + 0.5) / size[0]
        log_width[:, 0] = -np.log(2 * size[0])
        distance = (rank - torch.tensor(centre)) / torch.tensor(log_width).exp()
        shares = (-(distance**2) / 2 - torch.tensor(log_width) / 2).softmax(0)
        weights = sample.weight * (shares + 1e-4)
        parts = zip(self.components, weights, strict=True)
        starts = [part.start(sample._replace(weight=weight), rng) for part, weight in parts]
        totals = (weights.sum(2) / sample.weight.sum(1)).clamp(min=0.02).log()
        return [*(part for start in starts for part in start), *(totals[:-1] - totals[-1])]

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        parts = zip(self.log_weights(theta), self.split(theta), strict=True)
        return [
            piece._replace(log_weight=piece.log_weight + log_weight)
            for log_weight, (component, part) in parts
            for piece in component.pieces(part)
        ]

    def ordered(self, coefficients: Theta) -> Theta:
        parts = [list(base.ordered(part)) for base, part in self.split(coefficients)]
        logits = self._logits(coefficients)
        log_2 = coefficients[0].new_tensor(math.log(2))
        kinds = [_identity(component) for component in self.components]
        for kind in {kind for kind in kinds if kinds.count(kind) > 1}:
            alike = [index for index, other in enumerate(kinds) if other == kind]
            blocks = [torch.stack(same) for same in zip(*(parts[i] for i in alike), strict=True)]
            intercepts = [block[..., :1] for block in blocks]
            medians = self.components[alike[0]].time_at(log_2, intercepts)
            order = medians.argsort(dim=0, stable=True)
            logits[alike] = logits[alike].take_along_dim(order, 0)
            for position, index in enumerate(alike):
                parts[index] = [block.take_along_dim(order, 0)[position] for block in blocks]
        return [*(block for part in parts for block in part), *(logits[:-1] - logits[-1])]

    def natural(self, theta: Theta) -> Theta:
        inner = [value for base, part in self.split(theta) for value in base.natural(part)]
        return inner + [log_weight.exp() for log_weight in self.log_weights(theta)[:-1]]

    def linked(self, values: Theta) -> Theta:
        inner = [value for base, part in self.split(values) for value in base.linked(part)]
        weights = values[len(inner) :]
        rest = 1 - sum(weights[1:], weights[0])
        return inner + [weight.log() - rest.log() for weight in weights]

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        return type(self)(*(base.for_prediction(ceiling) for base in self.components))


def _identity(distribution: Distribution) -> Hashable:
    """Equal for components that can trade places. A user's family may share a name with ours."""
    if isinstance(distribution, Mixture):
        return tuple(map(_identity, distribution.components))
    base = _identity(distribution.base) if isinstance(distribution, Wrapper) else None
    return type(distribution), distribution.name, base


def _log_mixed(log_weights: Sequence[Tensor], terms: Sequence[Tensor]) -> Tensor:
    joint = [log_weight + term for log_weight, term in zip(log_weights, terms, strict=True)]
    return torch.stack(torch.broadcast_tensors(*joint)).logsumexp(0)


def mixed_log_survival(log_weights: Sequence[Tensor], terms: Sequence[Tensor]) -> Tensor:
    """A mixture's log survival. Early on it sums the failures, so the left tail is precise."""
    lost = [weight.exp() * term.expm1() for weight, term in zip(log_weights, terms, strict=True)]
    total = sum(lost[1:], lost[0])
    return torch.where(total > -0.5, total.clamp(min=-0.6).log1p(), _log_mixed(log_weights, terms))
