"""The metrics that a comparison reports and a search can choose by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.metrics.auc import time_dependent_auc
from survnets.metrics.brier import brier_score, integrated_brier_score
from survnets.metrics.concordance import antolini_c, harrell_c, uno_c
from survnets.metrics.grid import TimeGrid
from survnets.outcome import Floats, Outcome


@dataclass(frozen=True)
class Score:
    label: str
    higher_is_better: bool
    compute: Callable[[Outcome, Curves, Floats], float]

    def loss(self, value: Any) -> Any:
        """Lower is better."""
        return -value if self.higher_is_better else value


SCORES = {
    "harrell_c": Score("Harrell's C", True, lambda y, curves, at: harrell_c(y, curves.risk(at))),
    "uno_c": Score("Uno's C", True, lambda y, curves, at: uno_c(y, curves.risk(at), at[-1])),
    "antolini_c": Score("Antolini's C", True, antolini_c),
    "ibs": Score("IBS", False, integrated_brier_score),
}


def score_table(y: Outcome, curves: Curves, grid: TimeGrid) -> pd.DataFrame:
    """Columns ``metric, cause, time, value``: all scores; AUC and Brier at the quoted times."""
    rows = [(name, np.nan, score.compute(y, curves, grid.times)) for name, score in SCORES.items()]
    for name, metric in (("auc", time_dependent_auc), ("brier", brier_score)):
        values = metric(y, curves, grid.quoted)
        rows += [(name, time, value) for time, value in zip(grid.quoted, values, strict=True)]
    table = pd.DataFrame(rows, columns=["metric", "time", "value"])
    table.insert(1, "cause", None)
    return table
