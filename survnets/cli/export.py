"""``survnets export``."""

import shlex

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.cli.printer import Printer
from survnets.runs.export import ExportSettings, export
from survnets.runs.run import Run

SETTINGS = ExportSettings


def run(job: Job) -> None:
    """Export the model, and print the command that serves it."""
    settings = ExportSettings.build(job.config)
    folder = export(
        Run.open(settings.run),
        settings.output,
        model=settings.models,
        listener=Printer(),
    )
    command = shlex.join(["mlflow", "models", "serve", "-m", str(folder), "--env-manager", "local"])
    terminal.say(f"Serve it with: MLFLOW_DISABLE_TELEMETRY=true {command}")
