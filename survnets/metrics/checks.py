"""Checks of what a metric is given, and the events and curves of the cause that it scores."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.outcome import (
    SCORED_FIELDS,
    Bools,
    Floats,
    Outcome,
    as_outcome,
    causes_of,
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


def at_horizon(
    y: Outcome, prediction: Curves | ArrayLike, time: float, cause: int | None, metric: str
) -> tuple[Outcome, Floats, Bools]:
    """The checked outcome, each row's probability of the event by then, and whether it was seen."""
    require_same_index(y=y, prediction=prediction)
    if isinstance(prediction, Curves):
        y = scored_outcome(y, prediction, metric)
        risk = 1 - forecast(y, prediction, cause).survival(time)[:, 0]
    else:
        risk = checked_risk(prediction)
        y = scored_outcome(y, risk, metric)
        if not ((risk >= 0) & (risk <= 1)).all():
            raise SurvnetsError(f"{metric} takes curves, or probabilities between 0 and 1.")
    return y, np.asarray(risk), cases_of(y, cause) & (y["time"] <= time)
