"""Where MLflow keeps its runs."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

_SQLITE = "sqlite:///"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri(Path("mlflow.db").absolute())


def store_path(uri: str) -> Path | None:
    """The file of an SQLite store."""
    is_file = uri.startswith(_SQLITE)
    return (
        Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).absolute() if is_file else None
    )


def _uri(path: Path) -> str:
    return _SQLITE + quote(path.as_posix(), safe="/:")


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    """A client, and the id of the experiment. Many processes may do this at once on a new store."""
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    path = store_path(uri)
    if path is not None and not path.exists():
        # MLflow creates its tables without a lock, so do that apart and link the file into place.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".mlflow-", dir=path.parent, ignore_cleanup_errors=True
        ) as folder:
            MlflowClient(_uri(Path(folder, path.name))).search_experiments()
            with suppress(FileExistsError):
                path.hardlink_to(Path(folder, path.name))

    client = MlflowClient(uri)
    if client.get_experiment_by_name(name) is None:
        artifacts = None if path is None else (path.parent / "mlruns").as_uri()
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
