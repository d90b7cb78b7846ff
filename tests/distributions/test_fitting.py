import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, read_table
from survnets.distributions import (
    Cure,
    Mixture,
    NoMaximumError,
    Shifted,
    fit,
    given,
    likelihood_ratio,
    rank,
)
from survnets.distributions.em import expectation_maximisation
from survnets.distributions.likelihood import likelihood_of
from survnets.distributions.observations import Observations
from survnets.distributions.search import starts
from tests.support import data_path, hard_input

X, Y = hard_input("plain")
TWO_GAMMAS = {"scale_1": 0.2, "shape_1": 10, "scale_2": 2, "shape_2": 6, "weight_1": 0.3}


def drawn(distribution, n_rows, follow_up=np.inf, **values):
    time = given(distribution, **values).sample(n_rows)[0]
    return make_outcome(np.minimum(time, follow_up), time <= follow_up)


def test_the_exponential_on_paper():
    """Three events in 20 units at risk; one row enters at 2."""
    result = fit("exponential", make_outcome([4, 1, 9, 8], [1, 1, 0, 1], entry=[0, 0, 2, 0]))
    loglik, se = -3 * np.log(20 / 3) - 3, 3**-0.5
    assert (result.loglik, result.aic) == pytest.approx((loglik, 2 - 2 * loglik))
    assert result.bic == pytest.approx(np.log(4) - 2 * loglik)
    factors = np.exp(stats.norm.ppf([0.5, 0.025, 0.975]) * se)
    row = result.summary().loc["scale"]
    assert row[["estimate", "lower", "upper"]].tolist() == pytest.approx(20 / 3 * factors)
    assert row["se"] == pytest.approx(20 / 3 * se)
    bands = result.bands([0, 5])[["survival", "lower", "upper"]].to_numpy()
    assert bands == pytest.approx(np.stack([np.ones(3), np.exp(-0.75 / factors)]))


def test_the_band_of_a_scipy_family_with_mass_before_time_0_on_paper():
    """A normal's z = (t - mean) / sd has the variance (1 + z^2 / 2) / n."""
    time, at = np.random.default_rng(0).exponential(size=40), np.array([0, 1, 3])
    normal = rank(make_outcome(time, np.ones(40)), ["normal"], n_bootstrap=0).fits["normal"]
    z = (at - time.mean()) / time.std()
    hazard = -stats.norm.logsf(z)
    log_se = stats.norm.pdf(z) / stats.norm.sf(z) * np.sqrt((1 + z**2 / 2) / 40) / hazard
    factors = np.exp(np.outer(log_se, stats.norm.ppf([0.5, 0.975, 0.025])))
    bands = normal.bands(at)[["survival", "lower", "upper"]].to_numpy()
    assert bands == pytest.approx(np.exp(-hazard[:, None] * factors), rel=1e-4)


def test_the_band_of_a_negative_threshold_lies_around_its_curve():
    time = np.random.default_rng(0).lognormal(2, 0.3, 300) - 2
    result = fit("shifted_lognormal", make_outcome(time[time > 0], np.ones((time > 0).sum())))
    bands = result.bands([0, 5])
    assert result.params["threshold"] < 0
    assert ((bands["lower"] < bands["survival"]) & (bands["survival"] < bands["upper"])).all()


def test_two_groups_on_paper():
    """Means of 2 and 8 from two events each: a time ratio of 4, with a variance of 1 in logs."""
    y, table = make_outcome([1, 3, 6, 10], [1] * 4), pd.DataFrame({"arm": list("aabb")})
    result = fit("exponential", y, table)
    row = result.summary().loc["armb"]
    assert [row["ratio"], row["se"]] == pytest.approx([4, 1])
    assert row["p_value"] == pytest.approx(2 * stats.norm.sf(np.log(4)))
    pooled, statistic = fit("exponential", y), 2 * (4 * np.log(5) - 2 * np.log(16))
    apart = fit("exponential", y[:2]), fit("exponential", y[2:])
    for test in (likelihood_ratio(pooled, result), likelihood_ratio(pooled, *apart)):
        assert (test.statistic, test.df) == pytest.approx((statistic, 1))
        assert test.p_value == pytest.approx(stats.chi2.sf(statistic, 1))
    with pytest.raises(SurvnetsError, match="same rows"):
        likelihood_ratio(apart[0], result)


def test_a_covariate_on_every_parameter_fits_the_groups_apart():
    whole = fit("weibull", Y, X, formula="treated", covariates={"shape": "treated"})
    rows = X["treated"] == 1
    assert whole.loglik == pytest.approx(
        fit("weibull", Y[rows]).loglik + fit("weibull", Y[~rows]).loglik
    )
    expected = fit("weibull", Y[rows]).bands([3, 20]).to_numpy()
    assert whole.bands([3, 20], X[rows].head(1)).to_numpy() == pytest.approx(expected, rel=1e-4)
    assert whole.params.index.tolist() == ["scale", "treated", "shape", "shape(treated)"]


