"""Predicting for new patients with a run's saved models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.data.follow_up import read_times
from survnets.data.table import describe_rows_left_out
from survnets.errors import SurvnetsError, listing, unknown, warn
from survnets.io import limits
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.report.tables import describe_gaps
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.output import claimed, unused_folder
from survnets.runs.results import as_in_file
from survnets.runs.settings import PredictSettings
from survnets.study.predictions import prediction_table


def predict_with_run(run: RunFolder, settings: PredictSettings, listener: Listener) -> pd.DataFrame:
    """The table of ``predictions.csv``, which is written if there is an ``output``."""
    folder = None if settings.output is None else unused_folder(settings.output)
    default = run.model_names()[:1] if run.is_finished else None
    models = run.load_models(settings.models or default)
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

    times, tables = settings.times or run.grid.quoted, []
    _require_room(len(X) * len(models) * len(times) * (1 + len(run.table.causes)))
    for name, model in models.items():
        curves = model.unchecked_curves(X)  # the rows were checked as they were read
        curves = curves if since is None else curves.given(since)
        table = prediction_table(curves, run.grid, times, model, run.table.causes)
        tables.append(pd.DataFrame({"model": name, "row": table.index + 1}).join(table))
        if name in run.marks:
            warn(f"On held-out rows, {name} {run.marks[name]}. Do not rely on it.")
        _tell_of_late_times(name, model, times)
    predictions = as_in_file(pd.concat(tables, ignore_index=True), X.index, source.read_ids(cells))
    if folder is not None:
        with claimed(folder):
            write_csv(predictions, folder / "predictions.csv")
    return predictions


def _require_room(n_cells: int) -> None:
    remedy = "Give fewer times, or predict for a part of the rows at a time."
    limits.require_within(limits.PREDICTIONS, n_cells, "The output", "probabilities", remedy)


def _tell_of_late_times(name: str, model: Model, times: Sequence[float]) -> None:
    if late := [f"{time:g}" for time in times if time > model.follow_up_]:
        if model.extrapolates:
            consequence = f"There {name} extrapolates, as beyond_follow_up marks."
        else:
            consequence = f"It is left empty for {name}; only parametric models extrapolate."
        warn(
            f"Nobody in training was followed beyond {model.follow_up_:g}, so the data do not "
            f"support survival at {listing(late)}. {consequence}"
        )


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
