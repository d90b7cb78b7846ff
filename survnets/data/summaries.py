"""What a column's past says at a landmark. Nothing here reads a later visit, or another patient."""

from typing import Any

import numpy as np
import pandas as pd

from survnets.data.derived import summary_name
from survnets.data.inputs import form_of
from survnets.data.visits import Visits
from survnets.io.columns import is_categorical, numbers
from survnets.outcome import Floats, Ints

# A slope from visits that span much less than this share of the window is shrunk toward 0. The
# slope suits a precise marker, and the trend a noisy one.
_SLOPE_SPAN, _TREND_SPAN = 0.1, 0.5


def changing_columns(X: pd.DataFrame, visits: Visits) -> list[str]:
    """Those whose latest known value is, for some patient, not that of the first visit."""
    at_first = visits.firsts[visits.patients]
    changing = []
    for name, column in X.items():
        codes = pd.factorize(column)[0]
        if ((codes >= 0) & (codes != codes[at_first])).any():
            changing.append(name)
    return changing


def summaries_of(
    column: pd.Series, visits: Visits, latest: Ints, landmarks: Floats, window: float
) -> dict[str, Any]:
    """The summaries of one column, by their names, for some landmark rows.

    Args:
        column: Its cell at each visit.
        visits: Whose the visits are, and when.
        latest: For each row, the position of the patient's latest visit.
        landmarks: For each row, the time from which it predicts.
        window: How far the predictions reach, which tells a short span of visits from a long one.
    """
    is_known = column.notna().to_numpy()
    measured_at = _latest_known(np.where(is_known, visits.times, np.nan), visits)
    found: dict[str, Any] = {"age": landmarks - measured_at[latest]}
    if form_of(column) is None:
        found["first"] = column.array[visits.firsts[visits.patients[latest]]]
        found["count"] = _running_sum(is_known, visits)[latest]
        if not is_categorical(column):
            trends = _trends(numbers(column), visits, window)
            found |= {summary: values[latest] for summary, values in trends.items()}
    return {summary_name(str(column.name), summary): found[summary] for summary in found}


def _trends(values: Floats, visits: Visits, window: float) -> dict[str, Floats]:
    """At each visit, the mean and slope so far, and the change between the last two values."""
    is_known = ~np.isnan(values)
    since_first = visits.times - visits.times[visits.firsts][visits.patients]
    times = np.where(is_known, since_first, 0)
    # From the patient's first value, so that one that never moves has a slope of exactly 0.
    origin = pd.Series(values).groupby(visits.patients).transform("first").to_numpy()
    rises = np.nan_to_num(values - origin)

    count = _running_sum(is_known, visits)
    count[count == 0] = np.nan
    mean_time = _running_sum(times, visits) / count
    mean_rise = _running_sum(rises, visits) / count
    covariation = _running_sum(times * rises, visits) - count * mean_time * mean_rise
    variation = _running_sum(times**2, visits) - count * mean_time**2

    before = pd.Series(_latest_known(values, visits)).groupby(visits.patients).shift().to_numpy()
    change = _latest_known(np.where(np.isnan(before), 0 * values, values - before), visits)
    return {
        "mean": origin + mean_rise,
        "slope": covariation / (variation + (_SLOPE_SPAN * window) ** 2),
        "trend": covariation / (variation + (_TREND_SPAN * window) ** 2),
        "change": change,
    }


def _running_sum(values: np.ndarray, visits: Visits) -> Floats:
    return pd.Series(values, dtype=float).groupby(visits.patients).cumsum().to_numpy(copy=True)


def _latest_known(values: Floats, visits: Visits) -> Floats:
    return pd.Series(values).groupby(visits.patients).ffill().to_numpy()
