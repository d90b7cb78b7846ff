"""``survnets ui``."""

from survnets.cli import terminal
from survnets.cli.job import Job
from survnets.tracking.server import Server

SETTINGS = Server


def run(job: Job) -> None:
    """Serve MLflow's pages until interrupted."""
    Server.build(job.config).serve(terminal.say)
