"""Finding rows that are one patient, who would otherwise count several times."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from survnets.data import identifiers
from survnets.data.identifiers import patient_numbers
from survnets.data.intervals import rows_lead_to_the_event
from survnets.errors import SurvnetsError, listing, override, row_name
from survnets.io.columns import FEW_LEVELS, labels
from survnets.io.dates import holds_dates
from survnets.outcome import Ints, Outcome

_NEARLY_ALL = 0.9
# How unlikely shared outcomes must be by chance: among the rows of an identifier, and among those
# of a stem or of any other column, of which many are tried.
_CHANCE_FOR_ID, _CHANCE_FOR_ANY = 0.01, 1e-5
_FEWEST_FOR_ANY = 30
_TOKEN = r"\d+|[^\W\d_]+"
_MOST_PARTS = 12
_ONE_ROW_EACH = (
    "Each would count several times. Keep one row of each with data.per_patient=first; or, if the "
    "rows are visits, name the column of their times as data.visit; or choose the rows with "
    "data.where. Samples that were all taken at the start can be averaged, with "
    "data.per_patient=mean."
)


def share_an_outcome(patients: Ints, y: Outcome, chance: float = _CHANCE_FOR_ID) -> bool:
    """Whether nearly every patient in several rows has one outcome, beyond ``chance``.

    Two eyes or two twins are often censored together. So the patients with an event decide, if any
    of them repeats, and the others only add to the evidence.
    """
    patients, y = patients[patients >= 0], y[patients >= 0]
    n_rows, n_events = np.bincount(patients), np.bincount(patients, y["event"])
    any_row = np.zeros(len(n_rows), int)
    any_row[patients] = np.arange(len(patients))
    of_patient = y[any_row[patients]]
    is_unlike = (y["time"] != of_patient["time"]) | (y["event"] != of_patient["event"])
    n_unlike = np.bincount(patients, is_unlike)
    is_alike, has_event = n_unlike[n_rows > 1] == 0, n_events[n_rows > 1] > 0
    deciding = is_alike[has_event] if has_event.any() else is_alike
    if not len(deciding) or deciding.mean() < _NEARLY_ALL:
        return False
    rows = pd.DataFrame({"patient": patients, "time": y["time"], "event": y["event"]})
    of_events = _tie_rate(rows[rows["event"]]) ** (is_alike & has_event).sum()
    of_censored = _tie_rate(rows[~rows["event"]]) ** (is_alike & ~has_event).sum()
    if has_event.any() and of_events >= _CHANCE_FOR_ID:
        return False
    return bool(of_events * of_censored < chance)


def patients_by_stem(ids: pd.Series, y: Outcome) -> Ints | None:
    """Each row's patient, if the codes are those of samples whose stem names the patient."""
    codes = patient_numbers(ids)
    # If the codes themselves repeat an outcome, that must not speak for their stems.
    is_first = ~pd.Series(codes).duplicated().to_numpy()
    for stems in _stems(ids):
        patients = patient_numbers(stems)
        if (
            patients.max() < codes.max()
            and share_an_outcome(patients, y)
            and share_an_outcome(patients[is_first], y[is_first], _CHANCE_FOR_ANY)
            and not _counts_sorted_rows(stems, y)
        ):
            return patients
    return None


def refuse_counting_twice(ids: pd.Series, y: Outcome) -> None:
    """Refuse rows of one identifier, or of one stem, that repeat one outcome."""
    by_stem = patients_by_stem(ids, y)
    patients = patient_numbers(ids) if by_stem is None else by_stem
    if by_stem is not None or share_an_outcome(patients, y):
        kind = "patient" if by_stem is None else "stem"
        raise SurvnetsError(
            f"Rows of one {kind} in '{ids.name}' share their outcome: "
            f"{example_of_repeat(ids, patients)}. {_ONE_ROW_EACH}"
        )
    if rows_lead_to_the_event(y, patients):
        raise SurvnetsError(
            f"Rows of one patient in '{ids.name}' look like visits, since only the last has the "
            f"event: {example_of_repeat(ids, patients)}. The others would count as patients who "
            "were censored. Name the column of the visits' times as data.visit, or the start of "
            "each row's interval as data.entry. Or add data.per_patient=first, for the first "
            "row's features with the last row's outcome."
        )


def refuse_unnamed_patients(
    cells: pd.DataFrame, y: Outcome, reasons: Mapping[str, str | None], keep: Collection[str]
) -> None:
    """Refuse a patient in several rows of a table without ``data.id``.

    ``reasons`` tell why some columns are no features. A column that is dropped counts too, since
    dropping it leaves the patient in several rows. The ``cells`` lack the columns in ``keep``,
    which the remedy repeats.
    """
    suspects = [name for name in cells if reasons.get(name) == identifiers.IDENTIFIER]
    for name, evidence, patients in _repeated_patients(cells, y, suspects):
        if share_an_outcome(patients, y):
            remedy = f"Add {override('id', name)}. {_ONE_ROW_EACH}"
        else:
            remedy = (
                "Scores would be flattered, and intervals too narrow. Add "
                f"{override('id', name)} to keep each patient's rows together."
            )
        may_drop = name in suspects and not identifiers.names_patients(name)
        keys = "data.drop or data.keep" if may_drop and "seems" not in evidence else "data.keep"
        example = example_of_repeat(cells[name], patients)
        raise SurvnetsError(
            f"Column '{name}' {evidence}: {example}. {remedy} If the "
            f"column names no patient, put it in {keys}. With X and y in Python, take it out of X "
            f"and pass it as groups, or pass keep={[*keep, name]}."
        )


