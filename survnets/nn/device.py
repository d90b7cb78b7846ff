"""Which device trains, and with how many threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from survnets.errors import SurvnetsError

Accelerator = Literal["auto", "cpu", "gpu"]


def choose_device(accelerator: Accelerator) -> torch.device:
    """The CPU, or the first card that this process sees. A run's workers each see their own."""
    if accelerator == "gpu" and not torch.cuda.is_available():
        raise SurvnetsError(
            f"A GPU was asked for, but torch {torch.__version__} finds no CUDA device. Set "
            "trainer.accelerator=cpu, or install a CUDA build of torch on a machine with a GPU."
        )
    is_gpu = accelerator != "cpu" and torch.cuda.is_available()
    return torch.device("cuda", 0) if is_gpu else torch.device("cpu")


def visible_cards() -> list[str]:
    """The cards that this process sees, by the names that ``CUDA_VISIBLE_DEVICES`` takes."""
    n_cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if named := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [card.strip() for card in named.split(",")][:n_cards]
    return [str(card) for card in range(n_cards)]


def describe_device(device: torch.device) -> str:
    """``cpu``, or a card by its number on the machine and its make, as in ``cuda:1 (NAME)``."""
    if device.type != "cuda":
        return device.type
    return f"cuda:{visible_cards()[device.index]} ({torch.cuda.get_device_name(device)})"


def keep_freed_memory() -> None:
    """Spare each step from getting its tensors' pages from the kernel anew.

    glibc keeps up to twice the largest block ever freed, if that is under 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    """Give torch so many threads within the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
