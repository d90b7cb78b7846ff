"""Finding a patient in several rows of a table that has no identifier."""

import numpy as np
import pandas as pd

from survnets.data.identifiers import is_patient_identifier
from survnets.data.patients import measures_the_time, share_an_outcome
from survnets.errors import SurvnetsError, listing, row_name
from survnets.io.dates import holds_dates
from survnets.outcome import Ints, Outcome

_MOST_COLUMNS = 50
_LEAST_SHARE, _FEWEST_COPIES = 0.1, 10  # of the rows with the event
_CHANCE = 1e-10  # low, since the columns are chosen to fit


def refuse_copied_rows(cells: pd.DataFrame, y: Outcome) -> None:
    """Refuse a table in which several columns together name patients whose outcome repeats.

    A column joins the key if events of one time agree in it beyond chance, which leaves out those
    that change between a patient's rows. Patients who are merely alike have outcomes of their own.
    """
    times, rng = pd.factorize(y["time"])[0], np.random.default_rng(0)

    def count_copies(key: Ints) -> int:
        return int(pd.Series(_joined(key, times)[y["event"]]).duplicated().sum())

    key, names = np.zeros(len(y), int), []
    fewest = max(_LEAST_SHARE * y["event"].sum(), _FEWEST_COPIES)
    cells = cells.iloc[:, :_MOST_COLUMNS]
    if count_copies(key) < fewest or any(is_patient_identifier(cells[name]) for name in cells):
        return
    for name in cells.nunique().sort_values(ascending=False, kind="stable").index:
        codes = pd.factorize(cells[name], use_na_sentinel=False)[0]
        n_copies = count_copies(_joined(key, codes))
        n_by_chance = count_copies(_joined(key, rng.permutation(codes)))
        is_constant = n_copies >= max(fewest, n_by_chance + 3 * np.sqrt(n_by_chance))
        if is_constant and not _tells_the_time(cells[name], y):
            key = _joined(key, codes)
            names.append(name)
    if names and share_an_outcome(key, y, _CHANCE):
        first = pd.Series(key[y["event"]]).mode()[0]
        raise SurvnetsError(
            f"Rows that agree in {listing(names)} share their outcome, as row "
            f"{listing(map(row_name, cells.index[key == first]))} do. They seem to be one patient, "
            "who would count several times. Remove the repeats, or choose one row of each with "
            "data.where. If the rows are visits, or different patients after all, add a column "
            "that names the patients, and give it as data.id; with X and y in Python, as groups."
        )


def _joined(first: Ints, second: Ints) -> Ints:
    """A code for each pair of codes."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _tells_the_time(column: pd.Series, y: Outcome) -> bool:
    """Such a column gives rows one outcome, whoever they are."""
    return holds_dates(column) or measures_the_time(column, y)
