"""From a table to a run's folder, in one go or after a stop."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import pandas as pd
from joblib import cpu_count

from survnets.config import flatten
from survnets.data.later import TrainingTable
from survnets.data.source import Source
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing
from survnets.io.writing import write_csv
from survnets.models.base import Model
from survnets.report.tables import describe_audit
from survnets.runs.checkpoints import remove_units, store_unit, stored_units, training_folder
from survnets.runs.epochs import following_epochs
from survnets.runs.facts import (
    chosen_round_times,
    describe_validation,
    prediction_fact,
    table_facts,
)
from survnets.runs.fingerprints import Fingerprints, Parts
from survnets.runs.listener import Listener
from survnets.runs.named_columns import named_column, reserved_columns
from survnets.runs.output import claimed, locked, unused_folder, write_config
from survnets.runs.results import add_report, announce, write_results
from survnets.runs.resuming import (
    decisive_settings,
    require_same_plan,
    resumable_config,
    resume_hint,
    with_trusted_code,
)
from survnets.runs.run import Run
from survnets.runs.settings import TrainSettings
from survnets.study.leakage import Audit, audit
from survnets.study.plan import Study
from survnets.study.results import Comparison
from survnets.study.software import versions
from survnets.study.units import Unit, UnitResult
from survnets.study.workers import running
from survnets.tracking.study_log import StudyLog
from survnets.tracking.tracker import tracked

# Every worker holds its own torch, at about half a gigabyte.
_MOST_DEFAULT_WORKERS = 8


def train(
    models: Mapping[str, Any] | Sequence[str] | None = None,
    data: Source | Mapping[str, Any] | None = None,
    *,
    skip_unfit: bool = False,
    listener: Listener | None = None,
    command: str = "",
    **keys: Any,
) -> Run:
    """Do what ``survnets train`` does: compare models, fit them on all rows, and write a folder.

    Args:
        models: The models by name, or a list of the names that ``model=`` takes.
        data: The table, as a ``Source`` or its keys.
        skip_unfit: Leave out a model that cannot handle the outcome, in place of refusing it.
        listener: What hears of the progress; by default nothing is printed.
        command: What the report gives as the way to repeat the run.

    Keyword Args:
        output: The folder to write; by default a new one under ``outputs/``.
        resume: The folder of a run that was stopped, or whose report failed, to go on with. It
            needs no ``models`` and ``data``, unless the table was a DataFrame.
        cv: A number of folds, a ``KFold`` or ``Holdout``, or keys such as ``{"column": "site"}``.
        search: ``"grid"``, ``"random"`` or ``"optuna"``, or keys: ``strategy``, ``space``, ...
        times: Where survival, scores and calibration are given; by default three round times.
        baseline, by: The columns of an existing score, and of the report's subgroups.
        seed, encoder, trainer: The seed of the folds, and settings for every model that has left
            them at its default. ``trainer`` also takes the arguments of Lightning's Trainer.
        imports: Modules of yours that a resumed run's ``config.yaml`` may name.
        report: False leaves the report out.
        tracking: False turns MLflow off; ``{"experiment": NAME}`` names the experiment.
        n_jobs, scheduler: The worker processes, by default one for each core; or a Dask address.

    Raises:
        SurvnetsError: For a mistake in the keys or the table, before anything is written; or if a
            model or the report failed, after the other results are.

    Example:
        >>> source = Source(path="cohort.csv", time="os_months", event="dead")
        >>> train({"cox": CoxPH(), "blend": Blend()}, source, output="first").summary()
    """
    listener = listener or Listener()
    if keys.get("resume") is not None:
        return _resume(models, data, keys, skip_unfit, listener)
    settings = _settings_of(models, data, keys)
    folder = unused_folder(settings.output)
    plan = _Plan.of(settings, folder, skip_unfit, listener)
    with claimed(folder):
        return plan.complete(plan.start(folder, command), listener)


def _resume(
    models: Any, data: Any, keys: dict[str, Any], skip_unfit: bool, listener: Listener
) -> Run:
    folder = Run.open(keys["resume"]).folder
    with locked(folder):
        run = Run.open(folder)  # again, since another command may have gone on with it meanwhile
        config = resumable_config(run)
        if models is not None or data is not None:
            settings = _settings_of(models, data, keys)
        elif run.began_from_a_frame:
            raise SurvnetsError(
                f"The run's table was a DataFrame, which is not stored. Use {run.resume_command}."
            )
        else:
            settings = TrainSettings.build(with_trusted_code(config, keys))
        plan = _Plan.of(settings, folder, skip_unfit, listener)
        require_same_plan(run, plan.config, plan.data_hash)
        return plan.complete(run, listener)


def _settings_of(models: Any, data: Any, keys: Mapping[str, Any]) -> TrainSettings:
    if models is None or data is None:
        raise SurvnetsError("train needs models and a table, or the folder of a run as resume.")
    return TrainSettings.build({"model": models, "data": data, **keys})


@dataclass(frozen=True)
class _Plan:
    """A run that has passed every check, and of which nothing need be on disk yet."""

    settings: TrainSettings
    config: dict[str, Any]
    table: Table
    study: Study
    leakage: Audit
    data_hash: str
    facts: dict[str, str]

    @classmethod
    def of(
        cls, settings: TrainSettings, folder: Path, skip_unfit: bool, listener: Listener
    ) -> Self:
        source = _from_anywhere(settings.data)
        settings = replace(settings, data=source, output=str(folder))
        lineup, fold_column = settings.lineup(), settings.cv.column

        names = {"baseline": settings.baseline, "by": settings.by}
        reserved = reserved_columns(source, names)
        if fold_column is not None:
            reserved[fold_column] = "folds"
        table = source.read(reserved)
        baseline, by = (named_column(source, table, key, name) for key, name in names.items())
        facts = table_facts(source, table) | chosen_round_times(source, table)
        listener.facts(facts)

        lacks = {name: model.lacks(table.y) for name, model in lineup.models.items()}
        for name, model in lineup.models.items():
            if source.inputs and model.uses_features and not model.usable_columns(table.X):
                lacks[name].append("a table of inputs alone")
        unfit = [name for name in lacks if lacks[name] and skip_unfit]
        lineup = lineup.without(unfit)
        cohort, leakage = table.cohort(), audit(table.X, table.y)
        leakage.require_clean(source.keep, source.drop)
        study = Study.plan(
            lineup.models,
            cohort,
            cv=settings.cv.scheme() or table.column(str(fold_column)),
            times=settings.times,
            seed=settings.seed,
            baseline=baseline,
            by=by,
            explain=settings.report,
            unit=source.time_unit,
        )
        method = {
            "Leakage": describe_audit(leakage),
            "Models": listing(study.models, 40),
            "Validation": describe_validation(study, source, fold_column),
        }
        if unfit:
            lacking = " or ".join(dict.fromkeys(lack for name in unfit for lack in lacks[name]))
            method["Models"] += f"; not {listing(unfit)}, which cannot handle {lacking}"
        listener.facts(method)
        listener.say()
        return cls(
            settings=settings,
            config=settings.resolved_config(lineup),
            table=table,
            study=study,
            leakage=leakage,
            data_hash=_data_hash(study, [baseline, by]),
            facts=facts | method,
        )

    def start(self, folder: Path, command: str) -> Run:
        baseline = self.study.baseline
        run = Run(
            folder=folder,
            table=TrainingTable.of(self.settings.data, self.table),
            grid=self.study.scoring.grid,
            data_hash=self.data_hash,
            versions=versions(),
            settings=decisive_settings(self.config),
            command=command,
            baseline=None if baseline is None else baseline.columns[0],
            by=self.study.by,
            owes_report=self.settings.report,
        )
        write_config(self.config, folder)
        if self.leakage.columns:
            write_csv(self.leakage.summary(), folder / "leakage.csv")
        run.write_row_hashes(
            Fingerprints.of(Parts.of(self.table.at_outset, run.table.schema)).as_array()
        )
        run.write()
        return run

    def complete(self, run: Run, listener: Listener) -> Run:
        """Do the units of work that the folder lacks, and write the results and the report."""
        study, settings, done = self.study, self.settings, stored_units(run)
        units, done_keys = study.units(refit=self._saved), {result.key for result in done}
        waiting = [
            replace(unit, folder=training_folder(run, unit.key))
            for unit in units
            if unit.key not in done_keys
        ]
        if done:
            listener.say(f"{len(done)} of {len(units)} fits are already done.")
        n_workers = settings.n_jobs or _default_workers(self.config)
        title = f"train {settings.data.name}: {run.folder.name}"
        with ExitStack() as stack:
            with resume_hint(run):
                results = stack.enter_context(
                    running(waiting, study.cohort, study.scoring, n_workers, settings.scheduler)
                )
                tracker = stack.enter_context(
                    tracked(settings.tracking, title, self.config, run.data_hash, run.id)
                )
                log = StudyLog(tracker, study)
                try:
                    for result in done:
                        log.unit(result)
                    with following_epochs(waiting, partial(_tell_of_epochs, log, listener)):
                        for result in listener.progress(results, waiting):
                            done.append(_stored(run, result))
                            log.unit(result)
                finally:
                    comparison = Comparison.of(study, done)
                    run = self._record(run, comparison, is_whole=len(done) == len(units))
                report_error = self._present(run, comparison, listener)
                run = replace(run, owes_report=report_error is not None)
                run.write()
            if run.is_finished and not run.owes_report:
                remove_units(run)
            log.finish(comparison, run.folder)
            if tracker.client:
                listener.say("MLflow   survnets ui")
            _tell_how_to_predict(run, listener)
            _raise_failures(run, comparison, report_error)
        return _with_models_at_hand(run, comparison.models)

    @property
    def _saved(self) -> list[str]:
        names = [name for name, model in self.study.models.items() if model.can_be_saved]
        return [name for name in names if name != self.study.first_visit_name]

    def _record(self, run: Run, comparison: Comparison, is_whole: bool) -> Run:
        """Write the results so far. ``is_whole`` says that every unit of work has been tried."""
        write_results(comparison, run.folder, self.table)
        first = comparison.recommended(set(self._saved) - set(comparison.failures))
        run = replace(
            run,
            ranking=sorted(comparison.ranking(), key=lambda name: name != first),
            marks=comparison.marks,
            failed=list(comparison.failures),
            is_finished=is_whole and not comparison.failures,
        )
        run.write()
        return run

    def _present(self, run: Run, comparison: Comparison, listener: Listener) -> str | None:
        """Tell the results and write the report. Return why that failed, if it did."""
        announce(comparison, run.folder, listener)
        first = next(iter(run.model_names()), None) if run.is_finished else None
        default = prediction_fact(comparison, first)
        listener.facts(default)
        if not self.settings.report:
            return None
        return add_report(
            comparison,
            run.folder,
            title=f"Survival models for {self.settings.data.name}",
            source=self.settings.data,
            facts=self.facts | default,
            command=run.command,
            listener=listener,
            folds_from=self.settings.cv.column,
        )


def _from_anywhere(source: Source) -> Source:
    """With absolute paths, so that the run can be resumed and used from any folder."""
    keys = source.get_params()
    if source.path is not None:
        keys |= {"path": Path(source.path).expanduser().absolute(), "example": None}
    for name, model in (source.embed or {}).items():
        if Path(model).is_dir():
            keys["embed"] = {**keys["embed"], name: Path(model).absolute()}
    return Source.build(keys)


def _with_models_at_hand(run: Run, models: Mapping[str, Model]) -> Run:
    """A backbone of the user's cannot be loaded unasked, but these models need no loading."""
    at_hand = {run.model_path(name): model for name, model in models.items()}
    return replace(run, loader=lambda path: at_hand.get(path) or run.loader(path))


