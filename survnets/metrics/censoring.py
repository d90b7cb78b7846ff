"""Checks of what is scored, and inverse probability of censoring weights."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves, step_values
from survnets.errors import SurvnetsError
from survnets.outcome import (
    SCORED_FIELDS,
    Bools,
    Floats,
    Outcome,
    as_outcome,
    causes_of,
    censoring_product_limit,
    entries,
    events_of,
    has,
)


def scored_outcome(y: Outcome, predictions: Sized, metric: str) -> Outcome:
    """``y``, checked to be an outcome with a row for each prediction."""
    y = as_outcome(y, metric, SCORED_FIELDS)
    if len(y) != len(predictions):
        raise SurvnetsError(f"{metric} got {len(y)} outcomes but {len(predictions)} predictions.")
    return y


def cases_of(y: Outcome, cause: int | None) -> Bools:
    """Which rows have the event that a metric is about."""
    if cause is None and len(causes_of(y)) > 1:
        raise SurvnetsError("y has competing risks, so name the cause to score, as in cause=1.")
    if cause is not None and cause != 1 and not has(y, "cause"):
        raise SurvnetsError(f"y has no causes, so cause={cause} cannot be scored.")
    return events_of(y, cause)


def curves_of(curves: Curves, cause: int | None) -> Curves:
    """The curves of the cause that is scored."""
    _require_curves(curves)
    if cause is None and len(curves.causes) > 1:
        raise SurvnetsError("The curves have several causes, so name one, as in cause=1.")
    return curves.of_cause(cause)


def given_entry(y: Outcome, curves: Curves) -> Curves:
    """The curves given that each row reached its entry."""
    _require_curves(curves)
    return curves.given(y["entry"]) if has(y, "entry") else curves


def forecast(y: Outcome, curves: Curves, cause: int | None) -> Curves:
    """One minus the probability of the event, as it stands when each row enters."""
    return curves_of(given_entry(y, curves), cause)


def _require_curves(curves: object) -> None:
    if not isinstance(curves, Curves):
        raise SurvnetsError("This metric takes the curves themselves: model.predict_curves(X).")


def checked_risk(risk: ArrayLike) -> Floats:
    """A risk score as one float for each row."""
    if isinstance(risk, Curves):
        raise SurvnetsError("This metric takes a risk score, such as curves.risk(times).")
    values = np.asarray(risk, dtype=float)
    if values.ndim != 1 or np.isnan(values).any():
        raise SurvnetsError("risk must hold one number for each row, and none may be missing.")
    return values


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
