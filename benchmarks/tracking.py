"""The share of a sweep's time that goes to MLflow."""

import contextlib
import io
import tempfile
from time import perf_counter
from typing import Any
from unittest.mock import patch

import pandas as pd

from benchmarks.common import timed
from survnets.cli.main import main
from survnets.tracking.tracker import Tracker


def logging_share() -> pd.DataFrame:
    """All time inside MLflow. Opening includes its import, and the workers fit meanwhile."""
    rows, guarded = [], Tracker._guarded  # noqa: SLF001
    for search in ("grid", "optuna"):
        spent: list[float] = []

        @contextlib.contextmanager
        def counted(tracker: Tracker, spent: list[float] = spent) -> Any:
            start = perf_counter()
            with guarded(tracker):
                yield
            spent.append(perf_counter() - start)

        arguments = ["train", "model=[cox,rsf,deepsurv,deephit]", f"search={search}"]
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            patch.object(Tracker, "_guarded", counted),
        ):
            total = timed(lambda arguments=arguments: main(arguments)).seconds
        parts = {"opening a new store": spent[0], "logging": sum(spent[1:])}
        rows.append(
            {"command": " ".join(arguments), "in all": f"{total:.0f} s"}
            | {name: f"{own:.1f} s ({own / total:.1%})" for name, own in parts.items()}
        )
    return pd.DataFrame(rows)
