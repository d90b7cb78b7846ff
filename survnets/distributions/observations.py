"""Outcomes, sorted into the four kinds of term that a likelihood has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from survnets.distributions.base import Distribution, Sketch, Theta
from survnets.distributions.special import log1mexp
from survnets.errors import SurvnetsError, warn
from survnets.outcome import Floats, Outcome, has

EXACT, BEFORE, BETWEEN, BEYOND = range(4)


def upper_bounds(y: Outcome) -> Floats:
    """(rows,): equal to the time for an exact event, and infinite for a censored row."""
    return y["upper"] if has(y, "upper") else np.where(y["event"], y["time"], np.inf)


def is_right_censored(y: Outcome) -> bool:
    """And nothing else: no interval, and no delayed entry."""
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
    y, stand_in, count = y.copy(), positive.min() / 2, int(is_zero.sum())
    y["time"][is_zero] = stand_in
    if has(y, "upper"):
        y["upper"][is_zero & y["event"]] = stand_in
    warn(
        f"Time is 0 in {count} row{'s' * (count > 1)}. A distribution of log time takes that as "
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
        return sum(self.sizes[:BEYOND])

    def take(self, samples: Tensor) -> Self:
        """One sample stays one, and broadcasts."""
        if len(self) == 1:
            return self
        time, upper, weight = self.time[samples], self.upper[samples], self.weight[samples]
        return replace(self, time=time, upper=upper, weight=weight)

    def sketch(self, n_copies: int = 1) -> Sketch:
        """An interval stands at its middle."""
        is_event = (torch.arange(self.time.shape[1]) < self.n_event_terms).expand_as(self.time)
        time = torch.where(is_event, (self.time + self.upper) / 2, self.time)
        parts = time, self.weight.clamp(min=0), is_event
        return Sketch(*(part.repeat_interleave(n_copies, 0) for part in parts))

    def first_event(self) -> Tensor:
        """(sample,): the time by which an event had surely happened."""
        events = slice(self.n_event_terms)
        return torch.where(self.weight[:, events] > 0, self.upper[:, events], torch.inf).amin(1)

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
        """(fit, term), unweighted. Each parameter is (fit, 1) or (fit, term)."""
        parts = [
            [part] * len(self.sizes) if part.shape[1] == 1 else part.split(self.sizes, 1)
            for part in (self.time, self.upper, *theta)
        ]
        terms = [
            _log_term(kind, distribution, time, upper, own)
            for kind, (time, upper, *own) in enumerate(zip(*parts, strict=True))
            if self.sizes[kind]
        ]
        return torch.cat(terms, 1)


def _log_term(
    kind: int, distribution: Distribution, time: Tensor, upper: Tensor, theta: Theta
) -> Tensor:
    if kind == EXACT:
        return distribution.log_density(time, theta)
    if kind == BEFORE:
        return log1mexp(distribution.log_survival(upper, theta))
    reached = distribution.log_survival(time, theta)
    if kind == BETWEEN:
        return reached + log1mexp(distribution.log_survival(upper, theta) - reached)
    return reached


def _by_kind(y: Outcome, weights: Floats | None) -> list[Floats]:
    """For each kind, (4, terms): time, upper bound, weight and row."""
    time, upper = y["time"], upper_bounds(y)
    weights = np.ones(len(y)) if weights is None else weights
    kind = np.select([~y["event"], upper == time, time == 0], [BEYOND, EXACT, BEFORE], BETWEEN)
    table = np.stack([time, upper, weights, np.arange(len(y))])
    tables = [table[:, kind == own] for own in range(4)]
    if has(y, "entry"):
        entries = np.stack([y["entry"], upper, -weights, np.arange(len(y))])
        tables[BEYOND] = np.hstack([tables[BEYOND], entries[:, y["entry"] > 0]])
    return tables


def _padded(tables: Sequence[Floats]) -> Floats:
    """(sample, 4, terms). The padding repeats a real term, so that it is as finite as that."""
    longest = max(tables, key=lambda table: table.shape[1])
    block = np.empty((len(tables), *longest.shape))
    for own, table in zip(block, tables, strict=True):
        own[:] = (table if table.size else longest)[:, :1] * [[1], [1], [0], [1]]
        own[:, : table.shape[1]] = table
    return block
