"""The names of columns that survnets makes, and that no file has."""

import re

LANDMARK = "[landmark]"
SUMMARIES = ("first", "change", "slope", "trend", "mean", "age", "count")

_SUFFIXES = re.compile(rf"(?<=.)(\[(\d+|{'|'.join(SUMMARIES)})\])+$")


def source_column(name: str) -> str:
    """The column that another was made of: ``scan`` for ``scan[12]``, ``psa`` for ``psa[mean]``."""
    return _SUFFIXES.sub("", name)


def summary_name(column: str, summary: str) -> str:
    """The name of one of the ``SUMMARIES`` of a column's past."""
    return f"{column}[{summary}]"


def summary_in(name: str) -> str | None:
    """Which of the ``SUMMARIES`` a column is, if any."""
    return next((summary for summary in SUMMARIES if name.endswith(f"[{summary}]")), None)
