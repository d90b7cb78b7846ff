"""What a careful user would fit: an elastic net and XGBoost, tuned inside the training rows.

Each is a ``protocol.Method``. Neither uses survnets to prepare its features or to make its curves.
"""

import numpy as np
import pandas as pd
import xgboost
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxnetSurvivalAnalysis

from benchmarks.protocol import N_FOLDS, stratified_folds
from survnets.outcome import Bools, Floats, Outcome

L1_RATIOS, N_PENALTIES, TOLERANCE = (0.05, 0.9), 25, 1e-5
MAX_ROUNDS, PATIENCE = 1500, 40


def elastic_net(X: pd.DataFrame, y: Outcome, new: pd.DataFrame, grid: Floats) -> Floats:
    """Fit Cox's model at the mix and penalty with the best cross-validated partial likelihood."""
    x, new_x = _one_hot(X, new)
    preparation = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), VarianceThreshold(), StandardScaler()
    )
    x, new_x = preparation.fit_transform(x), preparation.transform(new_x)
    paths, likelihoods = zip(*(_scored_path(x, y, ratio) for ratio in L1_RATIOS), strict=True)
    coefficients = np.hstack(paths)[:, np.concatenate(likelihoods).argmax()]
    return breslow_survival(y, x @ coefficients, new_x @ coefficients, grid)


def boosted_trees(X: pd.DataFrame, y: Outcome, new: pd.DataFrame, grid: Floats) -> Floats:
    """Average the curves of five XGBoost Cox models, each stopped on an inner fold."""
    x, new_x = _one_hot(X, new)
    settings = {
        "objective": "survival:cox",
        "eta": 0.04,
        "max_depth": 4 if len(x) >= 2000 else 2,
        "min_child_weight": 5,
        "subsample": 0.6,
        "colsample_bytree": min(0.6, 300 / x.shape[1]),
        "max_bin": 64,
        "nthread": 1,
    }
    signed_time = np.where(y["event"], y["time"], -y["time"])  # XGBoost's code for censoring
    curves = []
    for held_out in _inner_folds(y):
        training = xgboost.DMatrix(x[~held_out], signed_time[~held_out])
        validation = xgboost.DMatrix(x[held_out], signed_time[held_out])
        booster = xgboost.train(
            settings,
            training,
            MAX_ROUNDS,
            evals=[(validation, "validation")],
            callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)],
            verbose_eval=False,
        )
        log_risk = booster.predict(training, output_margin=True)
        new_log_risk = booster.predict(xgboost.DMatrix(new_x), output_margin=True)
        curves.append(breslow_survival(y[~held_out], log_risk, new_log_risk, grid))
    return np.mean(curves, axis=0)


def breslow_survival(y: Outcome, log_risk: Floats, new_log_risk: Floats, grid: Floats) -> Floats:
    """Give new rows' survival as (row, time), by the baseline of the training rows."""
    jumps = np.exp(-_log_risk_set_sums(y, log_risk.astype(float)))
    baseline = (y["time"][y["event"]] <= grid[:, None]) @ jumps
    return np.exp(-np.outer(np.exp(new_log_risk.astype(float)), baseline))


def _one_hot(X: pd.DataFrame, new: pd.DataFrame) -> tuple[Floats, Floats]:
    """Gaps in numbers stay. A level that only new rows have is a constant in training."""
    values = pd.get_dummies(pd.concat([X, new])).to_numpy(float)
    return values[: len(X)], values[len(X) :]


def _inner_folds(y: Outcome) -> Bools:
    """The held-out rows, as (fold, row)."""
    return stratified_folds(y["event"], seed=1) == np.arange(N_FOLDS)[:, None]


def _scored_path(x: Floats, y: Outcome, l1_ratio: float) -> tuple[Floats, Floats]:
    """The coefficients as (feature, penalty), and each penalty's cross-validated likelihood.

    A fold's part is that of Verweij and van Houwelingen: all rows' less the training rows'.
    """
    is_wide = x.shape[1] > len(x) / 4
    path = CoxnetSurvivalAnalysis(
        l1_ratio=l1_ratio,
        n_alphas=N_PENALTIES,
        alpha_min_ratio=0.1 if is_wide else 0.002,
        tol=TOLERANCE,
    ).fit(x, y)
    inner = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=path.alphas_, tol=TOLERANCE)
    likelihood = np.zeros(len(path.alphas_))
    for training in ~_inner_folds(y):
        coefficients = inner.fit(x[training], y[training]).coef_
        # The solver ends a path early once the fit stops changing; its last point then stands in.
        reached = np.minimum(np.arange(len(likelihood)), coefficients.shape[1] - 1)
        log_risk = x @ coefficients[:, reached]
        likelihood += _partial_likelihood(y, log_risk)
        likelihood -= _partial_likelihood(y[training], log_risk[training])
    return path.coef_, likelihood


def _partial_likelihood(y: Outcome, log_risk: Floats) -> Floats:
    """Its logarithm, with Breslow's ties, for each column of ``log_risk``."""
    return (log_risk[y["event"]] - _log_risk_set_sums(y, log_risk)).sum(axis=0)


def _log_risk_set_sums(y: Outcome, log_risk: Floats) -> Floats:
    """For each row with the event, the log of the summed risks of the rows at risk then."""
    order = np.argsort(y["time"])
    from_here_on = np.logaddexp.accumulate(log_risk[order[::-1]], axis=0)[::-1]
    return from_here_on[np.searchsorted(y["time"][order], y["time"][y["event"]])]
