"""Running units of work on a Dask cluster. The client fits nothing, and so needs no GPU."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from survnets.errors import SurvnetsError, warn
from survnets.models.base import Model
from survnets.study.devices import accelerators, may_use_a_card
from survnets.study.units import Unit, UnitResult

_SECONDS_TO_CONNECT = 10
# A fit seeds its process's generators and catches its warnings, so threads have to take turns.
_ONE_FIT_AT_A_TIME = threading.Lock()


def connect(scheduler: str) -> Any:
    """A Dask client, to be used in a ``with`` block."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise SurvnetsError(
            "A Dask scheduler needs the cluster extra: pip install dask distributed"
        ) from None
    try:
        return Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SurvnetsError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check its address, or leave "
            "scheduler out to use this machine."
        ) from None


def workers_with_cards(client: Any, models: Iterable[Model]) -> list[str]:
    """Their addresses, if the models can use any. Refuse a cluster that lacks a required GPU."""
    asked = accelerators(models)
    if asked <= {"cpu"}:
        return []
    from survnets.nn.device import visible_cards

    cards = client.run(visible_cards)
    if "gpu" in asked and cards and not any(cards.values()):
        raise SurvnetsError(
            "A GPU was asked for, but no worker of the Dask cluster finds a CUDA device. Set "
            "trainer.accelerator=cpu, or start workers on machines with a GPU."
        )
    return [address for address in cards if cards[address]]


def results_on(
    client: Any,
    bundles: Sequence[Sequence[Unit]],
    run: Callable[[Sequence[Unit]], list[UnitResult]],
) -> Generator[list[UnitResult], None, None]:
    """Give each bundle's results as it finishes. Closing the client cancels the rest."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        warn("The Dask cluster has no worker yet. The fits wait until one joins.")
    with_cards = workers_with_cards(client, [unit.model for bundle in bundles for unit in bundle])
    tasks = as_completed(loop=client.loop)
    for bundle in bundles:
        where = {}
        if with_cards and any(may_use_a_card(unit.model) for unit in bundle):
            # Dask takes another worker only if all of these are gone.
            where = {"workers": with_cards, "allow_other_workers": True}
        tasks.add(client.submit(partial(_in_turn, run, bundle), pure=False, **where))
    try:
        for task in tasks:
            yield task.result()
    except KilledWorker:
        raise SurvnetsError(
            "A Dask worker process was killed in the same fit each time that it was tried, most "
            "likely for lack of memory. Give the workers more, by --memory-limit."
        ) from None
    except (CancelledError, OSError) as error:
        raise SurvnetsError(
            f"The Dask cluster stopped answering ({error}). Start it again, or give another "
            "scheduler."
        ) from None


def _in_turn(
    run: Callable[[Sequence[Unit]], list[UnitResult]], bundle: Sequence[Unit]
) -> list[UnitResult]:
    with _ONE_FIT_AT_A_TIME:
        return run(bundle)
