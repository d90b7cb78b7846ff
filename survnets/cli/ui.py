"""``survnets ui``."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from dataclasses import field
from typing import IO, Annotated

from pydantic import Field

from survnets.cli import terminal
from survnets.cli.launch import Job
from survnets.cli.store import store_path, tracking_uri
from survnets.errors import SurvnetsError
from survnets.settings import Settings

_HOST = "127.0.0.1"


class UiConfig(Settings):
    port: Annotated[int, Field(ge=1, le=65535)] = field()
    browser: bool = field()


def run(job: Job) -> None:
    config, uri = UiConfig.build(job.config), tracking_uri()
    if uri.startswith(("http://", "https://")):
        terminal.say("MLFLOW_TRACKING_URI names a server. Open that address in a browser.")
        return
    if (path := store_path(uri)) and not path.exists():
        raise SurvnetsError(f"There are no runs in {path} yet. Run survnets train here first.")
    if _is_listening(config.port):
        raise SurvnetsError(f"Port {config.port} is in use. Choose another: port={config.port + 1}")

    terminal.say("Starting MLflow ...")
    with tempfile.TemporaryFile("w+") as log, _server(uri, config.port, log) as server:
        try:
            page = _runs_page(uri)
            while server.poll() is None and not _is_listening(config.port):
                time.sleep(0.2)
            if server.poll() is None:
                address = f"http://{_HOST}:{config.port}/#/{page}?workflowType=machine_learning"
                terminal.say(f"MLflow is at {address} (Ctrl-C stops it).")
                if config.browser:
                    webbrowser.open(address)
            if server.wait():
                log.seek(0)
                raise SurvnetsError("MLflow's server stopped:\n" + "".join(log.readlines()[-10:]))
        finally:
            server.terminate()


def _runs_page(uri: str) -> str:
    """Of the newest experiment. From the list of them, MLflow leads to its pages for traces."""
    from mlflow import MlflowClient

    newest = MlflowClient(uri).search_experiments(max_results=1, order_by=["creation_time DESC"])
    return f"experiments/{newest[0].experiment_id}/runs" if newest else "experiments"


def _server(uri: str, port: int, log: IO[str]) -> subprocess.Popen[bytes]:
    # One worker and no job runner: a seventh of the time to start, and a fifth of the memory.
    options = ["--host", _HOST, "--port", str(port), "--workers", "1"]
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    return subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
