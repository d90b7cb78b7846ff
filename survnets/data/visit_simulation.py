"""Simulated patients who come back, and whose true risk at any time is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survnets.errors import SurvnetsError
from survnets.outcome import Floats

_FOLLOW_UP = 96.0  # months
_BASE_HAZARD = 0.006  # a month
_DRIFT = 0.025  # the SD of the marker's slope, a month
_MISSED = 0.1  # the share of later visits that lack the marker


@dataclass(frozen=True)
class VisitSimulation:
    """A ``table`` of visits, and the hazard ``exp(log_hazard + growth * t)`` of each patient."""

    table: pd.DataFrame
    log_hazard: Floats
    growth: Floats

    def survival(self, patients: ArrayLike, landmark: float, times: ArrayLike) -> Floats:
        """The true chance (patients, times) of no event by the times after a landmark.

        Args:
            patients: Values of the column ``patient``.
            landmark: The time at which they are known to be at risk.
            times: Counted from there.
        """
        rows = np.asarray(patients, int)[:, None] - 1
        growth = self.growth[rows]
        at_landmark = np.exp(self.log_hazard[rows] + growth * landmark)
        return np.exp(-at_landmark * np.expm1(growth * np.asarray(times)) / growth)


def simulate_visits(
    n_patients: int = 600,
    n_visits: int = 12,
    *,
    level_effect: float = 0.5,
    slope_effect: float = 0.6,
    first_effect: float = 0.0,
    noise: float = 0.25,
    n_causes: int = 1,
    random_state: int = 0,
) -> VisitSimulation:
    """Simulate eight years of irregular visits, at which a marker drifts along a line.

    The columns are ``patient``, ``month``, ``age``, ``treated``, ``marker``, ``weight`` (which
    changes, and does not matter), ``time`` and ``event``.

    Args:
        n_patients: The number of patients.
        n_visits: Those of a patient who is followed to the end.
        level_effect: The log hazard ratio of one unit of the marker's present value.
        slope_effect: That of one SD of its slope.
        first_effect: That of one unit of its first measurement.
        noise: The SD of a measurement. That of the marker between patients starts at 1.
        n_causes: The number of competing causes, among which events are shared by lot.
        random_state: The seed.

    Returns:
        The ``table``, and the truth as ``survival(patients, landmark, times)``.
    """
    if min(n_patients, n_visits, n_causes) < 1:
        raise SurvnetsError("simulate_visits needs n_patients, n_visits and n_causes of 1 or more.")
    rng = np.random.default_rng(random_state)
    shape = (n_patients, n_visits)
    age, level, slope, weight = rng.standard_normal((4, n_patients))
    treated = rng.random(n_patients) < 0.5
    months = (np.arange(n_visits) + rng.uniform(-0.3, 0.3, shape)) * _FOLLOW_UP / n_visits
    months[:, 0] = 0
    marker = level[:, None] + _DRIFT * slope[:, None] * months + rng.normal(0, noise, shape)

    log_hazard = np.log(_BASE_HAZARD) + 0.4 * age - 0.4 * treated + slope_effect * slope
    log_hazard += level_effect * level + first_effect * marker[:, 0]
    growth = level_effect * _DRIFT * slope + 1e-12  # never exactly 0
    # A falling hazard may never add up to the patient's draw, and then no event comes.
    reach = growth * rng.standard_exponential(n_patients) / np.exp(log_hazard)
    latent = np.where(reach > -1, np.log1p(np.maximum(reach, -1 + 1e-12)) / growth, np.inf)
    leaves = np.minimum(rng.uniform(0.4, 2, n_patients) * _FOLLOW_UP, _FOLLOW_UP)
    time = np.ceil(np.minimum(latent, leaves) * 100) / 100
    event = (latent <= leaves) * rng.integers(1, n_causes + 1, n_patients)

    marker[:, 1:][rng.random(shape)[:, 1:] < _MISSED] = np.nan
    months = months.round(2)
    patient, visit = np.nonzero(months < time[:, None])
    table = pd.DataFrame(
        {
            "patient": patient + 1,
            "month": months[patient, visit],
            "age": (62 + 10 * age[patient]).round(),
            "treated": np.where(treated[patient], "yes", "no"),
            "marker": (5 + marker[patient, visit]).round(2),
            "weight": (75 + 12 * weight[patient] + rng.normal(0, 2, len(patient))).round(1),
            "time": time[patient],
            "event": event[patient],
        }
    )
    return VisitSimulation(table, log_hazard, growth)
