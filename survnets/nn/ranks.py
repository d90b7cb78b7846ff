"""Several processes that train one network: their launch, and risk sets that span them all."""

import os
import socket
import tempfile
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from joblib.externals.loky import ProcessPoolExecutor
from torch import Tensor, distributed
from torch.utils.data import DistributedSampler

from survnets.outcome import Outcome

Result = TypeVar("Result")


def rank_and_count() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def of_all_ranks(outputs: Tensor, y: Outcome) -> tuple[Tensor, Outcome]:
    """The outputs and outcomes of all ranks, in their order. Only this rank's carry a gradient.

    DDP averages the ranks' gradients, where that of one shared loss is their sum. So this rank's is
    multiplied by the number of ranks.
    """
    rank, n_ranks = rank_and_count()
    if n_ranks == 1:
        return outputs, y
    gathered: list[Any] = [None] * n_ranks
    distributed.all_gather_object(gathered, (outputs.detach().cpu(), y))
    parts = [part.to(outputs.device) for part, _ in gathered]
    parts[rank] = outputs.detach() + n_ranks * (outputs - outputs.detach())
    return torch.cat(parts), np.concatenate([outcomes for _, outcomes in gathered])


def n_unrepeated(loader: Any, batch_index: int) -> int | None:
    """How many rows of a batch to keep; None is all.

    torch's DistributedSampler evens the ranks out by repeating some rows, which come last.
    """
    sampler = getattr(loader, "sampler", None)
    if not isinstance(sampler, DistributedSampler) or loader.batch_size is None:
        return None
    n_rows = len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
    return max(n_rows - batch_index * loader.batch_size, 0)


def on_ranks(work: Callable[[], Result], n_ranks: int, backend: str) -> Result:
    """Run ``work`` in so many new processes of one group, and return what the first gave.

    Lightning's own launch would run the user's whole program again for each rank, and listen on
    every network interface. These processes meet in a file, and talk over the loopback.
    """
    with tempfile.TemporaryDirectory() as folder:
        meeting_place = Path(folder, "store").as_uri()
        pool = ProcessPoolExecutor(n_ranks)
        try:
            ranks = [
                pool.submit(_as_rank, work, rank, n_ranks, backend, meeting_place)
                for rank in range(n_ranks)
            ]
            for finished in wait(ranks, return_when=FIRST_EXCEPTION).done:
                finished.result()  # the others would wait for a failed rank for ever
            return ranks[0].result()
        finally:
            pool.shutdown(kill_workers=True)


def _as_rank(
    work: Callable[[], Result], rank: int, n_ranks: int, backend: str, meeting_place: str
) -> Result | None:
    loopback = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), None)
    if loopback is not None:
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    os.environ["LOCAL_RANK"] = str(rank)  # which tells Lightning that the ranks exist already
    distributed.init_process_group(backend, meeting_place, world_size=n_ranks, rank=rank)
    result = work()
    return result if rank == 0 else None
