"""Labels and values that may be shown: none stands for fewer than ten patients."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError
from survnets.io.columns import distinct_labels, is_categorical, labels, numbers
from survnets.outcome import Floats, Ints

FEWEST_SHOWN = 10
OTHER, MISSING = "(other)", "(missing)"
MOST_CODES, _MOST_SUBGROUPS = 6, 8


def has_levels(column: pd.Series) -> bool:
    """Text, or so few numbers that they are grades or codes."""
    return is_categorical(column) or column.nunique() <= MOST_CODES


def common_levels(column: pd.Series, most: int = _MOST_SUBGROUPS) -> dict[str, int]:
    """The most frequent labels that may be shown, in their usual order, with their counts."""
    counts = Counter(labels(column).dropna())
    common = [level for level in distinct_labels(column) if counts[level] >= FEWEST_SHOWN]
    kept = sorted(common, key=counts.__getitem__, reverse=True)[:most]
    return {level: counts[level] for level in common if level in kept}


def rounded_quantiles(column: pd.Series, shares: Any) -> Floats:
    """To a hundredth of the column's spread, or finer. NaN if too few rows are filled in."""
    values = numbers(column)
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_SHOWN:
        return np.full(len(shares), np.nan)
    return rounded_like(np.atleast_1d(np.quantile(values, shares)), values)


def rounded_like(figures: Any, values: Floats) -> Floats:
    """Round to a hundredth of the spread of some ``values``, or finer."""
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or values.std() or 1
    return np.round(figures, 2 - int(np.floor(np.log10(spread))))


def subgroups_of(column: pd.Series, most: int = _MOST_SUBGROUPS) -> pd.Categorical:
    """Each row's level, or third of a measurement. Rare levels are joined, or else get no group."""
    if has_levels(column):
        names, group = list(common_levels(column, most)), labels(column)
        group = group.where(group.isin(names) | group.isna(), OTHER)
    else:
        cuts = np.unique(rounded_quantiles(column, [1 / 3, 2 / 3]))
        names = [f"up to {cuts[0]:g}", f"above {cuts[0]:g}, up to {cuts[-1]:g}"][: len(cuts)]
        names.append(f"above {cuts[-1]:g}")
        thirds = pd.Series(np.array(names, object)[np.searchsorted(cuts, numbers(column))])
        group = thirds.mask(np.isnan(numbers(column)))
    counts = (group := group.fillna(MISSING)).value_counts()
    shown = [name for name in [*names, OTHER, MISSING] if counts.get(name, 0) >= FEWEST_SHOWN]
    return pd.Categorical(group.where(group.isin(shown)), list(dict.fromkeys(shown)))


def may_be_shown(patients: Ints) -> bool:
    """Whether some rows, given by the codes of their patients, are of enough patients."""
    return len(np.unique(patients)) >= FEWEST_SHOWN


def require_subgroups(column: pd.Series, patients: Ints) -> pd.Categorical:
    """The ``subgroups_of`` a column that have enough patients. Refuse fewer than two."""
    subgroups = subgroups_of(column)
    small = [name for name in subgroups.categories if not may_be_shown(patients[subgroups == name])]
    subgroups = subgroups.remove_categories(small)
    if len(subgroups.categories) < 2:
        raise SurvnetsError(
            f"Column '{column.name}' does not give two groups of {FEWEST_SHOWN} or more patients. "
            "Name another as by, or leave by out."
        )
    return subgroups
