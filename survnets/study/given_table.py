"""Reading a table with the columns of ``predictions.csv``, and matching it to the patients."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from survnets.curves import Curves, SingleCauseCurves, TabulatedCurves
from survnets.curves.matrix import checked_survival
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError, listing, refuse_rows, unknown, warn
from survnets.io.cells import Reading, read_cells
from survnets.io.columns import labels, numbers
from survnets.outcome import Floats, Ints
from survnets.study.plan import BASELINE

UNNAMED_MODEL, ONE_FOLD = "predictions", "given"

_LABELS = ("model", "fold", "id")
_TIME = r"_(\d+(?:\.\d*)?(?:e[+-]?\d+)?)"
_SAME_TIME = 0.01  # another program may have rounded it


@dataclass(frozen=True)
class GivenPredictions:
    """One model's curves, made elsewhere.

    Attributes:
        curves: One for each prediction.
        rows, folds: Each prediction's position in the cohort, and the name of its fold.
        times: The only times at which the curves are known; None if they are whole.
    """

    curves: Curves
    rows: Ints
    folds: np.ndarray
    times: Floats | None


def read_predictions(
    origin: Path | pd.DataFrame,
    cohort: Cohort,
    row_numbers: Ints,
    ids: pd.Series | None,
    models: Collection[str] | None = None,
) -> dict[str, GivenPredictions]:
    """Each model's predictions in a table, once every row of it has passed its checks.

    Args:
        origin: The file or the DataFrame.
        cohort: The patients.
        row_numbers, ids: What the columns ``row`` and ``id`` call each row of the cohort.
        models: The only models to read; by default all.
    """
    cells = _read(origin, None if ids is None else ids.name)
    for name, default in (("model", UNNAMED_MODEL), ("fold", ONE_FOLD)):
        cells[name] = _text(cells[name]) if name in cells else default
        refuse_rows(cells[name].isna(), f"The predictions have no {name}")
    require_models(models, list(cells["model"].unique()))
    if models is not None:
        cells = cells[cells["model"].isin(list(models))]
    cells = cells.assign(position=_positions(cells, row_numbers, ids))
    _require_same_times(cells, cohort)
    cells = _without_partial_baseline(cells)
    _require_each_patient(cells, row_numbers)
    return {
        str(name): _predictions_of(rows, str(name), cohort.causes)
        for name, rows in cells.groupby("model", sort=False)
    }


def require_models(asked: Collection[str] | None, given: Collection[str]) -> None:
    """Refuse the name of a model of which no predictions are given."""
    for name in asked or ():
        if name not in given:
            raise unknown("model in the predictions called", name, given)


def _read(origin: Path | pd.DataFrame, id_name: str | None) -> pd.DataFrame:
    """The cells. A column that is named as the patients' identifier becomes the column ``id``."""
    if id_name is None or id_name in (*_LABELS, "row"):
        id_name = "id"
    texts = {*_LABELS, str(id_name)}
    reading = Reading(wanted={*texts, "row"}, codes=texts, identifier="id", verbatim=texts)
    cells = read_cells(origin, reading).reset_index(drop=True)
    return cells.assign(id=cells[id_name]) if id_name in cells else cells


