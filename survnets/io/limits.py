"""Sizes that are refused at once, rather than after memory has run out."""

from survnets.errors import SurvnetsError

FILE_BYTES = 2_000_000_000
UNPACKED_BYTES = 2_000_000_000
CELLS = 300_000_000
COLUMNS = 50_000
LANDMARKS = 100
LEVELS = 1_000
PREDICTIONS = 100_000_000
SPLITS = 5_000

_SMALLER = "Save only the rows and columns that you need."


def require_within(limit: int, size: int, subject: str, unit: str, remedy: str = _SMALLER) -> None:
    """Refuse a ``size`` above ``limit``, in the words "``subject`` has ``size`` ``unit``"."""
    if size > limit:
        raise SurvnetsError(f"{subject} has {size:,} {unit}, and the limit is {limit:,}. {remedy}")
