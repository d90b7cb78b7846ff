"""A threshold, a mixture or a cured fraction, around any distribution."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from survnets.distributions import generalized  # noqa: F401 (its families register on import)
from survnets.distributions.base import (
    IDENTITY,
    LOGIT,
    Distribution,
    Link,
    Parameter,
    Piece,
    RoughSample,
    Theta,
    log_density_from,
    log_survival_from,
)
from survnets.distributions.families import Family
from survnets.errors import SurvnetsError, unknown


def named(name: str | Distribution) -> Distribution:
    """The distribution of a name, such as ``weibull``, ``shifted_lognormal`` or ``weibull+gamma``.

    A leading ``cure_`` covers a whole mixture, and ``shifted_`` one component. A distribution that
    is passed in place of a name is returned as it is.
    """
    if isinstance(name, Distribution):
        return name
    name = str(name).strip()
    if name.startswith("cure_"):
        return Cure(name.removeprefix("cure_"))
    if "+" in name:
        return Mixture(*name.split("+"))
    if name.startswith("shifted_"):
        return Shifted(name.removeprefix("shifted_"))
    if name not in Family.by_family_name:
        error = unknown("family", name, Family.by_family_name)
        raise SurvnetsError(f"{error} Or wrap them: shifted_lognormal, gamma+gamma, cure_weibull.")
    return Family.by_family_name[name]()


class Wrapper(Distribution):
    """Adds one parameter, after those of ``base``."""

    base: Distribution

    def __init__(self, base: str | Distribution) -> None:
        object.__setattr__(self, "base", named(base))

    @property
    def n_starts(self) -> int:
        return self.base.n_starts

    def ordered(self, coefficients: Theta) -> Theta:
        return [*self.base.ordered(coefficients[:-1]), coefficients[-1]]

    def natural(self, theta: Theta) -> Theta:
        return [*self.base.natural(theta[:-1]), self.parameters[-1].link.invert(theta[-1])]

    def linked(self, values: Theta) -> Theta:
        return [*self.base.linked(values[:-1]), self.parameters[-1].link.apply(values[-1])]

    def _with(self, added: Parameter) -> Sequence[Parameter]:
        if added.name in [inner.name for inner in self.base.parameters]:
            raise SurvnetsError(f"{self.base.name} has the parameter '{added.name}' already.")
        return *self.base.parameters, added


class Shifted(Wrapper, saved_as="shifted"):
    """A distribution with a threshold: ``T - threshold`` follows ``base``.

    Args:
        base: A distribution or its name.
        ceiling: If given, the threshold stays below it, and T is conditioned on being above 0.
    """

    ceiling: float | None

    def __init__(self, base: str | Distribution, ceiling: float | None = None) -> None:
        Wrapper.__init__(self, base)
        object.__setattr__(self, "ceiling", ceiling)

    @property
    def name(self) -> str:
        is_plain = "+" not in self.base.name and not isinstance(self.base, Cure)
        return f"shifted_{self.base.name}" if is_plain else f"shifted_({self.base.name})"

    @property
    def parameters(self) -> Sequence[Parameter]:
        if (ceiling := self.ceiling) is None:
            return self._with(Parameter("threshold", IDENTITY, "threshold"))
        link = Link(lambda value: (ceiling - value).log(), lambda gap: ceiling - gap.exp())
        return self._with(Parameter("threshold", link, "gap"))

    def _threshold(self, theta: Theta) -> Tensor:
        return theta[-1] if self.ceiling is None else self.ceiling - theta[-1].exp()

    def _log_mass(self, theta: Theta) -> Tensor | float:
        """The share of the shifted ``base`` that is kept."""
        if self.ceiling is None:
            return 0.0
        zero = torch.zeros_like(theta[-1])
        return log_survival_from(self._threshold(theta), self.base, zero, theta[:-1])

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        untruncated = log_density_from(self._threshold(theta), self.base, time, theta[:-1])
        return untruncated - self._log_mass(theta)

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        untruncated = log_survival_from(self._threshold(theta), self.base, time, theta[:-1])
        return (untruncated - self._log_mass(theta)).clamp(max=0)

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        since = self.base.time_at(cumulative_hazard - self._log_mass(theta), theta[:-1])
        return torch.maximum(self._threshold(theta) + since, self.earliest(theta))

    def earliest(self, theta: Theta) -> Tensor:
        earliest = self._threshold(theta) + self.base.earliest(theta[:-1])
        return earliest if self.ceiling is None else earliest.clamp(min=0)

    def moment(self, order: int, theta: Theta) -> Tensor:
        highest, threshold = self.base.moment(order, theta[:-1]), self._threshold(theta)
        if self.ceiling is not None:
            return torch.where(highest.isinf(), highest, self._integrated_moment(order, theta))
        total = highest + threshold**order
        for power in range(1, order):
            factor = math.comb(order, power) * threshold ** (order - power)
            total = total + factor * self.base.moment(power, theta[:-1])
        return torch.where(highest.isinf(), highest, total)

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        if self.ceiling is None:
            return [*self.base.start(sample, rng), sample.time.new_zeros(len(sample.time))]
        gap = sample.log_moments()[0] - 2
        since = sample.time - self.ceiling + gap.exp()[:, None]
        return [*self.base.start(sample._replace(time=since), rng), gap]

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        return [
            Piece(log_weight, Shifted(inner), [*parameters, self._threshold(theta)])
            for log_weight, inner, parameters in self.base.pieces(theta[:-1])
        ]

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        ceiling = ceiling if self.ceiling is None else self.ceiling
        return type(self)(self.base.for_prediction(), ceiling)


class Cure(Wrapper, saved_as="cure"):
    """A distribution with a cured fraction: ``S = cure + (1 - cure) * S_base``.

    Covariates act on the logit of that fraction.

    Args:
        base: The distribution of the uncured, or its name.
    """

    def __init__(self, base: str | Distribution) -> None:
        Wrapper.__init__(self, base)

    @property
    def name(self) -> str:
        return f"cure_{self.base.name}"

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self._with(Parameter("cure", LOGIT, "cure"))

    @property
    def n_starts(self) -> int:
        return max(self.base.n_starts, 3)

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        return logsigmoid(-theta[-1]) + self.base.log_density(time, theta[:-1])

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        uncured = self.base.log_survival(time, theta[:-1])
        log_weights = [logsigmoid(theta[-1]), logsigmoid(-theta[-1])]
        return _mixed_survival(log_weights, [uncured.new_zeros(()), uncured])

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        failed = -(-cumulative_hazard).expm1() / (-theta[-1]).sigmoid()
        time = self.base.time_at(-torch.where(failed < 1, -failed, -0.5).log1p(), theta[:-1])
        return torch.where(failed < 1, time, torch.inf)

    def earliest(self, theta: Theta) -> Tensor:
        return self.base.earliest(theta[:-1])

    def moment(self, order: int, theta: Theta) -> Tensor:
        return torch.full_like(torch.broadcast_tensors(*theta)[0], torch.inf)

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        events = sample.weight * sample.is_event
        censored = 1 - events.sum(1) / sample.weight.sum(1)
        taken_for_cured = events.new_tensor([0.5, 0.9, 0.1])[torch.arange(len(events)) % 3]
        uncured = events + (sample.weight - events) * (1 - taken_for_cured[:, None])
        cure = (censored * taken_for_cured).clamp(min=0.01)
        return [*self.base.start(sample._replace(weight=uncured), rng), cure.logit()]

    def pieces(self, theta: Theta) -> Sequence[Piece]:
        return [
            piece._replace(log_weight=piece.log_weight + logsigmoid(-theta[-1]))
            for piece in self.base.pieces(theta[:-1])
        ]

    def for_prediction(self, ceiling: float = 0.0) -> Self:
        return replace(self, base=self.base.for_prediction(ceiling))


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
        return self._logits(theta).log_softmax(0).unbind()

    def _logits(self, theta: Theta) -> Tensor:
        logits = theta[1 - len(self.components) :]
        return torch.stack(torch.broadcast_tensors(*logits, logits[0].new_zeros(())))

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        each = [log_density_from(0.0, base, time, part) for base, part in self.split(theta)]
        return _log_mixed(self.log_weights(theta), each)

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        each = [log_survival_from(0.0, base, time, part) for base, part in self.split(theta)]
        return _mixed_survival(self.log_weights(theta), each)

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
        centre, log_width = rng.uniform(0, 1, size), rng.uniform(-3.5, 0, size)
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
        logits, log_2 = self._logits(coefficients), coefficients[0].new_tensor(math.log(2))
        kinds = [_kind(component) for component in self.components]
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


def _kind(distribution: Distribution) -> Hashable:
    """Equal for components that can trade places. A user's family may share a name with ours."""
    if isinstance(distribution, Mixture):
        return tuple(map(_kind, distribution.components))
    base = _kind(distribution.base) if isinstance(distribution, Wrapper) else None
    return type(distribution), distribution.name, base


def _log_mixed(log_weights: Sequence[Tensor], terms: Sequence[Tensor]) -> Tensor:
    joint = [log_weight + term for log_weight, term in zip(log_weights, terms, strict=True)]
    return torch.stack(torch.broadcast_tensors(*joint)).logsumexp(0)


def _mixed_survival(log_weights: Sequence[Tensor], terms: Sequence[Tensor]) -> Tensor:
    """Early on it sums the failures, which keeps the left tail precise."""
    lost = [weight.exp() * term.expm1() for weight, term in zip(log_weights, terms, strict=True)]
    total = sum(lost[1:], lost[0])
    return torch.where(total > -0.5, total.clamp(min=-0.6).log1p(), _log_mixed(log_weights, terms))
