"""Why a run's model predicts as it does for new patients, and what if they were otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from survnets.errors import SurvnetsError, listing, warn
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.report.patient_figures import MOST_PANELS, contributions_figure, what_if_figure
from survnets.report.style import STYLE, save_figure
from survnets.report.tables import event_text
from survnets.runs.background import BACKGROUND_FILE, SavedBackground
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.new_patients import NewPatients
from survnets.study.background import Background
from survnets.study.contributions import background_size, contributions
from survnets.study.question import Question, answered_times
from survnets.study.scenarios import Scenarios, refuse_visits


@dataclass(frozen=True)
class Answer:
    """A table and a figure, which are written under one ``name``."""

    name: str
    table: pd.DataFrame
    figure: Figure

    def write(self, folder: Path, listener: Listener) -> None:
        """Put both in the folder, and say so."""
        write_csv(self.table, folder / f"{self.name}.csv")
        with rc_context(STYLE):
            save_figure(self.figure, folder / self.name)
        listener.say(f"Table and figure: {folder / self.name}.csv and .png")
        if self.table["row"].nunique() > MOST_PANELS:
            listener.say("The figure shows the first patients. Choose others with data.where.")


def explanation(run: RunFolder, models: Mapping[str, Model], patients: NewPatients) -> Answer:
    """The contributions to each patient's risk, against the run's background."""
    question, saved = _question(run, models, patients), SavedBackground.read(run.folder)
    anchor = None
    if saved is None:
        warn(
            f"This run has no {BACKGROUND_FILE}, as in format 1. So (average) is the risk of "
            "patients with a middling value of each number, and each label equally often. Train "
            "again to compare with the real patients."
        )
        background = Background.of_schema(run.table.schema)
    else:
        background, anchor = saved.features, saved.anchor(question.columns)
    table = contributions(question, background.patients(background_size(question)), anchor)
    unit = run.time_unit
    with rc_context(STYLE):
        figure = contributions_figure(table, patients.X, patients.titles(unit), unit)
        figure.suptitle(_heading(run, models))
    return Answer("contributions", patients.as_in_file(table), figure)


def comparison_of_scenarios(
    run: RunFolder, models: Mapping[str, Model], patients: NewPatients, values: Mapping[str, Any]
) -> Answer:
    """Each patient's risk and restricted mean, were some columns to have these ``values``."""
    question, saved = _question(run, models, patients), SavedBackground.read(run.folder)
    refuse_visits(question.model)
    if saved is None or saved.support is None:
        raise SurvnetsError(
            f"This model was trained without a {BACKGROUND_FILE}, as in format 1, so nothing shows "
            "whether patients like these ever had such values. Train again or, in Python, give the "
            "model and its training table to survnets.study.what_if."
        )
    scenarios = Scenarios.of(question, values, saved.support)
    table = scenarios.summary()
    unit = run.time_unit
    with rc_context(STYLE):
        figure = what_if_figure(scenarios, table, patients.titles(unit), unit)
        figure.suptitle(_heading(run, models))
    return Answer("what_if", patients.as_in_file(table), figure)


def _heading(run: RunFolder, models: Mapping[str, Model]) -> str:
    return fill(f"The risk of {event_text(run.table.event_name)}, by {listing(models)}", 60)


def _question(run: RunFolder, models: Mapping[str, Model], patients: NewPatients) -> Question:
    if len(models) > 1:
        raise SurvnetsError(
            f"explain and what_if take one model at a time. Choose one of {listing(models)}, as "
            f"in model={next(iter(models))}."
        )
    [model] = models.values()
    times = answered_times(model, patients.X, patients.times)
    return Question(model, patients.X, times, patients.since, run.table.causes)
