"""Cox and concordance beside lifelines, R and scikit-survival."""

from collections.abc import Iterator

import numpy as np
from lifelines import CoxPHFitter
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw

from benchmarks.common import Timed, has_r, ratio_row, run_r, timed
from survnets import simulate, stats
from survnets.metrics import harrell_c, uno_c

R_SCRIPT = """
library(survival)
seconds <- min(replicate(3, system.time(fit <<- coxph(Surv(time, event) ~ ., d))[["elapsed"]]))
cat(seconds, fit$loglik[2])
"""


def cox() -> Iterator[dict[str, str]]:
    data, work = simulate(100_000, 30), "Cox with standard errors, 100,000 x 30"
    table = data.X.assign(time=data.y["time"], event=data.y["event"] * 1)

    def our_fit() -> str:
        fit = stats.cox(data.X, data.y)
        fit.summary()
        return f"loglik {fit.loglik:.2f}"

    def their_fit() -> str:
        return f"loglik {CoxPHFitter().fit(table, 'time', 'event').log_likelihood_:.2f}"

    ours = timed(our_fit, 3)
    yield ratio_row(work, "lifelines", ours, timed(their_fit))
    if has_r("survival"):
        seconds, loglik = run_r(R_SCRIPT, {"d": table})
        yield ratio_row(work, "R coxph", ours, Timed(seconds, f"loglik {loglik:.2f}"))


def concordance() -> Iterator[dict[str, str]]:
    data = simulate(20_000)
    y, risk, horizon = data.y, data.curves.risk([20]), np.percentile(data.y["time"], 90)
    yield ratio_row(
        "Harrell's C, 20,000 rows",
        "scikit-survival",
        timed(lambda: f"{harrell_c(y, risk):.6f}", 3),
        timed(lambda: f"{concordance_index_censored(y['event'], y['time'], risk)[0]:.6f}", 3),
    )
    yield ratio_row(
        "Uno's C, 20,000 rows",
        "scikit-survival",
        timed(lambda: f"{uno_c(y, risk, horizon):.6f}", 3),
        timed(lambda: f"{concordance_index_ipcw(y, y, risk, horizon)[0]:.6f}", 3),
    )
