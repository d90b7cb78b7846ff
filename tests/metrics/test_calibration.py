import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chisquare, t

from benchmarks.report import calibration_findings
from survnets import SurvnetsError, make_outcome, metrics, simulate
from survnets.curves import StepCurves, TabulatedCurves
from survnets.models import Parametric
from tests.support import data_path

MGUS = pd.read_csv(data_path("mgus2.csv"))
Y = make_outcome(MGUS["time"], MGUS["status"] > 0, cause=MGUS["status"])
RISK = expit((MGUS["age"] - 70) / 15 + 0.3 * (MGUS["sex"] == "male")).to_numpy()


def test_calibration_and_net_benefit_equal_rs():
    """For death by 120 months, with weights w from survfit's curve of censoring, events first.

    survfit(Surv(time, factor(status)) ~ 1) gives the incidence and its error, and glm(o ~ x,
    quasibinomial, weights=w) the slope, or with splines::ns(x) the curve.
    """
    found = metrics.calibration(Y, RISK, 120, cause=2)
    assert found.observed == pytest.approx(0.53181770408, rel=1e-9)
    assert found.ratio.value == pytest.approx(0.53181770408 / 0.546497024649, rel=1e-9)
    assert found.slope.value == pytest.approx(1.32591557179, rel=1e-8)
    assert found.ici == pytest.approx(0.0670364402657, rel=1e-8)
    benefit = metrics.net_benefit(Y, RISK, 120, [0.3, 0.5, 0.7], cause=2)
    assert benefit == pytest.approx([0.348154320184, 0.215143000032, 0.112851841298], rel=1e-9)

    ratio, n = metrics.calibration(Y, np.full(len(Y), 0.5), 120, cause=2).ratio, len(Y)
    error = np.log(ratio.upper / ratio.value) / t.ppf(0.975, n - 1) * np.sqrt((n - 1) / n)
    assert error * 0.53181770408 == pytest.approx(0.014059645162, rel=1e-7)


def test_net_benefit_on_paper():
    """By time 3 the weights are 1, 0, 3/2 and 3/2; a threshold of 0.2 has the odds 1/4."""
    y = make_outcome([1, 2, 3, 4], [1, 0, 1, 0])
    found = metrics.net_benefit(y, [0.9, 0.9, 0.1, 0.2], 3, [0, 0.2, 0.5])
    assert found == pytest.approx([2.5 / 4, 1 / 4 - 1.5 / 4 / 4, 1 / 4])


def test_d_calibration_on_paper():
    """Events at survival 0.95 and 0.35; censored at 0.25, which fills two and a half tenths."""
    line = TabulatedCurves(np.array([0.0, 100]), np.tile([0.0, 1], (3, 1, 1)))
    found = metrics.d_calibration(make_outcome([5, 65, 75], [1, 1, 0]), line)
    counts = [0.4, 0.4, 0.2, 1, 0, 0, 0, 0, 0, 1]
    assert 3 * found.shares == pytest.approx(counts)
    assert (found.statistic, found.p_value) == pytest.approx(tuple(chisquare(counts)))


def test_kaplan_meier_is_d_calibrated_on_its_own_rows_however_tied():
    y = make_outcome([1, 1, 1, 2, 2, 3, 3, 3], [1, 1, 0, 1, 0, 1, 1, 0])
    assert metrics.d_calibration(y, StepCurves.of(y, 8)).shares == pytest.approx([0.1] * 10)


def test_d_calibration_of_a_parametric_model_counts_the_tenths():
    data = simulate(80, 5, censoring=0)
    curves = Parametric().fit(data.X, data.y).predict_curves(data.X)
    counts = np.histogram(np.diag(curves.survival(data.y["time"].copy())), 10, (0, 1))[0]
    assert 80 * metrics.d_calibration(data.y, curves).shares == pytest.approx(counts)


def test_copies_of_a_patient_add_no_evidence():
    data, rows = simulate(200, 5), np.repeat(np.arange(200), 3)
    y, curves = data.y[rows], data.curves[rows]
    once = metrics.calibration(data.y, data.curves, 20)
    assert metrics.calibration(y, curves, 20, groups=rows).slope == pytest.approx(once.slope)
    expected = metrics.d_calibration(data.y, data.curves).p_value
    assert metrics.d_calibration(y, curves, groups=rows).p_value == pytest.approx(expected)


def test_true_curves_are_calibrated_and_distorted_ones_are_not():
    found = calibration_findings(12)
    checks = found[["slope is off", "O/E is off", "D-calibration fails"]]
    assert checks.filter(like="true", axis=0).to_numpy().mean() < 0.1
    assert found["mean slope"].filter(like="true").tolist() == pytest.approx([1, 1], abs=0.1)
    assert checks.loc["hazard x 1.5", ["O/E is off", "D-calibration fails"]].min() > 0.9
    assert checks.loc["log hazard x 1.6", ["slope is off", "D-calibration fails"]].min() > 0.9


def test_what_cannot_be_told_is_nan_and_a_mistake_is_named():
    flat = metrics.calibration(Y, np.full(len(Y), 0.4), 120, cause=2)
    assert np.isnan([flat.slope.value, flat.ici]).all()
    assert flat.curve.empty
    with pytest.raises(SurvnetsError, match="probabilities between 0 and 1"):
        metrics.calibration(Y, MGUS["age"], 120, cause=2)
    with pytest.raises(SurvnetsError, match="name the cause"):
        metrics.calibration(Y, RISK, 120)
    with pytest.raises(SurvnetsError, match="below 1"):
        metrics.net_benefit(Y, RISK, 120, [20], cause=2)
