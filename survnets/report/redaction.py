"""Taking out of a text what a shared report may not hold."""

import re

import pandas as pd

from survnets.io.columns import is_categorical, labels
from survnets.outcome import Ints
from survnets.study.counting import counted_as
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
    columns, patients = dict(study.cohort.features.items()), counted_as(study.cohort)
    if study.baseline is not None:
        columns.update(study.baseline.items())
    for name, column in columns.items():
        if f"'{name}'" in text and is_categorical(column):
            text = _without_listed_levels(text, _rare_levels(column, patients))
        if f"{name}=" in text or f"{name} (" in text:
            rare = f"{name}=(rare)"
            for level in _rare_levels(column, patients):
                text = text.replace(f"at '{level}'", "at a rare level")
                if (feature := f"{name}={level}") in text:
                    text = rare.join(re.split(re.escape(feature) + _END_OF_ITEM, text))
            while f"{rare}, {rare}" in text:
                text = text.replace(f"{rare}, {rare}", rare)
    return without_folders(text)


def _rare_levels(column: pd.Series, patients: Ints) -> list[str]:
    """The longest first, since one may be part of another."""
    counts = pd.Series(patients).groupby(labels(column).to_numpy()).nunique()
    return sorted(counts.index[counts < FEWEST_SHOWN], key=len, reverse=True)


def _without_listed_levels(text: str, levels: list[str]) -> str:
    """Hide the levels where they are items of a list."""
    for level in levels:
        if level in text:
            text = re.sub(f"(?<=[:,] )'?{re.escape(level)}'?{_END_OF_ITEM}", "(rare)", text)
    return re.sub(r"\(rare\)(, \(rare\))+", "(rare)", text)
