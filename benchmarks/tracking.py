"""The share of a sweep's time that goes to MLflow."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

from benchmarks.common import Row, run_parts, sized
from survnets.cli.main import main
from survnets.tracking import tracker
from survnets.tracking.store import open_experiment, tracking_uri
from survnets.tracking.study_log import StudyLog

_MODELS = sized(
    ["model=[cox,rsf,deepsurv,deephit]"], tiny=["model=cox", "cv.folds=2", "data=veteran"]
)

# All that a run does for MLflow once the store is open, the preparing of values included.
_LOGGING = (
    (tracker, "_start_root"),
    (StudyLog, "__init__"),
    (StudyLog, "unit"),
    (StudyLog, "epochs"),
    (StudyLog, "finish"),
    (tracker.Tracker, "end_all"),
)


@dataclass
class _Spent:
    """Seconds of the processor and of the clock, which also counts waiting for the disk."""

    cpu: float = 0.0
    clock: float = 0.0

    def counting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any) -> Any:
            cpu, clock = process_time(), perf_counter()
            result = function(*arguments)
            self.cpu += process_time() - cpu
            self.clock += perf_counter() - clock
            return result

        return counted


def logging_share() -> Iterator[Row]:
    """Each sweep runs in one process, on a new store. MLflow is imported once, for both."""
    importing = _Spent()
    importing.counting(import_module)("mlflow.store.tracking.sqlalchemy_store")
    for search in ("grid", "optuna"):
        yield _sweep(search) | {"import, CPU": f"{importing.cpu:.1f} s"}


def _sweep(search: str) -> Row:
    arguments = ["train", *_MODELS, f"search={search}", "n_jobs=1"]
    opening, logging, total = _Spent(), _Spent(), _Spent()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(contextlib.chdir(folder))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        store = f"sqlite:///{Path(folder, 'mlflow.db').as_posix()}"
        stack.enter_context(patch.dict(os.environ, MLFLOW_TRACKING_URI=store))
        for owner, name in _LOGGING:
            stack.enter_context(patch.object(owner, name, logging.counting(getattr(owner, name))))
        experiment_name = tracker.Tracking().experiment
        client, experiment = opening.counting(open_experiment)(tracking_uri(), experiment_name)
        total.counting(main)(arguments)
        n_runs = len(client.search_runs([experiment], max_results=10_000))
    return {
        "command": " ".join(arguments),
        "runs": n_runs,
        "sweep, CPU": f"{total.cpu:.0f} s",
        "logging, CPU": f"{logging.cpu:.2f} s ({logging.cpu / total.cpu:.1%})",
        "logging, clock": f"{logging.clock:.2f} s ({logging.clock / total.clock:.1%})",
        "a new store, CPU": f"{opening.cpu:.1f} s",
    }


if __name__ == "__main__":
    run_parts(__doc__, logging_share)
