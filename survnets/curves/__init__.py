"""Predicted survival curves, one for each row, evaluated on demand."""

from survnets.curves.base import Curves, TabulatedCurves
from survnets.curves.causes import SingleCauseCurves, competing
from survnets.curves.forms import (
    AveragedCurves,
    CountedCurves,
    HazardCurves,
    OddsCurves,
    ProportionalCurves,
    StepCurves,
    step_values,
)

__all__ = [
    "AveragedCurves",
    "CountedCurves",
    "Curves",
    "HazardCurves",
    "OddsCurves",
    "ProportionalCurves",
    "SingleCauseCurves",
    "StepCurves",
    "TabulatedCurves",
    "competing",
    "step_values",
]
