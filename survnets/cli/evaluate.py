"""``survnets evaluate``."""

from dataclasses import field

from survnets.cli import terminal
from survnets.cli.config import plain, write_config
from survnets.cli.facts import table_facts
from survnets.cli.launch import Job
from survnets.cli.results import present
from survnets.cli.reuse import ReuseConfig
from survnets.cli.study_log import StudyLog
from survnets.cli.tracking import Tracking, tracked
from survnets.errors import SurvnetsError
from survnets.study.external import evaluate
from survnets.study.overlap import n_trained_on
from survnets.study.run import write_results


class EvaluateConfig(ReuseConfig):
    tracking: Tracking = field()


def run(job: Job) -> None:
    config = EvaluateConfig.build(job.config)
    record = config.open_run()
    models = record.load_models(config.models or record.model_names())
    source, cells = config.read(record, has_outcome=True)
    table = source.table(cells)
    facts = table_facts(source, table) | {"Trained in": record.folder.name}
    if n_known := n_trained_on(table, record.row_hashes()):
        facts["Warning"] = (
            f"{n_known:,} of these {len(table.y):,} rows are patients that the models were trained "
            "on, so the scores are too good; the run's own scores are those of held-out rows"
        )
    terminal.facts(facts)

    comparison = evaluate(
        models, table.X, table.y, grid=record.grid, times=config.times, causes=record.causes
    )
    folder, spelt_out = job.new_folder(), plain(config) | {"data": plain(source)}
    write_config(spelt_out, folder)
    write_results(comparison, folder, table)
    present(comparison, folder, f"External validation on {source.name}", facts)

    data_hash = table.cohort("survnets evaluate").fingerprint()
    with tracked(config.tracking, f"evaluate {source.name}", spelt_out, data_hash) as tracker:
        StudyLog(tracker, plain(models), ["external"]).finish(comparison, folder)
    if comparison.failures:
        raise SurvnetsError("\n".join(comparison.failures.values()))
