"""A table's rows and their files, as a DataLoader reads them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from survnets.data.inputs import Input
from survnets.errors import SurvnetsError
from survnets.nn.randomness import seeded
from survnets.outcome import Floats, Ints, Outcome

Augment = Callable[[Any], Any]

_CACHE_BYTES = 2**29
_MICRO_BATCH_BYTES = 2**26

# Files that this process has read, so that the next epoch, fold and model need not.
_cache: dict[Input, Any] = {}


class Rows:
    """Some rows of ``Examples``.

    Attributes:
        table: The encoded features (rows, features).
        items: For each input column, each row's tensor or text, or a function that reads it, or
            None if the patient lacks it.
    """

    def __init__(self, table: Tensor, items: Mapping[str, Sequence[Any]]) -> None:
        self.table, self.items = table, items

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.table[rows], {name: items[rows] for name, items in self.items.items()})


class Examples(Dataset[tuple[Rows, Outcome | None]]):
    """Features, inputs and any outcomes. An item is a whole batch, which ``Batches`` chooses.

    Args:
        x: The encoded table.
        inputs: For each input column, each row's ``Input`` or None.
        y: The outcomes.
        augment: For some input columns, what changes a training row's input at random.
    """

    def __init__(
        self,
        x: Floats,
        inputs: Mapping[str, Sequence[Input | None]],
        y: Outcome | None = None,
        augment: Mapping[str, Augment] | None = None,
    ) -> None:
        self.table = torch.tensor(np.asarray(x), dtype=torch.float32)
        self.inputs, self.y, self.augment = inputs, y, augment or {}
        files = [{cell for cell in cells if cell is not None} for cells in inputs.values()]
        new_bytes = sum(cell.n_bytes for cells in files for cell in cells if cell not in _cache)
        self.is_cached = sum(cell.n_bytes for cells in files for cell in cells) <= _CACHE_BYTES
        if self.is_cached and new_bytes + sum(cell.n_bytes for cell in _cache) > _CACHE_BYTES:
            _cache.clear()
        row_bytes = sum(max((cell.n_bytes for cell in cells), default=0) for cells in files)
        self.rows_at_a_time = max(1, _MICRO_BATCH_BYTES // max(row_bytes, 1))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, batch: tuple[Ints, int | None]) -> tuple[Rows, Outcome | None]:
        """The rows at some positions. With a seed they are training rows, and are augmented."""
        positions, seed = batch
        items = {
            name: self.items(name, [cells[row] for row in positions.tolist()], seed)
            for name, cells in self.inputs.items()
        }
        return Rows(self.table[positions], items), None if self.y is None else self.y[positions]

    def items(self, name: str, cells: Sequence[Input | None], seed: int | None = None) -> list[Any]:
        """What ``Rows`` holds for these cells. Too many to hold at once are read when needed."""
        augment = None if seed is None else self.augment.get(name)
        if len(cells) > self.rows_at_a_time and not self.is_cached:
            return [
                cell and partial(self._read_alone, cell, augment, (seed or 0) + index)
                for index, cell in enumerate(cells)
            ]
        if augment is None:
            return [cell and self._read(cell, None) for cell in cells]
        with seeded(seed or 0):
            return [cell and self._read(cell, augment) for cell in cells]

    def _read_alone(self, cell: Input, augment: Augment | None, seed: int) -> Any:
        with seeded(seed):  # a micro-batch is read twice, and must be the same both times
            return self._read(cell, augment)

    def _read(self, cell: Input, augment: Augment | None) -> Any:
        if (item := _cache.get(cell)) is None:
            item = cell.read() if cell.kind == "text" else torch.from_numpy(cell.read())
            if self.is_cached:
                _cache[cell] = item
        return item if augment is None else _augmented(item, augment)


class Batches(Sampler[tuple[Ints, int | None]]):
    """Batches of nearly equal size, of which each rank takes its part. No row comes twice.

    Args:
        rows: The positions to draw from.
        batch_size: The most rows of all ranks together.
        seed: That of the order and the augmentation. None keeps the order, for held-out rows.
        rank, n_ranks: This process among all.
    """

    def __init__(
        self, rows: Ints, batch_size: int, seed: int | None, rank: int = 0, n_ranks: int = 1
    ) -> None:
        self.rows, self.seed, self.rank, self.n_ranks = rows, seed, rank, n_ranks
        self.n_batches = max(1, min(ceil(len(rows) / batch_size), len(rows) // n_ranks))
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Lightning calls this, so that a resumed fit goes on as it would have."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[tuple[Ints, int | None]]:
        rng = np.random.default_rng([self.seed or 0, self.epoch])
        rows = self.rows if self.seed is None else rng.permutation(self.rows)
        for batch in np.array_split(rows, self.n_batches):
            seeds = rng.integers(2**31, size=self.n_ranks)
            seed = None if self.seed is None else int(seeds[self.rank])
            yield np.array_split(batch, self.n_ranks)[self.rank], seed


def cells_of(column: Iterable[Any]) -> list[Input | None]:
    """An input column's cells, with None for an empty one."""
    return [cell if isinstance(cell, Input) else None for cell in column]


def loader_of(examples: Examples, batches: Batches, num_workers: int) -> DataLoader[Any]:
    """A DataLoader of whole batches."""
    return DataLoader(
        examples,
        batch_size=None,
        sampler=batches,
        collate_fn=_as_it_is,
        num_workers=num_workers,
        persistent_workers=num_workers > 0,  # each keeps its cache
        generator=torch.Generator(),  # or it would draw from the stream that dropout uses
    )


def _as_it_is(batch: Any) -> Any:
    return batch


def _augmented(item: Tensor | str, augment: Augment) -> Tensor | str:
    changed = augment(item.clone() if isinstance(item, Tensor) else item)
    if isinstance(changed, np.ndarray):
        changed = torch.from_numpy(changed.copy())  # torch takes no flipped view
    if not isinstance(changed, Tensor if isinstance(item, Tensor) else str):
        raise SurvnetsError(
            f"augment must return one row's input as a {type(item).__name__}, as it gets it, and "
            f"this one returns a {type(changed).__name__}."
        )
    return changed
