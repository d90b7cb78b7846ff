"""Inverse probability of censoring weights."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from survnets.curves import step_values
from survnets.errors import SurvnetsError
from survnets.outcome import (
    SCORED_FIELDS,
    Bools,
    Floats,
    Outcome,
    as_outcome,
    censoring_product_limit,
    entries,
    has,
)


class Weights(ABC):
    """Inverse probability of censoring weights of some rows, at any time."""

    entry: Floats

    @abstractmethod
    def weights(self, time: float) -> Floats:
        """Weights under which a mean over all rows is that of the scored ones, uncensored."""

    def is_scored(self, time: float) -> Bools:
        """Which rows the weights stand for, whether or not their state at the time is known."""
        return self.entry < time

    def influence(self, direct: Floats, time: float) -> Floats:
        """Each row's full influence, from the ``direct`` part, which holds the weights fixed."""
        return direct

    def mean(self, values: Floats, time: float, among: Any = True) -> tuple[float, Floats]:
        """The weighted mean of what is known by ``time``, and the rows' influences on it."""
        weights = self.weights(time) * among
        weights = weights / (weights.sum() or np.nan)
        mean = float(weights @ values)
        return mean, self.influence(weights * (values - mean), time)


class Censoring(Weights):
    """G(t), the Kaplan-Meier probability of being still uncensored after t, from ``source``."""

    def __init__(self, y: Outcome, source: Outcome | None = None) -> None:
        source = y if source is None else as_outcome(source, "The censoring model", SCORED_FIELDS)
        self.times, self.uncensored = censoring_product_limit(source)
        self.time = y["time"].copy()
        self.entry = entries(y)
        self.is_delayed = has(y, "entry")
        self.at_entry = self.at(self.entry) if self.is_delayed else np.ones(len(y))
        with np.errstate(divide="ignore", invalid="ignore"):
            inverse = self.at_entry / self.at(self.time, just_before=True)
        self.event_weights = np.where(y["event"], inverse, 0)

    def at(self, times: Floats, just_before: bool = False) -> Floats:
        """G at the times, or its left limits there."""
        return step_values(self.times, self.uncensored, times, 1, just_before=just_before)

    def weights(self, time: float) -> Floats:
        """Weights under which a mean over all rows is that of a cohort without censoring.

        An event of any cause by ``time`` weighs 1 / G(its time-), a row followed beyond weighs
        1 / G(time), and one censored by then 0. With delayed entry the cohort is those who have
        entered, and G counts from each one's entry; the weights are NaN if nobody has.
        """
        uncensored = self.at(np.array(time))
        if not uncensored:
            raise SurvnetsError(
                f"Follow-up ends at time {self.times[-1]:g}, so nothing is known of time "
                f"{time:g}. Score at times before {self.times[-1]:g}."
            )
        weights = np.where(self.time > time, self.at_entry / uncensored, self.event_weights)
        if not self.is_delayed:
            return weights
        weights[self.entry >= time] = 0
        return weights / (weights.mean() or np.nan)
