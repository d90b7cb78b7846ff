"""Simulated patients whose true survival curves are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from survnets.curves import Curves, competing
from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Ints, Outcome, make_outcome

_TIME_SCALE, _SHAPE = 30.0, 1.3


@dataclass(frozen=True)
class WeibullCurves(Curves):
    """The cumulative hazard is ``exp(log_risk) * (t / 30) ** shape``."""

    log_risk: Floats
    shape: Floats

    @property
    def knots(self) -> Floats:
        return _TIME_SCALE * np.geomspace(1e-6, 1e6, 500)

    def survival_at(self, times: Floats) -> Floats:
        baseline = (times / _TIME_SCALE) ** self.shape[:, None]
        return np.exp(-np.exp(self.log_risk[:, None]) * baseline)

    def sample(self, rng: np.random.Generator) -> Floats:
        """Draw an event time for each row."""
        hazard = rng.standard_exponential(len(self)) / np.exp(self.log_risk)
        return _TIME_SCALE * hazard ** (1 / self.shape)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.log_risk[rows], self.shape[rows])

    def __len__(self) -> int:
        return len(self.log_risk)


@dataclass(frozen=True)
class Simulation:
    """Simulated features ``X`` and outcome ``y``, with each row's true ``curves``."""

    X: pd.DataFrame
    y: Outcome
    curves: Curves


def simulate(
    n_rows: int = 1000,
    n_features: int = 10,
    *,
    nonlinear: bool = True,
    proportional: bool = False,
    censoring: float = 0.3,
    n_causes: int = 1,
    late_entry: float = 0.0,
    random_state: int = 0,
) -> Simulation:
    """Simulate Weibull times from standard normal features, of which only ``x0`` to ``x4`` matter.

    The log risk is ``0.7 x0 - 0.5 x1 + 0.3 x2``, plus ``0.5 x1 x2 + 0.4 (x3^2 - 1)`` if
    ``nonlinear``. The shape is 1.3, times ``exp(0.6 tanh(x4))`` unless ``proportional``.

    Args:
        n_rows: The number of patients, before late entry hides some.
        n_features: The number of features; at least 5.
        nonlinear: Add an interaction and a square to the log risk.
        proportional: Give all rows one shape, so that their hazards are proportional.
        censoring: The share of events that independent exponential censoring hides, on average.
        n_causes: The number of competing causes. Each has half the hazard of the one before, with
            the five features moved on by two places.
        late_entry: The share of rows that enrol at a uniform time up to 30. Those that have ended
            by then are never seen.
        random_state: The seed.

    Returns:
        The features ``X``, the outcome ``y`` and the true ``curves``, as attributes.
    """
    are_shares = 0 <= censoring < 1 and 0 <= late_entry <= 1
    if min(n_rows, n_causes) < 1 or n_features < 5 or not are_shares:
        raise SurvnetsError(
            "simulate needs n_rows >= 1, n_features >= 5, n_causes >= 1, 0 <= censoring < 1 and "
            "0 <= late_entry <= 1."
        )
    rng = np.random.default_rng(random_state)
    x = rng.standard_normal((n_features, n_rows))
    truths = [
        _truth(np.roll(x[:5], -2 * cause, axis=0), 0.5**cause, nonlinear, proportional)
        for cause in range(n_causes)
    ]
    latent = np.array([truth.sample(rng) for truth in truths])
    time = latent.min(axis=0)

    leaves = censoring_times(time, censoring, rng)
    time, event = np.minimum(time, leaves), time <= leaves
    entry = (rng.random(n_rows) < late_entry) * rng.uniform(0, _TIME_SCALE, n_rows)
    seen = entry < time
    y = make_outcome(
        time[seen],
        event[seen],
        entry=entry[seen] if late_entry else None,
        cause=((latent.argmin(axis=0) + 1) * event)[seen] if n_causes > 1 else None,
    )
    X = pd.DataFrame(x.T if seen.all() else x.T[seen]).add_prefix("x")
    return Simulation(X, y, competing(truths)[seen])


def censoring_times(times: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Draw exponential times that on average hide that ``share`` of the finite ``times``."""
    if not share:
        return np.full_like(times, np.inf)
    finite = times[np.isfinite(times)]
    log_rate = brentq(lambda at: -np.expm1(-np.exp(at) * finite).mean() - share, -200, 200)
    return rng.standard_exponential(times.shape) / np.exp(log_rate)


def _truth(x: Floats, factor: float, nonlinear: bool, proportional: bool) -> WeibullCurves:
    log_risk = np.log(factor) + 0.7 * x[0] - 0.5 * x[1] + 0.3 * x[2]
    if nonlinear:
        log_risk += 0.5 * x[1] * x[2] + 0.4 * (x[3] ** 2 - 1)
    log_shape_ratio = np.zeros_like(log_risk) if proportional else 0.6 * np.tanh(x[4])
    return WeibullCurves(log_risk, _SHAPE * np.exp(log_shape_ratio))
