"""How the design matrix changes along each spline, which is what its curve is drawn from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survnets.data.design import Design
from survnets.io.columns import numbers
from survnets.outcome import Floats

_N_POINTS, _SPAN = 60, (0.025, 0.975)


def spline_contrasts(design: Design, X: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Floats]]:
    """For each curve: its ``term, column, at, value``, and the matrix there less at the median.

    ``X`` holds complete rows.
    """
    categories = {v.column: v.levels[0] for v in design.variables if v.levels}
    medians = {
        v.column: np.median(numbers(X[v.column])) for v in design.variables if v.levels is None
    }
    for position, variable in enumerate(design.variables):
        if not variable.knots:
            continue
        low, high = np.quantile(numbers(X[variable.column]), _SPAN)
        values = np.linspace(low, high, _N_POINTS)
        for caption, level in _interacting_levels(design, position).items():
            typical = pd.DataFrame(medians | categories | level, index=range(_N_POINTS))
            varied = typical.assign(**{variable.column: values})
            names = {"term": variable.label, "column": variable.column, "at": caption}
            curve = pd.DataFrame(names | {"value": values})
            yield curve, design.matrix(varied) - design.matrix(typical)


def _interacting_levels(design: Design, position: int) -> dict[str, dict[str, str]]:
    """Each level of the first category that shares a term with the variable, by its caption."""
    for part in design.parts:
        positions = [at for at, _ in part]
        for other in (design.variables[at] for at in positions if position in positions):
            if other.levels:
                return {
                    f"{other.column} = {level}": {other.column: level} for level in other.levels
                }
    return {"": {}}
