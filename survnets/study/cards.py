"""Spreading networks over this machine's GPUs, while the other models keep its cores.

A worker process sees just one card, through ``CUDA_VISIBLE_DEVICES``. So torch, Lightning and a
user's backbone all take the right one without being told.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor

from survnets.models.search import Search
from survnets.study.devices import accelerator_of, chosen_devices, may_use_a_card, models_within
from survnets.study.units import Unit, UnitResult

Bundle = Sequence[Unit]


@dataclass(frozen=True)
class Worker:
    """A process that takes bundles from ``queue``. It sees only ``card``, or with None all."""

    queue: deque[Bundle]
    card: str | None


def workers_for(
    bundles: Sequence[Bundle], X: pd.DataFrame, cards: Sequence[str], n_jobs: int
) -> list[Worker]:
    """One worker for each card, and ``n_jobs`` for the work that is mostly for the cores."""
    for_cards, for_cores = deque[Bundle](), deque[Bundle]()
    for bundle in bundles:
        (for_cards if _needs_a_card_alone(bundle, X) else for_cores).append(bundle)
    if any(chosen_devices(unit.model) is not None for bundle in for_cards for unit in bundle):
        on_cards = [Worker(for_cards, None)]  # its Trainer spreads each fit over the cards
    else:
        on_cards = [Worker(for_cards, card) for card in cards[:n_jobs]]
    on_cores = [Worker(for_cores, cards[number % len(cards)]) for number in range(n_jobs)]
    return on_cards + on_cores


def _needs_a_card_alone(bundle: Bundle, X: pd.DataFrame) -> bool:
    """Not so a blend whose networks are plain ones on a table.

    Those take little of a card's memory, and the blend's other members would wait for one core.
    """
    models = [inner for unit in bundle for inner in models_within(unit.model)]
    networks = [model for model in models if accelerator_of(model) != "cpu"]
    if not networks:
        return False
    members = [member for model in models for member in model.parts.values()]
    if all(may_use_a_card(member) for member in members):
        return True
    is_searched = any(isinstance(model, Search) and may_use_a_card(model) for model in models)
    has_backbone = any(hasattr(net, "needs_modules") and net.needs_modules(X) for net in networks)
    return is_searched or has_backbone


def results_of(
    workers: Sequence[Worker],
    run: Callable[[Bundle], list[UnitResult]],
    initializer: Callable[[], None],
) -> Generator[list[UnitResult], None, None]:
    """Run the workers' queues, and give each bundle's results as it finishes."""
    processes: list[ProcessPoolExecutor] = []
    busy: dict[Future, tuple[Worker, ProcessPoolExecutor]] = {}

    def give_work(worker: Worker, process: ProcessPoolExecutor) -> None:
        if worker.queue:
            busy[process.submit(run, worker.queue.popleft())] = worker, process

    try:
        for worker in workers:
            environment = {} if worker.card is None else {"CUDA_VISIBLE_DEVICES": worker.card}
            # The process starts with its first task, so one that gets none costs nothing.
            processes.append(ProcessPoolExecutor(1, initializer=initializer, env=environment))
            give_work(worker, processes[-1])
        while busy:
            for finished in wait(busy, return_when=FIRST_COMPLETED).done:
                results = finished.result()
                give_work(*busy.pop(finished))
                yield results
    finally:
        for process in processes:
            process.shutdown(kill_workers=True)
