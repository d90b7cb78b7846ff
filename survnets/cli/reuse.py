"""What ``evaluate`` and ``predict`` share: a run, and a table to be read as that run's was."""

from collections.abc import Iterable
from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd

from survnets.cli.config import plain
from survnets.cli.likeness import require_known_levels, require_like_outcome, require_like_range
from survnets.data.columns import distinct_labels, is_categorical
from survnets.data.events import code
from survnets.data.source import Source
from survnets.data.spelling import gist
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing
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
    measured = [own for _, own in table.X.drop(columns=categorical).items() if own.nunique() > 1]
    return {key: plain(source)[key] for key in _INHERITED} | {
        "causes": {name: list(own) for name, own in source.cause_values.items()} or None,
        "features": list(table.X.columns),
        "categorical": categorical,
        "levels": {name: distinct_labels(table.X[name]) for name in categorical},
        "ranges": {own.name: [float(own.min()), float(own.max())] for own in measured},
        "medians": {own.name: float(own.median()) for own in measured if own.min() > 0},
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
        inherited = {key: own for key, own in run.source.items() if key in Source.defaults()}
        known_codes = set(map(code, run.source["event_labels"]))
        levels, ranges = run.source["levels"], run.source["ranges"]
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
            require_known_levels(cells[name], levels[name])
        for name in sorted(ranges.keys() & set(cells) - set(source.keep)):
            require_like_range(cells[name], *ranges[name])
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
            require_like_outcome(source, cells, run.causes)
        return source, cells

    def _with_own_times(self, inherited: dict[str, Any]) -> dict[str, Any]:
        if "start" in self.data and inherited.get("start") is None and "unit" not in self.data:
            raise SurvnetsError(
                f"The run took its times from the column '{inherited['time']}'. Name their unit, "
                "as in data.unit=months, so that the dates are counted in the same."
            )
        return inherited | ({"start": None, "end": None} if "time" in self.data else {})
