"""The data files of SAS, SPSS and Stata, with their value labels."""

import io
import re
from collections.abc import Callable, Mapping
from datetime import time
from typing import Any

import pandas as pd
import pyreadstat

from survnets.errors import SurvnetsError
from survnets.io import limits
from survnets.io.spelling import NO_NUMBER

READERS: dict[str, Callable[..., Any]] = {
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".sav": pyreadstat.read_sav,
    ".xpt": pyreadstat.read_xport,
    ".zsav": pyreadstat.read_sav,
}
_GAP_LABELS = NO_NUMBER - {"none"}  # which labels the 0 of a count
# pyreadstat knows only the commonest formats of dates, and gives the others as counts from 1960.
_DATE_FORMAT = re.compile(r"%-?t?d|MOYR|QYR|WKYR|MONYY|WORDDAT")
_DATETIME_FORMAT = re.compile(r"%-?t[cC]")
_SECONDS_A_DAY = 86_400


def read_statistical(raw: bytes, suffix: str, encoding: str | None) -> pd.DataFrame:
    """Read a file as a DataFrame, in which the values that it declares as missing are gaps.

    Args:
        raw: The file's bytes.
        suffix: One of the keys of ``READERS``.
        encoding: A code page, in place of the one that the file declares.
    """

    def read(**options: Any) -> tuple[pd.DataFrame, Any]:
        return READERS[suffix](io.BytesIO(raw), encoding=encoding, **options)

    try:
        _, about = read(metadataonly=True)
        n_cells = (about.number_rows or 0) * about.number_columns
        limits.require_within(limits.CELLS, n_cells, "The table", "cells")
        formats = {str(name) for name in about.original_variable_types.values()}
        frame, about = read(
            extra_date_formats=list(filter(_DATE_FORMAT.match, formats)),
            extra_datetime_formats=list(filter(_DATETIME_FORMAT.match, formats)),
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise SurvnetsError(
            f"The file is no readable {suffix} file ({error}). Save it again, or name its "
            "encoding, as in data.encoding=cp1252."
        ) from None
    # pyreadstat gives a duration as a time of day, and so drops its whole days.
    if clock_times := [name for name, column in frame.items() if _holds_times_of_day(column)]:
        seconds, _ = read(usecols=clock_times, disable_datetime_conversion=True)
        for name in seconds.columns[seconds.max() >= _SECONDS_A_DAY]:
            frame[name] = pd.to_timedelta(seconds[name], unit="s")
    for name, storage in about.readstat_variable_types.items():
        # Stata's default type, which would turn 64.65 into 64.6500015. It holds dates too.
        if storage == "float" and frame[name].dtype.kind == "f":
            frame[name] = frame[name].astype("float32").astype(str).astype(float)
    for name, value_labels in about.variable_value_labels.items():
        frame[name] = _labelled(frame[name], value_labels)
    return frame


def _holds_times_of_day(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(cell, time) for cell in column.dropna()[:1])


def _labelled(column: pd.Series, value_labels: Mapping[Any, str]) -> pd.Series:
    """Put labels in place of codes: as categories in the codes' order, if all of them have one."""
    codes = column.dropna().drop_duplicates().sort_values()
    held = {code: value_labels[code] for code in codes if code in value_labels}
    unlabelled = codes[~codes.isin(list(held))]
    if not held:
        return column
    if len(unlabelled) and column.dtype.kind in "iuf":
        # The labelled end of a scale, such as 10 for "worst pain", is a number. A code such as 999
        # is none, and takes its label, which is then read as a gap or refused.
        low, high = unlabelled.min() - 1, unlabelled.max() + 1
        special = {
            code: label
            for code, label in held.items()
            if label.lower() in _GAP_LABELS or not low <= code <= high
        }
        return column.map(lambda value: special.get(value, value))
    names = {code: held.get(code, code) for code in codes}
    return column.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))
