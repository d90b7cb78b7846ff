"""What calibration and net benefit start from: predicted and observed events by one time."""

import numpy as np
from numpy.typing import ArrayLike

from survnets.alignment import require_same_index
from survnets.curves import Curves
from survnets.errors import SurvnetsError
from survnets.metrics.censoring import cases_of, checked_risk, forecast, scored_outcome
from survnets.outcome import Bools, Floats, Outcome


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