def refuse_patients_in_index(index: pd.Index, y: Outcome) -> None:
    """Refuse features whose index names patients, and repeats them with their outcome."""
    if index.has_duplicates and share_an_outcome(pd.factorize(index)[0], y, _CHANCE_FOR_ANY):
        raise SurvnetsError(
            "Rows with the same index in X share their outcome, so each patient would count "
            "several times. Keep one row of each, as in rows = ~X.index.duplicated(). If the index "
            "names no patients, reset it."
        )


def _repeated_patients(
    cells: pd.DataFrame, y: Outcome, suspects: list[str]
) -> Iterator[tuple[str, str, Ints]]:
    """Each column that shows a patient in several rows, its evidence, and each row's patient.

    ``suspects`` are identifiers of some kind, which count unless another is named for patients.
    """
    chance = _CHANCE_FOR_ANY / max(cells.shape[1], 1)
    cells = identifiers.without_fractions(cells)
    named = [name for name, column in cells.items() if identifiers.is_patient_identifier(column)]
    for name in named or suspects:
        patients = patient_numbers(cells[name])
        if patients.max() + 1 < cells[name].count():
            yield name, "is an identifier, and repeats", patients
    for name, column in cells.items():
        if not _may_be_codes(column):
            continue
        # Numbers have stems only if they are known to be identifiers.
        has_stems = column.dtype.kind == "O" or name in suspects
        patients = patient_numbers(column)
        if share_an_outcome(patients, y, chance):
            if not measures_the_time(column, y):
                evidence = "seems to name patients, since rows of one value share their outcome"
                yield name, evidence, patients
        elif rows_lead_to_the_event(y, patients, _FEWEST_FOR_ANY):
            if not measures_the_time(column, y):
                evidence = "seems to name patients, since only a value's last row has the event"
                yield name, evidence, patients
        elif has_stems and (by_stem := patients_by_stem(column, y)) is not None:
            yield name, "seems to name samples, since rows of one stem share their outcome", by_stem


def _may_be_codes(column: pd.Series) -> bool:
    if column.dtype.kind in "bmM":
        return False
    return column.nunique() > FEW_LEVELS and not holds_dates(column)


def measures_the_time(column: pd.Series, y: Outcome) -> bool:
    """Whether the codes rise or fall with the time, and have their outcomes for that reason."""
    number = labels(column).str.extract(r"(\d+)")[0].astype(float)
    trend = pd.DataFrame({"number": number, "time": y["time"]}).corr("spearman").iloc[0, 1]
    return bool(abs(trend) > 0.8)


def _tie_rate(rows: pd.DataFrame) -> float:
    """The chance that two patients have the same time. It is never taken to be 0."""
    n_tied = rows.drop_duplicates("patient")["time"].value_counts()
    return float(((n_tied * (n_tied - 1)).sum() + 1) / max(n_tied.sum(), 1) ** 2)


def _stems(ids: pd.Series) -> Iterator[pd.Series]:
    """What a patient's codes may have in common: their first parts, their last, or one alone."""
    text = labels(ids)
    parts = text.str.findall(_TOKEN)
    n_parts = min(int(parts.str.len().fillna(0).max()), _MOST_PARTS)
    for count in range(1, n_parts):
        yield parts.str[:count].str.join("-")
    for count in range(1, n_parts):
        yield parts.str[count:].str.join("-")
    for position in range(1, n_parts - 1):
        yield parts.str[position]
    for n_characters in (2, 1):  # a sample's number may follow the patient's without a break
        yield text.str[:-n_characters]


def _counts_sorted_rows(stems: pd.Series, y: Outcome) -> bool:
    """Whether one stem mostly has the next one's outcome, as when sorted rows were numbered."""
    rows = pd.DataFrame({"stem": stems.to_numpy(), "time": y["time"], "event": y["event"]})
    times = rows[rows["event"]].drop_duplicates("stem").sort_values("stem")["time"]
    return bool((times.diff() == 0).mean() > 0.5)


def example_of_repeat(ids: pd.Series, patients: Ints) -> str:
    """The first patient with several rows, as in ``'P7' is in row 3, 9``."""
    numbers = pd.Series(patients)
    again = numbers[numbers.duplicated() & (numbers >= 0)].iloc[0]
    same = ids[patients == again]
    codes = listing((f"'{label}'" for label in labels(same).unique()), 3)
    return f"{codes} is in row {listing(map(row_name, same.index))}"
