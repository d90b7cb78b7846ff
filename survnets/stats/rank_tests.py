"""Rank tests between groups: of survival, and of any other number."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from survnets.errors import SurvnetsError, listing
from survnets.io.columns import numbers
from survnets.outcome import Floats, Ints, Outcome, RiskSets, as_outcome
from survnets.stats.inference import ChiSquare, group_codes, holm, with_ties_restored

_LARGEST_EXACT = 49


@dataclass(frozen=True, eq=False)
class LogRank(ChiSquare):
    """``observed`` and ``expected`` events, and their ``variance``, are weighted sums by group."""

    groups: list[str]
    n: Ints
    observed: Floats
    expected: Floats
    variance: Floats

    def summary(self) -> pd.DataFrame:
        counts = {"n": self.n, "observed": self.observed, "expected": self.expected}
        return pd.DataFrame(counts, pd.Index(self.groups, name="group"))


def logrank(y: Any, groups: Any, *, rho: float = 0.0, strata: Any = None) -> LogRank:
    """Test whether two or more groups differ in survival.

    Args:
        y: The outcome, with any delayed entry.
        groups: Each row's group. They are listed in a Categorical's order, or else sorted.
        rho: An event time weighs ``S(t-) ** rho``, with S the stratum's pooled Kaplan-Meier curve.
            0 gives the log-rank test, and 1 the Peto-Wilcoxon test, which stresses early times.
        strata: Each row's stratum. Groups are compared within each.
    """
    y = with_ties_restored(as_outcome(y, "The log-rank test", ("entry",)))
    codes, names, layers = compared_groups(groups, strata, len(y), "A log-rank test")
    parts = [_stratum_sums(y[rows], codes[rows], len(names), rho) for rows in layers]
    observed, expected, variance = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    test = ChiSquare.of(observed - expected, variance)
    return LogRank(test.statistic, test.df, names, np.bincount(codes), observed, expected, variance)


def compared_groups(
    groups: Any, strata: Any, n_rows: int, user: str
) -> tuple[Ints, list[str], list[Ints]]:
    """Each row's group, the groups' labels, and the rows of each stratum."""
    codes, names = group_codes(groups, n_rows)
    if len(names) < 2:
        raise SurvnetsError(f"{user} needs two groups, but all rows are {listing(names)}.")
    layers = 0 * codes if strata is None else group_codes(strata, n_rows, "strata")[0]
    return codes, names, list(pd.Series(layers).groupby(layers).indices.values())


def _stratum_sums(y: Outcome, codes: Ints, n_groups: int, rho: float) -> tuple[Floats, ...]:
    sets = RiskSets.of(y)
    at_risk, events = sets.at_risk(), sets.events()
    weight = np.cumprod(np.append(1, 1 - events / at_risk))[:-1] ** rho
    members = [(codes == group).astype(float) for group in range(n_groups)]
    observed = np.array([sets.events(member) @ weight for member in members])
    shares = np.array([sets.at_risk(member) / at_risk for member in members])
    spread = weight**2 * events * (at_risk - events) / np.maximum(at_risk - 1, 1)
    variance = -(shares * spread) @ shares.T
    np.fill_diagonal(variance, (shares * (1 - shares)) @ spread)
    return observed, shares @ (weight * events), variance


def pairwise_logrank(y: Any, groups: Any, *, strata: Any = None) -> pd.DataFrame:
    """The log-rank test of each pair of groups, with p-values adjusted by Holm's rule.

    The arguments are those of ``logrank``.
    """
    codes, names = group_codes(groups, len(y))
    rows = []
    for pair in combinations(range(len(names)), 2):
        is_pair = np.isin(codes, pair)
        layers = None if strata is None else np.asarray(strata)[is_pair]
        test = logrank(y[is_pair], codes[is_pair], strata=layers)
        rows.append({"group": names[pair[1]], "against": names[pair[0]], **test.row()})
    table = pd.DataFrame(rows).drop(columns="df")
    return table.assign(holm_p_value=holm(table["p_value"]))


@dataclass(frozen=True)
class Wilcoxon:
    """``statistic`` is R's W: the pairs in which the first group is larger, ties as half."""

    first: str
    second: str
    n_first: int
    n_second: int
    n_missing: int
    median_first: float
    median_second: float
    statistic: float
    p_value: float

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(self)])


def wilcoxon(values: Any, groups: Any) -> Wilcoxon:
    """The two-sided rank-sum test of an uncensored number between two groups.

    As in R, it is exact without ties and below 50 values a group, and otherwise normal with a
    continuity correction.

    Args:
        values: Each row's number. Missing ones are left out.
        groups: Each row's group. The first is a Categorical's first, or else the first when sorted.
    """
    values = numbers(pd.Series(values))
    codes, names = group_codes(groups, len(values))
    if len(names) != 2:
        raise SurvnetsError(f"A Wilcoxon test needs two groups, but there are: {listing(names)}.")
    is_known = ~np.isnan(values)
    first, second = (values[is_known & (codes == group)] for group in range(2))
    for name, sample in zip(names, (first, second), strict=True):
        if not len(sample):
            raise SurvnetsError(f"Group {name} has no value to compare. Leave that column out.")
    has_ties = len(np.unique(values[is_known])) < is_known.sum()
    is_exact = not has_ties and max(len(first), len(second)) <= _LARGEST_EXACT
    test = mannwhitneyu(first, second, method="exact" if is_exact else "asymptotic")
    return Wilcoxon(
        first=names[0],
        second=names[1],
        n_first=len(first),
        n_second=len(second),
        n_missing=int((~is_known).sum()),
        median_first=float(np.median(first)),
        median_second=float(np.median(second)),
        statistic=float(test.statistic),
        p_value=float(test.pvalue),
    )
