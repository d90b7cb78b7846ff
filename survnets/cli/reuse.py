"""What ``evaluate`` and ``predict`` share: a run, and a table to be read as that run's was."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd

from survnets.cli.config import plain
from survnets.data.columns import distinct_labels, is_categorical, numbers
from survnets.data.events import code
from survnets.data.source import Source
from survnets.data.spelling import gist, matches
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing, named_cells, warn
from survnets.settings import Names, Settings, Times
from survnets.study.run import Run

# What the columns mean. How a file is saved (sheet, encoding, decimal, date_order) is its own.
_INHERITED = (
    *("time", "event", "event_value", "start", "end", "unit", "entry", "landmark"),
    *("id", "missing"),
)


def source_of_later_tables(source: Source, table: Table) -> dict[str, Any]:
    """What a run records in order to read a table as this one was read."""
    categorical = [name for name in table.X if is_categorical(table.X[name])]
    return {key: plain(source)[key] for key in _INHERITED} | {
        "causes": {name: list(own) for name, own in source.cause_values.items()} or None,
        "features": list(table.X.columns),
        "categorical": categorical,
        "levels": {name: distinct_labels(table.X[name]) for name in categorical},
        "ranges": {
            name: [float(column.min()), float(column.max())]
            for name, column in table.X.drop(columns=categorical).items()
            if column.nunique() > 1
        },
        "event_labels": source.event_labels(table.cells),
    }


class ReuseConfig(Settings):
    run: str | None = field()
    data: dict[str, Any] = field()
    models: Names | None = field()
    times: Times | None = field()
    output: str = field()

    def open_run(self) -> Run:
        if self.run is None:
            raise SurvnetsError("Name the folder that train wrote, as in run=outputs/NAME.")
        return Run.open(self.run)

    def read(
        self, run: Run, *, has_outcome: bool, names: Iterable[str] = ()
    ) -> tuple[Source, pd.DataFrame]:
        """The run's way of reading, less the columns that this table lacks, and its cells.

        A model names any column that it needs and does not find. ``names`` are read as well.
        """
        inherited = dict(run.source)
        known_codes = set(map(code, inherited.pop("event_labels")))
        levels, ranges = inherited.pop("levels"), inherited.pop("ranges")
        if has_outcome:
            settings = self._with_own_times(inherited) | self.data
        else:
            settings = inherited | self.data | dict.fromkeys(["start", "end", "entry", "landmark"])
        source = Source.build(settings)
        cells = source.read_cells(names)

        # The models need all their features, so a dropped one is there, but empty.
        emptied = [name for name in source.drop if name in inherited["features"]]
        cells = cells.assign(**dict.fromkeys(emptied, np.nan))
        source.drop = [name for name in source.drop if name not in emptied]
        for key in {"features", "categorical"} - self.data.keys():
            setattr(source, key, [name for name in inherited[key] if name in cells])
        for name in levels.keys() & set(cells):
            _require_known_levels(cells[name], levels[name])
        for name in sorted(ranges.keys() & set(cells) - set(source.keep)):
            _require_like_range(cells[name], *ranges[name])
        if "id" not in self.data and source.id not in cells:
            source.id = None
        # In another column or another coding, the run's event value could mean the opposite.
        if source.event in cells and (
            gist(source.event) != gist(inherited["event"])
            or not known_codes >= set(map(code, source.event_labels(cells)))
        ):
            source.event_value = self.data.get("event_value")
            if has_outcome and run.causes and "causes" not in self.data:
                raise SurvnetsError(
                    f"Column '{source.event}' holds {listing(source.event_labels(cells))}, which "
                    f"may not mean what they did in training. List the codes of "
                    f"{listing(run.causes)}, in that order, as data.causes=[...]."
                )
        if has_outcome:
            _require_like_outcome(source, cells, run.causes)
        return source, cells

    def _with_own_times(self, inherited: dict[str, Any]) -> dict[str, Any]:
        if "start" in self.data and inherited.get("start") is None and "unit" not in self.data:
            raise SurvnetsError(
                f"The run took its times from the column '{inherited['time']}'. Name their unit, "
                "as in data.unit=months, so that the dates are counted in the same."
            )
        return inherited | ({"start": None, "end": None} if "time" in self.data else {})


def _require_like_outcome(source: Source, cells: pd.DataFrame, causes: list[str]) -> None:
    if source.entry is not None and source.entry not in cells:
        raise SurvnetsError(
            f"The table has no column '{source.entry}' of entry times. Name it as data.entry or, "
            "if all were followed from time 0, add data.entry=null."
        )
    names = list(source.cause_values)
    # Another table may use the same numbers otherwise, but a word keeps its meaning.
    moved = [name for name, due in zip(names, causes, strict=False) if name != due]
    is_reordered = any(
        isinstance(source.causes, Mapping) or (name in causes and not name.isdigit())
        for name in moved
    )
    if len(names) != len(causes) or is_reordered:
        raise SurvnetsError(
            f"The run's competing causes are, in order: {listing(causes) or 'none'}. Give the same "
            "in data.causes, or leave it out."
        )


def _require_known_levels(column: pd.Series, levels: list[str]) -> None:
    """One new level counts as missing; several and no known one are another coding."""
    found = distinct_labels(column)
    if len(levels) > 1 and len(found) > 1 and not matches(found, levels):
        raise SurvnetsError(
            f"Column '{column.name}' holds {listing(found)}, and in training it held "
            f"{listing(levels)}. Recode it or, to count it as missing in every row, add "
            f"{shlex.quote(f'data.drop=[{column.name}]')}."
        )


def _require_like_range(column: pd.Series, low: float, high: float) -> None:
    """Mostly far outside the training range, a column is likely in another unit."""
    values = numbers(column)
    seen, margin = values[~np.isnan(values)], (high - low) / 2
    # A smaller unit cannot carry positive values far below the range, only toward 0.
    lowest = max(low - margin, low / 3) if low > 0 else low - margin
    is_far = (values < lowest) | (values > high + margin)
    problem = f"In training, column '{column.name}' ran from {low:g} to {high:g}"
    if 2 * is_far.sum() > len(seen):
        raise SurvnetsError(
            f"{problem}, but here it has {named_cells(column[is_far])}. Convert it to the same "
            f"unit or, if the values are right, add {shlex.quote(f'data.keep=[{column.name}]')}."
        )
    if is_far.any():
        warn(f"{problem}, so the models know nothing of {named_cells(column[is_far])}.")
