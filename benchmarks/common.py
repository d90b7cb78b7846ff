"""Timing on one thread, and tables for the docs."""

import gc
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = perf_counter
) -> Timed:
    """The quickest of some repeats, so that the first pays for any import or compilation."""
    runs = []
    for _ in range(repeats):
        gc.collect()
        start = clock()
        result = work()
        runs.append(Timed(clock() - start, result))
    return min(runs, key=lambda run: run.seconds)


def ratio_row(work: str, peer: str, ours: Timed, theirs: Timed) -> dict[str, str]:
    """Each side's result is its accuracy."""
    return {
        "work": work,
        "peer": peer,
        "survnets, s": f"{ours.seconds:.3g}",
        "peer, s": f"{theirs.seconds:.3g}",
        "ratio": f"{theirs.seconds / ours.seconds:.1f}x",
        "accuracy: survnets / peer": f"{ours.result} / {theirs.result}",
    }


def has_r(package: str) -> bool:
    check = ["Rscript", "-e", f"library({package})"]
    found = shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode
    if not found:
        print(f"Skipped: R with {package} is not on the PATH.")
    return bool(found)


def run_r(script: str, tables: Mapping[str, pd.DataFrame]) -> list[float]:
    """Run a script that finds each table under its name, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        reading = "".join(f"{name} <- read.csv('{name}.csv')\n" for name in tables)
        Path(folder, "run.R").write_text("options(digits = 15)\n" + reading + script)
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, stdout=subprocess.PIPE, check=True)
    return [float(word) for word in done.stdout.split()]


def print_table(table: pd.DataFrame) -> None:
    """As Markdown."""
    for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
