"""``survnets evaluate``."""

from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.runs.run import Run
from survnets.runs.settings import EvaluateSettings

SETTINGS = EvaluateSettings


def run(job: Job) -> None:
    keys = dict(job.config)
    Run.open(keys.pop("run"), imports=keys.pop("imports")).evaluate(
        model=keys.pop("models"), listener=Printer(), command=job.repeat_command("evaluate"), **keys
    )