def test_weights_count_rows():
    counts = np.arange(len(Y)) % 3
    rows = np.repeat(np.arange(len(Y)), counts)
    weighted = fit("gamma", Y, X, weights=counts, robust=False)
    repeated = fit("gamma", Y[rows], X.iloc[rows])
    assert (weighted.loglik, weighted.bic) == pytest.approx((repeated.loglik, repeated.bic))
    assert weighted.se.to_numpy() == pytest.approx(repeated.se.to_numpy(), rel=1e-4)


@pytest.mark.parametrize(
    "family", ["gompertz", "genloglogistic", "shifted_lognormal", "cure_gamma"]
)
@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_the_unit_of_time_does_not_matter(family):
    survival = fit(family, Y).curves().survival([5, 20])
    for unit in (1e-6, 1e7):
        result = fit(family, make_outcome(Y["time"] * unit, Y["event"]))
        assert result.curves().survival([5 * unit, 20 * unit]) == pytest.approx(survival, abs=1e-6)


def test_gompertz_equals_a_direct_search():
    y = read_table(data_path("whas500.csv"))[1]
    time = y["time"] / 1000

    def minus_loglik(coef):
        hazards = np.exp(coef[0]) * np.expm1(coef[1] * time) / coef[1]
        return hazards.sum() - (coef[0] + coef[1] * time)[y["event"]].sum()

    best = optimize.minimize(minus_loglik, [0, 0.1])
    result = fit("gompertz", make_outcome(time, y["event"]))
    assert result.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert result.params["shape"] / result.params["scale"] == pytest.approx(best.x[1], rel=1e-4)


def test_gompertz_finds_ages_at_death():
    time = stats.gompertz(1e-4, scale=10).rvs(500, random_state=0)
    theirs = stats.gompertz(*stats.gompertz.fit(time, 1e-4, floc=0, scale=10))
    result = fit("gompertz", make_outcome(time, [1] * 500))
    assert result.converged
    assert result.loglik == pytest.approx(theirs.logpdf(time).sum(), abs=1e-4)


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_under_heavy_censoring_a_family_is_as_likely_as_those_within_it():
    table = pd.read_csv(data_path("tamoxifen.csv")).query("arm == 'RT+Tam'")
    y = make_outcome(table["relapse_time"], table["relapse"])
    for outer in ("gengamma", "genloglogistic"):
        assert fit(outer, y).loglik > fit("lognormal", y).loglik - 1e-6


def test_a_ridge_equals_a_direct_search():
    z = stats.zscore(X.to_numpy(float))

    def penalised(coef):
        log_mean = coef[0] + z @ coef[1:]
        return (Y["event"] * log_mean + Y["time"] / np.exp(log_mean)).sum() + 15 * coef[1:] @ coef[
            1:
        ]

    slopes = optimize.minimize(penalised, [3, 0, 0, 0]).x[1:] / X.std(ddof=0).to_numpy()
    assert fit("exponential", Y, X, alpha=30).coef[1:].to_numpy() == pytest.approx(slopes, rel=1e-4)


def test_times_of_zero_are_counted_and_moved():
    y = hard_input("time_zero")[1]
    with pytest.warns(SurvnetsWarning, match="Time is 0 in 5 rows"):
        result = fit("lognormal", y)
    moved = np.maximum(y["time"], y["time"][y["time"] > 0].min() / 2)
    assert result.n_zero_times == 5
    assert result.loglik == pytest.approx(fit("lognormal", make_outcome(moved, y["event"])).loglik)


@pytest.mark.parametrize(
    ("name", "warning"),
    [("huge_scale", None), ("constant_collinear", "set aside: centre, age_months, untreated")],
)
def test_awkward_columns_give_the_plain_fit(name, warning, recwarn):
    table, y = hard_input(name)
    result, plain = fit("weibull", y, table), fit("weibull", Y, X)
    assert result.loglik == pytest.approx(plain.loglik)
    assert result.params[["age", "shape"]].tolist() == pytest.approx(
        plain.params[["age", "shape"]].tolist()
    )
    assert [warning in str(caught.message) for caught in recwarn] == [True] * bool(warning)


def test_rows_with_gaps_are_counted():
    table, y = hard_input("missing_features")
    with pytest.warns(SurvnetsWarning, match=r"rows are left out .*age 6, marker 12"):
        result = fit("weibull", y, table)
    assert result.is_used.tolist() == table.notna().all(axis=1).tolist()


def test_a_group_without_events_has_no_finite_time_ratio():
    table = X.assign(spared=~Y["event"] & (X["age"] > 60))
    with pytest.warns(SurvnetsWarning, match="no finite estimate for sparedTrue:"):
        summary = fit("weibull", Y, table).summary()
    assert summary["se"].isna().tolist() == (summary.index == "sparedTrue").tolist()


