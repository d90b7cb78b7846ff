"""Checks of what the public losses and metrics are given."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from survnets.errors import SurvnetsError, listing
from survnets.outcome import Floats, Outcome, make_outcome

Column = Tensor | ArrayLike


def as_array(values: Column) -> np.ndarray:
    """On the CPU. Floats become float64, since NumPy has no bfloat16."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


def as_tensors(arrays: Iterable[np.ndarray], like: Tensor) -> list[Tensor]:
    """On the device of ``like``."""
    return [torch.tensor(np.array(array), device=like.device) for array in arrays]


def in_float64(name: str, output: Tensor) -> Tensor:
    """A network's output, in a precision that autocast leaves alone and ``exp`` seldom exceeds."""
    if not isinstance(output, Tensor) or not output.is_floating_point():
        raise SurvnetsError(f"{name} must be a tensor of floats. Pass the network's output first.")
    if output.numel() == 0:
        raise SurvnetsError(f"{name} is empty. Pass a batch of at least one row.")
    return output.double()


def wrong_shape(name: str, values: Tensor | np.ndarray, wanted: str, remedy: str) -> SurvnetsError:
    """The error for an argument that does not have the ``wanted`` shape."""
    return SurvnetsError(
        f"{name} has the shape {tuple(values.shape)}, but needs {wanted}. {remedy}"
    )


def one_per_row(name: str, scores: Tensor) -> Tensor:
    """Scores of the shape (rows,) or (rows, 1), as (rows,) in float64."""
    scores = in_float64(name, scores)
    if scores.ndim == 0 or scores.shape[1:] not in ((), (1,)):
        raise wrong_shape(name, scores, "(rows,) or (rows, 1)", "Give the network one output.")
    return scores.flatten()


def checked_column(name: str, values: Column, n_rows: int) -> np.ndarray:
    """An argument with one value for each row, as an array on the CPU."""
    column = as_array(values)
    if column.shape != (n_rows,):
        remedy = "Pass one value for each row of the predictions, and squeeze any other axis."
        raise wrong_shape(name, column, f"({n_rows},)", remedy)
    return column


def checked_outcome(
    n_rows: int,
    time: Column,
    event: Column,
    *,
    n_causes: int | None = 1,
    entry: Column | None = None,
    upper: Column | None = None,
) -> Outcome:
    """The outcome of a batch. ``event`` counts up to ``n_causes``, or with None to any number."""
    given = {"time": time, "event": event, "entry": entry, "upper": upper}
    columns = {
        name: checked_column(name, values, n_rows)
        for name, values in given.items()
        if values is not None
    }
    codes = columns.pop("event")
    _require_event_codes(codes, n_causes)
    return make_outcome(event=codes > 0, cause=None if n_causes == 1 else codes, **columns)


def _require_event_codes(codes: np.ndarray, n_causes: int | None) -> None:
    if codes.dtype.kind in "biuf":
        is_valid = (codes >= 0) & (codes <= (n_causes or np.inf)) & (np.floor(codes) == codes)
        codes = codes[~is_valid]
    if len(codes):
        allowed = "1 (event)" if n_causes == 1 else f"a cause from 1 to {n_causes or 'the last'}"
        raise SurvnetsError(
            f"event must be 0 (censored) or {allowed}, but holds {listing(np.unique(codes))}. "
            "Pass time before event, and recode other values, as in status == 2."
        )


def checked_bins(
    logits: Tensor, time: Column, event: Column, cuts: Column, entry: Column | None = None
) -> tuple[Tensor, Outcome, Floats]:
    """The logits as (cause, bin, row) in float64, the outcome, and the cuts."""
    logits = in_float64("logits", logits)
    edges = as_array(cuts).astype(float)
    is_list = edges.ndim == 1 and len(edges) > 1 and np.isfinite(edges).all()
    if not is_list or edges[0] != 0 or (np.diff(edges) <= 0).any():
        raise SurvnetsError(
            "cuts must start at 0 and rise through finite times, as in [0, 6, 12, 24]. "
            "DeepHitHead.of(y, n_bins).cuts makes them from the training outcomes."
        )
    n_bins = len(edges) - 1
    if logits.ndim not in (2, 3) or logits.shape[-1] != n_bins:
        wanted = f"(rows, {n_bins}) or (rows, causes, {n_bins})"
        remedy = f"{len(edges)} cuts make {n_bins} bins: give the network an output for each."
        raise wrong_shape("logits", logits, wanted, remedy)
    logits = logits.reshape(len(logits), -1, n_bins)
    y = checked_outcome(len(logits), time, event, n_causes=logits.shape[1], entry=entry)
    y["time"] = _snapped(y["time"], edges)
    return logits.permute(1, 2, 0), y, edges


def _snapped(times: Floats, cuts: Floats) -> Floats:
    """A time on a cut stays on it, and so in its bin, when only one of the two is float32."""
    rounded_times, rounded_cuts = times.astype(np.float32), cuts.astype(np.float32)
    nearest = np.minimum(np.searchsorted(rounded_cuts, rounded_times), len(cuts) - 1)
    return np.where(rounded_cuts[nearest] == rounded_times, cuts[nearest], times)