def _text(column: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    return labels(column).str.replace(r"^'(?=[=+\-@])", "", regex=True).set_axis(column.index)


def _positions(cells: pd.DataFrame, row_numbers: Ints, ids: pd.Series | None) -> Ints:
    """By ``id`` where that tells the rows apart, or else by ``row``, or else in order."""
    names = None if ids is None else pd.Index(labels(ids).str.lower())
    if "id" in cells and names is not None and names.is_unique:
        key, found = "id", names.get_indexer(_text(cells["id"]).str.lower())
        remedy = "Give both tables the same identifiers"
    elif "row" in cells:
        key, found = "row", pd.Index(row_numbers.astype(float)).get_indexer(numbers(cells["row"]))
        remedy = "row counts the table's rows from 1"
    elif "id" in cells:
        raise SurvnetsError(
            "The predictions have an id, but the table has none that tells its rows apart. Name "
            "its column as data.id (in Python, groups), or add the column row to the predictions."
        )
    else:
        by_model = cells.groupby("model", sort=False)
        if (counts := by_model.size()).ne(len(row_numbers)).any():
            raise SurvnetsError(
                f"The table has {len(row_numbers):,} rows, and the predictions have "
                f"{listing(counts.unique())}. Add the column row or id to match them."
            )
        warn(
            "The predictions have no column id or row, so they are matched to the patients in "
            "order. If both tables have an identifier, name it as data.id."
        )
        return by_model.cumcount().to_numpy()
    refuse_rows(
        pd.Series(found < 0, cells.index),
        f"The {key} of the predictions matches no patient",
        f"{remedy}. Take out the predictions of any patients that the data keys leave out.",
    )
    return found


def _require_same_times(cells: pd.DataFrame, cohort: Cohort) -> None:
    """Follow-up times, if the predictions come with them, show a table in another order."""
    if "time" in cells:
        theirs, ours = numbers(cells["time"]), cohort.y["time"][cells["position"]]
        differs = np.abs(theirs - ours) > _SAME_TIME * np.maximum(ours, 1)
        refuse_rows(
            pd.Series(differs, cells.index),
            "The time of the predictions is not that of the matching patient",
            "Give the table and the data keys from which they were made, or take out their time.",
        )


def _without_partial_baseline(cells: pd.DataFrame) -> pd.DataFrame:
    """A run predicts with an existing score only for the rows that have it."""
    counts = cells["model"].value_counts()
    if counts.get(BASELINE, np.inf) >= counts.max():
        return cells
    warn(f"{BASELINE} lacks some patients, and is left out. Name its column as baseline=COLUMN.")
    return cells[cells["model"] != BASELINE]


def _require_each_patient(cells: pd.DataFrame, row_numbers: Ints) -> None:
    """Each model predicts the same patients in each fold, and all patients equally often.

    Only a lone named fold, which is a test set, may leave some out.
    """
    patient = ["model", "position"]
    is_again = cells.duplicated([*patient, "fold"])
    # Repeated cross-validation has every patient several times.
    n_rounds = max(round(len(cells) / cells["model"].nunique() / len(row_numbers)), 1)
    is_again |= cells.groupby(patient).cumcount() >= n_rounds
    refuse_rows(is_again, "The predictions repeat a patient", "Keep one for each model.")

    folds = cells["fold"].unique()
    is_test_set = len(folds) == 1 and folds[0] != ONE_FOLD
    due = np.unique(cells["position"]) if is_test_set else np.arange(len(row_numbers))
    for name, positions in cells.groupby("model", sort=False)["position"]:
        counts = np.bincount(positions, minlength=len(row_numbers))
        if len(absent := due[counts[due] < n_rounds]):
            raise SurvnetsError(
                f"A prediction of '{name}' is absent for row {listing(row_numbers[absent])} of the "
                "table. Add them or, for a test set, give all predictions the same fold."
            )
    n_models = cells.groupby(["fold", "position"])["model"].transform("size")
    refuse_rows(
        n_models < cells["model"].nunique(),
        "The models put a patient in different folds",
        "Take out the column fold, or evaluate one model at a time.",
    )


def _predictions_of(cells: pd.DataFrame, name: str, causes: Sequence[str]) -> GivenPredictions:
    if causes:
        curves, times = _incidence_curves(cells, name, causes)
    else:
        survival = _by_time(cells, "survival")
        if survival.empty:
            raise SurvnetsError(
                f"The predictions of '{name}' have no column such as survival_12, for survival at "
                "time 12. For columns of incidence, name the causes as data.causes."
            )
        times = survival.columns.to_numpy(float)
        curves = Curves.from_survival(checked_survival(survival, "Predicted survival"), times)
    return GivenPredictions(curves, cells["position"].to_numpy(), cells["fold"].to_numpy(), times)


def _incidence_curves(
    cells: pd.DataFrame, name: str, causes: Sequence[str]
) -> tuple[Curves, Floats]:
    """Of all causes, or of a single one."""
    tables = {cause: _by_time(cells, f"incidence_{cause}") for cause in causes}
    tables = {cause: table for cause, table in tables.items() if not table.empty}
    has_same_times = len({tuple(table.columns) for table in tables.values()}) == 1
    if len(tables) not in (1, len(causes)) or not has_same_times:
        raise SurvnetsError(
            f"The predictions of '{name}' need columns such as incidence_{causes[0]}_12: for one "
            f"of the causes {listing(causes)}, or for all at the same times."
        )
    times = next(iter(tables.values())).columns.to_numpy(float)
    spared = [
        checked_survival(1 - table, f"One minus the incidence of {cause}")
        for cause, table in tables.items()
    ]
    checked_survival(1 - sum(tables.values()), "One minus the sum of the incidences")
    curves = TabulatedCurves.from_times(times, 1 - np.stack(spared, axis=1), interpolate=False)
    if len(tables) == 1:
        return SingleCauseCurves(curves, causes.index(next(iter(tables))) + 1), times
    return curves, times


def _by_time(cells: pd.DataFrame, stem: str) -> pd.DataFrame:
    """The columns ``STEM_TIME`` that hold anything, under their times and in that order."""
    columns: dict[float, Floats] = {}
    for name, column in cells.items():
        found = re.fullmatch(re.escape(stem) + _TIME, str(name), re.IGNORECASE)
        if found and column.notna().any():
            if (time := float(found[1])) in columns:
                raise SurvnetsError(f"Two columns give {stem} at {time:g}. Take one out.")
            columns[time] = numbers(column)
    return pd.DataFrame(columns, cells.index).sort_index(axis=1)
