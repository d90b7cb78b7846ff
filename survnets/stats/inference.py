"""Intervals, chi-square tests and checks of input that several analyses share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from survnets.errors import SurvnetsError, listing
from survnets.io.columns import distinct_labels, labels
from survnets.normal import normal_quantile, two_sided_p
from survnets.outcome import Floats, Ints, Outcome, has

_SAME_TIME = 1e-10


def ratio_columns(name: str, log_ratio: Floats, se: Floats, confidence: float) -> dict[str, Floats]:
    """A ratio under ``name``, and its Wald interval and p-value, from the log scale."""
    margin = normal_quantile(confidence) * se
    with np.errstate(over="ignore"):
        return {
            name: np.exp(log_ratio),
            "lower": np.exp(log_ratio - margin),
            "upper": np.exp(log_ratio + margin),
            "p_value": two_sided_p(log_ratio / se),
        }


@dataclass(frozen=True)
class ChiSquare:
    """A chi-square test, with ``df`` degrees of freedom."""

    statistic: float
    df: int

    @staticmethod
    def of(score: Floats, variance: Floats) -> "ChiSquare":
        """The quadratic form, with a degree of freedom for each direction that varies."""
        spread = np.sqrt(np.maximum(variance.diagonal(), 0))
        varies = spread > 0
        if not varies.any() or not np.isfinite(variance).all():
            return ChiSquare(np.nan, 0)
        correlation = variance[np.ix_(varies, varies)] / np.outer(spread[varies], spread[varies])
        precision, rank = linalg.pinvh(correlation, rtol=1e-11, return_rank=True)
        z = score[varies] / spread[varies]
        return ChiSquare(float(z @ precision @ z), int(rank))

    @property
    def p_value(self) -> float:
        """The upper tail; NaN without a degree of freedom."""
        return float(special.chdtrc(self.df, max(self.statistic, 0))) if self.df else np.nan

    def row(self) -> dict[str, float]:
        """The test as a row of a table."""
        return {"chi_square": self.statistic, "df": self.df, "p_value": self.p_value}


def inverse(information: Floats) -> Floats:
    """The pseudo-inverse of an information matrix, whatever the units of its columns."""
    spread = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
    return linalg.pinvh(information / spread) / spread


def clustered_variance(influences: Floats, clusters: Ints) -> Floats:
    """The covariance of the sum of the rows' ``influences`` (rows, columns), by their clusters."""
    by_cluster = np.zeros((clusters.max() + 1, influences.shape[1]))
    np.add.at(by_cluster, clusters, influences)
    return by_cluster.T @ by_cluster


def with_ties_restored(y: Outcome) -> Outcome:
    """Times that differ by rounding error alone, as sums of an age and days do, made equal."""
    parts = [name for name in ("time", "entry") if has(y, name)]
    times = np.unique([y[name] for name in parts])
    distinct = times[np.diff(times, prepend=-1) > _SAME_TIME * times]
    y = y.copy()
    for name in parts:
        y[name] = distinct[np.searchsorted(distinct, y[name], side="right") - 1]
    if "entry" in parts:
        y["entry"] = np.minimum(y["entry"], np.nextafter(y["time"], 0))
    return y


def group_codes(groups: Any, n_rows: int, name: str = "groups") -> tuple[Ints, list[str]]:
    """Each row's position among the labels, and those: sorted, or as a Categorical declares."""
    if np.ndim(groups) != 1 or len(groups) != n_rows:
        raise SurvnetsError(f"{name} must hold one label for each of the {n_rows} rows.")
    column = pd.Series(groups)
    text = labels(column)
    if text.isna().any():
        rows = listing(np.flatnonzero(text.isna()) + 1)
        raise SurvnetsError(f"{name} is missing in row {rows}. Fill it in, or remove those rows.")
    levels = distinct_labels(column)
    return pd.Index(levels).get_indexer(text), levels


def holm(p_values: Sequence[float]) -> Floats:
    """p-values adjusted for their number, by Holm's step-down rule."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    adjusted = np.full(len(values), np.nan)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