def test_a_fit_without_a_maximum_says_so():
    with pytest.warns(SurvnetsWarning, match="did not converge"):
        assert not fit("weibull", make_outcome([3, 3, 3], [1, 1, 1])).converged
    with pytest.raises(NoMaximumError, match="collapsed"):
        fit("gamma+gamma", make_outcome([2] * 40, [1] * 40), n_starts=3)


def test_no_component_collapses_onto_tied_times():
    time = np.append(drawn("gamma+gamma", 60, **TWO_GAMMAS)["time"], [7.0] * 4)
    result = fit("gamma+gamma", make_outcome(time, [1] * 64), n_starts=16)
    assert result.params[["shape_1", "shape_2"]].max() < 100


def test_em_never_lowers_the_likelihood():
    y = drawn("gamma+gamma", 200, follow_up=12, **TWO_GAMMAS)
    y = make_outcome(y["time"], y["event"], entry=np.where(y["time"] > 1.5, 1.0, 0))
    likelihood = likelihood_of(Mixture("gamma", "weibull"), Observations.of([y])).copies(5)
    path = [starts(likelihood, 5, np.random.default_rng(0))]
    for _ in range(5):
        path.append(expectation_maximisation(likelihood, path[-1], 1))
    assert (np.diff([likelihood.value(coef, np.arange(5)) for coef in path], axis=0) > 0).all()


def test_a_large_censored_mixture_is_recovered_in_order():
    y = drawn("gamma+gamma", 3000, follow_up=15, **TWO_GAMMAS)
    result = fit("gamma+gamma", y, n_starts=6)
    summary = result.summary()
    assert (abs(summary["estimate"] - pd.Series(TWO_GAMMAS)) < 3 * summary["se"]).all()

    coef = result.params
    parts = [stats.gamma(coef[f"shape_{k}"], scale=coef[f"scale_{k}"]) for k in (1, 2)]
    joint = np.array([[part.pdf(4), part.sf(4)] for part in parts]).T * [
        coef.weight_1,
        1 - coef.weight_1,
    ]
    members = result.memberships(make_outcome([4, 4], [0, 1]))[::-1]
    assert members == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("distribution", "truth"),
    [
        (Cure(Shifted("lognormal")), {"mu": 1, "sigma": 0.6, "threshold": 2, "cure": 0.3}),
        (
            Mixture("rayleigh", "rayleigh", "rayleigh"),
            {"scale_1": 0.2, "scale_2": 2, "scale_3": 15, "weight_1": 0.2, "weight_2": 0.5},
        ),
        (
            Cure(Mixture("rayleigh", "rayleigh")),
            {"scale_1": 1, "scale_2": 9, "weight_1": 0.4, "cure": 0.25},
        ),
        (
            Mixture("exponential", Shifted("lognormal")),
            {"scale_1": 1, "mu_2": 2, "sigma_2": 0.5, "threshold_2": 3, "weight_1": 0.4},
        ),
    ],
)
def test_wrappers_of_wrappers_are_recovered(distribution, truth):
    summary = fit(distribution, drawn(distribution, 600, 40, **truth), n_starts=6).summary()
    assert (abs(summary["estimate"] - pd.Series(truth)) < 3 * summary["se"]).all()


def test_the_interval_of_a_cured_fraction_on_paper():
    """Long after the last event, 30 of 100 remain: the likelihood is binomial."""
    y = make_outcome([*np.linspace(0.1, 2, 70), *[1000] * 30], [1] * 70 + [0] * 30)
    cure = fit(Cure("weibull"), y).cure

    def excess(share):
        deviance = 2 * (stats.binom.logpmf(30, 100, 0.3) - stats.binom.logpmf(30, 100, share))
        return deviance - stats.chi2.ppf(0.95, 1)

    limits = optimize.brentq(excess, 0.01, 0.3), optimize.brentq(excess, 0.3, 0.99)
    assert cure.estimate == pytest.approx(0.3)
    assert cure.interval == pytest.approx(limits, abs=1e-3)


def test_short_follow_up_does_not_identify_a_cure():
    y = drawn(Cure("weibull"), 300, follow_up=2, scale=8, shape=1, cure=0.4)
    with pytest.warns(SurvnetsWarning, match="do not identify"):
        assert np.isnan(fit(Cure("weibull"), y).params["cure"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": {"sigma": "age"}}, "no parameter of weibull called 'sigma'"),
        ({"weights": -np.ones(150)}, "a weight of 0 or more"),
        ({"X": X.head(3)}, "X has 3 rows"),
        ({"y": make_outcome(Y["time"], 0 * Y["time"])}, "No row has an event"),
        ({"y": make_outcome(Y["time"], Y["event"], cause=Y["event"])}, "competing risks"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SurvnetsError, match=message):
        fit("weibull", **{"y": Y, "X": X} | options)
