"""Checks of what is scored, and inverse probability of censoring weights."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves, step_values
from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Outcome, as_outcome, censoring_product_limit


def scored_outcome(y: Outcome, predictions: Sized, metric: str) -> Outcome:
    y = as_outcome(y, metric)
    if len(y) != len(predictions):
        raise SurvnetsError(f"{metric} got {len(y)} outcomes but {len(predictions)} predictions.")
    return y


def checked_risk(risk: ArrayLike) -> Floats:
    if isinstance(risk, Curves):
        raise SurvnetsError("This metric takes a risk score, such as curves.risk(times).")
    values = np.asarray(risk, dtype=float)
    if values.ndim != 1 or np.isnan(values).any():
        raise SurvnetsError("risk must hold one number for each row, and none may be missing.")
    return values


class Censoring:
    """G(t), the Kaplan-Meier probability of being still uncensored after t."""

    def __init__(self, y: Outcome, source: Outcome | None = None) -> None:
        self.y = y
        source = y if source is None else as_outcome(source, "The censoring estimate")
        self.times, self.uncensored = censoring_product_limit(source)

    def event_weights(self, horizon: float) -> Floats:
        """(rows,): 1 / G just before the time of each event up to ``horizon``; 0 for other rows."""
        counted = self.y["event"] & (self.y["time"] <= horizon)
        weights = np.zeros(len(self.y))
        weights[counted] = self._inverse(self.y["time"][counted], just_before=True)
        return weights

    def survivor_weights(self, times: Floats) -> Floats:
        """(times,): 1 / G."""
        return self._inverse(times, just_before=False)

    def _inverse(self, times: Floats, just_before: bool) -> Floats:
        uncensored = step_values(self.times, self.uncensored, times, 1, just_before=just_before)
        if not uncensored.all():
            raise SurvnetsError(
                f"Follow-up ends at time {self.times[-1]:g}, so nothing is known of time "
                f"{times.max():g}. Score at times before {self.times[-1]:g}."
            )
        return 1 / uncensored
