"""Updating a run's model on another hospital's table, which gives a run of its own."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survnets.data.derived import source_column
from survnets.data.later import TrainingTable
from survnets.data.schema import Schema
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.data.variable import is_dropped
from survnets.errors import SurvnetsError
from survnets.io.spelling import matches
from survnets.metrics import TimeGrid
from survnets.models.base import Model
from survnets.models.recalibrated import Frozen, Recalibrated
from survnets.runs.background import SavedBackground
from survnets.runs.fingerprints import Fingerprints, Parts
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.settings import EvaluateSettings
from survnets.study.external import require_curves_at, warn_of_other_unit
from survnets.study.plan import Study
from survnets.study.results import Comparison
from survnets.study.short_strata import end_of_strata, landmarks_until, scoring_until
from survnets.study.software import versions
from survnets.study.subgroups import common_levels
from survnets.study.workers import running


def model_to_recalibrate(run: RunFolder, settings: EvaluateSettings) -> dict[str, Model]:
    """The one that is named, or else the recommended one, under its name."""
    if settings.models is not None and len(settings.models) > 1:
        raise SurvnetsError("Recalibrate one model at a time. Name one, or leave model out.")
    return run.models_to_use(settings.models)


def cross_validate_update(
    run: RunFolder,
    models: Mapping[str, Model],
    table: Table,
    settings: EvaluateSettings,
    listener: Listener,
    *,
    baseline: pd.Series | None,
    by: pd.Series | None,
) -> Comparison:
    """Score the one model as it was saved, and as updated on the other folds' rows."""
    name, model = next(iter(models.items()))
    updated = f"{name}_recalibrated"
    cohort = replace(table, causes=run.table.causes).cohort()  # whatever their codes are here
    end = end_of_strata(models, cohort.X, settings.times)
    cohort = landmarks_until(end, cohort)
    study = Study.plan(
        {updated: Recalibrated(model), name: Frozen(model)}, cohort, times=settings.times
    )
    if settings.times is not None:
        require_curves_at(max(settings.times), models)
    if cohort.landmarks is None:
        warn_of_other_unit(study.scoring.grid, run.grid)
        grid = _within(study.scoring.grid, run.grid, keeps_times=settings.times is not None)
        study = replace(study, scoring=scoring_until(end, replace(study.scoring, grid=grid)))
    study = replace(study, chosen=updated, recalibrated_from=name).with_columns(baseline, by)
    units = study.units(refit=[updated])
    with running(units, cohort, study.scoring, n_jobs=1) as results:
        comparison = Comparison.of(study, listener.progress(results, units))
    if updated in comparison.failures:
        raise SurvnetsError(comparison.failures[updated])
    return comparison


def _within(here: TimeGrid, trained: TimeGrid, keeps_times: bool) -> TimeGrid:
    """These rows' grid, no longer than that of training, and with its quoted times if they fit."""
    horizon = min(here.horizon, trained.horizon)
    if horizon <= here.start:
        raise SurvnetsError(
            f"The model is scored up to {trained.horizon:g}, and these rows only from "
            f"{here.start:g}. Give their times in the unit of training, and from the same origin."
        )
    quoted = tuple(time for time in trained.quoted if here.start <= time <= here.horizon)
    return TimeGrid(here.start, horizon, here.quoted if keeps_times else quoted or (horizon,))


def write_recalibrated_run(
    run: RunFolder, comparison: Comparison, source: Source, table: Table, folder: Path
) -> RunFolder:
    """Make the folder of the results a run, which holds the updated model alone."""
    name = str(comparison.study.chosen)
    local = RunFolder(
        folder=folder,
        table=_local_table(run.table, source, table),
        grid=comparison.grid,
        data_hash=comparison.study.cohort.fingerprint(),
        versions=versions(),
        n_training_rows=run.count_training_rows(),
        by=comparison.study.by,
        ranking=[name],
        warnings=comparison.marks,
        is_finished=True,
    )
    comparison.models[name].save(local.model_path(name))
    # The model has now seen the patients of both tables, and evaluate must know them all.
    new_rows = Fingerprints.of(Parts.of(table.at_outset, local.table.schema))
    local.write_row_hashes(np.hstack([Fingerprints.of_run(run).as_array(), new_rows.as_array()]))
    # The update learns no column's effect, so what-if may still ask only what training showed.
    trained = SavedBackground.read(run.folder)
    support = None if trained is None else trained.support
    replace(SavedBackground.of(table), support=support).write(folder)
    local.write()
    return local


def _local_table(trained: TrainingTable, source: Source, table: Table) -> TrainingTable:
    """How this hospital's tables are read: its outcome and codes, and the features of training."""
    here, X = TrainingTable.of(source, table), table.recorded.X
    # The update holds only for a model that goes without the same features.
    dropped = dict.fromkeys(source_column(name) for name in X if is_dropped(X[name]))
    causes = dict(zip(trained.causes, source.cause_values.values(), strict=True))
    return replace(
        here,
        settings=here.settings | {"causes": causes or None, "drop": list(dropped)},
        schema=_with_new_labels(trained.schema, table.at_outset.X),
        units=trained.units | here.units,
    )


def _with_new_labels(trained: Schema, X: pd.DataFrame) -> Schema:
    """A label such as this hospital's site was kept for the update, and so needs no keep again.

    One of a few patients is left out, since an export lists the labels.
    """
    levels, shares = dict(trained.levels), dict(trained.shares)
    for column in trained.levels.keys() & set(X.columns):
        common = common_levels(X[column], most=len(X))
        known = matches(common, levels[column])
        added = [label for label in common if label not in known]
        levels[column] = [*levels[column], *added]
        if column in shares:
            shares[column] = shares[column] + [0.0] * len(added)
    return replace(trained, levels=levels, shares=shares)
