"""Scoring a run's saved models on another table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from survnets.config import as_config
from survnets.data.landmarks import window_of
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, counted, listing, noting, warn
from survnets.models.base import Model
from survnets.models.saving import load_model
from survnets.outcome import events_of
from survnets.report.tables import describe_design
from survnets.runs.facts import table_facts
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.named_columns import inherited_column, named_column
from survnets.runs.output import claimed, unused_folder, write_config
from survnets.runs.overlap import Overlap, find_overlap
from survnets.runs.recalibration import (
    cross_validate_update,
    model_to_recalibrate,
    write_recalibrated_run,
)
from survnets.runs.results import add_report, announce, tell_how_to_predict, write_results
from survnets.runs.settings import EvaluateSettings
from survnets.study.external import evaluate
from survnets.study.plan import BASELINE
from survnets.study.results import Comparison
from survnets.tracking.study_log import StudyLog
from survnets.tracking.tracker import tracked


def evaluate_run(
    run: RunFolder, settings: EvaluateSettings, listener: Listener, command: str
) -> Comparison:
    """Score the models, write the results and the report, and track them."""
    folder = unused_folder(settings.output)
    if settings.recalibrate:
        models = model_to_recalibrate(run, settings)
    else:
        models = run.load_models(settings.models)
    given = {"baseline": settings.baseline, "by": settings.by}
    names = {key: getattr(run, key) if name is True else name for key, name in given.items()}
    source, table = run.table.read_with_outcome(
        settings.data, filter(None, names.values()), run.grid.horizon
    )
    overlap = find_overlap(table.at_outset, run)
    table = _without_known(table, overlap)
    columns = {}
    for key, name in names.items():
        read = inherited_column if given[key] is True else named_column
        columns[key] = read(source, table, key, name)
    baseline, by = columns["baseline"], columns["by"]
    facts = table_facts(source, table) | {"Trained in": run.folder.name}
    listener.facts(facts)
    listener.say("\nScoring ...")

    doubts = [*_doubts(run, table, overlap), *_cuts_of_visits(run, table, settings)]
    with gathering_warnings(doubts):
        if settings.recalibrate:
            _require_new_patients(overlap)
            comparison = cross_validate_update(
                run, models, table, settings, listener, baseline=baseline, by=by
            )
        else:
            comparison = _scored(run, models, table, settings, overlap, baseline=baseline, by=by)
    return publish_evaluation(
        comparison.in_unit(source.time_unit),
        settings,
        folder=folder,
        source=source,
        table=table,
        facts=facts | {"Warning": " ".join(doubts)},
        listener=listener,
        command=command,
        recalibrated=run if settings.recalibrate else None,
    )


@contextmanager
def gathering_warnings(doubts: list[str]) -> Iterator[None]:
    """Add the block's warnings to ``doubts``, for the report, and give them all when it ends."""
    try:
        with noting(doubts):
            yield
    finally:  # they may be why the rows cannot be scored
        for doubt in doubts:
            warn(doubt)


def _scored(
    run: RunFolder,
    models: dict[str, Model],
    table: Table,
    settings: EvaluateSettings,
    overlap: Overlap,
    *,
    baseline: pd.Series | None,
    by: pd.Series | None,
) -> Comparison:
    chosen = min(models, key=run.ranking.index)
    if baseline is not None and baseline.name == run.baseline and run.model_path(BASELINE).exists():
        models = models | {BASELINE: load_model(run.model_path(BASELINE))}
    return evaluate(
        models,
        table.X,
        table.y,
        table.groups,
        chosen=chosen,
        grid=run.grid,
        times=settings.times,
        keep=table.X.columns,  # the features were checked as they were read
        causes=run.table.causes,
        baseline=baseline,
        by=by,
        explain=settings.report,
        is_apparent=overlap.is_inseparable,
    )


def _require_new_patients(overlap: Overlap) -> None:
    if overlap.is_inseparable:
        raise SurvnetsError(
            "These are patients that the model was trained on, and an update on them would only "
            "fit them more closely. Give a table of other patients."
        )


