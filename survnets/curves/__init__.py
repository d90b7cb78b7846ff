"""Predicted survival curves, one for each row, evaluated on demand."""

from survnets.curves.base import Curves
from survnets.curves.causes import SingleCauseCurves, competing
from survnets.curves.forms import (
    AveragedCurves,
    HazardCurves,
    ProportionalCurves,
    StepCurves,
    TabulatedCurves,
    step_values,
)

__all__ = [
    "AveragedCurves",
    "Curves",
    "HazardCurves",
    "ProportionalCurves",
    "SingleCauseCurves",
    "StepCurves",
    "TabulatedCurves",
    "competing",
    "step_values",
]
