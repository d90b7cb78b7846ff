"""Follow-up times, from a column of times or from two columns of dates."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, named_cells, override, refuse_rows
from survnets.io.columns import numbers
from survnets.io.dates import holds_dates
from survnets.io.spelling import words
from survnets.outcome import Bools, Floats

Unit = Literal["days", "weeks", "months", "years"]

DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
SAME_TIME = 1.5e-8  # times closer than this share differ by rounding alone, as in R's survival

_FOLLOW_UP = re.compile(r"follow|contact|last|censor|death|\b(fu|time)\b")
_FEWEST_TO_TELL, _NEARLY_ALL = 5, 0.8


def read_times(
    column: pd.Series, part: str, unit: Unit | None, *, may_be_empty: bool = False
) -> Floats:
    """Numbers are taken as they are; only typed durations are counted in ``unit``, or in days."""
    if holds_dates(column):
        raise SurvnetsError(
            f"Column '{column.name}' holds dates, where a length of time is due. For follow-up "
            "between two dates, name their columns as data.start and data.end."
        )
    if column.dtype.kind == "m":
        column = column / unit_length(unit)
    times = pd.Series(numbers(column), column.index)
    if not may_be_empty:
        refuse_gaps(column, times, part, "Fill it in.")
    refuse_rows(times < 0, f"The {part} in column '{column.name}' is negative")
    return times.to_numpy()


def refuse_gaps(column: pd.Series, times: pd.Series, part: str, remedy: str) -> None:
    """Refuse the rows of a ``column`` that gave no ``times``."""
    if len(vague := column[times.isna()].dropna()):
        raise SurvnetsError(
            f"The {part} in column '{column.name}' is not known: {named_cells(vague)}. {remedy}"
        )
    refuse_rows(times.isna(), f"The {part} in column '{column.name}' is missing", remedy)


def remedy_for_gaps(cells: pd.DataFrame, name: str, is_gap: Bools, has_event: pd.Series) -> str:
    """What to do about the gaps in the time column ``name``, without biasing the result.

    Leaving the rows out would, if nearly all are of one kind, such as the survivors.

    Args:
        cells: The table.
        name, is_gap: The time column, and its rows without a time.
        has_event: For the rows whose status is known, and under its column's name.
    """
    known = has_event[has_event.index.isin(cells.index[is_gap])]
    if len(known) < _FEWEST_TO_TELL or 1 - _NEARLY_ALL < known.mean() < _NEARLY_ALL:
        key = override("where", f"{name} != missing")
        return f"Fill it in. Rows of which no outcome is known can be left out, with {key}."
    are_events = known.mean() > 0.5
    kind = "have the event" if are_events else "are censored"
    remedy = f"By '{has_event.name}', all or nearly all of them {kind}, so every one is needed."
    numeric = cells.drop(columns=[name, has_event.name]).select_dtypes("number")
    is_filled = numeric[is_gap].notna().mean() >= _NEARLY_ALL
    # The other time is mostly empty where this one is filled in, or else is named as a time.
    is_complement = numeric[~is_gap].isna().mean() >= 0.9
    is_named = [bool(_FOLLOW_UP.search(" ".join(words(other)))) for other in numeric]
    if len(candidates := numeric.columns[is_filled & (is_complement | np.array(is_named, bool))]):
        other = candidates[0]
        both = [other, name] if are_events else [name, other]
        return (
            f"{remedy} Their time may be in '{other}'. Name both columns, that of the rows with "
            f"the event first, as in {override('time', both)}."
        )
    return f"{remedy} Give each the time of its event or, without one, of its last contact."


def joined_to_starts(stop: Floats, start: Floats) -> Floats:
    """The rows' ends, of which any that differs from a later start by rounding alone is that."""
    starts = np.unique(start)
    nearest = starts[np.searchsorted((starts[:-1] + starts[1:]) / 2, stop)]
    is_same = np.isclose(stop, nearest, rtol=SAME_TIME, atol=0) & (nearest > start)
    return np.where(is_same, nearest, stop)


def unit_length(unit: Unit | None) -> pd.Timedelta:
    """How long a unit lasts; by default a day."""
    return pd.Timedelta(days=DAYS[unit or "days"])


def time_between(first: pd.Series, last: pd.Series, unit: Unit | None) -> Floats:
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
    return in_unit(last - first, unit)


def in_unit(durations: pd.Series, unit: Unit | None) -> Floats:
    """Durations as numbers; by default of days."""
    return np.asarray(durations / pd.Timedelta(days=1)) / DAYS[unit or "days"]
