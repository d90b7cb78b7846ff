"""What a trained backbone makes of made-up rows, by which loading knows it again.

Weights fit any module of the same sizes, also one that computes something else with them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from survnets.data.inputs import TABLE
from survnets.nn.backbones.body import Body, collate
from survnets.nn.randomness import seeded
from survnets.outcome import Floats
from survnets.records import Record

# A saved probe holds the outputs alone, so the made-up rows are part of the saved format.
_N_TABLE_ROWS = 8
_LENGTHS = {"bag": (3, 40), "sequence": (1, 4)}
_SENTENCE = "The tumour, of 25 mm, has not spread; she feels well. "
_TEXTS = (_SENTENCE, "No pain. " + 80 * _SENTENCE.lower())

_N_FURTHER_DRAWS = 3
_ROUNDING = 1e-3  # of a row's largest output
_NEARLY_ZERO = 1e-5
_NOISE_ALLOWANCE = 3


class Probe(Record, saved_as="probe"):
    """The outputs of one backbone in evaluation mode, on the CPU and in single precision.

    Attributes:
        outputs: For each made-up row.
        noise: The most that they change with other random numbers; for most backbones 0.
    """

    outputs: Floats
    noise: float

    @classmethod
    def of(cls, body: Body, name: str, d_table: int) -> Self | None:
        """That of one input's backbone, or None if it cannot take made-up rows."""
        draws = [_outputs(body, name, d_table, seed) for seed in range(1 + _N_FURTHER_DRAWS)]
        usable = [draw for draw in draws if draw is not None]
        if len(usable) < len(draws):
            return None
        return cls(usable[0], float(np.ptp(usable, axis=0).max(initial=0)))

    def matches(self, body: Body, name: str, d_table: int) -> bool:
        """Whether the backbone of that input gives the same, but for rounding and noise."""
        found = _outputs(body, name, d_table, seed=0)
        if found is None or found.shape != self.outputs.shape:
            return False
        largest = np.abs(self.outputs).max(axis=1, keepdims=True, initial=0)
        allowed = _ROUNDING * largest + _NEARLY_ZERO + _NOISE_ALLOWANCE * self.noise
        return bool((np.abs(found - self.outputs) <= allowed).all())


def _outputs(body: Body, name: str, d_table: int, seed: int) -> Floats | None:
    backbone: nn.Module = body.backbone_of(name)
    arguments = _made_up_arguments(body, name, d_table)
    with seeded(seed), torch.no_grad(), _single_precision():
        try:
            outputs = backbone(*arguments).double().numpy()
        except Exception:  # the user's code may need real data, such as the words that it knows
            return None
    return outputs if np.isfinite(outputs).all() else None


@contextmanager
def _single_precision() -> Iterator[None]:
    """Undo, for the block, any lower precision that this process has chosen."""
    products: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, products.fp32_precision = products.fp32_precision, "ieee"
    try:
        with torch.autocast("cpu", enabled=False):
            yield
    finally:
        products.fp32_precision = before


def _made_up_arguments(body: Body, name: str, d_table: int) -> tuple[Any, ...]:
    generator = np.random.RandomState(0)  # whose numbers NumPy keeps the same in every release

    def normal(*shape: int) -> torch.Tensor:
        return torch.tensor(generator.standard_normal(shape), dtype=torch.float32)

    if name == TABLE:
        return (normal(_N_TABLE_ROWS, d_table),)
    form = body.branch(name).form
    items: list[Any]
    if form.kind == "text":
        items = list(_TEXTS)
    elif form.kind == "image":
        items = [normal(*form.shape).sigmoid(), (normal(*form.shape) - 2).sigmoid()]
    elif form.kind == "array":
        items = [normal(*form.shape), 10 * normal(*form.shape)]
    else:
        items = [normal(length, *form.shape) for length in _LENGTHS[form.kind]]
    return collate(items, form, torch.zeros(1, dtype=torch.float32))
