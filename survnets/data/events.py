"""The outcome, from a table's time and event columns."""

import numpy as np
import pandas as pd

from survnets.data.columns import labels, numbers
from survnets.errors import SurvnetsError, listing
from survnets.outcome import Bools, Outcome, make_outcome

_PLAIN_CODES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_outcome(
    time: pd.Series,
    event: pd.Series | None = None,
    entry: pd.Series | None = None,
    upper: pd.Series | None = None,
    *,
    event_value: str | None = None,
) -> Outcome:
    """Without ``event``, a row has had its event if ``upper`` is filled in."""
    times = numbers(time)
    _refuse_rows(np.isnan(times), f"The time in column '{time.name}' is missing")
    _refuse_rows(times < 0, f"The time in column '{time.name}' is negative")
    entries, bounds = (None if column is None else numbers(column) for column in (entry, upper))
    if event is None:
        return make_outcome(times, np.isfinite(numbers(upper)), entry=entries, upper=bounds)
    _refuse_rows(event.isna().to_numpy(), f"The event in column '{event.name}' is missing")
    return make_outcome(times, _happened(event, event_value), entry=entries, upper=bounds)


def _happened(event: pd.Series, event_value: str | None) -> Bools:
    codes = _codes(event)
    found = listing(sorted(codes.unique()))
    if event_value is not None:
        happened = codes == _codes(pd.Series([event_value]))[0]
        if not happened.any():
            raise SurvnetsError(
                f"Column '{event.name}' never holds the event value '{event_value}'. "
                f"Set data.event_value to one of: {found}."
            )
        return happened.to_numpy()
    if not codes.isin(list(_PLAIN_CODES)).all():
        raise SurvnetsError(
            f"Column '{event.name}' holds {found}, and it is not clear which is the event. "
            f"Name it, as in data.event_value={max(codes)}; all other values count as censored."
        )
    return codes.map(_PLAIN_CODES).to_numpy(bool)


def _codes(event: pd.Series) -> pd.Series:
    return labels(event).str.lower().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)


def _refuse_rows(is_wrong: Bools, problem: str) -> None:
    if is_wrong.any():
        rows = listing(np.flatnonzero(is_wrong) + 1)
        raise SurvnetsError(f"{problem} in row {rows}. Correct or remove those rows.")
