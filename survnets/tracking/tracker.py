"""Writing runs to MLflow. Tracking that fails is given up with a warning; the run goes on."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from hashlib import sha256
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
import yaml

from survnets.config import flatten
from survnets.errors import warn
from survnets.io.writing import write_csv
from survnets.settings import Settings
from survnets.study.software import versions
from survnets.tracking.database import EndedRun, insert_runs
from survnets.tracking.redaction import text_without_paths, without_paths
from survnets.tracking.store import open_experiment, store_path, tracking_uri

Measurement = tuple[str, float, int]  # key, value, step

_CHILDREN = ("model", "analysis")  # sections whose entries have runs of their own
_LONGEST_KEY, _LONGEST_VALUE = 250, 6000
_CLOSING_SECONDS = 1.5  # how long an interrupted command waits for a server

# For MLflow's client, unless the user sets them. Its own are 120 s and 7 retries.
_CLIENT_VARIABLES = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def _default_experiment() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "survnets"


class Tracking(Settings):
    """The ``tracking`` keys: whether runs go to MLflow, and to which experiment."""

    enabled: bool = True
    experiment: str = field(default_factory=_default_experiment)

    @classmethod
    def build(cls, values: Mapping[str, Any] | bool) -> Self:
        """Also from True or False alone."""
        return super().build({"enabled": values} if isinstance(values, bool) else values)


class Tracker:
    """The runs of one command, under its ``root``. Once tracking is off, calls do nothing.

    No absolute path in a parameter or in the command's ``config`` reaches the store.
    """

    def __init__(self, settings: Tracking, config: Mapping[str, Any]) -> None:
        self.config = config
        self.client: Any = None
        self.root, self.began = "", _now()
        self.open_runs: list[str] = []
        self.shared_tags: dict[str, str] = {}
        self._file: Path | None = None
        if settings.enabled:
            logging.getLogger("alembic").setLevel(logging.WARNING)
            with self._guarded():
                uri = tracking_uri()
                self._file = store_path(uri)
                self.client, self.experiment = open_experiment(uri, settings.experiment)

    def start(
        self,
        name: str,
        parent: str | None,
        tags: Mapping[str, str] | None = None,
        since: int | None = None,
    ) -> str:
        """Open a run and return its id. ``since`` is in milliseconds; by default it is now."""
        tags = self._tags(parent, tags or {})
        if self.client:
            with self._guarded():
                run = self.client.create_run(self.experiment, since, tags, name).info.run_id
                self.open_runs.append(run)
                return run
        return ""

    def log(
        self, run: str, params: Mapping[str, Any] | None = None, metrics: Iterable[Measurement] = ()
    ) -> None:
        """Add parameters, which may be nested, and those measurements that are finite."""
        self._log_batch(run, _param_texts(params or {}), _storable(metrics))

    def add_ended(self, parent: str, runs: Sequence[EndedRun]) -> None:
        """Add many children to a run.

        They are dated from the command's start: MLflow's first page shows the 100 newest runs,
        which must include their parents.
        """
        if not self.client:
            return
        runs = [self._as_stored(run, parent) for run in runs]
        if self._file is not None:
            with self._guarded():
                insert_runs(self._file, self.experiment, runs, self.began, _now())
            return
        for run in runs:
            run_id = self.start(run.name, parent, run.tags, self.began)
            self._log_batch(run_id, run.params, _at_step_zero(run.metrics))
            self.end(run_id, run.status)

    def attach_text(self, run: str, name: str, text: str) -> None:
        """Add a file with this text to a run. It may hold no patient's row."""
        if self.client:
            with self._guarded():
                self.client.log_text(run, text_without_paths(text, self.config), name)

    def attach_table(self, run: str, name: str, table: pd.DataFrame) -> None:
        """Add a table as a CSV file, if it has any rows."""
        if self.client and len(table):
            with self._guarded(), TemporaryDirectory() as folder:
                write_csv(table, path := Path(folder, "table.csv"))
                self.attach_text(run, name, path.read_text(encoding="utf-8"))

    def attach_figures(self, run: str, paths: Iterable[Path]) -> None:
        """Add PNG files. An SVG of a step curve would list every event's time in its path."""
        for path in paths:
            if self.client:
                with self._guarded():
                    self.client.log_artifact(run, str(path), "figures")

    def end(self, run: str, status: str = "FINISHED") -> None:
        """Close a run."""
        if self.client:
            with self._guarded():
                self.open_runs.remove(run)
                self.client.set_terminated(run, status)

    def end_all(self, status: str) -> None:
        """Close the runs that are still open."""
        for run in list(self.open_runs):
            self.end(run, status)

    def end_interrupted(self) -> None:
        """Close the open runs as killed, without letting a silent server hold the command up."""
        if self._file is not None:
            self.end_all("KILLED")
            return
        closing = threading.Thread(target=self.end_all, args=["KILLED"], daemon=True)
        closing.start()
        closing.join(_CLOSING_SECONDS)

    def end_abandoned(self, folder_id: str) -> None:
        """Close the runs that a killed command left open on this output folder."""
        if self.client:
            with self._guarded():
                query = f"tags.folder_id = '{folder_id}' and attributes.status = 'RUNNING'"
                for run in self.client.search_runs([self.experiment], query):
                    self.client.set_terminated(run.info.run_id, "KILLED")

    def _tags(self, parent: str | None, given: Mapping[str, str]) -> dict[str, str]:
        tags = {**self.shared_tags, **given}
        if parent:
            tags["mlflow.parentRunId"] = parent
        return tags

    def _as_stored(self, run: EndedRun, parent: str) -> EndedRun:
        metrics = {key: value for key, value, _ in _storable(_at_step_zero(run.metrics))}
        tags, params = self._tags(parent, run.tags), _param_texts(run.params)
        return replace(run, tags=tags, params=params, metrics=metrics)

    def _log_batch(
        self, run: str, params: Mapping[str, str], metrics: Iterable[Measurement]
    ) -> None:
        if not self.client:
            return
        from mlflow.entities import Metric, Param

        now = _now()
        values = [Metric(key, value, now, step) for key, value, step in metrics]
        with self._guarded():
            self.client.log_batch(run, values, [Param(*item) for item in params.items()])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.client = None
            warn(f"MLflow tracking failed and is off for this run; the files are unharmed. {error}")


