"""From a table to a run's folder, in one go or after a stop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.runs.completion import complete
from survnets.runs.folder import discard_start, has_run
from survnets.runs.listener import Listener
from survnets.runs.output import claimed, locked, unused_folder
from survnets.runs.planning import RunPlan
from survnets.runs.requeue import mark_as_own, own_folder
from survnets.runs.resuming import (
    require_same_plan,
    resumable_config,
    with_trusted_code,
)
from survnets.runs.run import Run
from survnets.runs.settings import TrainSettings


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
        listener: What hears of the progress; by default nothing is printed. Before any fit, its
            ``facts`` hears each search's space and the number of fits.
        command: What the report gives as the way to repeat the run.

    Keyword Args:
        output: The folder to write; by default a new one under ``outputs/``. A requeued SLURM job
            goes on in the folder in which it began.
        resume: The folder of a run that was stopped, or whose report failed, to go on with. It
            needs no ``models`` and ``data``, unless the table was a DataFrame.
        cv: A number of folds, a ``KFold`` or ``Holdout``, or keys such as ``{"column": "site"}``.
        search: ``"grid"``, ``"random"`` or ``"optuna"``, or keys: ``strategy``, ``space``, ...
            A ``space`` amends the shipped one, unless ``shipped_space`` is False.
        times: Where survival, scores and calibration are given; by default three round times.
        baseline, by: The columns of an existing score, and of the report's subgroups.
        seed, encoder, trainer: The seed of the folds, and settings for every model that has left
            them at its default. ``trainer`` also takes the arguments of Lightning's Trainer.
        imports: Modules of yours that a resumed run's ``config.yaml`` may name.
        stability: The number of refits of the recommended model on bootstrap samples. With them,
            the report shows how far risks move, and ``predict`` gives that range.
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
    if own_folder(settings.output) is None:
        unused_folder(settings.output)  # refused now, and not after the table is read
    plan = RunPlan.of(settings, skip_unfit, listener)
    folder = own_folder(settings.output, plan.identity)
    if folder is None:
        folder = unused_folder(settings.output)
    elif has_run(folder):
        return _after_requeue(plan, folder, listener)
    else:
        with locked(folder):
            discard_start(folder)
    plan = plan.in_folder(folder)
    with claimed(folder):
        mark_as_own(folder, plan.identity)
        return complete(plan, plan.start(folder, command), listener)


def _after_requeue(plan: RunPlan, folder: Path, listener: Listener) -> Run:
    """Go on with what this job of a cluster began before it was stopped."""
    with locked(folder):
        run = Run.open(folder, imports=plan.settings.imports)
        require_same_plan(run, plan.config, plan.data_hash)
        if not run.has_work_left:
            return _finished_before_requeue(run, listener)
        resumable_config(run)
        listener.say(f"The job was requeued, and goes on in {folder}.")
        return complete(plan.in_folder(folder), run, listener)


def _finished_before_requeue(run: Run, listener: Listener) -> Run:
    listener.say(f"The job was requeued, and had finished its run in {run.folder}.")
    return run


def _resume(
    models: Any, data: Any, keys: dict[str, Any], skip_unfit: bool, listener: Listener
) -> Run:
    folder = Run.open(keys["resume"]).folder
    with locked(folder):
        run = Run.open(folder)  # again, since another command may have gone on with it meanwhile
        if not run.has_work_left and own_folder(folder) is not None:
            return _finished_before_requeue(run, listener)
        config = resumable_config(run)
        if models is not None or data is not None:
            settings = _settings_of(models, data, keys)
        elif run.began_from_a_frame:
            raise SurvnetsError(
                f"The run's table was a DataFrame, which is not stored. Use {run.resume_command}."
            )
        else:
            settings = TrainSettings.build(with_trusted_code(config, keys))
        plan = RunPlan.of(settings, skip_unfit, listener).in_folder(folder)
        require_same_plan(run, plan.config, plan.data_hash)
        mark_as_own(folder, plan.identity)
        return complete(plan, run, listener)


def _settings_of(models: Any, data: Any, keys: Mapping[str, Any]) -> TrainSettings:
    if models is None or data is None:
        raise SurvnetsError("train needs models and a table, or the folder of a run as resume.")
    return TrainSettings.build({"model": models, "data": data, **keys})
