"""The bootstrap refits of a run's recommended model, which lie in ``stability/NAME/``."""

import shutil
from dataclasses import replace
from pathlib import Path

from survnets.errors import SurvnetsError
from survnets.models.saving import read_saved
from survnets.runs.checkpoints import training_folder
from survnets.runs.folder import RunFolder
from survnets.runs.listener import Listener
from survnets.runs.planning import RunPlan
from survnets.study.stability import refit_units, require_most_refits
from survnets.study.workers import running


def add_refits(plan: RunPlan, run: RunFolder, name: str, listener: Listener) -> list[int]:
    """Fit and save those that the folder lacks, and give the numbers of all that it then has."""
    study, settings = plan.study, plan.settings
    units = {
        unit.key: replace(unit, folder=training_folder(run, unit.key))
        for unit in refit_units(name, study.models[name], settings.stability)
    }
    waiting = [unit for unit in units.values() if not _is_saved(run.refit_path(name, unit.number))]
    listener.say(f"\nRefitting {name} on {settings.stability} bootstrap samples ...")
    errors = {}
    with running(
        waiting, study.cohort, study.scoring, settings.n_jobs, settings.scheduler
    ) as results:
        for result in listener.progress(results, waiting):
            if result.model is None:
                errors[result.key] = str(result.error)
            else:
                result.model.save(run.refit_path(name, units[result.key].number))
    require_most_refits(list(errors.values()), settings.stability)
    return [unit.number for key, unit in units.items() if key not in errors]


def _is_saved(path: Path) -> bool:
    """One that is damaged is removed, and so fitted again."""
    try:
        read_saved(path)
    except SurvnetsError:
        shutil.rmtree(path, ignore_errors=True)
        return False
    return True
