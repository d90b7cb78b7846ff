"""What the data can tell about a cured fraction, by its profile likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from survnets.distributions.likelihood import Likelihood
from survnets.newton import Maxima, maximise
from survnets.normal import normal_quantile
from survnets.outcome import Floats

_NEXT_TO_NONE = 0.001


@dataclass(frozen=True, eq=False)
class CuredFraction:
    """The fraction at the average covariates. It is identified if its interval excludes 0."""

    likelihood: Likelihood
    best: Maxima
    confidence: float

    def profile(self, fractions: ArrayLike, tolerance: float = 1e-5) -> Floats:
        """The highest log likelihood with the cured fraction held at each value."""
        logits = logit(np.array(fractions, float, ndmin=1))
        start = self.best.coef.repeat(len(logits), axis=0)
        start[:, self._position] = logits
        many = self.likelihood.copies(len(logits))
        is_free = many.all_but(self._parameter)
        return maximise(many, start, is_free=is_free, tolerance=tolerance, max_steps=40).loglik

    @cached_property
    def is_identified(self) -> bool:
        """Whether the profile likelihood rejects a fraction of next to 0."""
        if expit(self._logit) <= _NEXT_TO_NONE:
            return False
        return bool(self._deviance_root(self.profile(_NEXT_TO_NONE))[0] > self._z)

    @property
    def estimate(self) -> float:
        """The fraction of the highest likelihood; NaN unless it is identified."""
        return float(expit(self._logit)) if self.is_identified else np.nan

    @cached_property
    def table(self) -> pd.DataFrame:
        """The profile over the whole range, and closely around its peak."""
        variance = np.linalg.pinv(self.best.information[0])[self._position, self._position]
        steps = min(abs(float(variance)) ** 0.5, 1) * self._z * np.array([0.5, 0.9, 1.1, 1.5])
        near = expit(self._logit + np.concatenate([-steps, [0], steps]))
        grid = np.concatenate([[_NEXT_TO_NONE, 0.01], np.arange(1, 20) / 20, [0.99], near])
        fractions = np.unique(grid.clip(_NEXT_TO_NONE, 1 - _NEXT_TO_NONE))
        return pd.DataFrame({"cured_fraction": fractions, "loglik": self.profile(fractions, 0.003)})

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The fractions that a likelihood-ratio test does not reject."""
        fractions, loglik = self.table.to_numpy().T
        roots = self._deviance_root(loglik)
        inside = np.flatnonzero(roots <= max(self._z, roots.min()))

        def crossing(inner: int, outer: int, end: float) -> float:
            if not 0 <= outer < len(roots):
                return end
            return float(np.interp(self._z, roots[[inner, outer]], fractions[[inner, outer]]))

        return crossing(inside[0], inside[0] - 1, 0.0), crossing(inside[-1], inside[-1] + 1, 1.0)

    @property
    def limit(self) -> float:
        """How far the profile has fallen at the ends of the interval."""
        return self._z**2 / 2

    @property
    def _parameter(self) -> int:
        return self.likelihood.distribution.positions("cure")[0]

    @property
    def _position(self) -> int:
        return self.likelihood.intercepts[self._parameter]

    @property
    def _logit(self) -> float:
        return float(self.best.coef[0, self._position])

    @property
    def _z(self) -> float:
        return normal_quantile(self.confidence)

    def _deviance_root(self, loglik: Floats) -> Floats:
        """Nearly linear in the fraction on either side of the peak, so it interpolates well."""
        return np.sqrt(2 * np.clip(float(self.best.loglik[0]) - loglik, 0, 1e12))
