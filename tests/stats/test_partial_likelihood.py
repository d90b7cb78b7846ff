import numpy as np
import pandas as pd
import pytest

from survnets import make_outcome
from survnets.stats.partial_likelihood import PartialLikelihood, fit_cox
from tests.support import data_path, hard_input, reference

COX = reference("cox")
both_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])


def assert_matches(entry, table, y, **options):
    expected = COX[entry]["values"]
    x = pd.get_dummies(table, prefix_sep="")[list(expected["coef"])].to_numpy(float)
    fit = fit_cox(x, y, **options)
    assert fit.coef == pytest.approx(list(expected["coef"].values()), rel=1e-6)
    assert np.sqrt(fit.covariance.diagonal()) == pytest.approx(list(expected["se"].values()), 1e-6)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-6)
    assert fit.null_loglik == pytest.approx(expected["loglik_null"], abs=1e-6)


@both_ties
def test_strata_and_weights_match_r(ties):
    table = pd.read_csv(data_path("veteran.csv"))
    y, strata = make_outcome(table["time"], table["event"]), pd.factorize(table["cell_type"])[0]
    assert_matches(f"veteran_strata_{ties}", table, y, ties=ties, strata=strata)
    weights = 0.5 + table["fold"].to_numpy() / 2
    assert_matches(f"veteran_weights_{ties}", table, y, ties=ties, weights=weights)


@both_ties
def test_delayed_entry_matches_r(ties):
    table = pd.read_csv(data_path("whas500.csv")).query("time > length_of_stay")
    y = make_outcome(table["time"], table["event"], entry=table["length_of_stay"])
    assert_matches(f"whas500_delayed_entry_{ties}", table, y, ties=ties)


@pytest.mark.parametrize(("ties", "expected"), [("efron", 531.067913), ("breslow", 559.000063)])
def test_likelihood_under_heavy_ties(ties, expected):
    X, y = hard_input("heavy_ties")
    loglik = PartialLikelihood(y, ties).derivatives(X[["marker"]].to_numpy(), np.ones(1))[0]
    assert -loglik == pytest.approx(expected, abs=1e-6)


def test_a_step_that_overshoots_is_halved():
    """One extreme value sends Newton's first step far past the maximum."""
    x, y = np.append([1, 1], np.zeros(198))[:, None], make_outcome(np.arange(200), np.ones(200))
    y["time"][1] = 3.5
    coefs = np.linspace(0, 10, 2001)
    logliks = [PartialLikelihood(y).derivatives(x, coef[None])[0] for coef in coefs]
    fit = fit_cox(x, y)
    assert fit.coef[0] == pytest.approx(coefs[np.argmax(logliks)], abs=0.005)
    assert not fit.unbounded.any()