@contextmanager
def tracked(
    settings: Tracking,
    name: str,
    config: Mapping[str, Any],
    data_hash: str,
    folder_id: str | None = None,
) -> Iterator[Tracker]:
    """A root run with the config and versions. However the block ends, all runs are closed."""
    with _client_variables():
        tracker = Tracker(settings, config)
        try:
            _start_root(tracker, name, data_hash, folder_id)
            yield tracker
        except Exception:
            tracker.end_all("FAILED")
            raise
        except BaseException:
            tracker.end_interrupted()
            raise
        tracker.end_all("FINISHED")


def _start_root(tracker: Tracker, name: str, data_hash: str, folder_id: str | None) -> None:
    if folder_id is not None:
        tracker.end_abandoned(folder_id)
        tracker.shared_tags["folder_id"] = folder_id
    tags = {f"version.{package}": number for package, number in versions().items()}
    tracker.root = tracker.start(name, None, tags | {"data_sha256": data_hash})
    config = tracker.config
    tracker.log(tracker.root, {key: config[key] for key in config if key not in _CHILDREN})
    text = yaml.safe_dump(without_paths(config), sort_keys=False, allow_unicode=True)
    tracker.attach_text(tracker.root, "config.yaml", text)


@contextmanager
def _client_variables() -> Iterator[None]:
    """For the block alone, so that a program's own use of MLflow keeps MLflow's defaults."""
    added = {name: value for name, value in _CLIENT_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _now() -> int:
    return int(time.time() * 1000)


def _param_texts(params: Mapping[str, Any]) -> dict[str, str]:
    flat = flatten(without_paths(params))
    return {stored_key(key): str(value)[:_LONGEST_VALUE] for key, value in flat.items()}


def _at_step_zero(metrics: Mapping[str, float]) -> list[Measurement]:
    return [(key, value, 0) for key, value in metrics.items()]


def _storable(metrics: Iterable[Measurement]) -> list[Measurement]:
    return [(stored_key(key), value, step) for key, value, step in metrics if isfinite(value)]


def stored_key(name: str) -> str:
    """A key that MLflow takes, since one that it refuses would lose its whole batch.

    A name that has to be altered ends in a hash of itself, so that no two names share a key.
    """
    plain = re.sub(r"[^\w\-. ]|^\.", "_", name)
    if plain == name and len(name) <= _LONGEST_KEY:
        return name
    ending = "-" + sha256(name.encode()).hexdigest()[:8]
    return plain[: _LONGEST_KEY - len(ending)] + ending
