"""Dates such as 1900-01-01 and 2099-12-31, which stand for one that is not known."""

import pandas as pd

from survnets.errors import SurvnetsError, named_cells, override

_LATEST_EPOCH = pd.Timestamp("1970-01-01")
_FEWEST_OTHERS = 10
_SMALLEST_GAP, _SHARE_OF_SPAN = pd.Timedelta(days=5 * 365), 0.1


def refuse_placeholder_dates(dates: pd.Series) -> None:
    """Refuse a round date, long past or yet to come, that lies far from a column's other dates.

    The day on which a study closed is neither, and so passes however many rows share it.
    """
    days = dates.dropna().dt.normalize()
    # 1 January, 9 September and the like, and a year's end, where spreadsheets begin to count.
    is_round = (days.dt.day == days.dt.month) | ((days.dt.month == 12) & (days.dt.day >= 30))
    is_suspect = is_round & ((days <= _LATEST_EPOCH) | (days > pd.Timestamp.now()))
    others, suspects = days[~is_suspect], days[is_suspect]
    if len(others) < _FEWEST_OTHERS:
        return
    gap = max(_SMALLEST_GAP, _SHARE_OF_SPAN * (others.max() - others.min()))
    far = suspects[(suspects < others.min() - gap) | (suspects > others.max() + gap)]
    if len(far):
        raise SurvnetsError(
            f"Column '{dates.name}' has {named_cells(far.dt.strftime('%Y-%m-%d'))}, far from its "
            "other dates. Give those rows their true date: for a follow-up that goes on, that of "
            "the last contact. If nothing is known of them, leave them out with data.where. If it "
            f"is a true date, add {override('keep', [dates.name])}."
        )
