"""``survnets train``."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from survnets.cli import terminal
from survnets.cli.config import flat, read_config, write_config
from survnets.cli.facts import table_facts
from survnets.cli.launch import LOGISTICS, Job
from survnets.cli.named_columns import named_column, reserved_columns
from survnets.cli.progress import with_progress
from survnets.cli.results import prediction_fact, present, report
from survnets.cli.reuse import source_of_later_tables
from survnets.cli.study_log import StudyLog
from survnets.cli.tracking import tracked
from survnets.cli.train_config import TrainConfig
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing
from survnets.files import write_csv
from survnets.models.search import Search
from survnets.report.tables import describe_audit
from survnets.study.comparison import Study, unfit_models
from survnets.study.leakage import audit
from survnets.study.overlap import row_hashes
from survnets.study.run import Run, saved_models, write_results
from survnets.study.software import versions
from survnets.study.workers import running


def run(job: Job) -> None:
    config = TrainConfig.build(_with_stored_config(job))
    if config.data.path is not None:
        config.data.path = str(Path(config.data.path).expanduser().absolute())
        config.data.example = None
    models = config.models(job.typed_keys)
    column = config.cv.column
    names = {"baseline": config.baseline, "by": config.by}
    reserved = reserved_columns(config.data, names) | ({} if column is None else {column: "folds"})
    table = config.data.read(reserved)
    baseline, by = (named_column(config.data, table, *own) for own in names.items())
    facts = table_facts(config.data, table)
    terminal.facts(facts)
    cohort = table.cohort("survnets train")
    unfit = {} if _names_models(job) else unfit_models(models, cohort.y)
    models = {name: model for name, model in models.items() if name not in unfit}
    leakage = audit(table.X, table.y)
    leakage.require_clean(config.data.keep, config.data.drop)

    cv = config.cv.scheme() or table.column(str(column))
    study = Study.plan(
        *(models, cohort, cv, config.times, config.seed),
        baseline=baseline,
        by=by,
        explain=config.report,
    )
    spelt_out, source = config.spelt_out(models), source_of_later_tables(config.data, table)
    data_hash = study.cohort.fingerprint(split.test for split in study.splits if column)
    if named := [own for own in (baseline, by) if own is not None]:
        others = replace(cohort, X=pd.DataFrame(dict(enumerate(named))))
        data_hash = sha256(f"{data_hash}{others.fingerprint()}".encode()).hexdigest()
    record = Run(
        *(Path(), source, study.scoring.grid, data_hash, versions(), job.repeat_command("train")),
        baseline=getattr(baseline, "name", None),
        by=study.by,
    )
    if config.resume is None:
        record = replace(record, folder=job.new_folder())
        write_config(spelt_out, record.folder)
        if leakage.columns:
            write_csv(leakage.summary(), record.folder / "leakage.csv")
        record.keep_row_hashes(row_hashes(table))
        record.write()
    else:
        record = _resumed(Run.open(config.resume), record, spelt_out)
    method = {
        "Leakage": describe_audit(leakage),
        "Models": listing(study.models, 40) + _describe_unfit(unfit),
        "Validation": _describe_validation(config, study),
    }
    terminal.facts(method)
    terminal.say()
    _train(config, study, record, table, facts | method)


def _train(
    config: TrainConfig, study: Study, record: Run, table: Table, facts: Mapping[str, str]
) -> None:
    folder, done = record.folder, list(record.kept())
    units = study.units(refit=[name for name, model in study.models.items() if model.can_be_saved])
    waiting = [unit for unit in units if unit.key not in {result.key for result in done}]
    if done:
        terminal.say(f"{len(done)} of {len(units)} fits are already done.")
    models = {name: own for name, own in study.models.items() if name != study.baseline_name}
    spelt_out, n_workers = config.spelt_out(models), config.n_workers(models)
    name = f"train {config.data.name}: {folder.name}"
    with (
        _resume_hint(folder),
        running(waiting, study.cohort, study.scoring, n_workers, config.scheduler) as results,
        tracked(config.tracking, name, spelt_out, record.data_hash, record.id) as tracker,
    ):
        log = StudyLog(tracker, spelt_out["model"], study)
        try:
            for result in done:
                log.unit(result)
            for result in with_progress(results, waiting):
                try:
                    if not result.error:
                        record.keep(result)
                except SurvnetsError as error:
                    result.error = str(error)
                done.append(result)
                log.unit(result)
        finally:
            comparison = study.gather(done)
            write_results(comparison, folder, table)
            (record := record.with_results(comparison)).write()
        present(comparison, folder)
        first = comparison.recommended(saved_models(comparison))
        terminal.facts(default := prediction_fact(comparison, first, "{} is not saved"))
        if config.report:
            report(
                *(comparison, folder, f"Survival models for {config.data.name}", config.data),
                {**facts, **default},
                command=record.command,
                folds_from=config.cv.column,
            )
        log.finish(comparison, folder)
        if first:
            run = shlex.quote(f"run={folder}")
            terminal.say(f"Predict  survnets predict {run} data.path=FILE  (uses {first})")
        if comparison.failures:
            raise SurvnetsError("\n".join(comparison.failures.values()))
        record.finish()


@contextmanager
def _resume_hint(folder: Path) -> Iterator[None]:
    try:
        yield
    except SurvnetsError:
        raise
    except BaseException:
        resume = shlex.quote(f"resume={folder}")
        terminal.problem(f"Finished fits are kept. Go on with: survnets train {resume}")
        raise


def _with_stored_config(job: Job) -> dict[str, Any]:
    """``resume`` alone stands for the run's own config."""
    is_alone = all(key.partition(".")[0] in LOGISTICS for key in job.typed_keys)
    if job.config["resume"] is None or not is_alone:
        return job.config
    typed = {key.partition(".")[0] for key in job.typed_keys}
    stored = read_config(Run.open(job.config["resume"]).folder)
    return stored | {key: job.config[key] for key in typed}


