"""The two things that are done to an SQLite store directly, since MLflow's client cannot."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname
from uuid import uuid4

_ARTIFACTS = "mlruns"
_BUSY_SECONDS = 20  # as long as MLflow waits for another writer


@dataclass(frozen=True)
class EndedRun:
    """A run that is known in full, and has one value for each metric."""

    name: str
    status: str
    tags: Mapping[str, str]
    params: Mapping[str, Any]
    metrics: Mapping[str, float]


def artifact_root(store: Path) -> Path:
    """The folder that holds the files of a store's runs."""
    return store.parent / _ARTIFACTS


def insert_runs(
    store: Path, experiment: str, runs: Sequence[EndedRun], start: int, end: int
) -> None:
    """Add runs in one transaction, where the client would take four for each run.

    Their keys and values must be ones that MLflow takes. The times are in milliseconds.
    """
    with _transaction(store) as database:
        (location,) = database.execute(
            "SELECT artifact_location FROM experiments WHERE experiment_id = ?", [experiment]
        ).fetchone()
        for run in runs:
            run_id = uuid4().hex
            artifacts = f"{location.rstrip('/')}/{run_id}/artifacts"
            database.execute(
                "INSERT INTO runs (run_uuid, experiment_id, name, status, start_time, end_time, "
                "artifact_uri, lifecycle_stage, user_id, source_type, source_name, "
                "source_version, entry_point_name) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, 'active', 'unknown', 'UNKNOWN', '', '', '')",
                [run_id, experiment, run.name, run.status, start, end, artifacts],
            )
            tags = {**run.tags, "mlflow.runName": run.name}
            for table, texts in (("tags", tags), ("params", run.params)):
                database.executemany(
                    f"INSERT INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)",
                    [(run_id, key, text) for key, text in texts.items()],
                )
            for table in ("metrics", "latest_metrics"):
                database.executemany(
                    f"INSERT INTO {table} (run_uuid, key, value, timestamp, step, is_nan) "
                    "VALUES (?, ?, ?, ?, 0, 0)",
                    [(run_id, key, value, end) for key, value in run.metrics.items()],
                )


def follow_move(store: Path) -> None:
    """Point a store that was moved or copied at the files beside it.

    MLflow records absolute locations. Those that are not of this folder's making are left alone.
    """
    root = artifact_root(store)
    here = root.as_uri()
    with _transaction(store) as database:
        elsewhere = database.execute(
            "SELECT experiment_id, artifact_location FROM experiments "
            "WHERE artifact_location LIKE ? AND artifact_location != ?",
            [f"file:%/{_ARTIFACTS}", here],
        ).fetchall()
        for experiment, there in elsewhere:
            rows = database.execute(
                "SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment]
            )
            run_ids = [run_id for (run_id,) in rows]
            files_came_along = any((root / run_id).exists() for run_id in run_ids)
            old_folder = Path(url2pathname(urlparse(there).path)).parent
            if files_came_along or (run_ids and not old_folder.exists()):
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    [here, experiment],
                )
                database.execute(
                    "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) "
                    "WHERE experiment_id = ?",
                    [there, here, experiment],
                )


@contextmanager
def _transaction(store: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(store, timeout=_BUSY_SECONDS)) as database, database:
        yield database
