"""What an analysis gives."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from survnets.io.writing import write_csv, write_json
from survnets.report.style import write_figure


@dataclass(frozen=True)
class Findings:
    """Tables are written without their index, and printed unless named in ``unprinted``.

    Everything goes to MLflow, but for the tables named in ``private``, which hold patients' rows.
    """

    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unprinted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()

    @property
    def printed(self) -> dict[str, pd.DataFrame]:
        """The tables to print, by title."""
        return {
            name.replace("_", " ").capitalize(): table
            for name, table in self.tables.items()
            if name not in (*self.unprinted, *self.private)
        }

    def write(self, folder: Path) -> list[Path]:
        """Write the tables, ``results.json`` and the figures. Return what may go to MLflow."""
        public = [name for name in self.tables if name not in self.private]
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        records = {name: _records(self.tables[name]) for name in public}
        write_json({"notes": self.notes, **records}, folder / "results.json")
        for name, figure in self.figures.items():
            write_figure(figure, folder / "figures" / name)
        names = ["results.json", "figures", *(f"{name}.csv" for name in public)]
        return [folder / name for name in names]


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15, date_format="iso"))
