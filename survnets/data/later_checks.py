"""Refusing a later table's keys and units where they contradict those of training.

``trained`` are the keys of ``Source`` that the run remembers, and ``given`` the later table's.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from survnets.data.schema import keep_key
from survnets.data.source import Source
from survnets.errors import SurvnetsError, unknown
from survnets.io.cells import units_of
from survnets.io.spelling import matches


def require_same_clock(trained: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """For a table whose times or dates are read."""
    require_same_time_unit(trained, given)
    has_dates = given.get("start") is not None or given.get("end") is not None
    has_unit = given.get("unit") or Source.build(trained).time_unit
    if has_dates and not has_unit:
        raise SurvnetsError(
            f"The run took its times from the column '{trained['time']}'. Name their "
            "unit, as in data.unit=months, so that the dates are counted in the same."
        )


def require_same_time_unit(trained: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse a unit of time other than the run's."""
    unit, due = given.get("unit"), Source.build(trained).time_unit
    if None not in (unit, due) and unit != due:
        raise SurvnetsError(
            f"The run counts time in {due}, and this table in {unit}. Convert its times, and "
            f"any in times=[...], to {due}, and leave data.unit out."
        )


def require_same_landmark(trained: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """A model of one row a patient predicts from the time at which its training began."""
    due = Source.build(trained).origin
    asked = Source.build({"landmark": given.get("landmark", due)}).landmark_times or [0]
    if asked != [due]:
        raise SurvnetsError(
            f"The run predicts from time {due:g}, so leave data.landmark out. For patients "
            "known to be free of events until later, name a column of those times as "
            "data.entry."
        )


def require_known_columns(source: Source, given: Mapping[str, Any], known: list[str]) -> None:
    """Against a mistyped name. These keys may name a feature of the run that the table lacks."""
    for key in given.keys() & {"drop", "inputs"}:
        names = list(getattr(source, key) or ())
        found = matches(names, known)
        for name in names:
            if name not in found:
                raise unknown(f"column for data.{key} called", name, known)


def require_same_units(cells: pd.DataFrame, due: Mapping[str, str], keep: Iterable[str]) -> None:
    """Refuse a column whose cells bear another unit than they did in training."""
    kept = list(matches(keep, cells.columns).values())
    for name, unit in units_of(cells).items():
        if unit != due.get(name, unit) and name not in kept:
            raise SurvnetsError(
                f"Column '{name}' is in '{unit}', and in training it was in '{due[name]}'. Convert "
                f"it or, if both mean the same unit, add {keep_key(*kept, name)}."
            )
