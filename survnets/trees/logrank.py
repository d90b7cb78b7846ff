"""The exact best log-rank split of a node, in n log n for each feature.

At event time k, let Y rows be at risk, d have their event, and L of the Y lie left of the cut.
The statistic is U^2 / V, where U sums ``event - NelsonAalen(time)`` over the left rows and

    V = sum_k a_k L_k (Y_k - L_k),    a_k = d_k (Y_k - d_k) / (Y_k^2 (Y_k - 1)).

With A the running sum of a, ``sum_k a_k L_k^2`` is the sum of ``A(min(t_i, t_j))`` over all pairs
of left rows, which Fenwick trees update as rows cross the cut.
"""

from typing import NamedTuple

import numpy as np

from survnets.compiling import compiled
from survnets.outcome import Bools, Floats, Ints
from survnets.trees.binning import N_BINS

# Up to this many cuts, one pass over the node for each is quicker than the Fenwick trees.
_FEW_CUTS = 4


class Workspace(NamedTuple):
    """Arrays that all nodes of a tree reuse. The first five describe the node's rows."""

    weight: Floats
    residual: Floats  # the row's part of U
    linear: Floats  # its part of sum_k a_k Y_k L_k
    running: Floats  # A at its time
    rank: Ints  # the number of the node's event times up to its own
    code: Ints
    order: Ints
    bin_ends: Ints
    fenwick: Floats


@compiled()
def make_workspace(n_rows: int) -> Workspace:
    floats, ints = np.empty((4, n_rows)), np.empty((3, n_rows), np.uint32)
    bin_ends, fenwick = np.zeros(N_BINS, np.uint32), np.empty((n_rows + 2, 2))
    return Workspace(
        floats[0], floats[1], floats[2], floats[3], ints[0], ints[1], ints[2], bin_ends, fenwick
    )


@compiled(error_model="numpy")
def describe_node(rows: Ints, time: Ints, event: Bools, weights: Floats, work: Workspace) -> int:
    """Fill the workspace for ``rows``, which are in time order; return their event times' count."""
    at_risk = 0.0
    for row in rows:
        at_risk += weights[row]
    hazard = linear = running = 0.0
    n_times = start = 0
    while start < len(rows):
        stop, events, leaving = start, 0.0, 0.0
        while stop < len(rows) and time[rows[stop]] == time[rows[start]]:
            leaving += weights[rows[stop]]
            events += weights[rows[stop]] * event[rows[stop]]
            stop += 1
        if events > 0:
            n_times += 1
            hazard += events / at_risk
            if at_risk > 1:
                a = events * (at_risk - events) / (at_risk * at_risk * (at_risk - 1))
                running += a
                linear += a * at_risk
        for index in range(start, stop):
            weight = weights[rows[index]]
            work.weight[index] = weight
            work.residual[index] = weight * (event[rows[index]] - hazard)
            work.linear[index] = weight * linear
            work.running[index] = running
            work.rank[index] = n_times
        at_risk -= leaving
        start = stop
    return n_times


@compiled()
def best_cut(
    codes: Ints, rows: Ints, n_times: int, min_leaf: int, work: Workspace
) -> tuple[float, int]:
    """The largest statistic on one feature, and its last left bin; -1 if no cut is allowed."""
    n_rows, ends = len(rows), work.bin_ends
    low, high = N_BINS, 0
    for index in range(n_rows):
        code = codes[rows[index]]
        work.code[index] = code
        ends[code] += 1
        low, high = min(low, code), max(high, code)

    cuts, n_cuts, n_left = np.empty(N_BINS, np.int64), 0, 0
    for code in range(low, high + 1):
        count = ends[code]
        ends[code] = n_left
        n_left += count
        cuts[n_cuts] = code
        n_cuts += (count > 0) & (n_left >= min_leaf) & (n_rows - n_left >= min_leaf)

    if n_cuts > _FEW_CUTS:
        best = _sweep_cuts(cuts[:n_cuts], n_rows, n_times, work)
    else:
        best = (0.0, -1)
        for cut in cuts[:n_cuts]:
            statistic = _statistic_at(cut, n_rows, work)
            if best[1] < 0 or statistic > best[0]:
                best = (statistic, cut)
    ends[low : high + 1] = 0
    return best


@compiled(error_model="numpy", inline="always")
def _statistic(residual: float, linear: float, pairs: float) -> float:
    variance = linear - pairs
    return residual * residual / variance if variance > 1e-9 * linear else 0.0


@compiled()
def _statistic_at(cut: int, n_rows: int, work: Workspace) -> float:
    residual = linear = pairs = later = 0.0
    for index in range(n_rows - 1, -1, -1):
        is_left = 1.0 * (work.code[index] <= cut)
        weight = is_left * work.weight[index]
        residual += is_left * work.residual[index]
        linear += is_left * work.linear[index]
        pairs += weight * work.running[index] * (weight + 2 * later)
        later += weight
    return _statistic(residual, linear, pairs)


@compiled()
def _sweep_cuts(cuts: Ints, n_rows: int, n_times: int, work: Workspace) -> tuple[float, int]:
    for index in range(n_rows):
        work.order[work.bin_ends[work.code[index]]] = index
        work.bin_ends[work.code[index]] += 1

    tree = work.fenwick
    tree[: n_times + 1] = 0
    best, best_cut, crossed = 0.0, cuts[0], 0
    residual = linear = pairs = left = 0.0
    for cut in cuts:
        for index in work.order[crossed : work.bin_ends[cut]]:
            weight, running, rank = work.weight[index], work.running[index], work.rank[index]
            residual += work.residual[index]
            linear += work.linear[index]
            if rank == 0:  # gone before the first event, so in no risk set
                continue
            earlier = earlier_running = 0.0
            node = np.int64(rank) - 1
            while node > 0:
                earlier += tree[np.uint64(node), 0]
                earlier_running += tree[np.uint64(node), 1]
                node &= node - 1
            pairs += weight * (running * (weight + 2 * (left - earlier)) + 2 * earlier_running)
            left += weight
            node = np.int64(rank)
            while node <= n_times:
                tree[np.uint64(node), 0] += weight
                tree[np.uint64(node), 1] += weight * running
                node += node & -node
        crossed = work.bin_ends[cut]
        statistic = _statistic(residual, linear, pairs)
        if statistic > best:
            best, best_cut = statistic, cut
    return best, best_cut