def _tell_how_to_predict(run: Run, listener: Listener) -> None:
    if names := run.model_names():
        key = shlex.quote(f"run={run.folder}")
        model = f" (uses {names[0]})" if run.is_finished else shlex.quote(f"model={names[0]}")
        targets = [name for key, name in run.settings.items() if key.endswith("backbone._target_")]
        if modules := dict.fromkeys(target.rpartition(".")[0] for target in targets):
            key += " " + shlex.quote(f"imports=[{','.join(modules)}]")
        listener.say(f"Predict  survnets predict {key} data.path=FILE {model}")


def _raise_failures(run: Run, comparison: Comparison, report_error: str | None) -> None:
    lines = list(comparison.failures.values())
    if lines and run.model_names():
        lines.append("The other models are saved; predict and evaluate take them by name.")
    if report_error is not None:
        lines.append(f"{report_error} The results and the models are kept, and can be used.")
    if comparison.failures:
        lines.append(f"Try the failed fits again with: {run.resume_command}")
    elif report_error is not None:
        lines.append(f"Make the report again, without training, with: {run.resume_command}")
    if lines:
        raise SurvnetsError("\n".join(lines))


def _tell_of_epochs(
    log: StudyLog, listener: Listener, unit: Unit, epochs: Sequence[Mapping[str, Any]]
) -> None:
    log.epochs(unit, epochs)
    listener.epoch(unit, epochs[-1])


