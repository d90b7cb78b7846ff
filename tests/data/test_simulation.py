import numpy as np
import pytest
from scipy import stats

from survnets import simulate


def test_times_follow_the_true_curves():
    data = simulate(5000, censoring=0)
    assert stats.kstest(data.curves.survival_at_own(data.y["time"]), "uniform").pvalue > 0.01


def test_the_share_of_censoring_and_the_seed_are_kept():
    data = simulate(5000, censoring=0.6, random_state=4)
    assert data.y["event"].mean() == pytest.approx(0.4, abs=0.02)
    assert np.array_equal(data.y, simulate(5000, censoring=0.6, random_state=4).y)


@pytest.mark.parametrize("proportional", [True, False])
def test_hazards_are_proportional_only_on_request(proportional):
    hazards = simulate(2, proportional=proportional).curves.cumulative_hazard([2, 20])
    assert np.isclose(*hazards[0] / hazards[1]) == proportional
