"""How much each row of a curve or a rank test counts, and which rows are one patient's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survnets.data.fit_inputs import case_weights
from survnets.outcome import Bools, Floats, Ints, RiskSets
from survnets.stats.inference import group_codes


@dataclass(frozen=True, eq=False)
class Weighting:
    """Each row's weight, and how variances are to be estimated.

    Attributes:
        weights: One for each row.
        is_weighted: Whether weights were given; otherwise all are 1.
        is_robust: Whether variances are sums of squared influences.
        clusters: Labels of the rows whose influences are added before they are squared.
    """

    weights: Floats
    is_weighted: bool
    is_robust: bool
    clusters: Any

    @classmethod
    def of(cls, n_rows: int, weights: Any, clusters: Any, robust: bool | None) -> Self:
        """Check the arguments of ``kaplan_meier`` or ``logrank``."""
        if clusters is not None:
            codes, names = group_codes(clusters, n_rows, "clusters")
            clusters = np.array(names)[codes]
        if robust is None:
            robust = weights is not None or clusters is not None
        return cls(case_weights(weights, n_rows), weights is not None, robust, clusters)

    @property
    def cluster_codes(self) -> Ints:
        """Each row's cluster as a number from 0. Without clusters, each row is one."""
        if self.clusters is None:
            return np.arange(len(self.weights))
        return pd.factorize(self.clusters)[0]

    def take(self, rows: Bools | Ints) -> Self:
        """The weighting of some rows."""
        clusters = None if self.clusters is None else self.clusters[rows]
        return type(self)(self.weights[rows], self.is_weighted, self.is_robust, clusters)

    def influences(self, sets: RiskSets, jumps: Floats, hazard: Floats) -> Floats:
        """Each row's weight times the sum of ``jumps * (dN - hazard)`` over its time at risk.

        ``dN`` is 1 at the row's own event. ``jumps`` and ``hazard`` are by event time.
        """
        at_event = np.append(0, jumps)[sets.stop] * sets.event
        return self.weights * (at_event - sets.accumulate(jumps * hazard))

    def running_variance(self, sets: RiskSets, jumps: Floats, hazard: Floats) -> Floats:
        """At each event time, the sum of the clusters' squared ``influences`` up to that time.

        A cluster's influence is ``level + slope * drift``, where the drift is common to all, and
        the other two change only as its rows enter and leave. So no rows x times matrix is needed.
        """
        drift = np.append(0, np.cumsum(jumps * hazard))
        at_event = np.append(0, jumps)[sets.stop] * sets.event
        weights = self.weights
        changes = pd.DataFrame(
            {
                "cluster": np.tile(self.cluster_codes, 2),
                "step": np.append(sets.start, sets.stop),
                "level": np.append(
                    weights * drift[sets.start], weights * (at_event - drift[sets.stop])
                ),
                "slope": np.append(-weights, weights),
            }
        ).sort_values("step", kind="stable")
        after = changes.groupby("cluster")[["level", "slope"]].cumsum()
        before = after.groupby(changes["cluster"]).shift(fill_value=0)

        def total(first: str, second: str) -> Floats:
            gains = after[first] * after[second] - before[first] * before[second]
            return np.cumsum(np.bincount(changes["step"], gains, len(drift)))

        variance = (
            total("level", "level")
            + 2 * drift * total("level", "slope")
            + drift**2 * total("slope", "slope")
        )
        return np.maximum(variance[1:], 0)
