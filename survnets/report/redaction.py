"""Taking out of a text what a shared report may not hold."""

import re

import pandas as pd

from survnets.io.columns import is_categorical, labels
from survnets.study.plan import Study
from survnets.study.subgroups import FEWEST_SHOWN

_QUOTED_CELLS = re.compile(r"(average over the others): .*|\. The error: .*", re.DOTALL)
_END_OF_ITEM = r"(?=[,.:](?: |$)| and \d)"
# From a root, a home or a drive to the last separator. A folder's name may hold single spaces.
_FOLDERS = re.compile(
    r"""(?<![^\s='"(\[,])(?:~|[A-Za-z]:|\\)?[/\\](?:[^\s='"/\\]+(?: [^\s='"/\\]+)*[/\\]+)+"""
)


def without_folders(text: str) -> str:
    """Leave only the file's name of each absolute path."""
    return _FOLDERS.sub("", text)


def redacted(text: str, study: Study) -> str:
    """Take out of a message the rare levels, the cells and the folders that it may quote."""
    text = _QUOTED_CELLS.sub(lambda found: f"{found[1] or ''}.", text)
    columns = dict(study.cohort.features.items())
    if study.baseline is not None:
        columns.update(study.baseline.items())
    for name, column in columns.items():
        if f"'{name}'" in text and is_categorical(column):
            text = _without_listed_levels(text, column)
        if f"{name}=" in text or f"{name} (" in text:
            counts, rare = labels(column).value_counts(), f"{name}=(rare)"
            for level in sorted(counts.index[counts < FEWEST_SHOWN], key=len, reverse=True):
                text = text.replace(f"at '{level}'", "at a rare level")
                if (feature := f"{name}={level}") in text:
                    text = rare.join(re.split(re.escape(feature) + _END_OF_ITEM, text))
            while f"{rare}, {rare}" in text:
                text = text.replace(f"{rare}, {rare}", rare)
    return without_folders(text)


def _without_listed_levels(text: str, column: pd.Series) -> str:
    """Hide the column's rare levels where they are items of a list."""
    counts = labels(column).value_counts()
    for level in sorted(counts.index[counts < FEWEST_SHOWN], key=len, reverse=True):
        if level in text:
            text = re.sub(f"(?<=[:,] )'?{re.escape(level)}'?{_END_OF_ITEM}", "(rare)", text)
    return re.sub(r"\(rare\)(, \(rare\))+", "(rare)", text)
