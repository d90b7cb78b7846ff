"""Refits on bootstrap samples."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome, simulate
from survnets.models import CoxPH, KaplanMeier
from survnets.study import bootstrap_refits


@pytest.mark.slow
def test_the_range_of_a_proportion_is_the_binomial_one():
    y = make_outcome(np.arange(1, 401), np.ones(400, bool))
    X = pd.DataFrame({"x": np.random.default_rng(0).standard_normal(400)})
    refits = bootstrap_refits(KaplanMeier(), X, y, n_refits=400)

    lower, upper = refits.risk_range(X[:1], [100])

    margin = 1.96 * np.sqrt(0.25 * 0.75 / 400)
    assert [lower.item(), upper.item()] == pytest.approx([0.25 - margin, 0.25 + margin], abs=0.008)


def test_a_patient_is_drawn_whole_and_stays_one_group():
    seen = []

    class Spy(CoxPH):
        def _fit(self, cohort):
            seen.append(pd.DataFrame({"x": cohort.X["x0"].to_numpy(), "group": cohort.groups}))
            super()._fit(cohort)

    data = simulate(120)
    patients = np.arange(120) // 2
    bootstrap_refits(Spy(), data.X, data.y, patients, n_refits=2)

    first, second = seen
    assert len(first) == 120
    assert not first["x"].equals(second["x"])
    assert (first.groupby("x")["group"].nunique() == 1).all()
    assert (first.groupby("group")["x"].nunique() == 2).all()
    assert first.duplicated().any()


def test_many_failed_refits_are_refused():
    data = simulate(100)
    cause = data.y["event"].astype(int)
    cause[np.flatnonzero(cause)[0]] = 2
    y = make_outcome(data.y["time"], data.y["event"], cause=cause)
    with pytest.raises(SurvnetsError, match="bootstrap refits failed: Cause 2"):
        bootstrap_refits(KaplanMeier(), data.X, y, n_refits=20)
