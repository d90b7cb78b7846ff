"""One tree that tries every feature at every node, and splits categories into sets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from survnets.outcome import Bools, Floats, Ints, Outcome
from survnets.trees.binning import Bins
from survnets.trees.deviance import best_deviance_cut, deviances, relative_rate
from survnets.trees.logrank import best_cut, describe_node, make_workspace

Criterion = Literal["logrank", "deviance"]

_MOST_LEVELS_FOR_ALL_SETS = 8
_NO_GAIN = 1e-9


@dataclass(frozen=True)
class Split:
    """A number goes ``below`` a threshold or not; a category is ``among`` some level codes or not.

    ``others`` holds the node's remaining levels.
    """

    feature: int
    below: float = np.nan
    among: tuple[int, ...] = ()
    others: tuple[int, ...] = ()

    def is_met(self, values: Floats) -> Bools:
        """Which of the feature's values go to the first child."""
        return (values < self.below) | np.isin(values, self.among)


@dataclass(frozen=True)
class Node:
    """The first of the ``children`` meets the split."""

    n: int
    events: int
    rate: float
    deviance: float
    split: Split | None = None
    children: tuple["Node", ...] = ()

    def sides(self, x: Floats) -> tuple[Bools, Bools]:
        """Each child's rows. A missing value or an unseen level follows the larger child."""
        assert self.split is not None
        values = x[:, self.split.feature]
        first = self.split.is_met(values)
        second = (values >= self.split.below) | np.isin(values, self.split.others)
        return (~second, second) if self.children[0].n >= self.children[1].n else (first, ~first)

    def route(self, x: Floats, rows: Ints) -> Iterator[tuple["Node", Ints]]:
        """Each leaf, with those of ``rows`` that reach it."""
        if not self.children:
            yield self, rows
            return
        for child, side in zip(self.children, self.sides(x[rows]), strict=True):
            yield from child.route(x, rows[side])

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Grower:
    """``x`` holds level codes in the columns marked ``is_category``."""

    x: Floats
    is_category: list[bool]
    y: Outcome
    expected: Floats
    criterion: Criterion
    max_depth: int
    min_split: int
    min_leaf: int

    def grow(self, rows: Ints) -> Node:
        """The root of an unpruned tree of these rows."""
        n_events = self.y["event"][rows].sum()
        root_rate = n_events / self.expected[rows].sum() if n_events else 1.0
        return self._node(rows[np.argsort(self.y["time"][rows], kind="stable")], 0, root_rate)

    def _node(self, rows: Ints, depth: int, root_rate: float) -> Node:
        event, expected = self.y["event"][rows], self.expected[rows]
        rate = relative_rate(event, expected, root_rate)
        deviance = float(deviances(event, expected, rate).sum())
        leaf = Node(len(rows), int(event.sum()), rate, deviance)
        can_split = depth < self.max_depth and len(rows) >= self.min_split and event.any()
        if not can_split or (split := self._best_split(rows)) is None:
            return leaf
        first = split.is_met(self.x[rows, split.feature])
        children = tuple(self._node(rows[side], depth + 1, root_rate) for side in (first, ~first))
        return replace(leaf, split=split, children=children)

    def _best_split(self, rows: Ints) -> Split | None:
        search, best, split = self._search(rows), 0.0, None
        for feature, values in enumerate(self.x[rows].T):
            if not self.is_category[feature]:
                gain, highest = search(values)
                if gain > best + _NO_GAIN:
                    threshold = (highest + values[values > highest].min()) / 2
                    best, split = gain, Split(feature, float(threshold))
                continue
            levels, codes = np.unique(values.astype(int), return_inverse=True)
            for scores in self._level_scores(codes, rows):
                gain, highest = search(scores[codes])
                if gain > best + _NO_GAIN:
                    among, others = levels[scores <= highest], levels[scores > highest]
                    best = gain
                    split = Split(feature, among=tuple(among), others=tuple(others))
        return split

    def _level_scores(self, codes: Ints, rows: Ints) -> Iterator[Floats]:
        """Ways to put the levels on a line. For deviance, the best set is a cut by their rates."""
        n_levels = codes.max() + 1
        if self.criterion == "logrank" and n_levels <= _MOST_LEVELS_FOR_ALL_SETS:
            yield from (np.array([0, *sides]) for sides in product((0, 1), repeat=n_levels - 1))
        else:
            expected = np.maximum(np.bincount(codes, self.expected[rows]), 1e-300)
            yield np.bincount(codes, self.y["event"][rows]) / expected

    def _search(self, rows: Ints) -> Callable[[Floats], tuple[float, float]]:
        """From values of the ``rows`` to the best gain, and the highest value left of that cut."""
        event, expected = self.y["event"][rows], self.expected[rows]
        if self.criterion == "deviance":
            return lambda values: best_deviance_cut(values, event, expected, self.min_leaf)
        positions = np.arange(len(rows), dtype=np.uint32)
        work = make_workspace(len(rows))
        ranks = np.unique(self.y["time"][rows], return_inverse=True)[1]
        n_times = describe_node(positions, ranks, event, np.ones(len(rows)), work)

        def search(values: Floats) -> tuple[float, float]:
            bins = Bins.of(values[:, None])
            statistic, code = best_cut(bins.codes[0], positions, n_times, self.min_leaf, work)
            return statistic, bins.highest[0, code]

        return search
