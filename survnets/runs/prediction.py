"""Predicting for new patients with a run's saved models."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context

from survnets.errors import SurvnetsError, counted
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.report.style import STYLE, save_figure
from survnets.report.visit_figures import MOST_PATIENTS, risk_by_visit_figure
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.new_patients import NewPatients, read_patients, times_in_window
from survnets.runs.one_patient import comparison_of_scenarios, explanation
from survnets.runs.output import claimed, unused_folder
from survnets.runs.prediction_table import predictions_of
from survnets.runs.settings import PredictSettings
from survnets.runs.visit_prediction import VisitsSoFar


def predict_with_run(run: RunFolder, settings: PredictSettings, listener: Listener) -> pd.DataFrame:
    """The table of ``predictions.csv``. With an ``output``, all that was asked for is written."""
    folder = None if settings.output is None else unused_folder(settings.output)
    if folder is None and (settings.explain or settings.what_if):
        raise SurvnetsError(
            "explain and what_if write files, and so need an output. Run.explain and Run.what_if "
            "return their tables."
        )
    models, patients = _models(run, settings), read_patients(run, settings, listener)
    predictions = _predictions(run, models, patients)
    if folder is None:
        return predictions

    answers = []  # all are made before any is written, so that a refusal leaves nothing
    if settings.what_if:
        answers.append(comparison_of_scenarios(run, models, patients, settings.what_if))
    if settings.explain:
        listener.say(f"Explaining {counted(len(patients.X), 'row')}, one at a time ...")
        answers.append(explanation(run, models, patients))
    by_visit = patients.visits and _by_visit(run, models, patients.visits, patients.times)
    with claimed(folder):
        write_csv(predictions, folder / "predictions.csv")
        if by_visit is not None:
            _write_by_visit(run, by_visit, max(patients.times), folder, listener)
        for answer in answers:
            answer.write(folder, listener)
    return predictions


def predict_at_each_visit(run: RunFolder, settings: PredictSettings) -> pd.DataFrame:
    """The table of ``by_visit.csv``."""
    if run.table.landmarks is None:
        raise SurvnetsError("This run was not trained on visits. Use predict.")
    so_far = VisitsSoFar.read(run.table, settings.data)
    return _by_visit(run, _models(run, settings), so_far, times_in_window(run, settings))


def explain_with_run(run: RunFolder, settings: PredictSettings) -> pd.DataFrame:
    """The table of ``contributions.csv``."""
    models, patients = _models(run, settings), read_patients(run, settings, Listener())
    return explanation(run, models, patients).table


def what_if_with_run(run: RunFolder, settings: PredictSettings) -> pd.DataFrame:
    """The table of ``what_if.csv``."""
    models, patients = _models(run, settings), read_patients(run, settings, Listener())
    return comparison_of_scenarios(run, models, patients, settings.what_if or {}).table


def _models(run: RunFolder, settings: PredictSettings) -> dict[str, Model]:
    models = run.models_to_use(settings.models)
    run.warn_against(models)
    return models


def _predictions(
    run: RunFolder, models: Mapping[str, Model], patients: NewPatients
) -> pd.DataFrame:
    table = predictions_of(run, models, patients.X, patients.times, patients.ids, patients.since)
    if patients.landmarks is not None:
        table.insert(3, "landmark", np.tile(patients.landmarks, len(models)))
    return table


def _by_visit(
    run: RunFolder, models: Mapping[str, Model], so_far: VisitsSoFar, times: Sequence[float]
) -> pd.DataFrame:
    moments = so_far.at_each_visit()
    return _predictions(
        run, models, NewPatients(moments.X, moments.ids, times, landmarks=moments.times)
    )


def _write_by_visit(
    run: RunFolder, by_visit: pd.DataFrame, time: float, folder: Path, listener: Listener
) -> None:
    write_csv(by_visit, folder / "by_visit.csv")
    with rc_context(STYLE):
        figure = risk_by_visit_figure(by_visit, time, run.time_unit, run.table.event_name)
        save_figure(figure, folder / "risk_by_visit")
    listener.say(f"Risk from visit to visit: {folder / 'risk_by_visit.png'}")
    if by_visit["id"].nunique() > MOST_PATIENTS:
        listener.say(f"It shows {MOST_PATIENTS} patients. Choose others with data.where.")
