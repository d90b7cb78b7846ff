"""Predicting for new patients with a run's saved models."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context

from survnets.data.follow_up import read_times
from survnets.data.source import Source
from survnets.data.table import describe_rows_left_out
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.report.style import STYLE, save_figure
from survnets.report.tables import describe_gaps
from survnets.report.visit_figures import MOST_PATIENTS, risk_by_visit_figure
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.output import claimed, unused_folder
from survnets.runs.prediction_table import predictions_of
from survnets.runs.settings import PredictSettings
from survnets.runs.visit_prediction import Moments, VisitsSoFar


def predict_with_run(run: RunFolder, settings: PredictSettings, listener: Listener) -> pd.DataFrame:
    """The table of ``predictions.csv``, which is written if there is an ``output``."""
    folder = None if settings.output is None else unused_folder(settings.output)
    predict = _for_patients if run.table.landmarks is None else _for_visits
    return predict(run, settings, listener, folder)


def predict_at_each_visit(run: RunFolder, settings: PredictSettings) -> pd.DataFrame:
    """The table of ``by_visit.csv``."""
    if run.table.landmarks is None:
        raise SurvnetsError("This run was not trained on visits. Use predict.")
    moments = VisitsSoFar.read(run.table, settings.data).at_each_visit()
    return _of_moments(run, _models(run, settings), moments, _times_in_window(run, settings))


def _models(run: RunFolder, settings: PredictSettings) -> dict[str, Model]:
    default = run.model_names()[:1] if run.is_finished else None
    models = run.load_models(settings.models or default)
    for name in models.keys() & run.marks:
        warn(f"On held-out rows, {name} {run.marks[name]}. Do not rely on it.")
    return models


def _for_visits(
    run: RunFolder, settings: PredictSettings, listener: Listener, folder: Path | None
) -> pd.DataFrame:
    models, times = _models(run, settings), _times_in_window(run, settings)
    so_far = VisitsSoFar.read(run.table, settings.data)
    if lost := describe_rows_left_out(so_far.X):
        listener.say(f"Rows are left out: {lost}.")
    moments = so_far.as_asked()
    if gaps := describe_gaps(moments.X[so_far.X.columns]):
        warn(f"Values not yet measured are filled in from the training rows: {listing(gaps, 40)}.")
    origin = "each patient's latest visit" if so_far.asked_times is None else "the landmark"
    listener.say(f"Times count from {origin}, for those who are free of events then.")
    predictions = _of_moments(run, models, moments, times)
    if folder is not None:
        by_visit = _of_moments(run, models, so_far.at_each_visit(), times)
        unit = Source.build(run.table.settings).time_unit
        with claimed(folder), rc_context(STYLE):
            write_csv(predictions, folder / "predictions.csv")
            write_csv(by_visit, folder / "by_visit.csv")
            save_figure(risk_by_visit_figure(by_visit, max(times), unit), folder / "risk_by_visit")
        listener.say(f"Risk from visit to visit: {folder / 'risk_by_visit.png'}")
        if by_visit["id"].nunique() > MOST_PATIENTS:
            listener.say(f"It shows {MOST_PATIENTS} patients. Choose others with data.where.")
    return predictions


def _times_in_window(run: RunFolder, settings: PredictSettings) -> Sequence[float]:
    times = settings.times or run.grid.quoted
    if max(times) > run.grid.horizon:
        raise SurvnetsError(
            f"Times count from the visit or landmark, and the models know only the window of "
            f"{run.grid.horizon:g}. Choose times up to that, or train with a longer data.window."
        )
    return times


def _of_moments(
    run: RunFolder, models: Mapping[str, Model], moments: Moments, times: Sequence[float]
) -> pd.DataFrame:
    table = predictions_of(run, models, moments.X, times, ids=moments.ids)
    table.insert(3, "landmark", np.tile(moments.times, len(models)))
    return table


def _for_patients(
    run: RunFolder, settings: PredictSettings, listener: Listener, folder: Path | None
) -> pd.DataFrame:
    models = _models(run, settings)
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
    predictions = predictions_of(run, models, X, times, source.read_ids(cells), since)
    if folder is not None:
        with claimed(folder):
            write_csv(predictions, folder / "predictions.csv")
    return predictions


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
