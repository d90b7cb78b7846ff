"""Spreading units of work over local processes or a Dask cluster, through joblib."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.study.scoring import Scoring
from survnets.study.units import Unit, UnitResult, bundles, run_bundle


@contextmanager
def running(
    units: Sequence[Unit],
    cohort: Cohort,
    scoring: Scoring,
    n_jobs: int,
    scheduler: str | None = None,
) -> Iterator[Iterator[UnitResult]]:
    """Start the units, and give their results as they finish. Leaving the block ends the rest."""
    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
    with ExitStack() as stack:
        if scheduler is None:
            # loky by name, since joblib would use threads in a job of Hydra's joblib launcher.
            setup = ["survnets.models.neural" in sys.modules]
            stack.enter_context(parallel_config("loky", initializer=_start_worker, initargs=setup))
            n_jobs = min(effective_n_jobs(n_jobs), max(len(units), 1))
        else:
            stack.enter_context(_dask_client(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
            n_jobs, deaths = -1, (import_module("distributed").KilledWorker,)
        pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        results = pool(delayed(run_bundle)(bundle, cohort, scoring) for bundle in bundles(units))
        try:
            yield _one_by_one(results, deaths)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on unfinished work
                results.close()


def _one_by_one(
    results: Iterable[list[UnitResult]], deaths: tuple[type[Exception], ...]
) -> Iterator[UnitResult]:
    """The units of each bundle. ``deaths`` are the errors by which the backend tells of a kill."""
    try:
        for bundle in results:
            yield from bundle
    except deaths:
        raise SurvnetsError(
            "A worker process was killed, most likely by the system for lack of memory. Lower "
            "n_jobs, or use a machine with more."
        ) from None


def _start_worker(may_train_networks: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends its workers
    threading.Thread(target=_exit_with, args=[os.getppid()], daemon=True).start()
    if may_train_networks:
        # loky takes growth after the first task for a leak, and would restart the worker each time.
        import_module("survnets.nn.stack.training")


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, which would linger for minutes."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _dask_client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise SurvnetsError(
            "A Dask scheduler needs the cluster extra: pip install dask distributed"
        ) from None
    try:
        return Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise SurvnetsError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check its address, or leave "
            "scheduler out to use this machine."
        ) from None
