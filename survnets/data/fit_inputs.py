"""The tables and weights that the classical fits are given in Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from survnets.data.design import Design
from survnets.data.formula import mentioned_columns
from survnets.errors import SurvnetsError, warn
from survnets.io.cells import as_features
from survnets.io.columns import as_table, distinct_labels, numbers
from survnets.outcome import Floats, refuse_durations


def formula_columns(X: Any, formulas: Iterable[str | None]) -> pd.DataFrame:
    """The columns that the formulas name, with numbers stored as text read as a file's are."""
    X = as_table(X)
    used = {name for formula in formulas for name in mentioned_columns(formula, list(X.columns))}
    return as_features(X[[name for name in X if name in used]])


def design_columns(X: Any, designs: Iterable[Design]) -> pd.DataFrame:
    """A later table, in which text is read as numbers wherever the fitted designs need that."""
    X = as_table(X)
    numeric = {
        variable.column
        for design in designs
        for variable in design.variables
        if variable.column in X
        and not (variable.levels and {*distinct_labels(X[variable.column])} <= {*variable.levels})
    }
    return as_features(X, labelled=set(X.columns) - numeric)


def as_numbers(name: str, values: Any) -> Floats:
    """One column as floats, NaN where missing. Text is read as a file's is."""
    if np.ndim(values) != 1:
        raise SurvnetsError(f"{name} must be one column, but has the shape {np.shape(values)}.")
    refuse_durations(name, values)
    return numbers(as_features(pd.Series(values).to_frame(name))[name])


def case_weights(weights: Any, n_rows: int) -> Floats:
    """Each row's weight; 1 if none are given. A missing one is 0, and a warning counts those."""
    if weights is None:
        return np.ones(n_rows)
    values = np.nan_to_num(as_numbers("weights", weights))
    if len(values) != n_rows or (values < 0).any() or not values.any():
        raise SurvnetsError(f"Each of the {n_rows} rows needs a weight of 0 or more, not all 0.")
    if n_weightless := (values == 0).sum():
        warn(f"{n_weightless:,} rows are left out because their weight is 0 or missing.")
    return values
