"""Doing the fits that a run's folder lacks, and writing its results and its report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from survnets.errors import SurvnetsError
from survnets.runs.checkpoints import remove_units, store_unit, stored_units, training_folder
from survnets.runs.epochs import following_epochs
from survnets.runs.facts import prediction_fact
from survnets.runs.listener import Listener
from survnets.runs.planning import RunPlan
from survnets.runs.refits import add_refits
from survnets.runs.results import add_report, announce, tell_how_to_predict, write_results
from survnets.runs.resuming import resume_hint
from survnets.runs.run import Run
from survnets.study.results import Comparison
from survnets.study.stability import Stability
from survnets.study.units import Unit, UnitResult
from survnets.study.workers import running
from survnets.targets import untrusted_modules
from survnets.tracking.study_log import StudyLog
from survnets.tracking.tracker import tracked


def complete(plan: RunPlan, run: Run, listener: Listener) -> Run:
    """Do the units of work that the folder lacks, and write the results and the report."""
    run = replace(run, loader=plan.loader())
    study, settings, done = plan.study, plan.settings, stored_units(run)
    units, done_keys = study.units(refit=plan.saved_names), {result.key for result in done}
    waiting = [
        replace(unit, folder=training_folder(run, unit.key))
        for unit in units
        if unit.key not in done_keys
    ]
    if done:
        listener.say(f"{len(done)} of {len(units)} fits are already done.")
    title = f"train {settings.data.name}: {run.folder.name}"
    with ExitStack() as stack:
        with resume_hint(run):
            results = stack.enter_context(
                running(waiting, study.cohort, study.scoring, settings.n_jobs, settings.scheduler)
            )
            tracker = stack.enter_context(
                tracked(settings.tracking, title, plan.config, run.data_hash, run.id)
            )
            log = StudyLog(tracker, study)
            try:
                for result in done:
                    log.unit(result)
                hear = partial(_tell_of_epochs, log, listener)
                with following_epochs(waiting, hear) as catch_up:
                    for result in listener.progress(results, waiting):
                        catch_up()  # so that a fit's last epochs are told before its end
                        done.append(_stored(run, result))
                        log.unit(result)
            finally:
                comparison = Comparison.of(study, done)
                run = _record(plan, run, comparison, done, is_whole=len(done) == len(units))
            refit_error = None
            if settings.stability and run.is_finished:
                try:
                    run, comparison = _with_stability(plan, run, comparison, listener)
                except SurvnetsError as error:  # the comparison is whole, and is still reported
                    refit_error = str(error)
            report_error = _present(plan, run, comparison, listener)
            run = replace(run, owes_report=report_error is not None)
            run.write()
        if not run.has_work_left:
            remove_units(run)
        log.finish(comparison, run.folder)
        if tracker.client:
            listener.say("MLflow   survnets ui")
        tell_how_to_predict(run, _backbone_modules(run), listener)
        _raise_failures(run, comparison, refit_error, report_error)
    return run


def _record(
    plan: RunPlan, run: Run, comparison: Comparison, done: Sequence[UnitResult], is_whole: bool
) -> Run:
    """Write the results so far. ``is_whole`` says that every unit of work has been tried."""
    write_results(comparison, run.folder, plan.table)
    first = comparison.recommended(set(plan.saved_names) - set(comparison.failures))
    run = replace(
        run,
        ranking=sorted(comparison.ranking(), key=lambda name: name != first),
        warnings=comparison.marks,
        failed=list(comparison.failures),
        devices=_devices(done),
        is_finished=is_whole and not comparison.failures,
        owes_refits=plan.settings.stability > 0,
    )
    run.write()
    return run


def _with_stability(
    plan: RunPlan, run: Run, comparison: Comparison, listener: Listener
) -> tuple[Run, Comparison]:
    """Refit the model that ``predict`` uses, and measure how far its risks move."""
    name, study = run.model_names()[0], plan.study
    run = replace(run, refits={name: add_refits(plan, run, name, listener)}, owes_refits=False)
    stability = Stability.of(
        name, comparison.models[name], run.load_refits(name), study.cohort, study.scoring.main_time
    )
    return run, replace(comparison, stability=stability)


def _devices(results: Sequence[UnitResult]) -> dict[str, dict[str, str]]:
    devices: dict[str, dict[str, str]] = {}
    for result in sorted(results, key=lambda result: result.key):
        if result.device is not None:
            devices.setdefault(result.name, {})[result.fold] = result.device
    return devices


def _present(plan: RunPlan, run: Run, comparison: Comparison, listener: Listener) -> str | None:
    """Tell the results and write the report. Return why that failed, if it did."""
    announce(comparison, run.folder, listener)
    first = next(iter(run.model_names()), None) if run.is_finished else None
    default = prediction_fact(comparison, first)
    listener.facts(default)
    if not plan.settings.report:
        return None
    return add_report(
        comparison,
        run.folder,
        title=f"Survival models for {plan.settings.data.name}",
        source=plan.settings.data,
        facts=plan.facts | default,
        command=run.command,
        listener=listener,
        folds_from=plan.settings.cv.column,
    )


def _backbone_modules(run: Run) -> list[str]:
    """Those that loading needs, for a backbone of each input and any that a search tries."""
    sections = [
        {"_target_": value} if key.endswith("._target_") else value
        for key, value in run.settings.items()
        if "backbone" in key.split(".")[2:]
    ]
    return untrusted_modules(sections, imports=())


def _raise_failures(
    run: Run, comparison: Comparison, refit_error: str | None, report_error: str | None
) -> None:
    lines = list(comparison.failures.values())
    if lines and run.model_names():
        lines.append("The other models are saved; predict and evaluate take them by name.")
    if refit_error is not None:
        lines += [refit_error, "The results and the models are kept, but predict gives no range."]
    if report_error is not None:
        lines.append(f"{report_error} The results and the models are kept, and can be used.")
    if comparison.failures or refit_error is not None:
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
