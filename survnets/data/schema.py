"""What the training table's columns held, and whether new rows are like them."""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from survnets.data.codes import GAP_CODES, gap_code_error
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.inputs import without_inputs
from survnets.data.variable import UNSEEN, Variable, is_dropped
from survnets.errors import SurvnetsError, listing, named_cells, override, warn
from survnets.io.blocks import filled_cells, medians, number_block
from survnets.io.columns import distinct_labels, is_categorical, labels, numbers, respelt
from survnets.io.spelling import matches
from survnets.outcome import Bools, Floats
from survnets.records import Record

Limit = float | Floats  # of one column, or of each

_MANY_ROWS = 20
_LARGEST_PLAUSIBLE_CODE = 100  # one 99 is an outlier as any other; one 999 is not
_ROWS_FOR_A_MEDIAN = 2_000
_UNIT_RATIO = 5  # below that of weeks to days


class Extent(Record, saved_as="extent"):
    """The lowest, the median and the highest of a column's numbers."""

    low: float
    median: float
    high: float

    def is_far(self, values: Floats, n_witnesses: int = _MANY_ROWS) -> Bools:
        """For each value, whether it lies far outside the extent.

        That is by half the range, or below a third of a positive minimum: a smaller unit carries
        positive values only toward 0. Ordinary patients do that now and then, most of all in a long
        tail. So the limits widen if few values, ``n_witnesses``, are to show another unit.
        """
        if n_witnesses >= _MANY_ROWS:
            return _is_far(values, self.low, self.high)
        span, floor = self.high - self.low, self.low / 3
        # A tail is long as far as the median lies toward the other end.
        with np.errstate(divide="ignore"):
            tails = span / np.array([self.high - self.median, self.median - self.low])
        below, above = span * np.maximum(0.5, 2.5 * tails / n_witnesses)
        if self.low > 0:
            floor *= (self.low / self.median) ** (2 / n_witnesses)
        return _is_outside(values, self.low - below, self.high + above, floor)


