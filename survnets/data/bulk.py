"""The bulk of a wide table, such as its genes, and the few columns that stand apart from it.

A hundred events cannot show that age matters more than the luckiest of ten thousand genes. What
can show it is that age is not one of them. The outcome plays no part here.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from survnets.data.design import NUMBER
from survnets.data.encoding import Encoding
from survnets.data.variable import IS_MISSING
from survnets.outcome import Bools, Floats, Outcome

_FEWEST_WIDE, _FEWEST_ALIKE = 100, 50
_MOST_APART = 20  # more than this that stand out by name or scale are a part of the bulk
_FENCE = 4.0  # interquartile ranges
_ROWS_TO_JUDGE_BY = 50


def is_wide(X: pd.DataFrame, y: Outcome) -> bool:
    """Whether a table has a hundred columns or more, and fewer than two events for each."""
    return X.shape[1] >= max(_FEWEST_WIDE, y["event"].sum() / 2)


def bulk_of(encoding: Encoding, x: Floats) -> Bools:
    """For each feature of the encoded rows ``x``, whether it is one of many that are alike.

    Fifty or more columns are alike if all hold fractions, whole numbers, the codes 0 to 2, or the
    same labels. A few of them still stand apart if they are on quite another scale, or if the
    others are numbered, as ``gene1``, ``gene2`` and so on are.
    """
    variables = [encoding.design.variables[index] for [(index, _)] in encoding.design.parts]
    raw = x[:: len(x) // _ROWS_TO_JUDGE_BY + 1] * encoding.scale + encoding.centre
    is_whole = (np.abs(raw - raw.round()) < 1e-4).mean(axis=0) > 0.9  # a filled gap may not be
    of_numbers = np.where(is_whole, np.where(raw.max(axis=0) < 2.5, "codes", "counts"), "fractions")
    kinds = [
        IS_MISSING if variable.function == IS_MISSING else repr(variable.levels or str(kind))
        for variable, kind in zip(variables, of_numbers, strict=True)
    ]
    features = pd.DataFrame({"kind": kinds, "column": [variable.column for variable in variables]})
    is_number = np.array([level == NUMBER for [(_, level)] in encoding.design.parts])
    is_bulk = np.zeros(len(features), bool)
    for rows in features.groupby("kind").indices.values():
        names = features["column"].iloc[rows]
        if names.nunique() < _FEWEST_ALIKE:
            continue
        is_bulk[rows] = ~_if_few(_is_unnumbered(names))
        if is_number[rows].all():
            is_far = _is_far(np.arcsinh(encoding.centre[rows])) | _is_far(encoding.scale[rows])
            is_bulk[rows] &= ~_if_few(is_far)
    return is_bulk


def _is_unnumbered(names: pd.Series) -> Bools:
    stems = [re.sub(r"\d+", "#", name) for name in names]
    counts = Counter(stems)
    return np.array([counts[stem] < _FEWEST_ALIKE for stem in stems])


def _is_far(values: Floats) -> Bools:
    low, high = np.quantile(values, [0.25, 0.75])
    reach = _FENCE * (high - low) + 1e-6
    return (values < low - reach) | (values > high + reach)


def _if_few(stands_out: Bools) -> Bools:
    return stands_out & (stands_out.sum() <= _MOST_APART)
