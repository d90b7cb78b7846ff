"""The gamma, generalized gamma and generalized F fits beside R's flexsurv, at 10,000 rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import Row, Timed, has_r, ratio_row, run_r, sized, timed
from survnets import make_outcome
from survnets.distributions import fit, given

N_ROWS = sized(10_000, tiny=500)
SHAPES = {
    "gamma": {"shape": 1.8},
    "gengamma": {"sigma": 0.8, "Q": 0.5},
    "genf": {"sigma": 0.6, "Q": 0.5, "P": 1.5},
}
R_SCRIPT = """
suppressMessages(library(flexsurv))
once <- function() cpu_seconds(fit <<- flexsurvreg(Surv(time, event) ~ {}, data = d, dist = '{}'))
seconds <- min(replicate(2, once()))
cat(seconds, fit$loglik)
"""


def simulated(family: str, n_covariates: int) -> pd.DataFrame:
    """Times from the family itself, of which about a third are censored."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((N_ROWS, n_covariates))).add_prefix("x")
    location = 3 + X.to_numpy() @ np.linspace(0.4, -0.4, n_covariates)
    placement = {"scale": np.exp(location)} if family == "gamma" else {"mu": location}
    time = given(family, **placement, **SHAPES[family]).sample(1, rng)[:, 0]
    leaves = rng.exponential(3 * np.median(time), N_ROWS)
    return X.assign(time=np.minimum(time, leaves), event=(time <= leaves) * 1)


def our_fit(family: str, table: pd.DataFrame, formula: str) -> str:
    result = fit(family, make_outcome(table["time"], table["event"]), table, formula=formula)
    result.summary()
    return f"loglik {result.loglik:.3f}"


def distributions() -> Iterator[Row]:
    """Each side starts by its own defaults, and gives standard errors."""
    with_r = has_r("flexsurv")
    for family in SHAPES:
        for n_covariates in (0, 5):
            table = simulated(family, n_covariates)
            formula = " + ".join(table.columns[:n_covariates]) or "1"
            work = f"{family}, {N_ROWS:,} rows, {n_covariates} covariates"
            ours = timed(partial(our_fit, family, table, formula), 2)
            if with_r:
                seconds, loglik = run_r(R_SCRIPT.format(formula, family), {"d": table})
                yield ratio_row(work, "R flexsurv", ours, Timed(seconds, f"loglik {loglik:.3f}"))
            else:
                yield {"work": work, "survnets, s": f"{ours.seconds:.3g}"}