def _resumed(stored: Run, now: Run, config: dict[str, Any]) -> Run:
    if stored.is_finished:
        raise SurvnetsError(f"The run in {stored.folder} is finished; there is nothing to resume.")
    before, after = (
        flat({key: value for key, value in own.items() if key not in LOGISTICS})
        for own in (read_config(stored.folder), config)
    )
    before |= {"the data": stored.data_hash} | stored.versions
    after |= {"the data": now.data_hash} | now.versions
    if changed := [key for key in before | after if before.get(key) != after.get(key)]:
        raise SurvnetsError(
            f"Cannot resume {stored.folder}, since these have changed: {listing(changed)}. "
            "Put them back, or start a new run."
        )
    return stored


def _names_models(job: Job) -> bool:
    return any(key in ("model", "experiment") for key in job.typed_keys)


def _describe_unfit(unfit: Mapping[str, str]) -> str:
    lacks = " or ".join(dict.fromkeys(unfit.values()))
    return f"; not {listing(unfit)}, which cannot handle {lacks}" if unfit else ""


def _describe_validation(config: TrainConfig, study: Study) -> str:
    split = study.splits[0]
    if split.validation is not None:
        n_validation = int(split.validation.sum())
        text = (
            f"{len(split.train) - n_validation:,} training, {n_validation:,} validation "
            f"and {len(split.test):,} test rows"
        )
    elif config.cv.column is not None:
        text = f"{len(study.splits)} folds from the column {config.cv.column}"
    else:
        text = f"{len(study.splits)} folds, stratified by event and time"
    if config.data.id is not None:
        text += f", grouped by {config.data.id}"
    if searched := [name for name, model in study.models.items() if isinstance(model, Search)]:
        text += (
            f"; {config.search['strategy']} search within the training rows for {listing(searched)}"
        )
    return text
