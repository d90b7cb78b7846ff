"""Rank tests between groups: of survival, and of any other number."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from survnets.alignment import require_same_index
from survnets.data.fit_inputs import as_numbers
from survnets.errors import SurvnetsError, listing
from survnets.outcome import Floats, Ints, Outcome, RiskSets, as_outcome
from survnets.stats.inference import (
    ChiSquare,
    clustered_variance,
    group_codes,
    holm,
    with_ties_restored,
)
from survnets.stats.weighting import Weighting

_LARGEST_EXACT = 49


@dataclass(frozen=True, eq=False)
class LogRank(ChiSquare):
    """A log-rank test, with its ``statistic``, ``df`` and ``p_value``.

    ``observed`` and ``expected`` events, and their ``variance``, are weighted sums by group.
    """

    groups: list[str]
    n: Ints
    observed: Floats
    expected: Floats
    variance: Floats

    def summary(self) -> pd.DataFrame:
        """A row for each group, with its size and its observed and expected events."""
        counts = {"n": self.n, "observed": self.observed, "expected": self.expected}
        return pd.DataFrame(counts, pd.Index(self.groups, name="group"))


def logrank(
    y: Any,
    groups: Any,
    *,
    rho: float = 0.0,
    strata: Any = None,
    weights: Any = None,
    clusters: Any = None,
    robust: bool | None = None,
) -> LogRank:
    """Test whether two or more groups differ in survival.

    Args:
        y: The outcome, with any delayed entry.
        groups: Each row's group. They are listed in a Categorical's order, or else sorted.
        rho: An event time weighs ``S(t-) ** rho``, with S the stratum's pooled Kaplan-Meier curve.
            0 gives the log-rank test, and 1 the Peto-Wilcoxon test, which stresses early times.
        strata: Each row's stratum. Groups are compared within each.
        weights, clusters, robust: As in ``kaplan_meier``. The robust log-rank test is the robust
            score test of a Cox model of the groups, under Breslow's rule for ties.
    """
    require_same_index(y=y, groups=groups, strata=strata, weights=weights, clusters=clusters)
    y = with_ties_restored(as_outcome(y, "The log-rank test", ("entry",)))
    codes, names, layers = compared_groups(groups, strata, len(y), "A log-rank test")
    weighting = Weighting.of(len(y), weights, clusters, robust)
    is_used = weighting.weights > 0
    members = 1.0 * (codes == np.arange(len(names))[:, None])
    parts, influences = [], np.zeros((len(y), len(names)))
    for layer in layers:
        rows = layer[is_used[layer]]
        stratum = _Stratum(y[rows], members[:, rows], weighting.take(rows), rho)
        parts.append(stratum.sums())
        if weighting.is_robust:
            influences[rows] = stratum.influences()
    observed, expected, variance = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    if weighting.is_robust:
        # Rounding must not give a degree of freedom to a group that is never compared.
        influences *= variance.diagonal() > 0
        variance = clustered_variance(influences, weighting.cluster_codes)
    test = ChiSquare.of(observed - expected, variance)
    n_rows = np.bincount(codes[is_used], minlength=len(names))
    return LogRank(test.statistic, test.df, names, n_rows, observed, expected, variance)


def compared_groups(
    groups: Any, strata: Any, n_rows: int, user: str
) -> tuple[Ints, list[str], list[Ints]]:
    """Each row's group, the groups' labels, and the rows of each stratum."""
    codes, names = group_codes(groups, n_rows)
    if len(names) < 2:
        raise SurvnetsError(f"{user} needs two groups, but all rows are {listing(names)}.")
    layers = np.zeros_like(codes) if strata is None else group_codes(strata, n_rows, "strata")[0]
    return codes, names, list(pd.Series(layers).groupby(layers).indices.values())


class _Stratum:
    """One stratum's part of a log-rank test. ``members`` (groups, rows) marks each group's rows."""

    def __init__(self, y: Outcome, members: Floats, weighting: Weighting, rho: float) -> None:
        self.sets = sets = RiskSets.of(y)
        self.members, self.weighting = members, weighting
        self.at_risk = sets.at_risk(weighting.weights)
        self.events = sets.events(weighting.weights)
        self.hazard = np.minimum(self.events / self.at_risk, 1)
        self.stress = np.cumprod(np.append(1, 1 - self.hazard))[:-1] ** rho
        # Sums of weights leave a rounding error where a group has nobody at risk.
        by_group = np.array(
            [
                sets.at_risk(member * weighting.weights) * (sets.at_risk(member) > 0)
                for member in members
            ]
        )
        self.shares = by_group / by_group.sum(axis=0)

    def sums(self) -> tuple[Floats, Floats, Floats]:
        """Each group's observed and expected events, and their hypergeometric variance."""
        weighted, shares = self.members * self.weighting.weights, self.shares
        observed = np.array([self.sets.events(member) @ self.stress for member in weighted])
        n_spared = self.at_risk - self.events
        spread = self.stress**2 * self.events * n_spared / np.maximum(self.at_risk - 1, 1)
        variance = -(shares * spread) @ shares.T
        np.fill_diagonal(variance, (shares * (1 - shares)) @ spread)
        return observed, shares @ (self.stress * self.events), variance

    def influences(self) -> Floats:
        """Each row's part of observed minus expected, as (rows, groups)."""

        def of(jumps: Floats) -> Floats:
            return self.weighting.influences(self.sets, jumps, self.hazard)

        expected = np.array([of(self.stress * share) for share in self.shares])
        return (self.members * of(self.stress) - expected).T


def pairwise_logrank(
    y: Any,
    groups: Any,
    *,
    strata: Any = None,
    weights: Any = None,
    clusters: Any = None,
    robust: bool | None = None,
) -> pd.DataFrame:
    """The log-rank test of each pair of groups, with p-values adjusted by Holm's rule.

    The arguments are those of ``logrank``.
    """
    by_row = {"strata": strata, "weights": weights, "clusters": clusters}
    require_same_index(y=y, groups=groups, **by_row)
    codes, names = group_codes(groups, len(y))
    given = {name: np.asarray(values) for name, values in by_row.items() if values is not None}
    for name, values in given.items():
        if values.shape != (len(y),):
            raise SurvnetsError(f"{name} must hold one value for each of the {len(y)} rows.")
    rows = []
    for pair in combinations(range(len(names)), 2):
        is_pair = np.isin(codes, pair)
        of_pair: dict[str, Any] = {name: values[is_pair] for name, values in given.items()}
        test = logrank(y[is_pair], codes[is_pair], robust=robust, **of_pair)
        rows.append({"group": names[pair[1]], "against": names[pair[0]], **test.row()})
    table = pd.DataFrame(rows).drop(columns="df")
    return table.assign(holm_p_value=holm(table["p_value"]))


@dataclass(frozen=True)
class Wilcoxon:
    """A rank-sum test. ``statistic`` is R's W: the pairs that the first wins, ties as half."""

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
        """The test as a table of one row."""
        return pd.DataFrame([asdict(self)])


def wilcoxon(values: Any, groups: Any) -> Wilcoxon:
    """The two-sided rank-sum test of an uncensored number between two groups.

    As in R, it is exact without ties and below 50 values a group, and otherwise normal with a
    continuity correction.

    Args:
        values: Each row's number. Missing ones are left out.
        groups: Each row's group. The first is a Categorical's first, or else the first when sorted.
    """
    require_same_index(values=values, groups=groups)
    values = as_numbers("values", values)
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
