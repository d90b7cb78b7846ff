"""A summary of a table that holds none of its rows, and made-up patients who are like them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from survnets.data.derived import source_column
from survnets.data.inputs import form_of
from survnets.data.schema import Schema
from survnets.io.blocks import number_block
from survnets.io.columns import is_categorical, labels, numbers
from survnets.outcome import Floats, Ints
from survnets.study.subgroups import FEWEST_SHOWN, MOST_CODES, common_levels, rounded_like

_MOST_ROWS, _MOST_QUANTILES, _MOST_FACTORS = 5000, 25, 10


@dataclass(frozen=True)
class Margin:
    """How one column is distributed. Each of its figures stands for ten patients or more.

    Attributes:
        values: Its common labels or codes, or else rounded quantiles. An input has none.
        counts: The patients behind each value; empty if all values are equally common.
        gap_share: The share of empty cells.
    """

    values: list[Any]
    counts: list[int]
    gap_share: float = 0.0

    @classmethod
    def of_labels(cls, column: pd.Series) -> Self:
        """Count the labels that enough patients have."""
        counts = common_levels(column, most=len(column))
        return cls(list(counts), list(counts.values()), _gap_share(column.count(), len(column)))

    @classmethod
    def of_numbers(cls, column: Floats) -> Self:
        """Count a few codes, or take the middles of equal slices of a measurement."""
        seen = np.sort(column[~np.isnan(column)])
        gap_share = _gap_share(len(seen), len(column))
        if np.count_nonzero(np.diff(seen)) < MOST_CODES or len(seen) < FEWEST_SHOWN:
            codes, counts = np.unique(seen, return_counts=True)
            is_common = counts >= FEWEST_SHOWN
            return cls(codes[is_common].tolist(), counts[is_common].tolist(), gap_share)
        n_slices = min(len(seen) // FEWEST_SHOWN, _MOST_QUANTILES)
        middles = seen[((np.arange(n_slices) + 0.5) * len(seen) / n_slices).astype(int)]
        return cls(rounded_like(middles, seen).tolist(), [], gap_share)

    def cells(self, shares: Floats, gap_draws: Floats) -> np.ndarray:
        """The values that lie at these ``shares`` of the column, with gaps at its lowest draws."""
        if not self.values:
            return np.full(len(shares), np.nan)
        ends = np.cumsum(self.counts or np.ones(len(self.values)))
        values = np.array(self.values, object if isinstance(self.values[0], str) else float)
        cells = values[np.searchsorted(ends / ends[-1], shares)]
        cells[gap_draws < self.gap_share] = np.nan
        return cells


@dataclass(frozen=True)
class Background:
    """Each column's distribution, joined by a Gaussian copula of a few factors.

    Attributes:
        margins: By column.
        loadings: (columns, factors): how each column's rank goes with each factor.
    """

    margins: dict[str, Margin]
    loadings: list[list[float]]

    @classmethod
    def of(cls, X: pd.DataFrame) -> Self:
        """Summarise a table that has one row for each patient."""
        if len(X) > _MOST_ROWS:
            X = X.sample(_MOST_ROWS, random_state=0)
        values, is_plain = number_block(X)
        margins = {}
        for index, name in enumerate(X.columns):
            if not is_plain[index] and form_of(X[name]) is not None:
                margins[name] = Margin([], [])
            elif not is_plain[index] and is_categorical(X[name]):
                margins[name] = Margin.of_labels(X[name])
                values[:, index] = pd.Index(margins[name].values).get_indexer(labels(X[name]))
                values[values[:, index] < 0, index] = np.nan
            else:
                if not is_plain[index]:
                    values[:, index] = numbers(X[name])
                margins[name] = Margin.of_numbers(values[:, index])
        values[:, [len(margin.values) < 2 for margin in margins.values()]] = np.nan
        return cls(margins, _loadings(values).round(2).tolist())

    @classmethod
    def of_schema(cls, schema: Schema) -> Self:
        """For a run that has kept nothing else: each number's middle, and each label as often."""
        margins = {name: Margin([], []) for name in schema.columns}
        margins |= {name: Margin([at.median], []) for name, at in schema.extents.items()}
        margins |= {name: Margin(levels, []) for name, levels in schema.levels.items()}
        return cls(margins, [[] for _ in margins])

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of writing its fields as JSON."""
        margins = {name: Margin(**margin) for name, margin in stored["margins"].items()}
        return cls(margins, stored["loadings"])

    def patients(self, count: int) -> pd.DataFrame:
        """Make up patients, the same at every call. Together they cover each column evenly."""
        rng, loadings = np.random.default_rng(0), np.array(self.loadings)
        own_spread = np.sqrt(np.maximum(1 - np.square(loadings).sum(axis=1), 1e-3))
        scores = rng.standard_normal((count, loadings.shape[1])) @ loadings.T
        scores += rng.standard_normal(scores.shape) * own_spread
        shares = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / count
        # The columns that were made of one, such as an embedding's, are empty together.
        origins = {name: source_column(name) for name in self.margins}
        gap_draws = {origin: (rng.permutation(count) + 0.5) / count for origin in origins.values()}
        columns = {
            name: margin.cells(shares[:, index], gap_draws[origins[name]])
            for index, (name, margin) in enumerate(self.margins.items())
        }
        return pd.DataFrame(columns, range(count))


def one_row_each(patients: Ints) -> Ints:
    """The position of one row of each patient, chosen at random but the same at every call."""
    order = np.random.default_rng(0).permutation(len(patients))
    return np.sort(order[np.unique(patients[order], return_index=True)[1]])


def _gap_share(n_filled: int, n_rows: int) -> float:
    n_gaps = n_rows - n_filled
    return round(n_gaps / n_rows, 3) if min(n_gaps, n_filled) >= FEWEST_SHOWN else 0.0


def _loadings(values: Floats) -> Floats:
    """Probabilistic principal components of the columns' normal scores."""
    n_rows, n_columns = values.shape
    ranks = pd.DataFrame(values).rank()
    scores = np.nan_to_num(ndtri((ranks / (ranks.count() + 1)).to_numpy()))
    scores -= scores.mean(axis=0)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    n_varying = int(scores.any(axis=0).sum())
    n_factors = min(_MOST_FACTORS, n_varying - 1, n_rows // (2 * FEWEST_SHOWN))
    if n_factors < 1:
        return np.zeros((n_columns, 0))
    weights, sizes, directions = randomized_svd(scores, n_factors, random_state=0)
    noise = (n_varying - np.square(sizes).sum()) / (n_varying - n_factors)
    loadings = directions.T * np.sqrt(np.maximum(np.square(sizes) - noise, 0))
    # A factor that a few unusual patients make up would be their portrait.
    n_patients_behind = 1 / (weights**4).sum(axis=0)
    return loadings[:, n_patients_behind >= FEWEST_SHOWN]
