import numpy as np
import pandas as pd
import pytest

from survnets import make_outcome, simulate
from survnets.models import ProportionalOdds
from survnets.models.odds import fit_odds
from tests.support import data_path, reference

DATA, TIMES = simulate(200, 5), np.array([5.0, 15, 30])


def survival(X, y):
    return ProportionalOdds().fit(X, y).predict_curves(X).survival(TIMES)


def test_without_a_penalty_the_fit_is_that_of_survreg():
    table = pd.read_csv(data_path("veteran.csv"))
    expected = dict(reference("aft")["veteran_loglogistic"]["values"]["coef"])
    scale, intercept = np.exp(expected.pop("Log(scale)")), expected.pop("(Intercept)")
    x = pd.get_dummies(table, prefix_sep="")[list(expected)].to_numpy(float)
    log_time = np.log(table["time"].to_numpy()) - intercept - x.mean(0) @ list(expected.values())
    coef = fit_odds(x - x.mean(0), log_time, 0 * log_time, table["event"].to_numpy() == 1, alpha=0)
    assert coef == pytest.approx(
        np.array([0, 1, *-np.array([*expected.values()])]) / scale, abs=1e-4
    )


@pytest.mark.parametrize("step", [1e-6, 5], ids=["exact", "visits"])
def test_curves_recover_a_log_logistic_truth(step):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": rng.choice(["no", "yes"], 20_000)})
    scale = np.where(X["treated"] == "yes", 20, 10)
    time, leaves = scale * np.exp(rng.logistic(size=len(X)) / 2), rng.uniform(0, 60, len(X))
    time = np.ceil(time / step) * step
    found = survival(X, make_outcome(np.minimum(time, leaves), time <= leaves))
    assert found == pytest.approx(1 / (1 + (TIMES / scale[:, None]) ** 2), abs=0.01)


def test_skew_makes_next_to_no_difference():
    assert abs(survival(np.exp(DATA.X), DATA.y) - survival(DATA.X, DATA.y)).mean() < 0.01


@pytest.mark.parametrize("n_events", [0, 10])
def test_no_events_or_all_at_one_time_give_a_finite_fit(n_events):
    x, zeros = DATA.X.to_numpy()[:10], np.zeros(10)
    assert np.isfinite(fit_odds(x, zeros, zeros, np.arange(10) < n_events, 3)).all()
