"""Outcomes, sorted into the four kinds of term that a likelihood has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, RoughSample, Theta
from survnets.distributions.censoring import CensoredRows, Kind
from survnets.errors import SurvnetsError, counted, warn
from survnets.outcome import Floats, Ints, Outcome, has


def upper_bounds(y: Outcome) -> Floats:
    """The latest time of each row's event: its time if exact, and infinite if censored."""
    return y["upper"] if has(y, "upper") else np.where(y["event"], y["time"], np.inf)


def kinds_of(y: Outcome) -> Ints:
    """Each row's ``Kind`` of censoring."""
    conditions = [~y["event"], upper_bounds(y) == y["time"], y["time"] == 0]
    return np.select(conditions, [Kind.RIGHT, Kind.EXACT, Kind.LEFT], Kind.INTERVAL)


def is_right_censored(y: Outcome) -> bool:
    """Whether ``y`` has right censoring alone: no intervals, and no delayed entry."""
    return y.dtype.names == ("event", "time")


def first_event(y: Outcome) -> float:
    """The time by which an event had surely happened."""
    return float(upper_bounds(y).min())


def without_zeros(y: Outcome) -> tuple[Outcome, int]:
    """Times of 0 become half the smallest positive time. An interval from 0 stays as it is."""
    upper = upper_bounds(y)
    is_zero = (y["time"] == 0) & ((upper == 0) | ~y["event"])
    if not is_zero.any():
        return y, 0
    times = np.append(y["time"], upper)
    positive = times[(times > 0) & np.isfinite(times)]
    if not len(positive):
        raise SurvnetsError("Every time is 0, so no distribution can be fitted. Check the column.")
    y = y.copy()
    stand_in = positive.min() / 2
    count = int(is_zero.sum())
    y["time"][is_zero] = stand_in
    if has(y, "upper"):
        y["upper"][is_zero & y["event"]] = stand_in
    warn(
        f"Time is 0 in {counted(count, 'row')}. A distribution of log time takes that as "
        f"{stand_in:.4g}, half the smallest positive time."
    )
    return y, count


@dataclass(frozen=True)
class Observations:
    """Terms in the order of their kinds, ``sizes`` of each. Tensors are (sample, term).

    Samples with fewer terms of a kind are padded with weight 0. A late entry is a further term,
    censored at the entry, with a negative weight. ``rows`` gives the first sample's row of a term.
    """

    time: Tensor
    upper: Tensor
    weight: Tensor
    sizes: list[int]
    rows: Tensor

    @classmethod
    def of(cls, samples: Sequence[Outcome], weights: Floats | None = None) -> Self:
        kinds = zip(*(_by_kind(y, weights) for y in samples), strict=True)
        blocks = [_padded(tables) for tables in kinds]
        time, upper, weight, rows = torch.tensor(np.concatenate(blocks, axis=2)).transpose(0, 1)
        return cls(time, upper, weight, [block.shape[2] for block in blocks], rows[0].long())

    def __len__(self) -> int:
        return len(self.time)

    @property
    def n_event_terms(self) -> int:
        return sum(self.sizes[: Kind.RIGHT])

    def take(self, samples: Ints) -> Self:
        """One sample stays one, and broadcasts."""
        if len(self) == 1:
            return self
        time, upper, weight = self.time[samples], self.upper[samples], self.weight[samples]
        return replace(self, time=time, upper=upper, weight=weight)

    def rough_sample(self, n_copies: int = 1) -> RoughSample:
        """The terms as plain times, for starting values. An interval stands at its middle."""
        is_event = (torch.arange(self.time.shape[1]) < self.n_event_terms).expand_as(self.time)
        time = torch.where(is_event, (self.time + self.upper) / 2, self.time)
        parts = time, self.weight.clamp(min=0), is_event
        return RoughSample(*(part.repeat_interleave(n_copies, 0) for part in parts))

    def first_event(self) -> Floats:
        """For each sample, the time by which an event had surely happened."""
        events = slice(self.n_event_terms)
        return np.where(self.weight[:, events] > 0, self.upper[:, events], np.inf).min(1)

    def thinned(self, most: int, rng: np.random.Generator) -> Self:
        """About ``most`` events and as many censored rows, weighted to stand for all."""
        is_event = torch.zeros(int(self.rows.max()) + 1, dtype=torch.bool)
        is_event[self.rows[: self.n_event_terms]] = True
        counts = torch.where(is_event, is_event.sum(), (~is_event).sum())
        chance = (most / counts.double()).clamp(max=1)
        kept = (torch.tensor(rng.random(len(chance))) < chance)[self.rows]
        weight = (self.weight / chance[self.rows])[:, kept]
        sizes = [int(part.sum()) for part in kept.split(self.sizes)]
        return type(self)(self.time[:, kept], self.upper[:, kept], weight, sizes, self.rows[kept])

    def log_terms(self, distribution: Distribution, theta: Theta) -> Tensor:
        """The unweighted log likelihoods, (fit, term). A parameter is that or (fit, 1)."""
        parts = [
            [part] * len(self.sizes) if part.shape[1] == 1 else part.split(self.sizes, 1)
            for part in (self.time, self.upper, *theta)
        ]
        terms = [
            CensoredRows(distribution, parameters, time, upper).log_likelihood(kind)
            for kind, time, upper, *parameters in zip(Kind, *parts, strict=True)
            if self.sizes[kind]
        ]
        return torch.cat(terms, 1)


def _by_kind(y: Outcome, weights: Floats | None) -> list[Floats]:
    """For each kind, (4, terms): time, upper bound, weight and row."""
    upper, kinds = upper_bounds(y), kinds_of(y)
    weights = np.ones(len(y)) if weights is None else weights
    table = np.stack([y["time"], upper, weights, np.arange(len(y))])
    tables = [table[:, kinds == kind] for kind in Kind]
    if has(y, "entry"):
        entries = np.stack([y["entry"], upper, -weights, np.arange(len(y))])
        tables[Kind.RIGHT] = np.hstack([tables[Kind.RIGHT], entries[:, y["entry"] > 0]])
    return tables


def _padded(tables: Sequence[Floats]) -> Floats:
    """Stack the samples' tables. Padding repeats a real term, so that it is as finite as that."""
    longest = max(tables, key=lambda table: table.shape[1])
    block = np.empty((len(tables), *longest.shape))
    for sample, table in zip(block, tables, strict=True):
        sample[:] = (table if table.size else longest)[:, :1] * [[1], [1], [0], [1]]
        sample[:, : table.shape[1]] = table
    return block
