"""scikit-survival's estimators, as they are, against their own predictions."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.datasets import load_veterans_lung_cancer
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.preprocessing import OneHotEncoder
from sksurv.svm import FastKernelSurvivalSVM, FastSurvivalSVM

from survnets import SurvnetsError, compare, make_outcome, metrics, simulate, train
from survnets.models import CoxPH, SksurvEstimator

DATA = simulate(1500, 5, nonlinear=False)
X, Y, NEW_X = DATA.X[:300], DATA.y[:300], DATA.X[300:]


def test_curves_are_the_estimators_own_and_a_pipeline_gets_the_raw_table():
    X, y = load_veterans_lung_cancer()
    pipeline = make_pipeline(OneHotEncoder(), CoxPHSurvivalAnalysis())
    curves = pipeline.fit(X, y).predict_survival_function(X)
    expected = np.array([curve([30, 200]) for curve in curves])
    for estimator in (pipeline, CoxPHSurvivalAnalysis()):
        found = SksurvEstimator(estimator).fit(X, y).predict_curves(X[X.columns[::-1]])
        np.testing.assert_allclose(found.survival([30, 200]), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "direction"),
    [
        (FastSurvivalSVM(), 1),
        (FastSurvivalSVM(rank_ratio=0, fit_intercept=True), -1),
        (CoxnetSurvivalAnalysis(), 1),
        (IPCRidge(), -1),
        (GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=20, random_state=0), -1),
    ],
)
def test_a_score_keeps_its_order_and_gets_its_direction(estimator, direction):
    pipeline = make_pipeline(StandardScaler(), estimator)
    y = make_outcome(Y["time"] + 1, Y["event"])  # its boosting of log times takes none below 1
    risk = SksurvEstimator(pipeline).fit(X, y).predict(NEW_X)
    score = pipeline.fit(X, y).predict(NEW_X)
    assert spearmanr(risk, score).statistic == pytest.approx(direction)


@pytest.mark.slow
def test_an_overfitted_score_is_calibrated_on_new_rows():
    """A true calibration slope is 1. One sample's is noisy, so this takes the mean of five."""
    slopes = []
    for seed in range(5):
        data = simulate(1500, 5, nonlinear=False, random_state=seed)
        svm = FastKernelSurvivalSVM(kernel="rbf", gamma=1, max_iter=200)
        model = SksurvEstimator(svm).fit(data.X[:300], data.y[:300])
        assert metrics.harrell_c(data.y[:300], model.predict(data.X[:300])) > 0.9
        hazard = model.predict_curves(data.X[300:]).cumulative_hazard(np.median(data.y["time"]))
        slopes.append(CoxPHSurvivalAnalysis().fit(np.log(hazard), data.y[300:]).coef_[0])
    assert 0.7 < np.mean(slopes) < 1.4


def test_compare_and_train_take_them_and_leave_them_unfitted(tmp_path):
    two_columns = make_column_transformer((StandardScaler(), ["x0", "x1"]))
    models = {
        "theirs": CoxPHSurvivalAnalysis(),
        "ours": CoxPH(ties="breslow"),
        "svm": make_pipeline(two_columns, FastSurvivalSVM()),
    }
    summary = compare(models, X, Y, cv=2).summary()
    assert summary.loc["theirs", "ibs"] == pytest.approx(summary.loc["ours", "ibs"])
    assert not hasattr(models["theirs"], "coef_")
    frame = X.assign(time=Y["time"], event=Y["event"])
    options = {"cv": 2, "tracking": False, "report": False, "n_jobs": 1}
    run = train(models, {"frame": frame}, output=tmp_path / "run", **options)
    assert list(run.summary().index) == list(models)
    assert run.model_names() == ["ours"]


@pytest.mark.parametrize("other", [Ridge(), CoxPHSurvivalAnalysis, make_pipeline(OneHotEncoder())])
def test_anything_else_is_refused(other):
    with pytest.raises(SurvnetsError, match="no model of survnets"):
        compare({"other": other}, X, Y)
