"""Updating a fitted model's baseline and slope on other patients."""

import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survnets import SurvnetsError, SurvnetsWarning, load_model, make_outcome, simulate, study
from survnets.data.simulation import WeibullCurves
from survnets.models import Blend, CoxPH, FineGray, KaplanMeier, Recalibrated


def hospital(n_rows, seed, slope=1.0, shift=0.0, shape=1.3, whole_tens=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_rows, 2)), columns=["a", "b"])
    truth = WeibullCurves(
        shift + slope * (X["a"] - 0.5 * X["b"]).to_numpy(), np.full(n_rows, shape)
    )
    time, leaves = truth.sample(rng), rng.uniform(10, 80, n_rows)
    if whole_tens:
        time, leaves = 10 * np.ceil(time / 10), 10 * np.ceil(leaves / 10)
    return X, make_outcome(np.minimum(time, leaves), time <= leaves), truth


@pytest.fixture(scope="module")
def cox():
    return CoxPH().fit(*hospital(3000, seed=0)[:2])


def test_the_slope_is_that_of_a_cox_model_on_the_linear_predictor(cox):
    X, y, _ = hospital(2000, seed=1, slope=0.6, shift=0.7)
    peer = CoxPHSurvivalAnalysis().fit(cox.predict(X)[:, None], y)
    assert Recalibrated(cox).fit(X, y).slopes_ == pytest.approx(peer.coef_, abs=0.01)


@pytest.mark.parametrize("changes", [{"shift": 0.7}, {"slope": 0.5}, {"shape": 0.9}])
@pytest.mark.parametrize("whole_tens", [False, True])
def test_the_updated_curves_are_near_the_truth(changes, whole_tens):
    saved = CoxPH().fit(*hospital(3000, seed=0, whole_tens=whole_tens)[:2])
    X, y, truth = hospital(4000, seed=2, whole_tens=whole_tens, **changes)
    updated = Recalibrated(saved).fit(X, y)

    def error(model):
        return np.abs(model.predict_curves(X).survival([10, 40]) - truth.survival([10, 40])).mean()

    assert error(updated) < 0.02 < error(saved) / 2


def test_competing_causes_and_late_entry_are_updated():
    first = simulate(3000, nonlinear=False, proportional=True, n_causes=2)
    saved = CoxPH().fit(first.X, first.y)
    here = simulate(
        6000, nonlinear=False, proportional=True, n_causes=2, late_entry=0.5, random_state=1
    )
    twice_as_fast = here.y.copy()
    twice_as_fast["time"] /= 2
    twice_as_fast["entry"] /= 2

    updated = Recalibrated(saved).fit(here.X, twice_as_fast)

    truth = here.curves.incidence([10, 30])
    assert np.abs(updated.predict_curves(here.X).incidence([5, 15]) - truth).mean() < 0.02
    assert np.abs(saved.predict_curves(here.X).incidence([5, 15]) - truth).mean() > 0.06


def test_the_fitted_model_is_left_alone_and_saved_within(cox, tmp_path):
    X, y, _ = hospital(500, seed=3, shift=1)
    before = cox.predict_curves(X).survival([20])
    updated = Recalibrated(cox).fit(X, y)
    updated.save(tmp_path / "m")

    np.testing.assert_array_equal(cox.predict_curves(X).survival([20]), before)
    np.testing.assert_array_equal(load_model(tmp_path / "m").predict(X), updated.predict(X))


def test_a_model_without_features_gets_only_a_baseline():
    saved = KaplanMeier().fit(*hospital(500, seed=0)[:2])
    X, y, truth = hospital(3000, seed=4, shift=1)
    updated = Recalibrated(saved).fit(X, y)
    assert updated.slopes_ == [1]
    survival = updated.predict_curves(X).survival([20]).mean()
    assert survival == pytest.approx(truth.survival([20]).mean(), abs=0.03)


