"""Many tied events, of one cause or of several."""

import numpy as np
import pytest

from survnets import make_outcome
from survnets.models import CoxPH, DeepSurv, ProportionalOdds
from survnets.stats.baseline import pooled_baseline


def test_the_pooled_baseline_on_paper():
    """Risks 1 and 3 fall at time 1, from 10 at risk; then risk 2 falls, from 6."""
    y = make_outcome([1, 1, 2, 3], [1, 1, 1, 0], cause=[1, 2, 2, 0])
    log_risk, tied = np.log([1, 3, 2, 4]), 1 / 10 + 1 / 8
    for cause, times, hazard in [(1, [1], [tied / 2]), (2, [1, 2], [tied / 2, tied / 2 + 1 / 6])]:
        found = pooled_baseline(y, log_risk, cause)
        assert found[0].tolist() == times
        assert np.exp(found[1]) == pytest.approx(hazard)


@pytest.mark.parametrize("model", [CoxPH(), DeepSurv(max_epochs=3), ProportionalOdds()])
@pytest.mark.parametrize("shares", [[1.0], [0.6, 0.4]])
def test_each_year_takes_half_of_those_left(model, shares):
    rng = np.random.default_rng(0)
    years, x = rng.geometric(0.5, 8000), rng.normal(size=(8000, 2))
    cause = (1 + rng.choice(len(shares), 8000, p=shares)) * (years <= 3)
    y = make_outcome(np.minimum(years, 3), cause > 0, cause=cause if len(shares) > 1 else None)
    found = model.fit(x, y).predict_curves(x).incidence([0.5, 1, 2.5]).mean(axis=0)
    assert found == pytest.approx(np.outer(shares, [0, 0.5, 0.75]), abs=0.02)
