"""Columns that say nothing about a patient, above all those that name a row or a patient."""

import shlex
from collections.abc import Collection, Mapping

import pandas as pd

from survnets.data.cells import UNNAMED
from survnets.data.columns import FEW_LEVELS, holds_quantities, is_whole, labels
from survnets.data.dates import holds_dates, holds_serial_dates
from survnets.data.notation import TEXT
from survnets.data.spelling import words
from survnets.errors import SurvnetsError, listing
from survnets.outcome import Ints

_PATIENT = {"patient", "pat", "pt", "subject", "subj", "participant", "person", "case", "record"}
_NUMBER = {"id", "no", "nr", "num", "number", "code", "name", "key", "identifier"}
_PATIENT_NAMES = {
    *("id", "pid", "mrn", "usubjid", "patient", "subject", "participant", "person", "identifier"),
    *("studyid", "nhsnumber", "hospitalnumber", "medicalrecordnumber"),
    *(who + number for who in _PATIENT for number in _NUMBER),
}
_ROW_NAMES = {"index", "row", "rowname", "rownames", "rownumber", "no", "nr", "unnamed", "obs"}
_CODE = r"(?:[A-Za-z]{1,8}[-_ /]?\d+|0\d+|\d+[-_]\d+)(?:[-_/]\d+)*"
_MANY = 20

REASONS = ("identifier", "row number", "free text or names", "dates", "empty", "no name")
IDENTIFIER, ROW_NUMBER, FREE_TEXT, DATES, EMPTY, NO_NAME = REASONS


def why_no_feature(column: pd.Series) -> str | None:
    """One of the ``REASONS``, or None for an ordinary column."""
    if column.isna().all():
        return EMPTY
    if holds_dates(column) or holds_serial_dates(column):
        return DATES
    return _kind_of_identifier(column) or (NO_NAME if UNNAMED in str(column.name) else None)


def refuse_repeated_patients(
    cells: pd.DataFrame, left_out: Mapping[str, str], keep: Collection[str]
) -> None:
    """Also in a column that is dropped, since that leaves the patient in several folds."""
    named = [
        name
        for name in cells
        if _names_patients(name) and name not in keep and _kind_of_identifier(cells[name])
    ]
    for name in named or [name for name, why in left_out.items() if why == IDENTIFIER]:
        ids = cells[name].dropna()
        patients = pd.Series(patient_numbers(ids), ids.index)
        if len(again := patients[patients.duplicated()]):
            rows = patients.index[patients == again.iloc[0]]
            raise SurvnetsError(
                f"Column '{name}' is an identifier, and repeats: '{labels(ids[rows])[0]}' is in "
                f"row {listing(rows + 1)}. A patient among both the training and the test rows "
                f"would flatter the scores. Add {shlex.quote(f'data.id={name}')} to keep each "
                "patient's rows together. If the column names no patient, put it in "
                f"{'data.keep' if named else 'data.drop or data.keep'}."
            )


def _names_patients(name: str) -> bool:
    return "".join(words(name)) in _PATIENT_NAMES


def _kind_of_identifier(column: pd.Series) -> str | None:
    name, values = str(column.name), column.dropna()
    is_numeric = values.dtype.kind in "iuf"
    if values.dtype.kind in "bmM" or (is_numeric and not is_whole(values)):
        return None
    n_rows, n_distinct, own_words = len(values), values.nunique(), words(name)
    is_varied = n_distinct > FEW_LEVELS or n_distinct == n_rows
    if _names_patients(name) and (is_varied or n_distinct > 2):
        return IDENTIFIER
    if is_varied and own_words and {own_words[0], own_words[-1]} & {"id", "identifier"}:
        return IDENTIFIER
    if is_numeric:
        is_named = name == "#" or "".join(own_words) in _ROW_NAMES
        return ROW_NUMBER if n_distinct == n_rows and (is_named or _counts_rows(values)) else None
    if n_distinct < max(_MANY, n_rows / 5) and not n_distinct == n_rows >= _MANY / 2:
        return None
    text = labels(values.head(1000))
    if text.str.fullmatch(_CODE).mean() > 0.9:
        return IDENTIFIER
    return FREE_TEXT if 2 * n_distinct > n_rows and not holds_quantities(values) else None


def patient_numbers(ids: pd.Series) -> Ints:
    """(rows,): one number for each patient, whether written P07 or p07; -1 where missing."""
    text = ids if ids.dtype.kind in "iuf" else ids.astype(TEXT).str.lower()
    return pd.factorize(text)[0]


def _counts_rows(distinct: pd.Series) -> bool:
    """Measurements in so narrow a range would repeat. Rows may be sorted, and some removed."""
    span = distinct.max() - distinct.min() + 1
    return span == len(distinct) >= _MANY / 2 or 2 * len(distinct) >= max(span, 4 * _MANY)
