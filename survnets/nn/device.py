"""Which device trains, and how many settings it takes at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from survnets.errors import SurvnetsError
from survnets.nn.batches import Batches
from survnets.nn.network import Network

Accelerator = Literal["auto", "cpu", "gpu"]

_CPU_CACHE_BYTES = 64 * 2**20
_CPU_MEMORY_BYTES = 2**30
_GPU_MEMORY_SHARE = 0.4
# How many float32 copies of an activation, and of a weight, are alive at a step's peak.
_ACTIVATION_COPIES, _WEIGHT_COPIES = 6, 6


def choose_device(accelerator: Accelerator) -> torch.device:
    if accelerator == "gpu" and not torch.cuda.is_available():
        raise SurvnetsError(
            f"A GPU was asked for, but torch {torch.__version__} finds no CUDA device. Set "
            "trainer.accelerator=cpu, or install a CUDA build of torch on a machine with a GPU."
        )
    is_gpu = accelerator != "cpu" and torch.cuda.is_available()
    return torch.device("cuda", 0) if is_gpu else torch.device("cpu")


def settings_per_stack(network: Network, batches: Batches) -> int:
    """As many as fit the device's memory and, on a CPU, keep a step within the cache."""
    row_bytes = 4 * _ACTIVATION_COPIES * (sum(network.d_hidden) + network.d_out) + 4 * network.d_in
    weight_bytes = 4 * _WEIGHT_COPIES * sum(network.sizes)
    step_bytes = len(batches.members) * (batches.batch_size * row_bytes + weight_bytes)
    peak_bytes = step_bytes + row_bytes * sum(rows.numel() for _, rows in batches.validation)
    if batches.device.type == "cuda":
        free_bytes = torch.cuda.mem_get_info(batches.device)[0]
        return max(1, int(_GPU_MEMORY_SHARE * free_bytes) // peak_bytes)
    return max(1, min(_CPU_CACHE_BYTES // step_bytes, _CPU_MEMORY_BYTES // peak_bytes))


def keep_freed_memory() -> None:
    """Spare each step from getting its tensors' pages from the kernel anew.

    glibc keeps up to twice the largest block ever freed, if that is under 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
