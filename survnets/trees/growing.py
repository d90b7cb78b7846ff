"""Growing one tree."""

import numpy as np

from survnets.compiling import compiled
from survnets.outcome import Bools, Floats, Ints
from survnets.trees.binning import Bins
from survnets.trees.logrank import best_cut, describe_node, make_workspace

LEAF = -1


@compiled()
def grow_tree(
    bins: Bins,
    time: Ints,
    events: Bools,
    weights: Floats,
    n_tried: int,
    min_leaf: int,
    max_depth: int,
    seed: int,
) -> tuple[Ints, Floats, Ints, Ints, Ints, Floats]:
    """Grow on the rows of positive weight, which are in time order; ``time`` is a rank.

    ``events`` is (causes, rows). Returns, for each node, its feature (or LEAF), threshold, left
    child (the right one follows it) and number of steps; then the time of all leaves' steps, and
    the Kaplan-Meier drop that each cause makes there.
    """
    np.random.seed(seed)  # noqa: NPY002 (numba's generator, which each thread has to itself)
    codes, lowest, highest = bins
    sample = np.flatnonzero(weights).astype(np.uint32)
    most_nodes = 2 * (len(sample) // min_leaf) + 1
    feature, threshold = np.full(most_nodes, LEAF, np.int32), np.zeros(most_nodes)
    left, n_steps = np.zeros(most_nodes, np.int32), np.zeros(most_nodes, np.int32)
    step_time, step_drop = np.empty(len(sample), np.int32), np.zeros((len(sample), len(events)))
    start, stop, depth = np.zeros((3, most_nodes), np.int64)
    stop[0] = len(sample)
    work, candidates = make_workspace(len(sample)), np.arange(len(codes))

    node, n_nodes, n_written = 0, 1, 0
    while node < n_nodes:
        rows = sample[start[node] : stop[node]]
        best, cut = 0.0, -1
        may_split = len(rows) >= 2 * min_leaf and depth[node] < max_depth
        for cause in range(len(events) if may_split else 0):
            n_times, n_usable = describe_node(rows, time, events[cause], weights, work), 0
            # A feature that allows no cut here does not count as tried.
            for drawn in range(len(candidates) if n_times else 0):
                other = np.random.randint(drawn, len(candidates))  # noqa: NPY002
                candidates[drawn], candidates[other] = candidates[other], candidates[drawn]
                statistic, code = best_cut(codes[candidates[drawn]], rows, n_times, min_leaf, work)
                if statistic > best:
                    best, cut, feature[node] = statistic, code, candidates[drawn]
                n_usable += code >= 0
                if n_usable == n_tried:
                    break
        if cut < 0:
            times, drops = step_time[n_written:], step_drop[n_written:]
            n_steps[node] = _write_steps(rows, time, events, weights, times, drops)
            n_written += n_steps[node]
        else:
            n_left, next_bin = _partition(rows, codes[feature[node]], cut, work.order)
            threshold[node] = (highest[feature[node], cut] + lowest[feature[node], next_bin]) / 2
            left[node] = n_nodes
            start[n_nodes], stop[n_nodes + 1] = start[node], stop[node]
            stop[n_nodes] = start[n_nodes + 1] = start[node] + n_left
            depth[n_nodes] = depth[n_nodes + 1] = depth[node] + 1
            n_nodes += 2
        node += 1
    return (
        feature[:n_nodes].copy(),
        threshold[:n_nodes].copy(),
        left[:n_nodes].copy(),
        n_steps[:n_nodes].copy(),
        step_time[:n_written].copy(),
        step_drop[:n_written].copy(),
    )


@compiled()
def _partition(rows: Ints, codes: Ints, cut: int, spare: Ints) -> tuple[int, int]:
    """Move the left rows first, each side in its order; return their count and the next bin."""
    n_left = n_right = 0
    for row in rows:
        rows[n_left] = spare[n_right] = row
        n_left += codes[row] <= cut
        n_right += codes[row] > cut
    next_bin = codes[spare[0]]
    for index in range(n_right):
        rows[n_left + index] = spare[index]
        next_bin = min(next_bin, codes[spare[index]])
    return n_left, next_bin


@compiled(error_model="numpy")
def _write_steps(
    rows: Ints, time: Ints, events: Bools, weights: Floats, times: Ints, drops: Floats
) -> int:
    at_risk = 0.0
    for row in rows:
        at_risk += weights[row]
    survival, n_events, leaving, n_steps = 1.0, 0.0, 0.0, 0
    for index, row in enumerate(rows):
        leaving += weights[row]
        for cause in range(len(events)):
            if events[cause, row]:
                n_events += weights[row]
                drops[n_steps, cause] += survival * weights[row] / at_risk
        if index + 1 < len(rows) and time[rows[index + 1]] == time[row]:
            continue
        if n_events > 0:
            times[n_steps] = time[row]
            survival *= 1 - n_events / at_risk
            n_steps += 1
        at_risk -= leaving
        n_events = leaving = 0.0
    return n_steps