def test_too_few_events_and_a_model_of_one_cause_are_refused(cox):
    with pytest.raises(SurvnetsError, match="needs 10 events"):
        Recalibrated(cox).fit(*hospital(9, seed=5)[:2])
    data = simulate(300, n_causes=2)
    with pytest.raises(SurvnetsError, match="one among several causes"):
        Recalibrated(FineGray(cause=1).fit(data.X, data.y)).fit(data.X, data.y)
    with pytest.raises(SurvnetsError, match="Call fit"):
        Recalibrated(CoxPH()).fit(data.X, data.y)


def test_a_model_of_coarse_times_is_updated_on_exact_ones():
    saved = CoxPH().fit(*hospital(3000, seed=0, whole_tens=True)[:2])
    X, y, truth = hospital(4000, seed=2, shift=0.7)
    peer = CoxPHSurvivalAnalysis().fit(saved.predict(X)[:, None], y)
    updated = Recalibrated(saved).fit(X, y)
    # The peer's baseline is free between the old steps, and so its slope is not quite ours.
    assert updated.slopes_ == pytest.approx(peer.coef_, abs=0.02)
    errors = updated.predict_curves(X).survival([5, 15, 40]) - truth.survival([5, 15, 40])
    assert np.abs(errors).mean() < 0.02


def test_the_new_rows_are_read_and_checked_as_for_a_prediction(cox):
    X, y, _ = hospital(300, seed=6)
    slopes = Recalibrated(cox).fit(X, y).slopes_
    for table in (X.to_numpy(), X.rename(columns=str.upper)):
        assert Recalibrated(cox).fit(table, y).slopes_ == slopes
    shifted = X.assign(b=X["b"] + 30)
    with pytest.raises(SurvnetsError, match="same unit"):
        Recalibrated(cox).fit(shifted, y)
    assert Recalibrated(cox).fit(shifted, y, keep=["b"]).slopes_[0] > 0
    with pytest.raises(SurvnetsError, match="Leave columns out"):
        Recalibrated(cox, columns=["a"]).fit(X, y)


def with_wards(X):
    return X.assign(ward=np.resize(["long", "long", "short"], len(X)))


def fitted_with_a_short_stratum(model):
    """Training follows the ward "short" to 15 only."""
    X, y, _ = hospital(3000, seed=0)
    X = with_wards(X)
    end = np.where(X["ward"] == "short", 15, np.inf)
    return model.fit(X, make_outcome(np.minimum(y["time"], end), y["event"] & (y["time"] <= end)))


@pytest.mark.parametrize("slope", [1, 0.6])
def test_a_short_stratum_does_not_harm_the_update(slope):
    model = fitted_with_a_short_stratum(CoxPH(formula="a + b + strata(ward)"))
    X, y, truth = hospital(3000, seed=1, slope=slope)
    X = with_wards(X)

    local = Recalibrated(model).fit(X, y)

    assert local.slopes_ == pytest.approx([slope], abs=0.06)
    for ward, time in {"long": 40, "short": 14}.items():
        errors = local.predict_curves(X).survival([time]) - truth.survival([time])
        assert np.abs(errors[X["ward"] == ward]).mean() < 0.03


@pytest.mark.parametrize("is_blended", [False, True])
def test_a_stratum_is_not_scored_beyond_its_own_follow_up(is_blended):
    model = CoxPH(formula="a + b + strata(ward)")
    models = {"cox": fitted_with_a_short_stratum(Blend({"cox": model}) if is_blended else model)}
    X, y, _ = hospital(300, seed=1)
    X = with_wards(X)

    with pytest.warns(SurvnetsWarning, match="followed only to 15"):
        grid = study.evaluate(models, X, y).grid
    assert max(grid.horizon, *grid.quoted) == 15
    with pytest.raises(SurvnetsError, match="followed only to 15"):
        study.evaluate(models, X, y, times=[10, 40])
    is_long = (X["ward"] == "long").to_numpy()
    assert study.evaluate(models, X[is_long], y[is_long], times=[40]).grid.quoted == (40,)
