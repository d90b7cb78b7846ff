"""The outcome ``y``, its risk sets and the product-limit estimate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import ArrayLike, NDArray

from survnets.alignment import remember_index, require_same_index
from survnets.errors import SurvnetsError, listing

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Outcome = NDArray[Any]
# A competing cause counts from 1. None, which a table shows as an empty cell, is no cause: the one
# event where nothing competes, or else all causes together.
Cause = int | None

OPTIONAL_FIELDS = {
    "entry": "delayed entry",
    "upper": "interval censoring",
    "cause": "competing risks",
}
SCORED_FIELDS = ("entry", "cause")  # those that the metrics, and so a comparison, can take


def make_outcome(
    time: ArrayLike,
    event: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    cause: ArrayLike | None = None,
) -> Outcome:
    """Make ``y``: scikit-survival's structured array ``(event, time)``, with any further fields.

    Args:
        time: Each row's time of its event or censoring.
        event: 1 or True for an event, and 0 or False for censoring.
        entry: When each row came under observation. It is at risk in (entry, time].
        upper: The event lies in (time, upper], or at ``time`` if the two are equal. For a censored
            row it is stored as infinity.
        cause: Which of the competing events it was, from 1; 0 for a censored row.

    Example:
        >>> y = make_outcome(time=[5, 8, 12], event=[1, 0, 1])
        >>> y["time"][y["event"]]
        array([ 5., 12.])
    """
    given = {"event": event, "time": time, "entry": entry, "upper": upper, "cause": cause}
    index = require_same_index(**given)
    columns = {name: _numbers(name, values) for name, values in given.items() if values is not None}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = listing(f"{name} has {len(values)}" for name, values in columns.items())
        raise SurvnetsError(f"The parts of the outcome need one value for each row: {lengths}.")

    times, happened = columns["time"], columns["event"] == 1
    if len(odd := np.setdiff1d(columns["event"], [0, 1])):
        raise SurvnetsError(
            f"event must be 1 (event) or 0 (censored), but holds {listing(f'{v:g}' for v in odd)}. "
            "Recode it, as in status == 2; competing events go in cause."
        )
    _require(np.isfinite(times) & (times >= 0), "time must be a finite number, 0 or more")
    if entry is not None:
        starts = columns["entry"]
        _require((starts >= 0) & (starts < times), "entry must be 0 or more, and before time")
    if upper is not None:
        bounds = columns["upper"] = np.where(happened, columns["upper"], np.inf)
        _require(
            (bounds >= times) & (np.isfinite(bounds) == happened),
            "upper of an event must be finite, and not before time",
        )
    if cause is not None:
        codes = columns["cause"]
        _require(
            np.where(happened, (codes >= 1) & (codes % 1 == 0), codes == 0),
            "cause must be 1, 2, ... for an event, and 0 for a censored row",
        )

    types = {"event": bool, "cause": np.int64}
    y = np.empty(len(times), dtype=[(name, types.get(name, float)) for name in columns])
    for name, values in columns.items():
        y[name] = values
    remember_index(y, index)
    return y


def as_outcome(y: Any, user: str, supports: Collection[str] = ()) -> Outcome:
    """Check ``y``, whose first two fields may have any names, and refuse what ``user`` lacks."""
    names = getattr(getattr(y, "dtype", None), "names", None)
    if not names or len(names) < 2 or y.dtype[0].kind != "b":
        raise SurvnetsError("y is not an outcome. Make one with make_outcome(time, event).")
    require_fields(y, user, supports)
    return make_outcome(y[names[1]], y[names[0]], **{name: y[name] for name in names[2:]})


def require_fields(y: Outcome, user: str, supports: Collection[str]) -> None:
    """Refuse any field of ``y``, beyond event and time, that ``user`` does not support."""
    for name in (y.dtype.names or ())[2:]:
        if name not in supports:
            meaning = OPTIONAL_FIELDS.get(name, "further fields")
            raise SurvnetsError(f"{user} cannot handle {meaning}, and y has the field '{name}'.")


def require_events(y: Outcome) -> None:
    """Refuse an outcome in which every row is censored."""
    if not y["event"].any():
        raise SurvnetsError("No row has an event, so nothing can be learnt. Check the coding.")


def has(y: Outcome, field: str) -> bool:
    """Whether ``y`` has one of the ``OPTIONAL_FIELDS``."""
    return field in (y.dtype.names or ())


def without(y: Outcome, field: str) -> Outcome:
    """A copy of ``y`` that lacks the field."""
    return repack_fields(y[[name for name in y.dtype.names or () if name != field]]).copy()


def entries(y: Outcome) -> Floats:
    """Each row's entry; without delayed entry minus infinity, so that even time 0 is later."""
    return y["entry"] if has(y, "entry") else np.full(len(y), -np.inf)


def cause_codes(y: Outcome) -> Ints:
    """Each row's state at its time: 0 if censored, else its event's place among ``causes_of``."""
    return y["cause"] if has(y, "cause") else y["event"].astype(np.int64)


