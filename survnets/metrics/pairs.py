"""Counting the weighted pairs of a concordance index in n log n."""

from typing import Any, NamedTuple, Self

import numpy as np

from survnets.compiling import compiled
from survnets.metrics.censoring import Censoring
from survnets.metrics.kinds import KindWeights
from survnets.outcome import Bools, Floats, Ints, Outcome, has


class TimedRows(NamedTuple):
    """Weighted ``rows``, in the order of ``keys`` that stand for their times.

    A case is a row with the event, and a rival one that it is compared with. A rival meets the
    cases of lower keys.
    """

    rows: Ints
    keys: Ints
    weights: Floats

    @classmethod
    def of(cls, rows: Ints, time: Floats, is_after: Bools | bool, weights: Floats) -> Self:
        """``is_after`` puts a row after the events at its own time."""
        # The bits of a positive float sort as its value does.
        keys = np.abs(time).view(np.uint64) << np.uint64(1) | np.asarray(is_after, np.uint64)
        return cls._sorted(rows, keys, weights)

    @classmethod
    def spans(cls, rows: Ints, y: Outcome, until: Floats, is_after: Bools, weights: Floats) -> Self:
        """Rivals. A negative weight at entry takes back the cases that came before it."""
        ends = cls.of(rows, until, is_after, weights)
        return ends + cls.of(rows, y["entry"], True, -weights) if has(y, "entry") else ends

    @classmethod
    def unweighted(cls, y: Outcome, is_case: Bools) -> tuple[Self, Self]:
        """The cases, and their rivals."""
        rows, ones = np.arange(len(y)), np.ones(len(y))
        until = np.where(y["event"] & ~is_case, np.inf, y["time"])
        cases = cls.of(rows[is_case], until[is_case], False, ones[is_case])
        return cases, cls.spans(rows, y, until, ~is_case, ones)

    @classmethod
    def weighted(
        cls, y: Outcome, is_case: Bools, horizon: float, censoring: Censoring | KindWeights
    ) -> list[tuple[Self, Self]]:
        """Uno's cases with the rivals still followed, and with those that met another cause."""
        if isinstance(censoring, KindWeights):
            return cls._weighted_by_kind(y, is_case, horizon, censoring)
        weights, is_early = censoring.event_weights, y["time"] <= horizon
        if not np.isfinite(weights[is_early]).all():
            censoring.weights(horizon)  # it refuses a time beyond follow-up
        cases, gone = (np.flatnonzero(side & is_early) for side in (is_case, y["event"] & ~is_case))
        time = y["time"][cases]
        followed = cls.spans(np.arange(len(y)), y, y["time"], ~y["event"], censoring.at_entry)
        sides = [(cls.of(cases, time, False, weights[cases] / censoring.at(time, True)), followed)]
        if len(gone):
            never = cls.of(gone, np.full(len(gone), np.inf), True, weights[gone])
            since = cls.of(gone, y["time"][gone], False, -weights[gone])
            sides.append((cls.of(cases, time, False, weights[cases]), never + since))
        return sides

    @classmethod
    def _weighted_by_kind(
        cls, y: Outcome, is_case: Bools, horizon: float, censoring: KindWeights
    ) -> list[tuple[Self, Self]]:
        """A side for each kind of rival. No row is a case or a rival beyond its reach."""
        weights, reach, model = censoring.event_weights, censoring.reach, censoring.model
        is_early = y["time"] <= np.minimum(reach, horizon)
        cases, gone = (np.flatnonzero(side & is_early) for side in (is_case, y["event"] & ~is_case))
        time, sides = y["time"][cases], []
        until = np.minimum(y["time"], reach)
        is_after = ~y["event"] | (reach < y["time"])
        for kind in np.unique(model.kinds):
            rows = np.flatnonzero(model.kinds == kind)
            rivals = cls.spans(rows, y[rows], until[rows], is_after[rows], censoring.at_entry[rows])
            uncensored = model.of_kind(kind, time, just_before=True)
            is_met = time <= until[rows].max()
            met = cases[is_met]
            sides.append(
                (cls.of(met, time[is_met], False, weights[met] / uncensored[is_met]), rivals)
            )
        if len(gone):
            ends = cls.of(gone, reach[gone], True, weights[gone])
            since = cls.of(gone, y["time"][gone], False, -weights[gone])
            sides.append((cls.of(cases, time, False, weights[cases]), ends + since))
        return sides

    @classmethod
    def _sorted(cls, rows: Ints, keys: Ints, weights: Floats) -> Self:
        order = np.argsort(keys)
        return cls(rows[order], keys[order], weights[order])

    def __add__(self, other: Self) -> Self:  # type: ignore[override]
        parts: Any = map(np.concatenate, zip(self, other, strict=True))
        return self._sorted(*parts)

    def after(self, key: int) -> Self:
        """Those with a higher key."""
        return self.between(int(np.searchsorted(self.keys, key, side="right")))

    def between(self, start: int, stop: int | None = None) -> Self:
        """Those at the positions from ``start`` to before ``stop``."""
        return type(self)(self.rows[start:stop], self.keys[start:stop], self.weights[start:stop])


def weigh_pairs(cases: TimedRows, rivals: TimedRows, risk: Floats) -> Floats:
    """The concordant and the total weight of the pairs; each weighs its two rows' product."""
    if not len(cases.rows):
        return np.zeros(2)
    rivals = rivals.after(cases.keys[0])
    levels, case_levels = np.unique(risk[cases.rows], return_inverse=True)
    rival_ranks = ranks_among(levels, risk[rivals.rows])
    return weigh_earlier(cases, 2 * case_levels + 1, rivals, rival_ranks).sum(axis=1)


def ranks_among(levels: Floats, risk: Floats) -> Ints:
    """Odd ranks for the risks that equal one of the sorted ``levels``, and even ones between."""
    below = np.searchsorted(levels, risk)
    return 2 * below + (levels.take(below, mode="clip") == risk)


@compiled()
def weigh_earlier(early: TimedRows, early_ranks: Ints, late: TimedRows, late_ranks: Ints) -> Floats:
    """For each late row, the weight of its pairs with earlier ones that outrank it, and with all.

    A tie counts as half. A Fenwick tree holds the weights of the early rows so far, by rank.
    """
    n_ranks = early_ranks.max() + 2
    tree, at_rank = np.zeros(n_ranks + 1), np.zeros(n_ranks)
    pairs, n_met, total = np.empty((2, len(late.keys))), 0, 0.0
    for index in range(len(late.keys)):
        while n_met < len(early.keys) and early.keys[n_met] < late.keys[index]:
            rank, weight = early_ranks[n_met], early.weights[n_met]
            total += weight
            at_rank[rank] += weight
            node = n_ranks - rank
            while node <= n_ranks:
                tree[node] += weight
                node += node & -node
            n_met += 1
        rank = min(late_ranks[index], n_ranks - 1)
        higher, node = at_rank[rank] / 2, n_ranks - rank - 1
        while node > 0:
            higher += tree[node]
            node -= node & -node
        pairs[0, index], pairs[1, index] = late.weights[index] * higher, late.weights[index] * total
    return pairs
