"""Updating predicted hazards to other patients: a slope, and a factor for each stretch of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from survnets.curves import Curves
from survnets.curves.base import TabulatedCurves
from survnets.outcome import Bools, Floats, Ints, Outcome, causes_of, entries, events_of
from survnets.records import Record

_N_CUTS = 100
_EVENTS_FOR_A_FACTOR = 40
_MOST_FACTORS = 5
_EM_ROUNDS = 20
_SLOPES = (-1.0, 5.0)
_LEAST_HAZARD = 1e-9
_LEAST_SHARE = 1e-9
_LEAST_SURVIVAL = 1e-12


def cuts_for(y: Outcome, end: float, has_coarse_times: bool) -> Floats:
    """The ends of the cells of time, from 0 to ``end``, within which a hazard is constant."""
    event_times = y["time"][y["event"] & (y["time"] <= end)]
    cuts = np.quantile(event_times, np.linspace(0, 1, _N_CUTS), method="lower")
    if has_coarse_times:
        rounds, counts = np.unique(event_times, return_counts=True)
        return np.unique([*cuts, *rounds[np.argsort(-counts)[:_N_CUTS]], end])
    return np.union1d(cuts, np.linspace(0, end, _N_CUTS))


def cell_hazards(curves: Curves, cuts: Floats) -> Floats:
    """Each cause's hazard in the cell that ends at each cut, as (causes, rows, cuts).

    None is 0, since no factor could raise that. The least is a share of the row's whole hazard, so
    that rows keep their order in a stretch where the curves are level.
    """
    incidences = _joined_steps(curves, cuts) if curves.is_step else curves.incidence(cuts)
    survival = np.maximum(1 - incidences.sum(axis=1), _LEAST_SURVIVAL)
    total = np.diff(-np.log(survival), prepend=0)
    gains = np.maximum(np.diff(incidences, prepend=0), _LEAST_SURVIVAL)
    hazards = np.moveaxis(gains / gains.sum(axis=1, keepdims=True), 1, 0) * total
    least = _LEAST_SHARE * np.maximum(hazards.sum(axis=2, keepdims=True), _LEAST_HAZARD)
    return np.maximum(hazards, least)


def _joined_steps(curves: Curves, times: Floats) -> Floats:
    """The incidences of step curves, with each step's hazard spread over the time before it.

    Other patients have their events between the steps, which may be years apart.
    """
    knots = np.union1d(0, curves.knots)
    places = np.interp(times, knots, np.arange(len(knots)))
    before = curves.incidence(knots[np.floor(places).astype(int)])
    gains = curves.incidence(knots[np.ceil(places).astype(int)]) - before
    survival = np.maximum(1 - before.sum(axis=1, keepdims=True), _LEAST_SURVIVAL)
    chance = np.clip(gains.sum(axis=1, keepdims=True) / survival, _LEAST_SURVIVAL, 1)
    return before + gains * (1 - (1 - chance) ** (places % 1)) / chance


def curves_of(hazards: Floats, cuts: Floats, has_coarse_times: bool) -> Curves:
    """The inverse of ``cell_hazards``. With coarse times the curves are steps."""
    total = hazards.sum(axis=0)
    falls = -np.diff(np.exp(-np.cumsum(total, axis=1)), prepend=1)
    incidences = np.moveaxis(np.cumsum(falls * hazards / total, axis=2), 0, 1)
    return TabulatedCurves.from_times(cuts, incidences, interpolate=not has_coarse_times)


@dataclass(frozen=True)
class FollowUp:
    """Rows in cells of time.

    Attributes:
        at_risk: The share of each cell for which each row was at risk, as (rows, cuts).
        last_cell: The cell in which each row ended; past the last if it outlasted them all.
    """

    at_risk: Floats
    last_cell: Ints

    @classmethod
    def of(cls, y: Outcome, cuts: Floats, has_coarse_times: bool) -> Self:
        """With coarse times, a row is at risk for the whole of a cell or for none of it."""

        def share_before(times: Floats) -> Floats:
            is_whole = times[:, None] >= cuts
            if has_coarse_times:
                return is_whole.astype(float)
            starts = np.append(0, cuts[:-1])
            widths = np.maximum(cuts - starts, np.finfo(float).eps)
            return np.where(is_whole, 1, np.clip((times[:, None] - starts) / widths, 0, 1))

        at_risk = share_before(y["time"]) - share_before(entries(y))
        return cls(at_risk, np.searchsorted(cuts, y["time"]))

    def until_expected_events(self, is_event: Bools, hazard: Floats) -> Self:
        """Keep a row at risk in its event's cell for as long as its ``hazard`` would suggest."""
        rows = np.flatnonzero(is_event & (self.last_cell < hazard.shape[1]))
        cells = rows, self.last_cell[rows]
        rate = np.clip(hazard[cells], 1e-4, 500)
        at_risk = self.at_risk.copy()
        at_risk[cells] = 1 / rate - 1 / np.expm1(rate)
        return replace(self, at_risk=at_risk)