def causes_of(y: Outcome) -> Sequence[Cause]:
    """The competing causes by number or, without any, the one event, which has no cause."""
    return range(1, y["cause"].max(initial=1) + 1) if has(y, "cause") else [None]


def events_of(y: Outcome, cause: Cause) -> Bools:
    """For each row, whether it had the event of this cause, or with None any event."""
    return y["event"].copy() if cause is None else cause_codes(y) == cause


def one_cause(y: Outcome, cause: Cause) -> Outcome:
    """A copy without the field ``cause``, in which only the ``events_of`` this one are events."""
    single = without(y, "cause")
    single["event"] = events_of(y, cause)
    return single


def refuse_durations(name: str, values: ArrayLike) -> None:
    """As floats, dates and durations would count microseconds, or whatever else they store."""
    array = np.asarray(values)
    if array.dtype.kind in "mM" or (
        array.dtype.kind == "O" and any(isinstance(value, date | timedelta) for value in array.flat)
    ):
        raise SurvnetsError(
            f"{name} holds dates or durations. Give numbers, as from (end - start).dt.days."
        )


def _numbers(name: str, values: ArrayLike) -> Floats:
    refuse_durations(name, values)
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise SurvnetsError(f"{name} must hold numbers only ({error}).") from None
    if numbers.ndim != 1:
        raise SurvnetsError(f"{name} must be one column, but has the shape {numbers.shape}.")
    return numbers


def _require(is_valid: Bools, rule: str) -> None:
    if not is_valid.all():
        rows = listing(np.flatnonzero(~is_valid) + 1)
        raise SurvnetsError(f"{rule}. Correct or remove row {rows} (counting from 1).")


@dataclass(frozen=True)
class RiskSets:
    """Who is at risk at each distinct event time: row i at ``times[start[i]:stop[i]]``."""

    times: Floats
    start: Ints
    stop: Ints
    event: Bools

    @classmethod
    def of(cls, y: Outcome) -> "RiskSets":
        """The risk sets at the event times of ``y``, of any cause."""
        times = np.unique(y["time"][y["event"]])
        stop = np.searchsorted(times, y["time"], side="right")
        start = np.searchsorted(times, y["entry"], side="right") if has(y, "entry") else 0 * stop
        return cls(times, start, stop, y["event"])

    def at_risk(self, weights: Floats | None = None) -> Floats:
        """At each time, the number or summed weight of the rows at risk."""
        net = np.bincount(self.stop, weights, len(self.times) + 1)
        if self.has_late_entry:
            net = net - np.bincount(self.start, weights, len(self.times) + 1)
        return np.cumsum(net[:0:-1], dtype=float)[::-1]

    def events(self, weights: Floats | None = None) -> Floats:
        """At each time, the number or summed weight of the events."""
        counted = self.event if weights is None else self.event * weights
        return np.bincount(self.stop, counted, len(self.times) + 1)[1:].astype(float)

    def accumulate(self, steps: Floats) -> Floats:
        """For each row, the sum of ``steps`` (times, ...) over the times when it is at risk."""
        running = np.cumsum(np.insert(steps, 0, 0, axis=0), axis=0)
        return running[self.stop] - running[self.start]

    @cached_property
    def has_late_entry(self) -> bool:
        return bool(self.start.any())


def n_at_risk(y: Outcome, times: ArrayLike) -> Ints:
    """At each time, count the rows with entry < time <= exit. An entry at 0 is from the start."""
    entered = np.searchsorted(np.sort(entries(y)), np.maximum(times, 1e-300))
    return entered - np.searchsorted(np.sort(y["time"]), times)


def product_limit(y: Outcome, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The distinct event times, and the Kaplan-Meier survival just after each."""
    sets = RiskSets.of(y)
    return sets.times, np.cumprod(1 - sets.events(weights) / sets.at_risk(weights))


def aalen_johansen(y: Outcome, n_causes: int = 1) -> tuple[Floats, Floats]:
    """The distinct event times, and each cause's incidence (causes, times) just after each.

    ``n_causes`` adds any later ones that ``y`` lacks.
    """
    sets, (times, survival) = RiskSets.of(y), product_limit(y)
    causes = range(1, max(n_causes, len(causes_of(y))) + 1)
    events = np.array([sets.events(1.0 * events_of(y, cause)) for cause in causes])
    return times, np.cumsum(np.append(1, survival[:-1]) * events / sets.at_risk(), axis=1)


def censoring_product_limit(y: Outcome) -> tuple[Floats, Floats]:
    """The Kaplan-Meier curve of remaining uncensored. At a tie, events leave first.

    Where all at risk are censored but others enter later, the curve goes on level: only its ratios
    matter then, and no row spans that time.
    """
    times, index = np.unique(y["time"], return_inverse=True)
    censored = np.bincount(index, ~y["event"], len(times))
    later = len(y) - np.cumsum(np.bincount(index))
    if has(y, "entry"):
        later -= len(y) - np.searchsorted(np.sort(y["entry"]), times)
        censored[:-1] *= later[:-1] > 0
    return times, np.cumprod(1 - censored / np.maximum(later + censored, 1))
