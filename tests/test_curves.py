import numpy as np
import pytest
from scipy import stats

from survnets import SurvnetsError
from survnets.curves import (
    AveragedCurves,
    ProportionalCurves,
    StepCurves,
    TabulatedCurves,
    competing,
)
from survnets.data.simulation import WeibullCurves

STEP = StepCurves(np.array([1.0, 3, 4]), np.array([0.8, 0.5, 0.3]), n_rows=2)
LINES = TabulatedCurves(np.array([0.0, 2, 6]), np.array([[[0, 0.2, 0.8]], [[0, 0.1, 0.3]]]))


def test_steps_are_right_continuous_and_flat_after_the_last():
    assert STEP.survival([0, 1, 2.9, 3, 99])[1].tolist() == [1, 0.8, 0.8, 0.5, 0.3]
    assert STEP.median().tolist() == [3, 3]
    assert STEP.quantile(0.9).tolist() == [np.inf, np.inf]
    assert STEP.rmst(5) == pytest.approx(1 + 2 * 0.8 + 0.5 + 0.3)


def test_lines_on_paper():
    expected = np.array([[0.9, 0.5, 0.2], [0.95, 0.8, 0.7]])
    assert LINES.survival([1, 4, 9]) == pytest.approx(expected)
    assert LINES.incidence([1, 4, 9])[:, 0] == pytest.approx(1 - expected)
    assert LINES.survival_at_own([4, 1]) == pytest.approx([0.5, 0.95])
    assert LINES.median() == pytest.approx([4, np.inf])
    assert LINES.rmst(4)[0] == pytest.approx(1.8 + 1.3)


def test_proportional_curves_do_not_overflow():
    curves = ProportionalCurves(np.array([1.0]), np.log([0.5]), np.array([np.log(2), 1e4, -1e4]))
    assert curves.survival([0, 1]) == pytest.approx(np.array([[1, np.exp(-1)], [1, 0], [1, 1]]))


def test_average_with_weights_for_each_row():
    assert AveragedCurves([STEP, LINES], np.array([1, 3])).survival(4)[0] == pytest.approx(0.45)
    apart = AveragedCurves([STEP, LINES], np.eye(2))
    assert apart.survival(4)[:, 0] == pytest.approx([0.3, 0.8])
    assert apart[1].survival(4)[:, 0] == pytest.approx([0.8])
    assert apart.median() == pytest.approx([3, np.inf])


def test_smooth_curves_agree_with_scipy():
    curves, truth = WeibullCurves(np.zeros(1), np.array([1.7])), stats.weibull_min(1.7, scale=30)
    assert curves.quantile(0.2) == pytest.approx(truth.ppf(0.2))
    assert curves.rmst(1e3) == pytest.approx(truth.mean())
    assert curves.cumulative_hazard([5, 50])[0] == pytest.approx(-truth.logsf([5, 50]))


@pytest.mark.parametrize("times", [[-1], [np.nan], [[1, 2]]])
def test_bad_times_are_refused(times):
    with pytest.raises(SurvnetsError, match="Times must be"):
        STEP.survival(times)


@pytest.mark.parametrize("since", [0, 3, 40, 300])
def test_causes_keep_their_shares_however_little_survival_is_left(since):
    # Hazards of 0.9 and 0.1 a day divide any five days' fall, 1 - exp(-5), as 9 to 1.
    days = np.arange(1.0, 401)
    both = competing([ProportionalCurves(days, np.log(days * k), np.zeros(1)) for k in (0.9, 0.1)])
    for curves in (both, AveragedCurves([both, both], np.ones(2))):
        found = curves.given(since).incidence(since + 5)[0, :, 0]
        assert found == pytest.approx(np.array([0.9, 0.1]) * -np.expm1(-5))
