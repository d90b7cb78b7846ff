"""The checks of survival probabilities that were predicted elsewhere."""

from typing import Any

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, refuse_rows
from survnets.outcome import Floats

# A sum or product of some hundred float32 numbers is off by no more than this.
ROUNDING = 1e-5


def checked_survival(survival: pd.DataFrame, what: str = "Survival") -> Floats:
    """Refuse by row what is no survival curve, and mend what is only rounding.

    Args:
        survival: (rows, times), with an index that counts the user's rows from 0.
        what: What the message calls the values.
    """
    refuse_rows(survival.isna().any(axis=1), f"{what} is missing", "Give it at every time.")
    refuse_rows(
        ((survival < -ROUNDING) | (survival > 1 + ROUNDING)).any(axis=1),
        f"{what} lies outside 0 to 1",
        "Give probabilities, and not percentages, hazards or scores.",
    )
    values = survival.to_numpy(float)
    lowest = np.minimum.accumulate(values, axis=1)
    refuse_rows(
        pd.Series((values > lowest + ROUNDING).any(axis=1), survival.index),
        f"{what} rises with time",
        "Give the probability of no event up to each time.",
    )
    return np.clip(lowest, 0, 1)


def survival_matrix(survival: Any, times: Any) -> tuple[Floats, Floats]:
    """The checked (rows, times) and times of what ``Curves.from_survival`` was given."""
    if times is None:
        if not isinstance(survival, pd.DataFrame):
            raise SurvnetsError("Give the times too, as in Curves.from_survival(matrix, times).")
        survival, times = survival.T, survival.index
    try:
        values, times = np.array(_on_host(survival), float), np.array(_on_host(times), float)
    except (TypeError, ValueError) as error:
        raise SurvnetsError(f"Survival and its times must be numbers: {error}") from None
    if values.ndim != 2 or times.shape != values.shape[1:] or not times.size:
        raise SurvnetsError(
            f"Survival must have the shape (rows, times), but it has {values.shape}, and the times "
            f"have {times.shape}. If it is times by rows, transpose it."
        )
    if not (np.isfinite(times).all() and times[0] >= 0 and (np.diff(times) > 0).all()):
        raise SurvnetsError("The times must be finite, 0 or more, and each later than the last.")
    return checked_survival(pd.DataFrame(values)), times


def _on_host(values: Any) -> Any:
    """A tensor may be on a GPU, in half precision, or part of a graph."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values
