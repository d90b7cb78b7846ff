"""What ``evaluate`` and ``predict`` share: a run, and a table to be read as that run's was."""

from dataclasses import field
from typing import Any

import pandas as pd

from survnets.cli.config import Names, Times
from survnets.data.source import Source
from survnets.errors import SurvnetsError
from survnets.settings import Settings
from survnets.study.run import Run


class ReuseConfig(Settings):
    run: str | None = field()
    data: dict[str, Any] = field()
    models: Names = field()
    times: Times = field()
    output: str = field()

    def open_run(self) -> Run:
        if self.run is None:
            raise SurvnetsError("Name the folder that train wrote, as in run=outputs/NAME.")
        return Run.open(self.run)

    def read(self, run: Run) -> tuple[Source, pd.DataFrame]:
        """The run's way of reading, less the columns that this table lacks, and its cells.

        A model names any column that it needs and does not find.
        """
        cells = Source.build(self.data).read_cells()
        inherited = run.source | {
            key: [name for name in run.source[key] if name in cells]
            for key in ("features", "categorical")
        }
        if inherited["id"] not in cells:
            inherited["id"] = None
        return Source.build(inherited | self.data), cells
