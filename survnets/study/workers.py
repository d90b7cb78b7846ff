"""Spreading units of work over this machine's cores and cards, or over a Dask cluster."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config

from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsError
from survnets.models.base import Model
from survnets.study import cards, cluster
from survnets.study.devices import accelerators, chosen_devices
from survnets.study.scoring import Scoring
from survnets.study.units import Unit, UnitResult, bundles, run_bundle

# Every worker holds its own torch, at about half a gigabyte.
_MOST_DEFAULT_WORKERS = 8


def require_hardware(models: Collection[Model], scheduler: str | None) -> None:
    """Refuse a scheduler that does not answer, or a GPU that is absent where the models train."""
    if scheduler is None:
        _local_cards(models)
        return
    with cluster.connect(scheduler) as client:
        cluster.workers_with_cards(client, models)


@contextmanager
def running(
    units: Sequence[Unit],
    cohort: Cohort,
    scoring: Scoring,
    n_jobs: int | None,
    scheduler: str | None = None,
) -> Iterator[Iterator[UnitResult]]:
    """Start the units, and give their results as they finish. Leaving the block ends the rest.

    Args:
        units, cohort, scoring: The work.
        n_jobs: The processes for the cores; None is one for each. With more than one, each GPU
            gets a process too.
        scheduler: The address of a Dask cluster, to work there instead.
    """
    with ExitStack() as stack:
        if scheduler is None:
            results = _on_this_machine(units, cohort, scoring, n_jobs)
        else:
            client = stack.enter_context(cluster.connect(scheduler))
            run = partial(run_bundle, cohort=cohort, scoring=scoring)
            results = cluster.results_on(client, bundles(units), run)
        try:
            yield _one_by_one(results)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on unfinished work
                results.close()


def _on_this_machine(
    units: Sequence[Unit], cohort: Cohort, scoring: Scoring, n_jobs: int | None
) -> Generator[list[UnitResult], None, None]:
    models = [unit.model for unit in units]
    found = _local_cards(models)
    setup = ["survnets.models.neural" in sys.modules]
    # loky by name, since joblib would use threads in a job of Hydra's joblib launcher.
    with parallel_config("loky", initializer=_start_worker, initargs=setup):
        n_jobs = effective_n_jobs(n_jobs or _default_workers(models, len(found)))
        n_jobs = min(n_jobs, max(len(units), 1))
        if found and n_jobs > 1:
            workers = cards.workers_for(bundles(units), cohort.X, found, n_jobs)
            run = partial(run_bundle, cohort=cohort, scoring=scoring)
            return cards.results_of(workers, run, partial(_start_worker, *setup))
        pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        here = Path.cwd()
        return pool(delayed(_run_in)(here, bundle, cohort, scoring) for bundle in bundles(units))


def _local_cards(models: Collection[Model]) -> list[str]:
    """This machine's cards, if the models can use any. Refuse a required GPU that is absent."""
    asked = accelerators(models)
    if asked <= {"cpu"}:
        return []
    from survnets.nn.device import choose_device, visible_cards

    device = choose_device("gpu" if "gpu" in asked else "auto")
    return visible_cards() if device.type == "cuda" else []


def _default_workers(models: Collection[Model], n_cards: int) -> int:
    if not n_cards and any(chosen_devices(model) is not None for model in models):
        return 1  # a Trainer's own ranks take the cores
    return max(min(cpu_count(), _MOST_DEFAULT_WORKERS), n_cards)


def _run_in(
    folder: Path, bundle: Sequence[Unit], cohort: Cohort, scoring: Scoring
) -> list[UnitResult]:
    os.chdir(folder)  # joblib reuses the workers of an earlier run, which may have been elsewhere
    return run_bundle(bundle, cohort, scoring)


def _one_by_one(results: Iterable[list[UnitResult]]) -> Iterator[UnitResult]:
    try:
        for bundle in results:
            yield from bundle
    except BrokenExecutor:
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
