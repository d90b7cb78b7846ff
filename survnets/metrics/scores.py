"""The metrics that a comparison reports and a search can choose by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.metrics.auc import time_dependent_auc
from survnets.metrics.brier import brier_score, integrated_brier_score
from survnets.metrics.checks import curves_of
from survnets.metrics.concordance import antolini_c, harrell_c, uno_c
from survnets.metrics.grid import TimeGrid
from survnets.metrics.kinds import CensoringModel
from survnets.outcome import Floats, Outcome


@dataclass(frozen=True)
class Score:
    """A metric of curves. ``of_cause`` takes the outcome, curves, times and keyword ``cause``.

    One that ``is_weighted`` for censoring takes the keyword ``censoring_from`` too.
    """

    label: str
    of_cause: Callable[..., float]
    higher_is_better: bool = True
    is_weighted: bool = False

    def compute(self, y: Outcome, curves: Curves, times: Floats) -> float:
        """With competing risks, the mean over the causes that the curves have."""
        values = [self.of_cause(y, curves, times, cause=cause) for cause in curves.causes]
        return mean_over_causes(values)

    def loss(self, value: Any) -> Any:
        """The value, with its sign turned where needed so that lower is better."""
        return -value if self.higher_is_better else value


def mean_over_causes(values: Sequence[float]) -> float:
    """Of those that are defined: a cause without an event among these rows has no C."""
    return float(pd.Series(values).mean())


def _harrell(y: Outcome, curves: Curves, times: Floats, cause: int | None) -> float:
    return harrell_c(y, curves_of(curves, cause).risk(times), cause=cause)


def _uno(
    y: Outcome,
    curves: Curves,
    times: Floats,
    cause: int | None,
    censoring_from: CensoringModel | None = None,
) -> float:
    return uno_c(y, curves_of(curves, cause).risk(times), times[-1], censoring_from, cause=cause)


SCORES = {
    "harrell_c": Score("Harrell's C", _harrell),
    "uno_c": Score("Uno's C", _uno, is_weighted=True),
    "antolini_c": Score("Antolini's C", antolini_c),
    "ibs": Score("IBS", integrated_brier_score, higher_is_better=False, is_weighted=True),
}


def score_table(
    y: Outcome, curves: Curves, grid: TimeGrid, censoring_from: CensoringModel | None = None
) -> pd.DataFrame:
    """All scores that a run reports, with the columns ``metric, cause, time, value``.

    Only AUC and Brier have a time. Curves of several causes also get each other score's mean over
    them, with ``cause`` empty. It is NaN if any cause's is, since a mean of other causes in each
    fold would mislead.

    Args:
        y: The outcomes.
        curves: A predicted curve for each row.
        grid: The times at which they are scored.
        censoring_from: A model of these rows' censoring; by default one Kaplan-Meier curve.
    """
    causes = curves.causes
    rows: list[tuple[str, int | None, float, float]] = []
    for name, score in SCORES.items():
        options = {"censoring_from": censoring_from} if score.is_weighted else {}
        values = [score.of_cause(y, curves, grid.times, cause=cause, **options) for cause in causes]
        if len(causes) > 1:
            rows.append((name, None, np.nan, float(np.mean(values))))
        rows += [(name, cause, np.nan, value) for cause, value in zip(causes, values, strict=True)]
    for name, metric in (("auc", time_dependent_auc), ("brier", brier_score)):
        for cause in causes:
            by_time = metric(y, curves, grid.quoted, censoring_from, cause=cause)
            timed = zip(grid.quoted, by_time, strict=True)
            rows += [(name, cause, time, value) for time, value in timed]
    table = pd.DataFrame(rows, columns=["metric", "cause", "time", "value"])
    return table.astype({"cause": "Int64"})
