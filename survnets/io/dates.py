"""Columns of dates, however they are written."""

import re
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError, named_cells
from survnets.io.columns import FEW_LEVELS, is_whole, labels

DateOrder = Literal["day_first", "month_first"]

_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}(?:[ T]\d.*)?|(?:19|20)\d{6}"
_YEAR_LAST = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})((?:,? \d{1,2}:\d\d.*)?)$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d{2})(?:[ :,].*)?"
_MONTH_NAMED = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH}\.?[-/ ]?{_DAY}[-/, ])[-/,. ]*{_YEAR}"
)
_DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED}", re.IGNORECASE)
_ZONED_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"
# What a spreadsheet shows for a date without its format: the days since its epoch.
_SERIAL, _SERIAL_EPOCH = r"[1-6]\d{4}(?:\.\d+)?", pd.Timestamp("1899-12-30")
_RECENT_SERIALS = 29_221, 51_136  # 1980 to 2039


def read_dates(column: pd.Series, order: DateOrder | None = None) -> pd.Series:
    """Read timestamps under the column's index and name, NaT where it is empty.

    Args:
        column: Dates as text, as timestamps or as a spreadsheet's day numbers.
        order: Settles dates such as 01/02/2024. Without it the column must, by a 13/02/2024.
    """
    # Midnights are plain dates, which UTC could move to the day before. Other times go by UTC.
    if column.dtype.kind == "M":
        dates = pd.to_datetime(column)
        if dates.dt.tz is not None and not dates.equals(dates.dt.normalize()):
            dates = dates.dt.tz_convert("UTC")
        return dates.dt.tz_localize(None).astype("datetime64[us]")
    order = order or shown_order(column)
    codes, text = _distinct(column)
    if text.str.contains(_ZONED_MIDNIGHT).all():
        text = text.str.replace(_ZONED_MIDNIGHT, "", regex=True)
    parts = text.str.extract(_YEAR_LAST)
    first, second = (pd.to_numeric(parts[index]) for index in (0, 1))
    if order is None and (unclear := (first - second).abs() > 0).any():
        raise SurvnetsError(
            f"Column '{column.name}' has dates that read both ways, such as "
            f"'{text[unclear].iloc[0]}'. Add data.date_order=day_first or "
            "data.date_order=month_first."
        )
    day, month = (parts[1], parts[0]) if order == "month_first" else (parts[0], parts[1])
    year_last = parts[0].notna()
    written = text.where(text.str.fullmatch(_DATE))
    written[year_last] = (_full_year(parts[2]) + "-" + month + "-" + day + parts[3])[year_last]
    dates = _parse(written)
    serial = text.str.fullmatch(_SERIAL).to_numpy(bool)
    dates[serial] = _SERIAL_EPOCH + pd.to_timedelta(text[serial].astype(float), "D").dt.round("s")

    found = pd.Series(dates.reindex(codes).to_numpy(), column.index, name=column.name)
    if (wrong := found.isna() & column.notna()).any():
        way = f" with the {order.replace('_', ' ')}" if order and year_last.any() else ""
        raise SurvnetsError(
            f"Column '{column.name}' must hold dates{way}, but has {named_cells(column[wrong])}. "
            "Write them as in 2024-01-31, with the true date for any placeholder."
        )
    return found


def shown_order(*columns: pd.Series) -> DateOrder | None:
    """Find the order that the columns of one file show by a day past the 12th, if they do."""
    examples: dict[DateOrder, str] = {}
    for column in columns:
        text = _distinct(column)[1]
        parts = text.str.extract(_YEAR_LAST)[[0, 1]].dropna().astype(int)
        orders: dict[DateOrder, int] = {"day_first": 0, "month_first": 1}
        for order, day in orders.items():
            if (shows := (parts[day] > 12) & (parts[1 - day] <= 12)).any():
                examples.setdefault(order, f"'{text[shows.idxmax()]}' in column '{column.name}'")
    if len(examples) > 1:
        raise SurvnetsError(
            f"The dates are in both orders: {' and '.join(examples.values())}. "
            "Write them all as in 2024-01-31."
        )
    return next(iter(examples), None)


def holds_dates(column: pd.Series) -> bool:
    """Tell whether most of the first filled cells look like dates, and not like mere numbers."""
    if column.dtype.kind in "biufmM":
        return column.dtype.kind == "M"
    text = labels(column.dropna().head(200))
    return 2 * sum(bool(_DATE.fullmatch(cell)) and not cell.isdigit() for cell in text) > len(text)


def holds_serial_dates(column: pd.Series) -> bool:
    """Tell whether many whole numbers all lie among a spreadsheet's days of recent decades."""
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float)
    (earliest, latest) = _RECENT_SERIALS
    if (values < earliest).any() or (values > latest).any():
        return False
    values = values[~np.isnan(values)]
    return is_whole(values) and len(np.unique(values)) > FEW_LEVELS


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    codes, values = pd.factorize(column)
    return codes, labels(pd.Series(values)).str.strip()


def _full_year(year: pd.Series) -> pd.Series:
    """Two digits stand for the latest such year that is at most ten years ahead."""
    latest = date.today().year + 10
    full_years = {f"{full % 100:02}": str(full) for full in range(latest - 99, latest + 1)}
    return year.map(lambda digits: full_years.get(digits, digits)).astype(object)


def _parse(text: pd.Series) -> pd.Series:
    dates = pd.Series(pd.NaT, text.index, "datetime64[us]")
    for form in ("ISO8601", "mixed"):  # the first is a hundred times quicker
        # dateutil, which reads "mixed", would turn a month past 12 into the day.
        rest = text[dates.isna()].dropna()
        rest = rest[~rest.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)").astype(bool)]
        parsed = pd.to_datetime(rest, format=form, errors="coerce", utc=True)
        dates[rest.index] = parsed.dt.tz_localize(None).astype("datetime64[us]")
    return dates
