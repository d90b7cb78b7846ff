"""The values that a search may give to a model's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from survnets.errors import SurvnetsError
from survnets.settings import Settings


class Range(Settings, saved_as="range"):
    """The values that a search may try for one setting: any number from ``low`` to ``high``.

    Args:
        low, high: The ends, both of which may be tried.
        log: Whether values are spread evenly in their logarithm.
        points: How many values a grid takes.

    Example:
        >>> Search(CoxPH(), {"alpha": Range(0.1, 1000, log=True)})
    """

    low: float = field(kw_only=False)
    high: float = field(kw_only=False)
    log: bool = False
    points: Annotated[int, Field(ge=1, le=10_000)] = 3

    def at(self, share: float, is_whole: bool) -> float:
        """The value that ``share`` of the way along, as a whole number or to three digits."""
        if self.low >= self.high or (self.log and self.low <= 0):
            raise SurvnetsError(f"{self} needs low below high, and above 0 on a log scale.")
        if self.log:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        if is_whole:
            return round(value)
        return min(max(float(f"{value:.3g}"), float(self.low)), float(self.high))

    def grid(self, is_whole: bool) -> list[float]:
        """The ``points`` evenly spread values, without repeats."""
        return sorted({self.at(share, is_whole) for share in np.linspace(0, 1, self.points)})


Space = Mapping[str, Range | Sequence[Any]]

RIDGE_SPACE: Space = {"alpha": Range(0.1, 1000, log=True, points=9)}