def publish_evaluation(
    comparison: Comparison,
    settings: EvaluateSettings,
    *,
    folder: Path,
    source: Source,
    table: Table,
    facts: Mapping[str, str],
    listener: Listener,
    command: str,
    recalibrated: RunFolder | None = None,
) -> Comparison:
    """Write the results and the report to a new folder, and track them.

    If the comparison has an update of the model of the run ``recalibrated``, the folder is a run.
    """
    study = comparison.study
    config = as_config(settings) | {"data": as_config(source), "output": str(folder)}
    baseline = None if study.baseline is None else study.baseline.columns[0]
    config |= {"baseline": baseline, "by": study.by}
    design = describe_design(study).capitalize() if recalibrated is None else "Recalibration"
    errors, local = list(comparison.failures.values()), None
    with claimed(folder):
        write_config(config, folder)
        write_results(comparison, folder, table)
        if recalibrated is not None:
            local = write_recalibrated_run(recalibrated, comparison, source, table, folder)
        announce(comparison, folder, listener)
        if settings.report:
            report_error = add_report(
                comparison,
                folder,
                title=f"{design} on {source.name}",
                source=source,
                facts=facts,
                command=command,
                listener=listener,
            )
            if report_error is not None:
                errors.append(
                    f"{report_error} The scores and predictions are kept in {folder}. To make the "
                    "report again, repeat evaluate with another output; it trains nothing."
                )
    title, data_hash = f"evaluate {source.name}: {folder.name}", table.cohort().fingerprint()
    with tracked(settings.tracking, title, config, data_hash) as tracker:
        StudyLog(tracker, study).finish(comparison, folder)
        if tracker.client:
            listener.say("MLflow   survnets ui")
    if local is not None:
        tell_how_to_predict(local, settings.imports, listener)
    if errors:
        raise SurvnetsError("\n".join(errors))
    return comparison


def _without_known(table: Table, overlap: Overlap) -> Table:
    """The patients who were not in training; or all, if all were."""
    if overlap.is_complete or not overlap.is_known.any():
        return table
    is_new = ~overlap.is_known
    if not table.at_outset.y["event"][is_new].any():
        raise SurvnetsError(
            f"All but {counted(is_new.sum(), 'row')} of this table were in training, and the rest "
            "have no event, so nothing can be scored. Give a table with more new patients."
        )
    return table.restricted(is_new, "were in training")


def _cuts_of_visits(run: RunFolder, table: Table, settings: EvaluateSettings) -> Iterator[str]:
    """Which of the run's landmarks and times are not scored, for want of follow-up."""
    if run.table.landmarks is None or table.landmarks is None:
        return
    horizon = window_of(table.y)
    asked = run.table.landmarks_for(settings.data) or run.table.landmarks.times
    if lost := [f"{time:g}" for time in asked if time not in table.landmarks.times]:
        yield (
            f"Nobody here is followed for {horizon:g} from the landmark of {listing(lost)}, so no "
            "scores are given there. A shorter data.window may bring them back."
        )
    if horizon < run.grid.horizon:
        yield (
            f"The run's window is {run.grid.horizon:g}, and here the times after {horizon:g} are "
            "cut off. C and IBS then cover less than those from training."
        )


def _doubts(run: RunFolder, table: Table, overlap: Overlap) -> Iterator[str]:
    """What may distort the scores on this table. The report shows it too, so no cell is quoted."""
    if overlap.is_complete:
        yield (
            f"All {len(overlap.is_known):,} rows are patients that the models were trained on, so "
            "the scores are apparent, and too good. The run's own scores are those of held-out "
            "rows."
        )
    elif n_known := overlap.is_known.sum():
        yield (
            f"{n_known:,} of these {len(overlap.is_known):,} rows are patients that the models "
            "were trained on, and are left out."
        )
    if overlap.n_unplaced:
        yield (
            f"About {overlap.n_unplaced:,} of the scored rows seem to be from training, which "
            "flatters the scores, but too many patients are alike to tell which. Leave them out "
            "with data.where, or give both tables a data.id."
        )
    for cause, name in enumerate(run.table.causes, start=1):
        if not events_of(table.y, cause).any():
            yield f"No row has the cause {name}. Check that the codes are those of training."
    yield from run.table.schema.doubts(table.recorded.X)
