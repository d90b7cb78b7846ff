"""Whether a later table is like the one that a run trained on."""

import shlex
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from survnets.data.columns import distinct_labels, numbers
from survnets.data.source import Source
from survnets.data.spelling import matches
from survnets.data.table import Table
from survnets.errors import SurvnetsError, listing, named_cells, warn
from survnets.outcome import Bools, events_of
from survnets.study.overlap import n_trained_on
from survnets.study.run import Run

_UNIT_RATIO, _ROWS_FOR_A_MEDIAN = 5, 20


def require_like_outcome(source: Source, cells: pd.DataFrame, causes: list[str]) -> None:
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


def require_known_levels(column: pd.Series, levels: list[str]) -> None:
    """One new level counts as missing; several and no known one are another coding."""
    found = distinct_labels(column)
    if len(levels) > 1 and len(found) > 1 and not matches(found, levels):
        raise SurvnetsError(
            f"Column '{column.name}' holds {listing(found)}, and in training it held "
            f"{listing(levels)}. Recode it or, to count it as missing in every row, add "
            f"{shlex.quote(f'data.drop=[{column.name}]')}."
        )


def _far_outside(column: pd.Series, low: float, high: float) -> Bools:
    """(rows,): whether a value is far outside the training range."""
    values, margin = numbers(column), (high - low) / 2
    # A smaller unit cannot carry positive values far below the range, only toward 0.
    lowest = max(low - margin, low / 3) if low > 0 else low - margin
    return (values < lowest) | (values > high + margin)


def require_like_range(column: pd.Series, low: float, high: float) -> None:
    """Mostly far outside the training range, a column is likely in another unit."""
    is_far = _far_outside(column, low, high)
    problem = f"In training, column '{column.name}' ran from {low:g} to {high:g}"
    if 2 * is_far.sum() > np.isfinite(numbers(column)).sum():
        raise SurvnetsError(
            f"{problem}, but here it has {named_cells(column[is_far])}. Convert it to the same "
            f"unit or, if the values are right, add {shlex.quote(f'data.keep=[{column.name}]')}."
        )
    if is_far.any():
        warn(f"{problem}, so the models know nothing of {named_cells(column[is_far])}.")


def doubts_about(table: Table, run: Run) -> Iterator[str]:
    """What may distort the scores on this table. The report shows it too, so no cell is quoted."""
    if n_known := n_trained_on(table, run.row_hashes()):
        yield (
            f"{n_known:,} of these {len(table.y):,} rows are patients that the models were trained "
            "on, so the scores are too good; the run's own scores are those of held-out rows."
        )
    for number, cause in enumerate(run.causes, start=1):
        if not events_of(table.y, number).any():
            yield f"No row has the cause {cause}. Check that the codes are those of training."
    for name, column in table.X.items():
        if name not in run.source["ranges"]:
            continue
        if n_far := _far_outside(column, *run.source["ranges"][name]).sum():
            yield f"Column '{name}' is far outside its training range in {n_far:,} of the rows."
        before, here = run.source.get("medians", {}).get(name, 0), column.median()
        is_measured = column.min() > 0 < before and column.count() >= _ROWS_FOR_A_MEDIAN
        if is_measured and not 1 / _UNIT_RATIO < here / before < _UNIT_RATIO:
            yield (
                f"The median of '{name}' is {here:.2g}, and in training it was {before:.2g}. Check "
                "that both tables give it in the same unit."
            )
