"""Follow-up times, from a column of times or from two columns of dates."""

from typing import Literal

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, named_cells, refuse_rows
from survnets.io.columns import numbers
from survnets.io.dates import holds_dates
from survnets.outcome import Floats

Unit = Literal["days", "weeks", "months", "years"]

DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


def read_times(column: pd.Series, part: str, unit: Unit, *, may_be_empty: bool = False) -> Floats:
    """Numbers are taken as they are; only typed durations are counted in ``unit``."""
    if holds_dates(column):
        raise SurvnetsError(
            f"Column '{column.name}' holds dates, where a length of time is due. For follow-up "
            "between two dates, name their columns as data.start and data.end."
        )
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=DAYS[unit])
    times = pd.Series(numbers(column), column.index)
    if not may_be_empty:
        if len(vague := column[times.isna()].dropna()):
            raise SurvnetsError(
                f"The {part} in column '{column.name}' is not known: {named_cells(vague)}. "
                "Correct or remove those rows."
            )
        refuse_rows(times.isna(), f"The {part} in column '{column.name}' is missing")
    refuse_rows(times < 0, f"The {part} in column '{column.name}' is negative")
    return times.to_numpy()


def time_between(first: pd.Series, last: pd.Series, unit: Unit) -> Floats:
    """From two columns of timestamps."""
    refuse_rows(first.isna(), f"The date in column '{first.name}' is missing")
    refuse_rows(
        last.isna(),
        f"The date in column '{last.name}' is missing",
        "Every row needs the end of its follow-up: without an event, the date of last contact. "
        "Fill those in, since leaving such rows out would understate survival.",
    )
    if any((dates == dates.dt.normalize()).all() for dates in (first, last)):
        first, last = first.dt.normalize(), last.dt.normalize()  # only one has times of day
    refuse_rows(last < first, f"The date in '{last.name}' is before that in '{first.name}'")
    return np.asarray((last - first) / pd.Timedelta(days=1)) / DAYS[unit]
