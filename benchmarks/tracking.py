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
from survnets.cli.tracking import Tracker


def logging_share() -> pd.DataFrame:
    """All time inside MLflow counts, with its import and a new store, though workers run on."""
    rows, guarded = [], Tracker._guarded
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
        share = f"{sum(spent):.1f} s ({sum(spent) / total:.1%})"
        rows.append(
            {"command": " ".join(arguments), "in all": f"{total:.0f} s", "in MLflow": share}
        )
    return pd.DataFrame(rows)
