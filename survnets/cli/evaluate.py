"""``survnets evaluate``."""

from dataclasses import field

from survnets.cli import terminal
from survnets.cli.config import plain, write_config
from survnets.cli.facts import table_facts
from survnets.cli.launch import Job
from survnets.cli.likeness import doubts_about
from survnets.cli.named_columns import inherited_column, named_column
from survnets.cli.results import prediction_fact, present, report
from survnets.cli.reuse import ReuseConfig
from survnets.cli.study_log import StudyLog
from survnets.cli.tracking import Tracking, tracked
from survnets.errors import SurvnetsError, noting, warn
from survnets.study.external import evaluate
from survnets.study.run import write_results

_WHY_ANOTHER_DEFAULT = "the run chose it; add model={} to follow this verdict"


class EvaluateConfig(ReuseConfig):
    baseline: str | None = field()
    by: str | None = field()
    report: bool = field()
    tracking: Tracking = field()


def run(job: Job) -> None:
    config = EvaluateConfig.build(job.config)
    record = config.open_run()
    models = record.load_models(config.models or record.model_names())
    named_by = {key: config if key in job.typed_keys else record for key in ("baseline", "by")}
    names = {key: getattr(owner, key) for key, owner in named_by.items()}
    source, cells = config.read(record, has_outcome=True, names=list(filter(None, names.values())))
    table = source.table(cells)
    baseline, by = (
        (named_column if owner is config else inherited_column)(source, table, key, names[key])
        for key, owner in named_by.items()
    )
    if baseline is not None and baseline.name == record.baseline:
        models |= record.load_baseline()
    facts = table_facts(source, table) | {"Trained in": record.folder.name}
    terminal.facts(facts)
    terminal.say("\nScoring ...")

    doubts = list(doubts_about(table, record))
    with noting(doubts):
        comparison = evaluate(
            *(models, table.X, table.y, table.groups),
            grid=record.grid,
            times=config.times,
            causes=record.causes,
            baseline=baseline,
            by=by,
            explain=config.report,
        )
    for doubt in doubts:
        warn(doubt)
    facts["Warning"] = " ".join(doubts)
    folder, spelt_out = job.new_folder(), plain(config) | {"data": plain(source)}
    write_config(spelt_out, folder)
    write_results(comparison, folder, table)
    present(comparison, folder)
    default = prediction_fact(comparison, record.model_names()[0], _WHY_ANOTHER_DEFAULT)
    terminal.facts(default)
    if config.report:
        title, command = f"External validation on {source.name}", job.repeat_command("evaluate")
        report(comparison, folder, title, source, facts | default, command=command)

    data_hash = table.cohort("survnets evaluate").fingerprint()
    name = f"evaluate {source.name}: {folder.name}"
    with tracked(config.tracking, name, spelt_out, data_hash) as tracker:
        StudyLog(tracker, plain(models), comparison.study).finish(comparison, folder)
    if comparison.failures:
        raise SurvnetsError("\n".join(comparison.failures.values()))
