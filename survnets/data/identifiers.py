"""Columns that say nothing about a patient, above all those that name a row or a patient."""

import shlex
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from survnets.errors import SurvnetsError, listing, row_name, unknown, warn
from survnets.io.cells import UNNAMED
from survnets.io.columns import FEW_LEVELS, holds_quantities, is_whole, labels
from survnets.io.dates import holds_dates, holds_serial_dates
from survnets.io.notation import TEXT
from survnets.io.spelling import words
from survnets.outcome import Ints, Outcome

_PATIENT = {"patient", "pat", "pt", "subject", "subj", "participant", "person", "case", "record"}
_NUMBER = {"id", "no", "nr", "num", "number", "code", "name", "key", "identifier"}
_WHOLE_NAMES = {"id", "pid", "mrn", "usubjid", "patient", "subject", "participant", "person"}
_LONG_NAMES = {"identifier", "studyid", "nhsnumber", "hospitalnumber", "medicalrecordnumber"}
_PATIENT_NAMES = _WHOLE_NAMES | _LONG_NAMES | {who + word for who in _PATIENT for word in _NUMBER}
_ROW_NAMES = {"index", "row", "rowname", "rownames", "rownumber", "no", "nr", "unnamed", "obs"}
_CODE = r"(?:[A-Za-z]{1,8}[-_ /]?\d+|0\d+|\d+[-_]\d+)(?:[-_/]\d+)*"
_MANY, _CHANCE = 20, 1e-12

REASONS = ("identifier", "row number", "free text or names", "dates", "empty", "no name")
IDENTIFIER, ROW_NUMBER, FREE_TEXT, DATES, EMPTY, NO_NAME = REASONS
NAMING = (IDENTIFIER, ROW_NUMBER, FREE_TEXT)


def why_no_feature(column: pd.Series) -> str | None:
    """One of the ``REASONS``, or None for an ordinary column."""
    if column.isna().all():
        return EMPTY
    if holds_dates(column) or holds_serial_dates(column):
        return DATES
    return _kind_of_identifier(column) or (NO_NAME if UNNAMED in str(column.name) else None)


def check_identifiers(X: pd.DataFrame, y: Outcome, keep: Collection[str], has_groups: bool) -> None:
    """For features that the user chose: refuse a patient in several rows, and warn of codes."""
    for name in set(keep) - set(X.columns):
        raise unknown("column", name, X.columns)
    reasons = {name: why_no_feature(column) for name, column in X.items() if name not in keep}
    if not has_groups:
        refuse_repeated_patients(X, y, reasons, keep)
    if naming := [name for name, reason in reasons.items() if reason in NAMING]:
        warn(
            f"These columns look like identifiers: {listing(naming)}. Take them out of X, and pass "
            "one that names patients as groups; or name them in keep."
        )


def refuse_repeated_patients(
    cells: pd.DataFrame, y: Outcome, reasons: Mapping[str, str | None], keep: Collection[str]
) -> None:
    """Refuse a patient in several rows. ``reasons`` tell why some columns are no features.

    A column that is dropped counts too, since that leaves the patient in several folds.
    """
    suspects = [name for name, reason in reasons.items() if reason == IDENTIFIER]
    if found := _repeated_patient(cells.drop(columns=list(keep)), y, suspects):
        name, problem = found
        may_drop = name in suspects and not _names_patients(name)
        keys = "data.drop or data.keep" if may_drop else "data.keep"
        raise SurvnetsError(
            f"{problem} Add {shlex.quote(f'data.id={name}')} to keep each patient's rows together. "
            f"If the column names no patient, put it in {keys}. With X and y in Python, take it "
            f"out of X and pass it as groups, or pass keep={[*keep, name]}."
        )


def _repeated_patient(
    table: pd.DataFrame, y: Outcome, suspects: Sequence[str] = ()
) -> tuple[str, str] | None:
    """A column that shows one patient in several rows, and the evidence in words.

    ``suspects`` are identifiers of some kind, which count unless another is named for patients.
    """
    named = [name for name in table if _names_patients(name) and _kind_of_identifier(table[name])]
    kinds = dict.fromkeys(named or suspects, "is an identifier")
    for name in table:
        if name not in kinds and _has_one_outcome_each(table[name], y):
            kinds[name] = "seems to name patients, since rows of one value share their outcome"
    for name, kind in kinds.items():
        ids = table[name].dropna()
        patients = pd.Series(patient_numbers(ids))
        if len(again := patients[patients.duplicated()]):
            same = ids[(patients == again.iloc[0]).to_numpy()]
            return name, (
                f"Column '{name}' {kind}, and repeats: '{labels(same)[0]}' is in row "
                f"{listing(map(row_name, same.index))}. A patient among both the training and the "
                "test rows would flatter the scores."
            )
    return None


def _has_one_outcome_each(column: pd.Series, y: Outcome) -> bool:
    """Whether rows of one code share their outcome, and not because the code measures the time."""
    if column.dtype.kind in "bmM" or (column.dtype.kind == "f" and not is_whole(column.dropna())):
        return False
    codes, values = pd.factorize(column)
    if len(values) <= FEW_LEVELS or holds_dates(column):
        return False
    rows = pd.DataFrame({"code": codes, "time": y["time"]})[y["event"] & (codes >= 0)]
    times = rows[rows["code"].duplicated(keep=False)].groupby("code")["time"].agg(["min", "max"])
    has_censored = times.index.isin(codes[~y["event"]])
    is_alike = (times["min"] == times["max"]) & ~has_censored
    if not is_alike.mean() >= 0.9:
        return False
    by_chance = rows["time"].value_counts(normalize=True).max() ** is_alike.sum()
    number = labels(pd.Series(values[times.index])).str.extract(r"(\d+)")[0].astype(float)
    trend = times.assign(max=number.to_numpy()).corr("spearman").iloc[0, 1]
    return bool(by_chance < _CHANCE and not abs(trend) > 0.8)


def _names_patients(name: str) -> bool:
    return "".join(words(name)) in _PATIENT_NAMES


def _kind_of_identifier(column: pd.Series) -> str | None:
    name, values = str(column.name), column.dropna()
    is_numeric = values.dtype.kind in "iuf"
    if values.dtype.kind in "bmM" or (is_numeric and not is_whole(values)):
        return None
    n_rows, n_distinct, name_words = len(values), values.nunique(), words(name)
    is_varied = n_distinct > FEW_LEVELS or n_distinct == n_rows
    if _names_patients(name) and (is_varied or n_distinct > 2):
        return IDENTIFIER
    if is_varied and name_words and {name_words[0], name_words[-1]} & {"id", "identifier"}:
        return IDENTIFIER
    if is_numeric:
        is_named = name == "#" or "".join(name_words) in _ROW_NAMES
        return ROW_NUMBER if n_distinct == n_rows and (is_named or _counts_rows(values)) else None
    if n_distinct < max(_MANY, n_rows / 5) and not n_distinct == n_rows >= _MANY / 2:
        return None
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