def _stored(run: Run, result: UnitResult) -> UnitResult:
    """A unit that cannot be written has failed, and spares the others."""
    try:
        if not result.error:
            store_unit(run, result)
    except SurvnetsError as error:
        result.error = str(error)
    return result


def _data_hash(study: Study, named_columns: Sequence[pd.Series | None]) -> str:
    """Of the cohort, any given folds, and the columns of ``baseline`` and ``by``."""
    digest = study.cohort.fingerprint(split.test for split in study.splits if study.scheme is None)
    if columns := [column for column in named_columns if column is not None]:
        others = replace(study.cohort, X=pd.DataFrame(dict(enumerate(columns))))
        digest = sha256(f"{digest}{others.fingerprint()}".encode()).hexdigest()
    return digest


def _default_workers(config: Mapping[str, Any]) -> int:
    """One for each core, but one in all when a GPU or several devices train."""
    settings = flatten(config["model"]).items()
    if any(key.endswith("trainer.devices") and value != 1 for key, value in settings):
        return 1
    if accelerators := [value for key, value in settings if key.endswith("accelerator")]:
        from survnets.nn.device import choose_device

        if any(choose_device(accelerator).type == "cuda" for accelerator in accelerators):
            return 1
    return min(cpu_count(), _MOST_DEFAULT_WORKERS)
