"""The test that a Cox model's hazard ratios do not change with time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from survnets.curves import step_values
from survnets.errors import SurvnetsError, unknown
from survnets.outcome import Floats, Ints, Outcome, product_limit
from survnets.stats.cox_residuals import Stratum
from survnets.stats.inference import ChiSquare, clustered_variance, inverse

TimeScale = Literal["km", "rank", "identity", "log"]

GLOBAL = "GLOBAL"


@dataclass(frozen=True, eq=False)
class ProportionalHazards:
    """Score tests for adding ``x * g(time)``, as in R's ``cox.zph``.

    There is one of ``times``, of ``scaled_times`` (g) and of ``effects`` for each event, in time
    order. An effect is a coefficient plus its scaled Schoenfeld residual, so its local mean
    estimates the coefficient at that time.
    """

    tests: dict[str, ChiSquare]
    times: Floats
    scaled_times: Floats
    effects: pd.DataFrame
    coef: pd.Series

    def summary(self) -> pd.DataFrame:
        """A row for each term's test, and one, ``GLOBAL``, for all together."""
        rows = [test.row() for test in self.tests.values()]
        return pd.DataFrame(rows, pd.Index(self.tests, name="term"))


def proportional_hazards(
    strata: Sequence[Stratum],
    y: Outcome,
    coef: pd.Series,
    columns: Ints,
    terms: Mapping[str, Ints],
    time_scale: TimeScale,
    clusters: Ints | None = None,
) -> ProportionalHazards:
    """``coef`` is that of the strata's ``columns``, and ``terms`` gives positions among those.

    With ``clusters``, the score's variance is the sandwich estimate over those groups of rows.
    """
    scaled = _scaled_times(y, time_scale)
    g = np.where(y["event"], scaled - scaled[y["event"]].mean(), 0)
    residuals = np.zeros((len(y), len(columns)))
    weights = np.zeros(len(y))
    for stratum in strata:
        residuals[stratum.rows] = stratum.schoenfeld[:, columns]
        weights[stratum.rows] = stratum.weights
    by_stratum = [
        [stratum.information(g[stratum.rows] ** power) for power in range(3)] for stratum in strata
    ]
    plain, mixed, squared = np.sum(by_stratum, axis=0)[:, columns][:, :, columns]
    covariance = inverse(plain)
    score, variance = (weights * g) @ residuals, squared - mixed @ covariance @ mixed
    if clusters is not None:
        influences = np.zeros_like(residuals)
        for stratum in strata:
            of_trend = stratum.score_residuals(g[stratum.rows])[:, columns]
            of_coef = stratum.score_residuals()[:, columns]
            influences[stratum.rows] = of_trend - of_coef @ covariance @ mixed
        variance = clustered_variance(influences, clusters)
    tests = {
        name: ChiSquare.of(score[tested], variance[np.ix_(tested, tested)])
        for name, tested in {**terms, GLOBAL: np.arange(len(columns))}.items()
    }
    events = np.flatnonzero(y["event"])
    events = events[np.argsort(y["time"][events], kind="stable")]
    effects = coef.to_numpy() + weights[events].sum() * residuals[events] @ covariance
    return ProportionalHazards(
        tests, y["time"][events], scaled[events], pd.DataFrame(effects, columns=coef.index), coef
    )


def _scaled_times(y: Outcome, time_scale: TimeScale) -> Floats:
    match time_scale:
        case "km":
            return 1 - step_values(*product_limit(y), y["time"], 1.0, just_before=True)
        case "rank":
            return rankdata(y["time"])
        case "identity":
            return y["time"]
        case "log":
            if (y["time"][y["event"]] == 0).any():
                raise SurvnetsError("An event at time 0 has no logarithm. Use time_scale=km.")
            return np.log(np.where(y["event"], y["time"], 1))
    raise unknown("time scale", time_scale, get_args(TimeScale))
