"""Round landmarks and a round window, for a user who gives none."""

from collections.abc import Sequence

import numpy as np

from survnets.data.follow_up import Unit
from survnets.data.landmarks import latest_at_risk
from survnets.data.visits import Visits
from survnets.errors import SurvnetsError
from survnets.outcome import Outcome

_DECIMAL = np.outer(10.0 ** np.arange(-6, 10), [1, 2, 3, 5]).ravel()
_CALENDAR: dict[Unit | None, list[float]] = {
    "days": [1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825, 3650],
    "weeks": [1, 2, 4, 8, 13, 26, 52, 104, 156, 260, 520],
    "months": [1, 2, 3, 6, 12, 24, 36, 60, 120],
}
_N_STEPS = 4
_LEAST_SHARE = 0.2  # of the patients, and of the events, at the landmark that has the most


def round_window(outcomes: Outcome, landmarks: Sequence[float] | None, unit: Unit | None) -> float:
    """About a third of the time that a tenth of the patients outlast, if the landmarks allow."""
    reach = float(np.quantile(outcomes["time"], 0.9))
    if landmarks is None:
        return _round_below(reach / 2.5, unit)
    last = max(landmarks)
    beyond = outcomes["time"][outcomes["time"] > last] - last
    room = float(np.quantile(beyond, 0.7)) if len(beyond) else reach
    return _round_below(min(reach / 2.5, room), unit)


def round_landmarks(
    visits: Visits, outcomes: Outcome, window: float, unit: Unit | None
) -> list[float]:
    """About five, evenly from 0 to where the visits or follow-up thin out."""
    last = min(np.quantile(outcomes["time"], 0.9) - window, np.quantile(visits.times, 0.95))
    if last <= 0:
        return [0.0]
    step = _round_below(float(last) / _N_STEPS, unit)
    times = np.round(step * np.arange(last // step + 1), 9)
    counts = []
    for time in times:
        y = outcomes[visits.patients[latest_at_risk(visits, outcomes, time)]]
        is_within = y["time"] - time <= window
        counts.append([(y["event"] & is_within).sum(), (~is_within).sum()])
    is_usable = (np.array(counts) > _LEAST_SHARE * np.max(counts, axis=0)).all(axis=1)
    if not is_usable.any():
        raise SurvnetsError(
            f"No round landmark has both events and survivors in a window of {window:g}. Choose "
            "data.landmark and data.window."
        )
    return times[is_usable].tolist()


def _round_below(length: float, unit: Unit | None) -> float:
    calendar = np.array(_CALENDAR.get(unit, []), float)
    steps = calendar if (calendar <= length).any() else _DECIMAL
    return float(f"{steps[steps <= length].max(initial=_DECIMAL[0]):.6g}")
