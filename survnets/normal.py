"""Intervals and tests for an estimate that is about normally distributed."""

from typing import Any

import numpy as np
from scipy import special

from survnets.errors import SurvnetsError


def normal_quantile(confidence: float) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    if not 0 < confidence < 1:
        raise SurvnetsError(f"confidence is a share between 0 and 1, such as 0.95: {confidence}.")
    return float(special.ndtri((1 + confidence) / 2))


def two_sided_p(z: Any) -> Any:
    """The p-value of an estimate that lies ``z`` standard errors from 0."""
    return 2 * special.ndtr(-np.abs(z))
