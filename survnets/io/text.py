"""Columns of text, tidied so that one label has one spelling."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survnets.io.columns import labels
from survnets.io.notation import TEXT
from survnets.io.spelling import DASHES, tidy


def tidy_cells(text: pd.Series, gaps: Collection[str]) -> pd.Series:
    """Tidy each cell's spacing and accents, and empty those that in lower case are ``gaps``."""
    text = text.fillna("").str.strip()
    # Most cells need no more than that, and Python is slow.
    if (is_untidy := text.str.contains("[^ -~]|  ")).any():
        untidy = text[is_untidy]
        text = text.mask(is_untidy, untidy.map({cell: tidy(cell) for cell in untidy.unique()}))
    return without_gaps(text, ["", *gaps])


def without_gaps(text: pd.Series, gaps: Collection[str]) -> pd.Series:
    """Empty the cells that in lower case are among ``gaps``."""
    # Series.isin converts the gaps one by one, which is slow over thousands of columns.
    is_gap = pc.is_in(pa.array(text.str.lower()), pa.array(list(gaps), pa.large_string()))
    return text.mask(np.asarray(is_gap))


def as_labels(text: pd.Series, *, keep_case: bool) -> pd.Series:
    """Turn tidy cells into strings or None, each label in one spelling unless ``keep_case``."""
    if not keep_case:
        text = _with_one_spelling(text)
    return pd.Series(text.to_numpy(object, na_value=None), dtype=object)


def tidy_categories(column: pd.Series, gaps: Collection[str], *, keep_case: bool) -> pd.Series:
    """Tidy a Categorical's labels as those of text, and keep the order that it declares."""
    text = as_labels(tidy_cells(labels(column).astype(TEXT), gaps), keep_case=keep_case)
    levels = text.iloc[column.cat.codes.argsort()].dropna().unique()
    return text.astype(pd.CategoricalDtype(levels, column.cat.ordered))


def _with_one_spelling(text: pd.Series) -> pd.Series:
    """Give labels that differ in letter case alone the commonest of their spellings."""
    lower = text.dropna().drop_duplicates().str.lower()
    # Beside a plus, or beside one other label, a dash says "negative" or "no".
    distinct = set(lower)
    others = distinct - set(DASHES)
    if 1 < len(others) < len(distinct) and not any("+" in label for label in others):
        text = text.mask(text.isin(DASHES))
    # Where case is all that differs, as in the genotypes AA, Aa and aa, it has a meaning.
    if len(distinct) in (1, len(lower)):
        return text
    counts = text.value_counts().sort_index(ascending=False)
    ranked = counts.sort_values(ascending=False, kind="stable").index.to_series()
    return text.map(ranked.groupby(ranked.str.lower()).transform("first")).astype(TEXT)
