"""The data files of SAS, SPSS and Stata, with their value labels."""

import io
from collections.abc import Callable, Mapping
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


def read_statistical(raw: bytes, suffix: str, encoding: str | None) -> pd.DataFrame:
    """Read a file as a DataFrame, in which the values that it declares as missing are gaps.

    Args:
        raw: The file's bytes.
        suffix: One of the keys of ``READERS``.
        encoding: A code page, in place of the one that the file declares.
    """
    read = READERS[suffix]
    try:
        _, about = read(io.BytesIO(raw), encoding=encoding, metadataonly=True)
        n_cells = (about.number_rows or 0) * about.number_columns
        limits.require_within(limits.CELLS, n_cells, "The table", "cells")
        frame, about = read(io.BytesIO(raw), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise SurvnetsError(
            f"The file is no readable {suffix} file ({error}). Save it again, or name its "
            "encoding, as in data.encoding=cp1252."
        ) from None
    for name, storage in about.readstat_variable_types.items():
        if storage == "float":  # Stata's default, which would turn 64.65 into 64.6500015
            frame[name] = frame[name].astype("float32").astype(str).astype(float)
    for name, value_labels in about.variable_value_labels.items():
        frame[name] = _labelled(frame[name], value_labels)
    return frame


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
