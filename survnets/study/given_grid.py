"""The times at which predictions that were made elsewhere can be scored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from survnets.errors import SurvnetsError, listing, warn
from survnets.metrics import TimeGrid
from survnets.outcome import Floats, Ints, Outcome, has
from survnets.study.given_table import GivenPredictions

MOST_LISTED = 100
_MOST_QUOTED = 10


@dataclass(frozen=True)
class ListedGrid(TimeGrid):
    """A grid of the ``listed`` times alone, since nothing is known between them."""

    listed: tuple[float, ...]

    @classmethod
    def at(cls, times: Floats, quoted: Collection[float]) -> Self:
        """Of these times. A lone one gets a span of no width, over which a mean is its value."""
        horizon = times[-1] if len(times) > 1 else np.nextafter(times[0], np.inf)
        return cls(float(times[0]), float(horizon), tuple(quoted), tuple(times.tolist()))

    @property
    def times(self) -> Floats:
        return np.union1d(self.listed, self.horizon)

    def until(self, horizon: float) -> Self:
        """Without the later times, but with at least one."""
        times = np.array(self.listed)
        return self.at(times[times <= max(horizon, self.start)], self.quoted)


def grid_for(
    predictions: Collection[GivenPredictions],
    y: Outcome,
    tested: Sequence[Ints],
    quoted: Sequence[float] | None,
) -> TimeGrid:
    """The usual grid for whole curves, and else those times at which every model has a value."""
    usual = TimeGrid.of(y, tested, quoted)
    last = min(_last_known(given) for given in predictions)
    if quoted is not None and max(usual.quoted) > last:
        raise SurvnetsError(f"The predictions end at {last:g}. Choose times up to that.")
    if lists := [given.times for given in predictions if given.times is not None]:
        shared = reduce(np.intersect1d, lists)
        if len(shared) < len(reduce(np.union1d, lists)):
            warn("The models are predicted at different times, and are scored at those they share.")
        _refuse_late_entry(y, shared)
        end = min(y["time"][rows].max() for rows in tested)
        return _listed_grid(shared[shared <= last], end, usual, is_asked=quoted is not None)
    if last >= usual.horizon:
        return usual
    if last <= usual.start:
        raise SurvnetsError(f"The curves end at {last:g}. Give their times in the unit of y.")
    warn(f"The curves end at {last:g}, so scoring ends there too.")
    reached = tuple(time for time in usual.quoted if time <= last)
    return replace(usual, horizon=last, quoted=reached or (last,))


def _last_known(given: GivenPredictions) -> float:
    return float(given.curves.knots[-1])


def _refuse_late_entry(y: Outcome, times: Floats) -> None:
    if has(y, "entry") and not np.isin(y["entry"], [0, *times]).all():
        raise SurvnetsError(
            "Patients who entered late are scored given survival to their entry, and the "
            "predictions lack those times. In Python, give whole curves, as from "
            "Curves.from_survival(matrix, times, interpolate=True)."
        )


def _listed_grid(times: Floats, end: float, usual: TimeGrid, is_asked: bool) -> ListedGrid:
    followed = times[(times > 0) & (times < end)]
    if not len(followed):
        raise SurvnetsError(
            f"The predictions have no time, shared by all models, between 0 and {end:g}, where "
            "follow-up ends. Give them the same times, in the unit of the table."
        )
    if times[-1] >= end:
        warn(f"Follow-up is too short to score the predictions after {followed[-1]:g}.")
    if is_asked:
        if absent := [f"{time:g}" for time in usual.quoted if time not in followed]:
            raise SurvnetsError(
                f"The predictions have no value at {listing(absent)}. Choose times from: "
                f"{listing(f'{time:.12g}' for time in followed)}."
            )
        quoted = np.array(usual.quoted)
    else:
        quoted = followed if len(followed) <= _MOST_QUOTED else _nearest(followed, usual.quoted)
    if len(followed) > MOST_LISTED:
        followed = _nearest(followed, usual.times)
    return ListedGrid.at(followed, quoted.tolist())


def _nearest(times: Floats, wanted: Sequence[float] | Floats) -> Floats:
    return np.unique(times[np.abs(times[:, None] - np.asarray(wanted)).argmin(axis=0)])
