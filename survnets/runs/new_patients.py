"""The rows that a run is asked to predict for, read as its own table was."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survnets.data.follow_up import read_times
from survnets.data.table import describe_rows_left_out
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.outcome import Floats
from survnets.report.tables import describe_gaps, moment
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.results import as_in_file
from survnets.runs.settings import PredictSettings
from survnets.runs.visit_prediction import VisitsSoFar


@dataclass(frozen=True)
class NewPatients:
    """Checked features ``X``, with their ``ids`` and the ``times`` at which to predict.

    Attributes:
        since: For each row, the time until which it is known to be free of events.
        landmarks: For a run on visits, the time from which each row predicts.
        visits: For a run on visits, those of which the rows were made.
    """

    X: pd.DataFrame
    ids: pd.Series | None
    times: Sequence[float]
    since: Floats | None = None
    landmarks: Floats | None = None
    visits: VisitsSoFar | None = None

    def titles(self, unit: str | None) -> list[str]:
        """What a figure calls each row, whose landmark is in that ``unit``."""
        if self.ids is None:
            return [f"Row {row + 1}" for row in self.X.index]
        if self.landmarks is None:
            return [f"Patient {name}" for name in self.ids]
        pairs = zip(self.ids, self.landmarks, strict=True)
        return [f"Patient {name}, from {moment(landmark, unit)}" for name, landmark in pairs]

    def as_in_file(self, table: pd.DataFrame) -> pd.DataFrame:
        """Where ``row`` counts these rows, make it the file's, with any ``id`` and ``landmark``."""
        table = table.copy()
        if self.landmarks is not None:
            table.insert(1, "landmark", self.landmarks[table["row"] - 1])
        return as_in_file(table, self.X.index, self.ids)


def read_patients(run: RunFolder, settings: PredictSettings, listener: Listener) -> NewPatients:
    """Read the table, and tell what is filled in and from when the times count."""
    read = _from_rows if run.table.landmarks is None else _from_visits
    return read(run, settings, listener)


def times_in_window(run: RunFolder, settings: PredictSettings) -> Sequence[float]:
    """The times for a run on visits, whose models know nothing beyond the window."""
    times = settings.times or run.grid.quoted
    if max(times) > run.grid.horizon:
        raise SurvnetsError(
            f"Times count from the visit or landmark, and the models know only the window of "
            f"{run.grid.horizon:g}. Choose times up to that, or train with a longer data.window."
        )
    return times


def _from_visits(run: RunFolder, settings: PredictSettings, listener: Listener) -> NewPatients:
    times = times_in_window(run, settings)
    so_far = VisitsSoFar.read(run.table, settings.data)
    if lost := describe_rows_left_out(so_far.X):
        listener.say(f"Rows are left out: {lost}.")
    moments = so_far.as_asked()
    if gaps := describe_gaps(moments.X[so_far.X.columns]):
        warn(f"Values not yet measured are filled in from the training rows: {listing(gaps, 40)}.")
    origin = "each patient's latest visit" if so_far.asked_times is None else "the landmark"
    listener.say(f"Times count from {origin}, for those who are free of events then.")
    return NewPatients(moments.X, moments.ids, times, landmarks=moments.times, visits=so_far)


def _from_rows(run: RunFolder, settings: PredictSettings, listener: Listener) -> NewPatients:
    entry = settings.data.get("entry", run.table.settings["entry"])
    source, cells, X = run.table.read_features(settings.data, filter(None, [entry]))
    if lost := describe_rows_left_out(cells):
        listener.say(f"Rows are left out: {lost}.")
    _tell_of_gaps(X)

    since, landmark = None, run.table.settings["landmark"]
    if entry in cells:
        since = np.maximum(read_times(cells[entry], "entry", source.unit) - (landmark or 0), 0)
        listener.say(f"Each row is taken to be free of events up to its entry, in '{entry}'.")
    elif settings.data.get("entry") is not None:
        raise unknown("column", entry, cells.columns)
    elif entry is not None:
        listener.say(
            "Curves count from time 0. For patients known to be free of events until later, name "
            "the column of those times as data.entry."
        )
    if landmark:
        listener.say(f"Times count from the landmark of {landmark:g}, for those at risk then.")

    times = settings.times or run.grid.quoted
    return NewPatients(X, source.read_ids(cells), times, since)


def _tell_of_gaps(X: pd.DataFrame) -> None:
    blank = X.index[X.isna().all(axis=1)] if X.shape[1] > 1 else X.index[:0]
    if X.index[-1] in blank:
        raise SurvnetsError(
            f"The last row, {len(X)}, has none of the features, and looks like a note below the "
            "table. Remove it, or fill it in."
        )
    if gaps := describe_gaps(X):
        warn(f"Empty cells are filled in from the training rows: {listing(gaps, 40)}.")
    if len(blank):
        warn(f"No feature at all is filled in for row {listing(blank + 1)}.")
