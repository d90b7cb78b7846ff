"""A forest as flat arrays, and its curves."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Self, TypeVar

import numpy as np

from survnets.compiling import compiled
from survnets.curves import Curves
from survnets.curves.base import numbered_causes
from survnets.outcome import Cause, Floats, Ints, Outcome, causes_of, events_of
from survnets.records import Record
from survnets.trees.binning import Bins
from survnets.trees.growing import LEAF, grow_tree

ABSENT = -1
_ROWS_A_TASK, _MOST_KEPT_DRAWS = 4096, 2**21

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Sampler:
    """Draws a ``share`` of the groups, whole. A sample depends on the seed and the tree alone."""

    groups: Ints
    seed: int
    share: float = 1.0
    replace: bool = True
    _drawn: dict[int, tuple[Floats, int]] = field(default_factory=dict)

    def draw(self, tree: int) -> tuple[Floats, int]:
        """How often each row is drawn, and a seed for the tree's choice of features."""
        # On a small table drawing costs as much as growing, and a search draws the same again.
        found = self._drawn.get(tree) or self._draw(tree)
        if len(self._drawn) * len(self.groups) < _MOST_KEPT_DRAWS:
            self._drawn[tree] = found
        return found

    def _draw(self, tree: int) -> tuple[Floats, int]:
        rng = np.random.default_rng([self.seed, tree])
        n_groups = self.groups.max() + 1
        drawn = rng.choice(n_groups, ceil(self.share * n_groups), self.replace, shuffle=False)
        counts = np.bincount(drawn, minlength=n_groups)
        return counts[self.groups].astype(float), int(rng.integers(2**32))


class Forest(Record, saved_as="trees"):
    """All trees' nodes in a row. A row goes to ``left`` if at most ``threshold``, else to the next.

    A leaf's Kaplan-Meier curve falls by ``step_drop`` (steps, causes) at ``times[step_time]``, over
    the steps from ``first_step[node]`` to ``first_step[node + 1]``.
    """

    times: Floats
    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    first_step: Ints
    step_time: Ints
    step_drop: Floats

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and these arrays may come from a file.
        n_nodes = len(self.feature)
        inner = np.flatnonzero(self.feature != LEAF)
        is_sound = (
            len(self.threshold) == len(self.left) == len(self.first_step) - 1 == n_nodes
            and ((self.roots >= 0) & (self.roots < n_nodes) & (self.feature.min() >= LEAF)).all()
            and ((self.left[inner] > inner) & (self.left[inner] < n_nodes - 1)).all()
            and (np.diff(self.first_step, prepend=0) >= 0).all()
            and self.step_drop.shape[:-1] == (len(self.step_time),) == (self.first_step[-1],)
            and ((self.step_time >= 0) & (self.step_time < len(self.times))).all()
        )
        if not is_sound:
            raise ValueError("the forest's arrays do not fit together")

    @classmethod
    def grow(
        cls,
        x: Floats,
        y: Outcome,
        sampler: Sampler,
        *,
        n_trees: int,
        n_tried: int,
        min_leaf: int,
        max_depth: int | None = None,
        n_threads: int = 1,
    ) -> Self:
        """Grow the trees by log-rank splits.

        Args:
            x: The features, (rows, features), without gaps.
            y: The outcome, with any competing causes.
            sampler: Draws each tree's rows.
            n_trees: How many trees to grow.
            n_tried: How many features each node tries.
            min_leaf: The fewest distinct rows in a leaf.
            max_depth: The most splits from a root to a leaf; by default no limit.
            n_threads: How many trees grow at a time. The result does not depend on it.
        """
        order = np.argsort(y["time"], kind="stable")
        bins = Bins.of(x[order])
        events = np.array([events_of(y, cause)[order] for cause in causes_of(y)])
        times, time = np.unique(y["time"][order], return_inverse=True)
        # Larger numbers change nothing, and may not fit the kernels' integers.
        depth, min_leaf = min(max_depth or len(x), len(x)), min(min_leaf, len(x))
        n_tried = min(n_tried, x.shape[1])

        def grow_one(tree: int) -> tuple[np.ndarray, ...]:
            weights, seed = sampler.draw(tree)
            return grow_tree(bins, time, events, weights[order], n_tried, min_leaf, depth, seed)

        trees = _map(grow_one, range(n_trees), n_threads)
        sizes = np.array([len(tree[0]) for tree in trees], np.int32)
        roots = np.cumsum(sizes, dtype=np.int32) - sizes
        feature, threshold, left, n_steps, step_time, step_drop = map(
            np.concatenate, zip(*trees, strict=True)
        )
        left += np.repeat(roots, sizes)
        first_step = np.append(0, np.cumsum(n_steps))
        return cls(
            times=times,
            roots=roots,
            feature=feature,
            threshold=threshold,
            left=left,
            first_step=first_step,
            step_time=step_time,
            step_drop=step_drop,
        )

    @cached_property
    def total_drop(self) -> Floats:
        """Each step's fall in survival, from all causes together."""
        return self.step_drop.sum(axis=1)

    def curves(self, x: Floats, n_threads: int = 1) -> "ForestCurves":
        """The curves of the rows of ``x``, which is (rows, features)."""
        if self.feature.max() >= x.shape[1]:
            raise ValueError("the forest was grown on more features than it is given")
        nodes = (self.roots, self.feature, self.threshold, self.left)
        leaves = np.empty((len(self.roots), len(x)), np.int32)

        def descend(start: int) -> None:
            rows = slice(start, start + _ROWS_A_TASK)
            leaves[:, rows] = _descend(np.ascontiguousarray(x[rows]), *nodes)

        _map(descend, range(0, len(x), _ROWS_A_TASK), n_threads)
        return ForestCurves(self, leaves)

    def out_of_bag_curves(self, x: Floats, sampler: Sampler, n_threads: int = 1) -> "ForestCurves":
        """Curves of the training rows ``x``, each from the trees that did not draw it."""
        curves = self.curves(x, n_threads)
        for tree, leaves in enumerate(curves.leaves):
            leaves[sampler.draw(tree)[0] > 0] = ABSENT
        return curves


