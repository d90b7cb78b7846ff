"""Reading the batches of a user's own DataLoader."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from lightning_fabric.utilities.distributed import _DatasetSamplerWrapper
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    WeightedRandomSampler,
)

from survnets.errors import SurvnetsError, listing
from survnets.outcome import Outcome, make_outcome

_OUTCOME_KEYS = ("time", "event", "entry", "upper", "cause")
_KEYS_WITHOUT_EFFECT = ("strata", "weight", "weights", "sample_weight")


def inputs_and_outcome(batch: Any, n_causes: int) -> tuple[Any, Outcome]:
    """A batch in one of the forms that ``SurvivalModule`` describes."""
    if isinstance(batch, Mapping) and batch.keys() >= {"inputs", "time", "event"}:
        if ignored := [key for key in _KEYS_WITHOUT_EFFECT if key in batch]:
            raise SurvnetsError(
                f"No head takes {listing(ignored)}. Leave that out of the batch, or write a "
                "training_step of your own; cox_loss takes strata."
            )
        _require_exact_times(batch["time"])
        parts = {key: _numbers(batch[key]) for key in _OUTCOME_KEYS if key in batch}
        return batch["inputs"], make_outcome(**parts)
    if isinstance(batch, Sequence) and len(batch) == 2 and isinstance(batch[1], np.ndarray):
        return batch[0], batch[1]
    if not isinstance(batch, Sequence) or len(batch) != 3:
        raise SurvnetsError(
            "A batch must be (inputs, time, event), or a dict with those keys. For another "
            "form, override SurvivalModule.unpack."
        )
    _require_exact_times(batch[1])
    time, event = _numbers(batch[1]), _numbers(batch[2])
    if n_causes > 1:
        return batch[0], make_outcome(time, event > 0, cause=event)
    return batch[0], make_outcome(time, event)


def as_one_batch(data: Any) -> Mapping[str, Any] | None:
    """The inputs of some rows as a batch, or None if ``data`` is a loader."""
    if isinstance(data, np.ndarray):
        data = torch.tensor(data)
    if isinstance(data, Mapping) and "inputs" in data:
        return data
    is_texts = isinstance(data, list) and all(isinstance(row, str) for row in data)
    if is_texts or isinstance(data, torch.Tensor | tuple | Mapping):
        return {"inputs": data}
    return None


def nth_loader(loaders: Any, index: int) -> Any:
    """One of a Trainer's loaders, which are a single one, a list or a dict."""
    if isinstance(loaders, Mapping):
        return list(loaders.values())[index]
    return loaders[index] if isinstance(loaders, list | tuple) else loaders


def each_row_once(loader: Iterable[Any]) -> Iterable[Any]:
    """A training loader's rows, without those that it drops or draws again.

    A baseline hazard from a loader that oversamples events would overstate every risk.
    """
    if not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
        return loader
    if (batches := loader.batch_sampler) is None:  # the dataset's items are whole batches
        return loader
    sampler: Any
    if type(batches) is BatchSampler:
        sampler, batch_size = batches.sampler, batches.batch_size
    else:
        drawn = [[int(row) for row in batch] for batch in batches]
        sampler = chain.from_iterable(drawn)
        batch_size = max(map(len, drawn))
    share = slice(None)
    if isinstance(sampler, DistributedSampler):
        share = slice(sampler.rank, None, sampler.num_replicas)
        if isinstance(sampler.dataset, _DatasetSamplerWrapper):
            # The user's own, which Lightning shares out.
            sampler = sampler.dataset._sampler  # noqa: SLF001
    if isinstance(sampler, WeightedRandomSampler):
        rows = sampler.weights.nonzero()[:, 0].tolist()
    elif isinstance(sampler, RandomSampler | DistributedSampler):
        rows = list(range(len(loader.dataset)))  # type: ignore[arg-type]
    else:  # it may hold the training rows of a dataset that has others too
        rows = sorted(set(sampler))
    return DataLoader(
        loader.dataset,
        batch_size,
        sampler=rows[share],
        collate_fn=loader.collate_fn,
        num_workers=loader.num_workers,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )


def _require_exact_times(time: Any) -> None:
    if getattr(time, "dtype", None) in (torch.float16, torch.bfloat16):
        raise SurvnetsError(
            "The batch's times are in half precision, which rounds them into ties. Keep them in "
            "float32, and use a -mixed precision, since a -true one converts the whole batch."
        )


def _numbers(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().double().numpy().reshape(len(values))
