"""What an analysis gives."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from survnets.io.writing import write_csv, write_json
from survnets.report.style import STYLE, save_figure

# The columns whose numbers change with the unit of time.
_TIMED_COLUMNS = {
    "time",
    "median",
    "mean",
    "rmst",
    "difference",
    "intensity",
    "estimate",
    "q05",
    "spherical_exponential",
}


@dataclass(frozen=True)
class Findings:
    """The results of one analysis. ``first | second`` gives those of both.

    Attributes:
        tables, figures: By the names of their files. A table is written without its index.
        notes: Sentences on conventions, and on what was left out.
        metrics: Numbers for MLflow.
        unprinted: The tables that are too long for the terminal.
        private: The tables that hold patients' rows, and so are in no printout or summary.
        group_of: The label of each figure and metric that is of one group.
        time_unit: The unit of the tables' times, if it is known.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unprinted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    group_of: dict[str, str] = field(default_factory=dict)
    time_unit: str | None = None

    def __or__(self, other: "Findings") -> "Findings":
        return Findings(
            tables=self.tables | other.tables,
            figures=self.figures | other.figures,
            notes=self.notes + other.notes,
            metrics=self.metrics | other.metrics,
            unprinted=self.unprinted + other.unprinted,
            private=self.private + other.private,
            group_of=self.group_of | other.group_of,
            time_unit=self.time_unit or other.time_unit,
        )

    @property
    def printed(self) -> dict[str, pd.DataFrame]:
        """The tables to print, by title."""
        return {
            self._title(name): table
            for name, table in self.tables.items()
            if name not in (*self.unprinted, *self.private)
        }

    def _title(self, name: str) -> str:
        title = name.replace("_", " ").capitalize()
        return f"{title} (time in {self.time_unit})" if self._has_unit(name) else title

    def _has_unit(self, name: str) -> bool:
        has_times = not _TIMED_COLUMNS.isdisjoint(self.tables[name].columns)
        return has_times and self.time_unit is not None

    def as_in_file(self, name: str) -> pd.DataFrame:
        """A table for its CSV file, where one with times says their unit in ``time_unit``."""
        table = self.tables[name]
        return table.assign(time_unit=self.time_unit) if self._has_unit(name) else table

    def write(self, folder: Path) -> None:
        """Write the tables, ``results.json`` and the figures."""
        records = {}
        for name, table in self.tables.items():
            write_csv(self.as_in_file(name), folder / f"{name}.csv")
            if name not in self.private:
                text = table.to_json(orient="records", double_precision=15, date_format="iso")
                records[name] = json.loads(text)
        write_json({"notes": self.notes, **records}, folder / "results.json")
        with rc_context(STYLE):
            for name, figure in self.figures.items():
                save_figure(figure, folder / "figures" / name)
