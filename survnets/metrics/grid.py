"""The times at which all models of a comparison are scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from survnets.errors import SurvnetsError
from survnets.outcome import Floats, Ints, Outcome, entries
from survnets.settings import as_list

_N_TIMES = 100
_MOST_QUOTED = 50  # each has its intervals, and its panels in the report


@dataclass(frozen=True)
class TimeGrid:
    """The times at which curves are scored. Make one with ``TimeGrid.of(y)``.

    Attributes:
        start, horizon: The first and the last of the ``times``.
        quoted: A few times at which AUC and Brier scores are given.
    """

    start: float
    horizon: float
    quoted: tuple[float, ...]

    @property
    def times(self) -> Floats:
        """100 equally spaced times, over which the IBS and a curve's risk are averaged."""
        return np.linspace(self.start, self.horizon, _N_TIMES)

    @classmethod
    def of(
        cls, y: Outcome, test_sets: Iterable[Ints] = (), quoted: Sequence[float] | None = None
    ) -> "TimeGrid":
        """From the 5th to the 90th percentile of the times, but within every test set's follow-up.

        Someone in each test set is followed beyond the horizon, so no censoring weight is infinite,
        and under delayed entry the start is late enough for some row of each set to be known.

        Args:
            y: All outcomes.
            test_sets: The rows of each set that will be scored; by default all as one.
            quoted: When to give AUC and Brier scores; by default three round times.
        """
        time, quoted = y["time"], as_list(quoted)
        tested = [y[rows] for rows in test_sets] or [y]
        end = min(part["time"].max() for part in tested)
        start, horizon = np.percentile(time, [5, 90])
        opening = max(map(opening_of, tested))
        if horizon >= end:
            horizon = time[time < end].max(initial=0)
        if horizon <= max(opening, 0):
            raise SurvnetsError(
                "The follow-up times hardly differ, so there is no span of time to score. "
                "Check the time column, or use fewer folds."
            )
        if not opening < start < horizon:
            start = max(opening, 0) + (horizon - max(opening, 0)) / _N_TIMES
        if quoted is None:
            quoted = _round_times(start, horizon)
        elif len(quoted) > _MOST_QUOTED:
            raise SurvnetsError(
                f"Scores are asked for at {len(quoted):,} times, and the limit is {_MOST_QUOTED}. "
                "Give fewer times; predict takes more."
            )
        elif not len(quoted) or min(quoted) < 0 or max(quoted) >= end:
            raise SurvnetsError(
                f"Scores cannot be given at times={list(quoted)}. Choose times from 0 to below "
                f"{end:g}, where the follow-up of the scored rows ends."
            )
        elif max(quoted) < (first := time[y["event"]].min(initial=end)):
            raise SurvnetsError(
                f"Nothing has happened by times={list(quoted)}: the first event is at {first:g}. "
                "Give times in the unit of the follow-up."
            )
        return cls(float(start), float(horizon), tuple(sorted({float(at) for at in quoted})))


def opening_of(y: Outcome) -> float:
    """The entry after which some row's state is always known; minus infinity without entry.

    That is the first entry, unless all who had entered were censored before the next came.
    """
    order = np.argsort(entries(y))
    entry, known_until = entries(y)[order], np.where(y["event"], np.inf, y["time"])[order]
    earlier_until = np.append(-np.inf, np.maximum.accumulate(known_until)[:-1])
    return float(entry[earlier_until <= entry][-1])


def _round_times(start: float, horizon: float) -> list[float]:
    """A quarter, a half and three quarters of the way, to two significant digits."""
    rounded = [float(f"{at:.2g}") for at in np.linspace(start, horizon, 5)[1:-1]]
    return np.clip(rounded, start, horizon).tolist()
