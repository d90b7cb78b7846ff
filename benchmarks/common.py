"""What the benchmarks share: the tiny switch, the command line, clocks, R, and printed tables."""

import argparse
import gc
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from time import process_time
from typing import Any, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

T = TypeVar("T")
Row = dict[str, Any]
Part = Callable[[], Iterable[Row]]

# In the environment, so that it reaches the processes that a benchmark starts.
TINY = os.environ.get("BENCHMARK_TINY") == "1"


def sized(full: T, *, tiny: T) -> T:
    """Choose between a benchmark's real size and the one that only checks its code."""
    return tiny if TINY else full


def run_parts(description: str, *parts: Part) -> None:
    """Be a benchmark's command: print the table of each part, or of those named by ``--only``."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    print_parts(by_name[name] for name in parser.parse_args().only)


def print_parts(parts: Iterable[Part]) -> None:
    """Run each part on one thread, and print its rows as a table."""
    import torch  # not at the top, where it would add to the memory of every measured process

    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for R and other children
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in parts:
            if rows := list(part()):
                print_table(pd.DataFrame(rows).fillna(""))


def print_table(table: pd.DataFrame) -> None:
    """Print a table as Markdown."""
    for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_skipped(reason: str) -> None:
    print(f"Skipped: {reason}", file=sys.stderr)


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = process_time
) -> Timed:
    """Time the quickest of some repeats, so that the first pays for any import or compilation."""
    runs = []
    for _ in range(repeats):
        if not TINY:  # where it would take longer than the work
            gc.collect()
        start = clock()
        result = work()
        runs.append(Timed(clock() - start, result))
    return min(runs, key=lambda run: run.seconds)


def ratio_row(work: str, peer: str, ours: Timed, theirs: Timed) -> Row:
    """Set two timings side by side. Each side's result is its accuracy."""
    return {
        "work": work,
        "peer": peer,
        "survnets, s": f"{ours.seconds:.3g}",
        "peer, s": f"{theirs.seconds:.3g}",
        "ratio": f"{theirs.seconds / ours.seconds:.1f}x",
        "accuracy: survnets / peer": f"{ours.result} / {theirs.result}",
    }


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function where imports and peak memory are those of its work alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    """Give this process's peak resident memory, on Linux. getrusage would count its parent's."""
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e9


def has_r(package: str) -> bool:
    check = ["Rscript", "-e", f"library({package})"]
    found = shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode
    if not found:
        print_skipped(f"R with {package} is not on the PATH.")
    return bool(found)


_R_PREAMBLE = """
options(digits = 15)
cpu_seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])
"""


def run_r(script: str, tables: Mapping[str, pd.DataFrame]) -> list[float]:
    """Run a script that finds each table under its name, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        reading = "".join(f"{name} <- read.csv('{name}.csv')\n" for name in tables)
        Path(folder, "run.R").write_text(_R_PREAMBLE + reading + script)
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, stdout=subprocess.PIPE, check=True)
    return [float(word) for word in done.stdout.split()]
