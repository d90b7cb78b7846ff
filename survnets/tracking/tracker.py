"""Writing runs to MLflow. Tracking that fails is given up with a warning; the run goes on."""

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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
from survnets.tracking.redaction import text_without_paths, without_paths
from survnets.tracking.store import open_experiment, tracking_uri

Measurement = tuple[str, float, int]  # key, value, step

_CHILDREN = ("model", "analysis")  # sections whose entries have runs of their own
_LONGEST_KEY, _LONGEST_VALUE = 250, 6000


class Tracking(Settings):
    """The ``tracking`` keys: whether runs go to MLflow, and to which experiment."""

    enabled: bool = True
    experiment: str = "survnets"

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
        self.root, self.began = "", int(time.time() * 1000)
        self.open_runs: list[str] = []
        self.shared_tags: dict[str, str] = {}
        if settings.enabled:
            os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # 7 take minutes to fail
            os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
            logging.getLogger("alembic").setLevel(logging.WARNING)
            with self._guarded():
                self.client, self.experiment = open_experiment(tracking_uri(), settings.experiment)

    def start(
        self,
        name: str,
        parent: str | None,
        tags: Mapping[str, str] | None = None,
        since: int | None = None,
    ) -> str:
        """``since`` is in milliseconds, as ``began`` is; by default now."""
        tags = {
            **self.shared_tags,
            **(tags or {}),
            **({"mlflow.parentRunId": parent} if parent else {}),
        }
        if self.client:
            with self._guarded():
                run = self.client.create_run(self.experiment, since, tags, name).info.run_id
                self.open_runs.append(run)
                return run
        return ""

    def log(
        self, run: str, params: Mapping[str, Any] | None = None, metrics: Iterable[Measurement] = ()
    ) -> None:
        if not self.client:
            return
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        flat = flatten(without_paths(params or {}))
        texts = {_key(key): str(value)[:_LONGEST_VALUE] for key, value in flat.items()}
        values = [
            Metric(_key(key), value, now, step) for key, value, step in metrics if isfinite(value)
        ]
        with self._guarded():
            self.client.log_batch(run, values, [Param(*item) for item in texts.items()])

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
        if self.client:
            with self._guarded():
                self.open_runs.remove(run)
                self.client.set_terminated(run, status)

    def end_abandoned(self, folder_id: str) -> None:
        """Close the runs that a killed command left open on this output folder."""
        if self.client:
            with self._guarded():
                query = f"tags.folder_id = '{folder_id}' and attributes.status = 'RUNNING'"
                for run in self.client.search_runs([self.experiment], query):
                    self.client.set_terminated(run.info.run_id, "KILLED")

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
    tracker = Tracker(settings, config)
    if folder_id is not None:
        tracker.end_abandoned(folder_id)
        tracker.shared_tags["folder_id"] = folder_id
    tags = {f"version.{package}": number for package, number in versions().items()}
    tracker.root = tracker.start(name, None, tags | {"data_sha256": data_hash})
    status = "KILLED"
    try:
        tracker.log(
            tracker.root, {key: value for key, value in config.items() if key not in _CHILDREN}
        )
        text = yaml.safe_dump(without_paths(config), sort_keys=False, allow_unicode=True)
        tracker.attach_text(tracker.root, "config.yaml", text)
        yield tracker
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        for run in list(tracker.open_runs):
            tracker.end(run, status)


def _key(text: str) -> str:
    """One key that MLflow refuses would lose its whole batch."""
    return re.sub(r"[^\w\-. ]|^\.", "_", text)[:_LONGEST_KEY]