@dataclass(frozen=True)
class ForestCurves(Curves):
    """The mean Kaplan-Meier curve of each row's ``leaves`` (trees, rows); flat without any."""

    forest: Forest
    leaves: Ints

    is_step = True

    @property
    def knots(self) -> Floats:
        return self.forest.times

    @property
    def causes(self) -> Sequence[Cause]:
        return numbered_causes(self.forest.step_drop.shape[1])

    def survival_at(self, times: Floats) -> Floats:
        return np.maximum(1 - self._fallen(self.forest.total_drop, times), 0)

    def incidence_at(self, times: Floats) -> Floats:
        drops = np.ascontiguousarray(self.forest.step_drop.T)
        return np.stack([self._fallen(drop, times) for drop in drops], axis=1)

    def _fallen(self, step_drop: Floats, times: Floats) -> Floats:
        forest = self.forest
        steps = (forest.first_step, forest.step_time, step_drop)
        if len(times) == 1:
            distinct, column = np.unique(times[0], return_inverse=True)
            cells = np.searchsorted(distinct, forest.times)
            drops = _drops_by_cell(self.leaves, *steps, cells, len(distinct) + 1)
            fallen = np.cumsum(drops, axis=1, out=drops)[:, column]
        else:
            passed = np.searchsorted(forest.times, times, side="right")
            fallen = np.column_stack([_drop_until(self.leaves, *steps, ends) for ends in passed.T])
        n_trees = np.maximum((self.leaves != ABSENT).sum(axis=0), 1)
        return fallen / n_trees[:, None]

    def take(self, rows: Ints) -> Self:
        return replace(self, leaves=self.leaves.take(rows, axis=1))

    def __len__(self) -> int:
        return self.leaves.shape[1]


def _map(work: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> list[Result]:
    if n_threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))


@compiled()
def _descend(x: Floats, roots: Ints, feature: Ints, threshold: Floats, left: Ints) -> Ints:
    leaves = np.empty((len(roots), len(x)), np.int32)
    for tree, root in enumerate(roots):
        for row in range(len(x)):
            node = root
            while feature[node] != LEAF:
                node = left[node] + (x[row, feature[node]] > threshold[node])
            leaves[tree, row] = node
    return leaves


@compiled()
def _drops_by_cell(
    leaves: Ints, first_step: Ints, step_time: Ints, step_drop: Floats, cells: Ints, n_cells: int
) -> Floats:
    drops = np.zeros((leaves.shape[1], n_cells))
    for tree in range(len(leaves)):
        for row, leaf in enumerate(leaves[tree]):
            if leaf != ABSENT:
                for step in range(first_step[leaf], first_step[leaf + 1]):
                    drops[row, cells[step_time[step]]] += step_drop[step]
    return drops


@compiled()
def _drop_until(
    leaves: Ints, first_step: Ints, step_time: Ints, step_drop: Floats, n_passed: Ints
) -> Floats:
    fallen = np.zeros(leaves.shape[1])
    for tree in range(len(leaves)):
        for row, leaf in enumerate(leaves[tree]):
            if leaf != ABSENT:
                for step in range(first_step[leaf], first_step[leaf + 1]):
                    fallen[row] += step_drop[step] * (step_time[step] < n_passed[row])
    return fallen