class HazardUpdate(Record, saved_as="hazard_update"):
    """One cause's new hazard is the old one times ``factor * exp((slope - 1) * index)``.

    A row's index is the logarithm of its mean cumulative hazard, less ``centre``. For a Cox model
    that is the linear predictor, whose coefficient thus becomes ``slope``.

    Attributes:
        factors: One for each cell, and the same throughout a stretch of them.
        n_shared: The index is of the first so many cells, which every stratum reaches; by default
            of all.
    """

    slope: float
    centre: float
    factors: Floats
    n_shared: int | None = None

    @classmethod
    def fit(cls, hazards: Floats, follow_up: FollowUp, is_event: Bools, n_shared: int) -> Self:
        """Maximise the Poisson likelihood, in which the old ``hazards`` are the offset.

        Given the slope, a stretch's factor is its observed over its expected events.
        """
        n_cells = hazards.shape[1]
        is_event = is_event & (follow_up.last_cell < n_cells)
        stretch = _stretches(follow_up.last_cell[is_event], n_cells)
        in_stretch = stretch[:, None] == np.arange(stretch.max() + 1)
        exposure = (hazards * follow_up.at_risk) @ in_stretch
        observed = in_stretch[follow_up.last_cell[is_event]].sum(axis=0)
        centre = float(_index(hazards[:, :n_shared]).mean())
        index = _index(hazards[:, :n_shared]) - centre

        def expected(slope: float) -> Floats:
            return np.maximum(np.exp((slope - 1) * index) @ exposure, _LEAST_SHARE * _LEAST_HAZARD)

        def deviance(slope: float) -> float:
            return observed @ np.log(expected(slope)) - (slope - 1) * index[is_event].sum()

        is_constant = np.allclose(index, 0)
        slope = 1.0 if is_constant else float(minimize_scalar(deviance, bounds=_SLOPES).x)
        return cls(slope, centre, (observed / expected(slope))[stretch], n_shared)

    def applied(self, hazards: Floats) -> Floats:
        """The new hazards, as (rows, cuts)."""
        by_row = np.exp((self.slope - 1) * (_index(hazards[:, : self.n_shared]) - self.centre))
        return hazards * by_row[:, None] * self.factors


def fit_updates(
    hazards: Floats, y: Outcome, cuts: Floats, has_coarse_times: bool, n_shared: int
) -> list[HazardUpdate]:
    """One for each cause. Coarse times hide when in its cell an event came, so they take EM."""
    follow_up = FollowUp.of(y, cuts, has_coarse_times)
    total = hazards.sum(axis=0)
    events = [events_of(y, cause) for cause in causes_of(y)]
    for _ in range(_EM_ROUNDS if has_coarse_times else 1):
        if has_coarse_times:
            follow_up = follow_up.until_expected_events(y["event"], total)
        updates = [
            HazardUpdate.fit(old, follow_up, is_event, n_shared)
            for old, is_event in zip(hazards, events, strict=True)
        ]
        total = updated_hazards(updates, hazards).sum(axis=0)
    return updates


def updated_hazards(updates: Sequence[HazardUpdate], hazards: Floats) -> Floats:
    """Each cause's ``hazards`` under its update."""
    return np.array([update.applied(old) for update, old in zip(updates, hazards, strict=True)])


def _index(hazards: Floats) -> Floats:
    return np.log(np.cumsum(hazards, axis=1).mean(axis=1))


def _stretches(event_cells: Ints, n_cells: int) -> Ints:
    """Number each cell's stretch. All stretches hold events, and about equally many."""
    n_stretches = np.clip(len(event_cells) // _EVENTS_FOR_A_FACTOR, 1, _MOST_FACTORS)
    ends = np.quantile(event_cells, np.arange(1, n_stretches) / n_stretches, method="lower")
    return np.searchsorted(np.unique(ends[ends < event_cells.max()]), np.arange(n_cells))
