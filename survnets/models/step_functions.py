"""Curves in the form in which scikit-survival's estimators give them."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from survnets.curves import Curves
from survnets.outcome import Floats

Quantity = Literal["survival", "cumulative_hazard"]  # methods of Curves


@dataclass(frozen=True, eq=False, repr=False)
class StepFunction:
    """One row's survival or cumulative hazard, used as scikit-survival's class of this name is.

    A call gives the model's own value at any time from 0 on. It is not refused after the last of
    ``x``, and a smooth curve is not cut into steps.

    Attributes:
        x: The distinct training times.
        y: The values at those times.
        a, b: 1 and 0, for code that works out ``a * y + b``, as scikit-survival needs.
    """

    x: Floats
    _curves: Curves
    _row: int
    _quantity: Quantity

    a, b = 1.0, 0.0

    @cached_property
    def y(self) -> Floats:
        # On demand, since all rows at all times may not fit in memory.
        return self._at(self.x)

    def __call__(self, times: ArrayLike) -> Any:
        """The value at one time, or an array of those at several."""
        values = self._at(times)
        return values if np.ndim(times) else values[0]

    def __repr__(self) -> str:
        return f"<StepFunction at {len(self.x):,} times: see x and y, or call it>"

    def _at(self, times: ArrayLike) -> Floats:
        curve = self._curves.take(np.array([self._row]))
        return getattr(curve, self._quantity)(times)[0]


class StepFunctionsMixin(ABC):
    """scikit-survival's two methods, for a model that has ``predict_curves``."""

    unique_times_: Floats

    @abstractmethod
    def predict_curves(self, X: Any, keep: Collection[str] = ()) -> Curves: ...

    def predict_survival_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """Each row's survival, as in scikit-survival. With competing risks, it is of any event.

        Args:
            X: As for ``predict_curves``.
            return_array: Whether to give the values at ``unique_times_``, as (rows, times), in
                place of an array with a ``StepFunction`` for each row.
        """
        return self._functions(X, "survival", return_array)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """Minus the logarithm of what ``predict_survival_function`` gives, in the same forms."""
        return self._functions(X, "cumulative_hazard", return_array)

    def _functions(self, X: Any, quantity: Quantity, return_array: bool) -> np.ndarray:
        curves, times = self.predict_curves(X), self.unique_times_
        if return_array:
            return getattr(curves, quantity)(times)
        return np.array([StepFunction(times, curves, row, quantity) for row in range(len(curves))])
