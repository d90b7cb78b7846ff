"""``DeepHitObjective`` on the CPU: one network at a time, whose (cell, row) stay in the cache."""

import math

import numpy as np
from numpy import float32

from survnets.nn.losses.deephit import LEAST_SINGLE
from survnets.nn.stack.arithmetic import ONE, ZERO, Singles, exp, inlined, kernel
from survnets.nn.stack.objectives.base import LARGEST_LOSS
from survnets.outcome import Floats, Ints


@kernel
def losses(
    logits: Singles,
    allowed: Singles,
    n_survived: Ints,
    own_cell: Ints,
    n_bins: int,
    alphas: Singles,
    sigmas: Singles,
    gradient: Singles,
) -> Floats:
    """Each network's loss, from ``logits`` (setting, member, cell, row).

    ``gradient`` is filled in, unless it is empty. The targets lack the axis of the settings.
    """
    n_settings, n_members, n_cells, n_rows = logits.shape
    loss = np.empty((n_settings, n_members))
    mass, incidence = np.empty((n_cells, n_rows), float32), np.empty((n_cells, n_rows), float32)
    rivals, likelihood = np.zeros((n_cells, n_rows), float32), np.empty(n_rows, float32)
    for setting in range(n_settings):
        alpha, sigma = alphas[setting], sigmas[setting]
        for member in range(n_members):
            _softmax(logits[setting, member], mass)
            _sum_up(mass, allowed[member], n_bins, incidence, likelihood)
            outlived, cells = n_survived[member], own_cell[member]
            terms, sums = _ranking_terms(incidence, outlived, cells, n_bins, sigma, rivals)
            total = 0.0
            for row in range(n_rows):
                total += (1 - alpha) * terms[row] - alpha * np.log(likelihood[row]) / n_rows
            loss[setting, member] = total
            if gradient.size:
                scale = LARGEST_LOSS / max(total, LARGEST_LOSS)
                by_mass = gradient[setting, member]
                pulls = terms * (scale * (1 - alpha) / sigma)
                _through_ranking(pulls, cells, rivals, sums, n_bins, by_mass)
                by_likelihood = float32(-scale * alpha / n_rows) / likelihood
                _through_softmax(mass, allowed[member], by_likelihood, by_mass)
    return loss


@inlined
def _softmax(logits: Singles, mass: Singles) -> None:
    n_cells, n_rows = logits.shape
    highest, total = logits[0].copy(), np.zeros(n_rows, float32)
    for cell in range(1, n_cells):
        for row in range(n_rows):
            highest[row] = max(highest[row], logits[cell, row])
    for cell in range(n_cells):
        for row in range(n_rows):
            mass[cell, row] = exp(logits[cell, row] - highest[row])
            total[row] += mass[cell, row]
    for cell in range(n_cells):
        for row in range(n_rows):
            mass[cell, row] /= total[row]


@inlined
def _sum_up(
    mass: Singles, allowed: Singles, n_bins: int, incidence: Singles, likelihood: Singles
) -> None:
    """Fill in each cell's ``incidence`` and each row's ``likelihood``."""
    n_cells, n_rows = mass.shape
    running = np.empty(n_rows, float32)
    likelihood[:] = 0
    for cell in range(n_cells):
        if cell % n_bins == 0:  # a cause's first bin
            running[:] = 0
        for row in range(n_rows):
            running[row] += mass[cell, row]
            incidence[cell, row] = running[row]
            likelihood[row] += mass[cell, row] * allowed[cell, row]
    for row in range(n_rows):
        likelihood[row] = np.maximum(likelihood[row], float32(LEAST_SINGLE))


@inlined
def _ranking_terms(
    incidence: Singles,
    n_survived: Ints,
    own_cell: Ints,
    n_bins: int,
    sigma: float32,
    rivals: Singles,
) -> tuple[Floats, Singles]:
    """Each row's term, and each cell's sum of ``rivals``, which are relative to its largest."""
    n_cells, n_rows = incidence.shape
    highest, sums = np.zeros(n_cells, float32), np.zeros(n_cells, float32)
    n_outlived, steepness = n_survived.astype(np.int32), ONE / sigma
    # Positive floats are in the order of their bits, and only a maximum of integers vectorises.
    bits, highest_bits = incidence.view(np.int32), highest.view(np.int32)
    for cell in range(n_cells - 1):
        bin_, most = np.int32(cell % n_bins), np.int32(0)
        for row in range(n_rows):
            cell_bits = bits[cell, row]
            most = max(most, cell_bits if n_outlived[row] > bin_ else np.int32(0))
        highest_bits[cell] = most
        largest, total = highest[cell], ZERO
        for row in range(n_rows):
            rival = exp((incidence[cell, row] - largest) * steepness)
            rival = rival if n_outlived[row] > bin_ else ZERO
            rivals[cell, row] = rival
            total += rival
        sums[cell] = total
    terms = np.zeros(n_rows)
    for row in range(n_rows):
        cell = own_cell[row]
        if sums[cell] > 0:
            lead = np.float64(highest[cell] - incidence[cell, row])
            terms[row] = math.exp(lead / sigma) * sums[cell] / n_rows**2
    return terms, sums


@inlined
def _through_ranking(
    pulls: Floats, own_cell: Ints, rivals: Singles, sums: Singles, n_bins: int, by_mass: Singles
) -> None:
    """An event pulls its own incidence up, and pushes its rivals' down by as much in all."""
    n_cells, n_rows = rivals.shape
    pushes, running = np.zeros(n_cells), np.zeros(n_rows, float32)
    by_mass[:] = 0
    for row in range(n_rows):
        pushes[own_cell[row]] += pulls[row]
        by_mass[own_cell[row], row] = -pulls[row]
    for cell in range(n_cells - 2, -1, -1):
        if cell % n_bins == n_bins - 1:  # a cause's last bin
            running[:] = 0
        push = float32(pushes[cell] / sums[cell]) if sums[cell] > 0 else ZERO
        for row in range(n_rows):
            running[row] += by_mass[cell, row] + push * rivals[cell, row]
            by_mass[cell, row] = running[row]


@inlined
def _through_softmax(
    mass: Singles, allowed: Singles, by_likelihood: Singles, by_mass: Singles
) -> None:
    """Add the likelihood's part to ``by_mass``, and turn it into the gradient in the logits."""
    n_cells, n_rows = mass.shape
    mean = np.zeros(n_rows, float32)
    for cell in range(n_cells):
        for row in range(n_rows):
            by_mass[cell, row] += allowed[cell, row] * by_likelihood[row]
            mean[row] += mass[cell, row] * by_mass[cell, row]
    for cell in range(n_cells):
        for row in range(n_rows):
            by_mass[cell, row] = mass[cell, row] * (by_mass[cell, row] - mean[row])
