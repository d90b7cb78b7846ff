"""Cox and concordance beside lifelines, R and scikit-survival."""

from collections.abc import Iterator

import numpy as np
from lifelines import CoxPHFitter
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw

from benchmarks.common import Row, Timed, has_r, ratio_row, run_r, sized, timed
from survnets import simulate, stats
from survnets.metrics import harrell_c, uno_c

N_COX_ROWS, N_SCORED_ROWS = sized(100_000, tiny=500), sized(20_000, tiny=500)
R_SCRIPT = """
library(survival)
seconds <- min(replicate(3, cpu_seconds(fit <<- coxph(Surv(time, event) ~ ., d))))
cat(seconds, fit$loglik[2])
"""


def cox() -> Iterator[Row]:
    data, work = simulate(N_COX_ROWS, 30), f"Cox with standard errors, {N_COX_ROWS:,} x 30"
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


def concordance() -> Iterator[Row]:
    data = simulate(N_SCORED_ROWS)
    y, risk, horizon = data.y, data.curves.risk([20]), np.percentile(data.y["time"], 90)
    yield ratio_row(
        f"Harrell's C, {N_SCORED_ROWS:,} rows",
        "scikit-survival",
        timed(lambda: f"{harrell_c(y, risk):.6f}", 3),
        timed(lambda: f"{concordance_index_censored(y['event'], y['time'], risk)[0]:.6f}", 3),
    )
    yield ratio_row(
        f"Uno's C, {N_SCORED_ROWS:,} rows",
        "scikit-survival",
        timed(lambda: f"{uno_c(y, risk, horizon):.6f}", 3),
        timed(lambda: f"{concordance_index_ipcw(y, y, risk, horizon)[0]:.6f}", 3),
    )
