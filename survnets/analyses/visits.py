"""Visits as the start-stop rows that the classical analyses take."""

import numpy as np
import pandas as pd

from survnets.data.intervals import refuse_overlaps
from survnets.data.source import Source
from survnets.data.table import counting_loss
from survnets.errors import SurvnetsError, override


def rows_at_risk(source: Source, cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rows to analyse and, unless they are start-stop rows already, each one's outcome.

    A visit's values hold until the next visit, and an empty cell has the latest known value.
    """
    if not source.names_visits:
        _refuse_overlaps(source, cells)
        return (cells if source.landmark is None else source.from_landmark(cells)), None
    cells = source.with_outcome_in_every_row(cells)
    cells, visits, outcomes = source.follow_up_of(cells, cells.drop(columns=list(source.drop)))
    kept, y = visits.intervals(outcomes)
    at_risk = visits.carried_forward(cells).iloc[kept]
    cells = counting_loss(cells, at_risk, "begin no time at risk")
    intervals = pd.DataFrame(y, cells.index)
    if source.origin:
        is_later = y["time"] > source.origin
        if not is_later.any():
            raise SurvnetsError(
                f"Nobody is followed beyond the landmark of {source.origin:g}. Lower data.landmark."
            )
        cells = counting_loss(cells, cells[is_later], "had ended by the landmark")
        intervals[["entry", "time"]] = np.maximum(intervals[["entry", "time"]] - source.origin, 0)
    return cells, intervals


def _refuse_overlaps(source: Source, cells: pd.DataFrame) -> None:
    if source.entry in source.keep:
        return
    y = source.on_first_clock().read_outcome(cells)
    remedy = (
        " If the rows of one identifier are at risk side by side, as two eyes are, add "
        f"{override('keep', [*source.keep, source.entry])}."
    )
    refuse_overlaps(cells[source.id], y["entry"], y["time"], remedy)
