"""Keeping this machine's folders, and small groups of patients, out of MLflow."""

from collections.abc import Collection, Iterator, Mapping
from html import escape
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.outcome import Bools, Ints
from survnets.study.plan import Study
from survnets.study.subgroups import FEWEST_SHOWN, may_be_shown


def without_paths(value: Any) -> Any:
    """A config in which each absolute path is cut to its last part."""
    match value:
        case Mapping():
            return {key: without_paths(item) for key, item in value.items()}
        case list() | tuple():
            return type(value)(without_paths(item) for item in value)
        case str() if _is_absolute(value):
            return PureWindowsPath(value).name  # it parts at both kinds of slash
    return value


def text_without_paths(text: str, config: Mapping[str, Any]) -> str:
    """A table or a page in which the absolute paths of the ``config`` are cut likewise."""
    for path in sorted(_paths(config), key=len, reverse=True):
        for spelling in (path, escape(path)):
            text = text.replace(spelling, without_paths(path))
    return text


def _paths(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(item)
    # A top folder such as /data gives nothing away, and could be part of anything in a page.
    elif isinstance(value, str) and _is_absolute(value) and len(PureWindowsPath(value).parts) > 2:
        yield value


def _is_absolute(text: str) -> bool:
    is_path = PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute()
    return is_path or text.startswith(("~/", "file:"))


def has_few_patients(cohort: Cohort, rows: Ints | Bools) -> bool:
    """Whether these rows are of too few patients for any figure of theirs to be tracked."""
    return not may_be_shown(cohort.groups[rows])


def small_parts(study: Study) -> dict[str, set[str]]:
    """The folds and the subgroups of few patients, under the column that names them in a table."""
    cohort, subgroups = study.cohort, study.scoring.subgroups
    small = {"fold": {part.name for part in study.splits if has_few_patients(cohort, part.test)}}
    small["subgroup"] = set(small["fold"])  # a table of scores by centre calls its folds so
    if subgroups is not None:
        small["subgroup"] |= {
            str(name)
            for name in subgroups.categories
            if has_few_patients(cohort, subgroups == name)
        }
    return small


def without_small_parts(table: pd.DataFrame, small: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """Leave out the rows of the ``small_parts``, and any others that count few patients."""
    for column, names in small.items():
        if column in table:
            as_written = [*names, *(f"'{name}" for name in names)]  # see write_csv
            table = table[~table[column].isin(as_written)]
    for column in ("rows", "patients"):
        if column in table:
            table = table[~(pd.to_numeric(table[column], errors="coerce") < FEWEST_SHOWN)]
    return table


def without_small_landmarks(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Leave out a fold's rows at each landmark at which few of its patients are at risk."""
    landmarks = study.cohort.landmarks
    if landmarks is None or not {"fold", "landmark"} <= set(table):
        return table
    for split in study.splits:
        for landmark in study.landmarks:
            if has_few_patients(study.cohort, split.test[landmarks[split.test] == landmark]):
                is_fold = table["fold"].isin([split.name, f"'{split.name}"])
                table = table[~(is_fold & np.isclose(table["landmark"].astype(float), landmark))]
    return table
