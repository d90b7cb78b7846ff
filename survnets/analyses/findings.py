"""What an analysis gives."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from survnets.io.writing import write_csv, write_json
from survnets.report.style import STYLE, save_figure


@dataclass(frozen=True)
class Findings:
    """The results of one analysis. ``first | second`` gives those of both.

    Attributes:
        tables, figures: By the names of their files. A table is written without its index.
        notes: Sentences on conventions, and on what was left out.
        metrics: Numbers for MLflow.
        unprinted: The tables that are too long for the terminal.
        private: The tables that hold patients' rows, and so are neither printed nor tracked.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unprinted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()

    def __or__(self, other: "Findings") -> "Findings":
        return Findings(
            tables=self.tables | other.tables,
            figures=self.figures | other.figures,
            notes=self.notes + other.notes,
            metrics=self.metrics | other.metrics,
            unprinted=self.unprinted + other.unprinted,
            private=self.private + other.private,
        )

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
        records = {}
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
            if name not in self.private:
                text = table.to_json(orient="records", double_precision=15, date_format="iso")
                records[name] = json.loads(text)
        write_json({"notes": self.notes, **records}, folder / "results.json")
        with rc_context(STYLE):
            for name, figure in self.figures.items():
                save_figure(figure, folder / "figures" / name)
        names = ["results.json", "figures", *(f"{name}.csv" for name in records)]
        return [folder / name for name in names]
