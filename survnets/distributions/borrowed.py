"""SciPy's distributions, for ranking beside ours. They have no gradient, so no network has them."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from survnets.distributions.base import IDENTITY, LOG, Distribution, Parameter, RoughSample, Theta
from survnets.distributions.families import SCALE

# The shapes of each start, as multiples of the usual ones.
_SHAPE_FACTORS = (1.0, 0.3, 6.0)


class Entry(NamedTuple):
    """``shapes`` holds usual values; one of 0 marks a shape of either sign.

    ``tail`` gives, from the shapes, the order from which moments are infinite.
    """

    scipy_name: str
    shapes: tuple[float, ...] = ()
    support: Literal["positive", "real", "bounded"] = "positive"
    tail: Callable[..., Any] = lambda *shapes: np.inf
    has_centre: bool = False


def _real(scipy_name: str, *shapes: float, **rest: Any) -> Entry:
    return Entry(scipy_name, shapes, "real", has_centre=True, **rest)


ENTRIES = {
    "beta": Entry("beta", (1.5, 3), "bounded"),
    "beta_prime": Entry("betaprime", (2, 3), tail=lambda a, b: b),
    "burr": Entry("burr12", (1.5, 1.5), tail=lambda c, d: c * d),
    "cauchy": _real("cauchy", tail=lambda: 1),
    "dagum": Entry("burr", (2, 0.7), tail=lambda c, d: c),
    "exponential_power": Entry("exponpow", (1,)),
    "exponentiated_weibull": Entry("exponweib", (1.5, 1)),
    "fatigue_life": Entry("fatiguelife", (1,)),
    "frechet": Entry("invweibull", (1,), tail=lambda c: c),
    "generalized_extreme_value": _real("genextreme", 0, tail=lambda c: 1 / np.maximum(-c, 1e-9)),
    "generalized_logistic": _real("genlogistic", 2),
    "generalized_pareto": Entry("genpareto", (0,), tail=lambda c: 1 / np.maximum(c, 1e-9)),
    "gumbel_max": _real("gumbel_r"),
    "gumbel_min": _real("gumbel_l"),
    "half_cauchy": Entry("halfcauchy", tail=lambda: 1),
    "half_logistic": Entry("halflogistic"),
    "half_normal": Entry("halfnorm"),
    "hyperbolic_secant": _real("hypsecant"),
    "inverse_gamma": Entry("invgamma", (1.5,), tail=lambda a: a),
    "inverse_gaussian": Entry("invgauss", (1,)),
    "johnson_sb": Entry("johnsonsb", (0, 1), "bounded", has_centre=True),
    "johnson_su": _real("johnsonsu", 0, 1),
    "kappa": Entry("kappa3", (2,), tail=lambda a: a),
    "levy": Entry("levy", tail=lambda: 0.5),
    "logistic": _real("logistic"),
    "lomax": Entry("lomax", (2,), tail=lambda c: c),
    "maxwell": Entry("maxwell"),
    "moyal": _real("moyal"),
    "nakagami": Entry("nakagami", (0.7,)),
    "normal": _real("norm"),
}


class Borrowed(Distribution, saved_as="borrowed"):
    """The parameters are SciPy's: ``scale``, the shapes, and ``loc`` where it is not held at 0."""

    called: str

    @property
    def name(self) -> str:
        return self.called

    @property
    def _entry(self) -> Entry:
        return ENTRIES[self.called]

    @property
    def _scipy(self) -> Any:
        return getattr(stats, self._entry.scipy_name)

    @property
    def parameters(self) -> Sequence[Parameter]:
        usual = zip((self._scipy.shapes or "").split(","), self._entry.shapes, strict=False)
        shapes = [Parameter(name.strip(), LOG if value else IDENTITY) for name, value in usual]
        centre = [Parameter("loc", IDENTITY, "centre")] if self._entry.has_centre else []
        return SCALE, *shapes, *centre

    @property
    def n_starts(self) -> int:
        return len(_SHAPE_FACTORS) if any(self._entry.shapes) else 1

    @property
    def is_differentiable(self) -> bool:
        return False

    def _call(self, method: str, first: Any, theta: Theta) -> Tensor:
        scale, *rest = (part.numpy() for part in self.natural(theta))
        # A trial step may go anywhere.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return torch.as_tensor(getattr(self._scipy, method)(first, *rest, scale=scale))

    def log_density(self, time: Tensor, theta: Theta) -> Tensor:
        return self._call("logpdf", time.numpy(), theta)

    def log_survival(self, time: Tensor, theta: Theta) -> Tensor:
        # SciPy's logsf finds a median for every point, which is many times slower.
        return self._call("sf", time.numpy(), theta).log()

    def time_at(self, cumulative_hazard: Tensor, theta: Theta) -> Tensor:
        return self._call("isf", (-cumulative_hazard).exp().numpy(), theta)

    def earliest(self, theta: Theta) -> Tensor:
        return torch.full_like(theta[0], -torch.inf if self._entry.has_centre else 0)

    def moment(self, order: int, theta: Theta) -> Tensor:
        shapes = [part.numpy() for part in self.natural(theta)[1 : 1 + len(self._entry.shapes)]]
        is_finite = torch.as_tensor(order < np.asarray(self._entry.tail(*shapes)))
        return torch.where(is_finite, self._call("moment", order, theta), torch.inf)

    def start(self, sample: RoughSample, rng: np.random.Generator) -> Theta:
        """The usual shapes, scaled and shifted to the sample."""
        entry, time = self._entry, sample.time
        factors = time.new_tensor(_SHAPE_FACTORS)[torch.arange(len(time)) % len(_SHAPE_FACTORS)]
        shapes = [usual * factors for usual in entry.shapes]
        median = torch.as_tensor(self._scipy.median(*(shape.numpy() for shape in shapes)))
        first = time.amin(1)
        last = time.amax(1)
        sd = time.std(1, correction=0)
        if entry.support == "bounded":
            scale = 1.5 * (last - first if entry.has_centre else last)
            centre = first - 0.05 * (last - first)
        elif entry.support == "real":
            scale, centre = sd, time.mean(1) - median * sd
        else:
            scale, centre = sample.log_moments()[0].exp() / median, first
        return self.linked([scale, *shapes, centre][: len(self.parameters)])
