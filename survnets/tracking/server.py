"""Serving MLflow's pages."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable
from typing import IO, Annotated

from pydantic import Field

from survnets.errors import SurvnetsError
from survnets.settings import Settings
from survnets.tracking.first_page import first_page
from survnets.tracking.store import open_store, store_path, tracking_uri

_HOST = "127.0.0.1"


class Server(Settings):
    """MLflow's pages for the runs of the working folder, on 127.0.0.1.

    Args:
        port: Where it listens.
        browser: Whether to open the page once the server answers.
    """

    port: Annotated[int, Field(ge=1, le=65535)] = 5000
    browser: bool = True

    def serve(self, say: Callable[[str], None]) -> None:
        """Serve until interrupted, and ``say`` where."""
        uri, port = tracking_uri(), self.port
        if uri.startswith(("http://", "https://")):
            say("MLFLOW_TRACKING_URI names a server. Open that address in a browser.")
            return
        if (path := store_path(uri)) and not path.exists():
            raise SurvnetsError(f"There are no runs in {path} yet. Run survnets train here first.")
        if _is_listening(port):
            raise SurvnetsError(f"Port {port} is in use. Choose another: port={port + 1}")
        say("Starting MLflow ...")
        with tempfile.TemporaryFile("w+") as log, _server(uri, port, log) as server:
            try:
                address = f"http://{_HOST}:{port}/#/{first_page(open_store(uri))}"
                while server.poll() is None and not _is_listening(port):
                    time.sleep(0.2)
                if server.poll() is None:
                    say(f"MLflow is at {address} (Ctrl-C stops it).")
                    if self.browser:
                        webbrowser.open(address)
                if server.wait():
                    log.seek(0)
                    last_lines = "".join(log.readlines()[-10:])
                    raise SurvnetsError(f"MLflow's server stopped:\n{last_lines}")
            finally:
                server.terminate()


def _server(uri: str, port: int, log: IO[str]) -> subprocess.Popen[bytes]:
    # One worker and no job runner: a seventh of the time to start, and a fifth of the memory.
    options = ["--host", _HOST, "--port", str(port), "--workers", "1"]
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    return subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