class Schema(Record, saved_as="schema"):
    """The columns of a training table.

    Attributes:
        columns: Their names, in order.
        levels: For each category, its levels.
        shares: For each category, the share of the rows at each level.
        extents: For each column of numbers that vary, how far they reach.
    """

    columns: list[str]
    levels: dict[str, list[str]]
    shares: dict[str, list[float]]
    extents: dict[str, Extent]

    @classmethod
    def of(cls, X: pd.DataFrame) -> Self:
        """Take note of what the columns hold. Of an input, only the name is kept."""
        table, levels, shares = without_inputs(X), {}, {}
        values, is_plain = number_block(table)
        for index in np.flatnonzero(~is_plain):
            name, column = table.columns[index], table.iloc[:, index]
            if is_categorical(column):
                levels[name] = distinct_labels(column)
                counts = labels(column).value_counts()
                shares[name] = (counts[levels[name]] / len(column)).tolist()
            else:
                values[:, index] = numbers(column)
        ends = np.zeros((table.shape[1], 3))
        for columns, seen in filled_cells(values):
            middle = medians(seen[:, :: seen.shape[1] // _ROWS_FOR_A_MEDIAN + 1])
            ends[columns] = np.column_stack([seen.min(axis=1), middle, seen.max(axis=1)])
        extents = {
            name: Extent(low, median, high)
            for name, (low, median, high) in zip(table.columns, ends.tolist(), strict=True)
            if low < high
        }
        return cls(list(X.columns), levels, shares, extents)

    def check(self, X: pd.DataFrame, keep: Collection[str] = ()) -> None:
        """Refuse a column in another coding or unit, and warn of single values that lie far out.

        Columns that ``X`` lacks are passed over, as are those named in ``keep``.
        """
        X = respelt(X, self.columns)
        judged = set(X.columns) - set(matches(keep, X.columns).values())
        if LANDMARK in self.columns:  # another unit shows in the latest values
            judged = {name for name in judged if not summary_in(name)}
        for name, levels in self.levels.items():
            if name in judged:
                _require_same_coding(X[name], levels)
        outliers = []
        for name in self._reaching_far(X, [name for name in self.extents if name in judged]):
            column, extent = X[name], self.extents[name]
            values = numbers(column)
            is_far = extent.is_far(values) | _is_below_positive(values, extent.low)
            if is_far.any():
                _require_same_unit(column, extent)
                _refuse_codes(column, values[is_far], extent)
                outliers.append(f"{name} ({named_cells(column[is_far])})")
        if outliers:
            warn(
                "These values lie far outside their columns' training ranges, so the models know "
                f"nothing of them: {listing(outliers)}."
            )

    def require_known_labels(self, X: pd.DataFrame, keep: Collection[str] = ()) -> None:
        """Refuse a label that training lacked, in any column that is not named in ``keep``."""
        X = respelt(X, self.columns)
        kept = list(matches(keep, X.columns).values())
        for name, levels in self.levels.items():
            if name not in X or name in kept or not levels:
                continue
            is_new = Variable(name, levels=levels).read(X, allow_new_levels=True) == UNSEEN
            if is_new.any():
                raise SurvnetsError(
                    f"Column '{name}' has {named_cells(X[name][is_new])}, and in training it held "
                    f"only {listing(levels)}. Recode it if it is one of those. If it is new, as "
                    f"another hospital is, add {keep_key(*kept, name)}: such rows then get the "
                    "average over the levels."
                )

    def doubts(self, X: pd.DataFrame) -> Iterator[str]:
        """What may distort scores on these rows. No cell is quoted, so a report can show it."""
        names = [name for name in self.extents if name in X]
        values, is_plain = number_block(X, names)
        for index in np.flatnonzero(~is_plain):
            if not is_dropped(column := X[names[index]]):
                values[:, index] = numbers(column)
        n_far = _is_far(values, *self._ends(names)).sum(axis=0)
        middle = np.zeros(len(names))  # stays 0 unless there are many values, all positive
        for columns, seen in filled_cells(values):
            if seen.shape[1] >= _MANY_ROWS:
                middle[columns] = np.where(seen.min(axis=1) > 0, medians(seen), 0)
        for name, count, median in zip(names, n_far, middle, strict=True):
            extent = self.extents[name]
            if count:
                yield f"Column '{name}' is far outside its training range in {count:,} of the rows."
            if min(median, extent.low) > 0 and suggests_other_unit(median, extent.median):
                yield (
                    f"The median of '{name}' is {median:.2g}, and in training it was "
                    f"{extent.median:.2g}. Check that both tables give it in the same unit."
                )

    def _reaching_far(self, X: pd.DataFrame, names: list[str]) -> list[str]:
        """Those of the columns that have a value far out, or are not plain numbers."""
        values, is_plain = number_block(X, names)
        low, high = self._ends(names)
        has_far = (_is_far(values, low, high) | _is_below_positive(values, low)).any(axis=0)
        return list(compress(names, has_far | ~is_plain))

    def _ends(self, names: list[str]) -> tuple[Floats, Floats]:
        extents = [self.extents[name] for name in names]
        lows = np.array([extent.low for extent in extents])
        return lows, np.array([extent.high for extent in extents])


def keep_key(*names: str) -> str:
    """How to keep these columns of a later table, on the command line and in Python."""
    return f"{override('keep', names)} (in Python, keep={list(names)})"


def suggests_other_unit(value: float, in_training: float) -> bool:
    """Whether one of two positive figures is several times the other."""
    return not 1 / _UNIT_RATIO < value / in_training < _UNIT_RATIO


def _is_far(values: Floats, low: Limit, high: Limit) -> Bools:
    """``Extent.is_far`` with many witnesses, for one column or for a matrix of them."""
    margin = (high - low) / 2
    return _is_outside(values, low - margin, high + margin, low / 3)


def _is_outside(values: Floats, low: Limit, high: Limit, floor: Limit) -> Bools:
    is_tiny = (values > 0) & (values < floor)
    return is_tiny | (values < low) | (values > high)


def _is_below_positive(values: Floats, low: Limit) -> Bools:
    """Below 0 where training never was, or at 0 where it was always above."""
    return (values < low) & (values <= 0) & (low >= 0)


def _refuse_codes(column: pd.Series, far_values: Floats, extent: Extent) -> None:
    """Refuse a large code, a negative one where none was negative, and a negative count."""
    holds_counts = float(extent.low).is_integer() and float(extent.high).is_integer()
    for value in np.unique(far_values):
        if value < 0 <= extent.low:
            is_code = value in GAP_CODES or (holds_counts and value.is_integer())
        else:
            is_code = value in GAP_CODES and abs(value) > _LARGEST_PLAUSIBLE_CODE
        if is_code:
            raise gap_code_error(column, value)


def _require_same_coding(column: pd.Series, levels: list[str]) -> None:
    """One new level gets the average; several and no known one are another coding."""
    found = distinct_labels(column)
    if len(levels) > 1 and len(found) > 1 and not matches(found, levels):
        raise SurvnetsError(
            f"Column '{column.name}' holds {listing(found)}, and in training it held "
            f"{listing(levels)}. Recode it. If these are new levels, as other hospitals are, add "
            f"{keep_key(column.name)}: such rows then get the average over the levels."
        )


def _require_same_unit(column: pd.Series, extent: Extent) -> None:
    values = numbers(column)
    n_values = int(np.count_nonzero(~np.isnan(values)))
    is_far = extent.is_far(values, n_values)
    if 2 * is_far.sum() > n_values:
        raise SurvnetsError(
            f"In training, column '{column.name}' ran from {extent.low:g} to {extent.high:g}, but "
            f"here it has {named_cells(column[is_far])}. Convert it to the same unit or, if the "
            f"values are right, add {keep_key(column.name)}."
        )
