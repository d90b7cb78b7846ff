"""The generators from which a backbone or an augmentation may draw: torch's, NumPy's, Python's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

States = tuple[Any, Any]


def seed_generators(seed: int) -> None:
    """Seed all three, on the CPU."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def states_beside_torch() -> States:
    """The states of Python's and NumPy's global generators."""
    return random.getstate(), np.random.get_state()  # noqa: NPY002


def set_states_beside_torch(states: States) -> None:
    """The inverse of ``states_beside_torch``."""
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002


@contextmanager
def keeping_generators(*, with_gpus: bool = False) -> Iterator[None]:
    """After the block, all three are as they were before it."""
    states = states_beside_torch()
    gpus = range(torch.cuda.device_count() if with_gpus else 0)
    with torch.random.fork_rng(devices=gpus):
        try:
            yield
        finally:
            set_states_beside_torch(states)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed all three for the block alone."""
    with keeping_generators():
        seed_generators(seed)
        yield
