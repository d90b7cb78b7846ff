"""Scoring a run's saved models on another table."""

from collections.abc import Iterator

import pandas as pd

from survnets.config import as_config
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, noting, warn
from survnets.models.saving import load_model
from survnets.outcome import events_of
from survnets.runs.facts import prediction_fact, table_facts
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.named_columns import inherited_column, named_column
from survnets.runs.output import make_folder, unused_folder, write_config
from survnets.runs.overlap import n_trained_on
from survnets.runs.results import add_report, announce, write_results
from survnets.runs.settings import EvaluateSettings
from survnets.study.external import evaluate
from survnets.study.plan import BASELINE
from survnets.study.results import Comparison
from survnets.tracking.study_log import StudyLog
from survnets.tracking.tracker import tracked

_WHY_ANOTHER_DEFAULT = "the run chose it; add model={} to follow this verdict"


def evaluate_run(
    run: RunFolder, settings: EvaluateSettings, listener: Listener, command: str
) -> Comparison:
    """Score the models, write the results and the report, and track them."""
    folder, models = unused_folder(settings.output), run.load_models(settings.models)
    source, table, baseline, by = _read(run, settings)
    if baseline is not None and baseline.name == run.baseline and run.model_path(BASELINE).exists():
        models[BASELINE] = load_model(run.model_path(BASELINE))
    facts = table_facts(source, table) | {"Trained in": run.folder.name}
    listener.facts(facts)
    listener.say("\nScoring ...")

    doubts = list(_doubts(run, table))
    with noting(doubts):
        comparison = evaluate(
            models,
            table.X,
            table.y,
            table.groups,
            grid=run.grid,
            times=settings.times,
            keep=table.X.columns,  # the features were checked as they were read
            causes=run.table.causes,
            baseline=baseline,
            by=by,
            explain=settings.report,
        ).in_unit(source.time_unit)
    for doubt in doubts:
        warn(doubt)

    config = as_config(settings) | {"data": as_config(source), "output": str(folder)}
    config |= {"baseline": getattr(baseline, "name", None), "by": comparison.study.by}
    write_config(config, make_folder(folder))
    write_results(comparison, folder, table)
    announce(comparison, folder, listener)
    default = prediction_fact(comparison, run.model_names()[0], _WHY_ANOTHER_DEFAULT)
    listener.facts(default)
    if settings.report:
        add_report(
            comparison,
            folder,
            title=f"External validation on {source.name}",
            source=source,
            facts=facts | default | {"Warning": " ".join(doubts)},
            command=command,
            listener=listener,
        )
    title, data_hash = f"evaluate {source.name}: {folder.name}", table.cohort().fingerprint()
    with tracked(settings.tracking, title, config, data_hash) as tracker:
        StudyLog(tracker, as_config(models), comparison.study).finish(comparison, folder)
        if tracker.client:
            listener.say("MLflow   survnets ui")
    if comparison.failures:
        raise SurvnetsError("\n".join(comparison.failures.values()))
    return comparison


def _read(
    run: RunFolder, settings: EvaluateSettings
) -> tuple[Source, Table, pd.Series | None, pd.Series | None]:
    """The source, its table, and the columns of ``baseline`` and ``by``."""
    given = {"baseline": settings.baseline, "by": settings.by}
    names = {key: getattr(run, key) if name is True else name for key, name in given.items()}
    source, table = run.table.read_with_outcome(settings.data, filter(None, names.values()))
    baseline, by = (
        (inherited_column if given[key] is True else named_column)(source, table, key, name)
        for key, name in names.items()
    )
    return source, table, baseline, by


def _doubts(run: RunFolder, table: Table) -> Iterator[str]:
    """What may distort the scores on this table. The report shows it too, so no cell is quoted."""
    if n_known := n_trained_on(table, run.row_hashes()):
        yield (
            f"{n_known:,} of these {len(table.y):,} rows are patients that the models were trained "
            "on, so the scores are too good; the run's own scores are those of held-out rows."
        )
    for cause, name in enumerate(run.table.causes, start=1):
        if not events_of(table.y, cause).any():
            yield f"No row has the cause {name}. Check that the codes are those of training."
    yield from run.table.schema.doubts(table.X)
