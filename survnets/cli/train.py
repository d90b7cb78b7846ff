"""``survnets train``."""

from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.errors import SurvnetsError, unknown
from survnets.runs.output import LOGISTICS
from survnets.runs.settings import TrainSettings
from survnets.runs.training import train
from survnets.targets import is_target

SETTINGS = TrainSettings


def run(job: Job) -> None:
    """Start a run, or go on with the one that ``resume`` names."""
    keys = dict(job.config)
    typed = {key.partition(".")[0] for key in job.typed_keys}
    if keys["resume"] is not None and typed <= set(LOGISTICS):
        given = {key: keys[key] for key in (*typed, "resume", "imports")}
        train(listener=Printer(), **given)
        return
    _require_chosen_models(job)
    train(
        models=keys.pop("model"),
        data=keys.pop("data"),
        skip_unfit=not {"model", "experiment"} & set(job.typed_keys),
        listener=Printer(),
        command=job.repeat_command("train"),
        **keys,
    )


def _require_chosen_models(job: Job) -> None:
    """An experiment may hold settings for models that are not chosen; a typed key may not."""
    sections = job.config["model"]
    if not isinstance(sections, dict):  # a user's file may list the names, as Python does
        return
    chosen = [name for name, section in sections.items() if is_target(section)]
    for key in job.typed_keys:
        if key.startswith(("model.", "search.space.")):
            name = key.removeprefix("search.").split(".")[1]
            if name not in chosen:
                raise SurvnetsError(
                    f"{key} is for no model of this run. {unknown('chosen model', name, chosen)} "
                    "A model's keys carry its name, as in model.deephit.alpha=0.3."
                )
