"""Where MLflow keeps its runs."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock

from survnets.io.writing import atomic_write
from survnets.tracking.database import artifact_root, follow_move

_SQLITE = "sqlite:///"


def tracking_uri() -> str:
    """``MLFLOW_TRACKING_URI``, or else ``mlflow.db`` in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri(Path("mlflow.db").absolute())


def store_path(uri: str) -> Path | None:
    """The file of an SQLite store."""
    if not uri.startswith(_SQLITE):
        return None
    path, _, _options = uri.removeprefix(_SQLITE).partition("?")
    return Path(unquote(path)).absolute()


def _uri(path: Path) -> str:
    # Only what would be misread is escaped. SQLAlchemy before 2.1 takes a %20 as it stands.
    return _SQLITE + path.as_posix().replace("%", "%25").replace("?", "%3F")


def open_store(uri: str) -> Any:
    """MLflow's client. An SQLite store is made if it is missing, and mended if it has moved."""
    from mlflow import MlflowClient

    path = store_path(uri)
    if path is None:
        return MlflowClient(uri)
    if not path.exists():
        _create(path)
    client = MlflowClient(uri)
    follow_move(path)
    return client


def _create(path: Path) -> None:
    """MLflow makes its tables without a lock, and a kill meanwhile would spoil the file."""
    from mlflow import MlflowClient

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            draft = Path(folder, path.name)
            MlflowClient(_uri(draft)).search_experiments()
            with atomic_write(path) as new:
                shutil.copyfile(draft, new)


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    """A client, and the id of the experiment. Many processes may do this at once on a new store."""
    from mlflow.exceptions import MlflowException

    client, path = open_store(uri), store_path(uri)
    if client.get_experiment_by_name(name) is None:
        artifacts = None if path is None else artifact_root(path).as_uri()
        try:
            client.create_experiment(
                name, artifacts, {"mlflow.experimentKind": "custom_model_development"}
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage != "active":
        raise MlflowException(
            f"the experiment '{name}' is deleted; set another tracking.experiment"
        )
    return client, experiment.experiment_id
