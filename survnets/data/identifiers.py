"""Columns that say nothing about a patient, above all those that name a row or a patient."""

import numpy as np
import pandas as pd

from survnets.io.blocks import has_fractions
from survnets.io.cells import UNNAMED
from survnets.io.columns import FEW_LEVELS, holds_quantities, is_whole, labels
from survnets.io.dates import holds_dates, holds_serial_dates
from survnets.io.notation import TEXT
from survnets.io.spelling import words
from survnets.outcome import Ints

_PATIENT = {"patient", "pat", "pt", "subject", "subj", "participant", "person", "case", "record"}
_NUMBER = {"id", "no", "nr", "num", "number", "code", "name", "key", "identifier"}
_WHOLE_NAMES = {"id", "pid", "mrn", "usubjid", "patient", "subject", "participant", "person"}
_LONG_NAMES = {"identifier", "studyid", "nhsnumber", "hospitalnumber", "medicalrecordnumber"}
_PATIENT_NAMES = _WHOLE_NAMES | _LONG_NAMES | {who + word for who in _PATIENT for word in _NUMBER}
_ROW_NAMES = {"index", "row", "rowname", "rownames", "rownumber", "no", "nr", "unnamed", "obs"}
_CODE = r"(?:[A-Za-z]{1,8}[-_ /]?\d+|0\d+|\d+[-_]\d+)(?:[-_/]\d+)*"
_FILE = r"(?i).+\.(png|jpe?g|tiff?|bmp|gif|webp|np[yz]|pth?|h5|hdf5|dcm|svs|nii(\.gz)?)"
_MANY = 20

IDENTIFIER, ROW_NUMBER, FREE_TEXT = "identifier", "row number", "free text or names"
DATES, EMPTY, NO_NAME = "dates", "empty", "no name"
PATHS = "paths of files; to use those, name their kind in data.inputs"
REASONS = (IDENTIFIER, ROW_NUMBER, FREE_TEXT, DATES, EMPTY, NO_NAME, PATHS)
NAMING = (IDENTIFIER, ROW_NUMBER, FREE_TEXT)


def reasons_against(X: pd.DataFrame) -> dict[str, str]:
    """The columns that are no features, each with one of the ``REASONS``."""
    unnamed = {name: NO_NAME for name in X.columns if UNNAMED in str(name)}
    reasons = {name: _why_no_feature(column) for name, column in without_fractions(X).items()}
    found = unnamed | {name: reason for name, reason in reasons.items() if reason}
    return {name: found[name] for name in X.columns if name in found}


def without_fractions(X: pd.DataFrame) -> pd.DataFrame:
    """Set aside the columns of numbers that are not all whole: no code or date is among them."""
    return X.loc[:, ~has_fractions(X)]


def _why_no_feature(column: pd.Series) -> str | None:
    if pd.isna(column.values).all():
        return EMPTY
    if holds_dates(column) or holds_serial_dates(column):
        return DATES
    if column.dtype == object and labels(column.dropna().head(100)).str.fullmatch(_FILE).all():
        return PATHS
    return kind_of_identifier(column)


def names_patients(name: str) -> bool:
    """Whether a column's name is one such as ``patient_id`` or ``MRN``."""
    return "".join(words(name)) in _PATIENT_NAMES


def is_patient_identifier(column: pd.Series) -> bool:
    """Whether a column is named for patients, and holds identifiers."""
    return names_patients(str(column.name)) and kind_of_identifier(column) is not None


def kind_of_identifier(column: pd.Series) -> str | None:
    """One of the ``NAMING`` reasons, or None for a column that names nothing."""
    name, distinct = str(column.name), column.unique()
    distinct = distinct[pd.notna(distinct)]
    is_numeric = column.dtype.kind in "iuf"
    if column.dtype.kind in "bmM" or (is_numeric and not is_whole(distinct)):
        return None
    n_rows = np.count_nonzero(pd.notna(column.values))
    n_distinct = len(distinct)
    name_words = words(name)
    is_varied = n_distinct > FEW_LEVELS or n_distinct == n_rows
    if names_patients(name) and (is_varied or n_distinct > 2):
        return IDENTIFIER
    if is_varied and name_words and {name_words[0], name_words[-1]} & {"id", "identifier"}:
        return IDENTIFIER
    if is_numeric:
        is_named = name == "#" or "".join(name_words) in _ROW_NAMES
        is_row_number = n_distinct == n_rows and (is_named or _counts_rows(column.dropna()))
        return ROW_NUMBER if is_row_number else None
    if n_distinct < max(_MANY, n_rows / 5) and not n_distinct == n_rows >= _MANY / 2:
        return None
    values = column.dropna()
    text = labels(values.head(1000))
    if text.str.fullmatch(_CODE).mean() > 0.9:
        return IDENTIFIER
    return FREE_TEXT if 2 * n_distinct > n_rows and not holds_quantities(values) else None


def patient_numbers(ids: pd.Series) -> Ints:
    """Each row's patient as a number, whether written P07 or p07; -1 where missing."""
    text = ids if ids.dtype.kind in "iuf" else ids.astype(TEXT).str.lower()
    return pd.factorize(text)[0]


def _counts_rows(distinct: pd.Series) -> bool:
    """Measurements in so narrow a range would repeat. Rows may be sorted, and some removed."""
    span = distinct.max() - distinct.min() + 1
    return span == len(distinct) >= _MANY / 2 or 2 * len(distinct) >= max(span, 4 * _MANY)
