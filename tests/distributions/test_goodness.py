import numpy as np
import pytest
from scipy import integrate, stats

from survnets import SurvnetsError, make_outcome
from survnets.distributions import fit, given, goodness_of_fit, rank
from survnets.distributions.borrowed import ENTRIES, Borrowed
from survnets.distributions.goodness import statistics
from survnets.distributions.ranking import catalogue
from survnets.outcome import product_limit


def censored_weibull(seed, n_rows=60, shape=1.5):
    rng = np.random.default_rng(seed)
    time, leaves = 10 * rng.weibull(shape, n_rows), rng.uniform(0, 25, n_rows)
    return make_outcome(np.minimum(time, leaves), time <= leaves)


def test_without_censoring_the_statistics_are_the_textbook_ones():
    u = np.sort(np.random.default_rng(0).random(40))
    ad = -40 - np.mean((2 * np.arange(1, 41) - 1) * np.log(u * (1 - u[::-1])))
    pearson = stats.chisquare(np.histogram(u, 6, (0, 1))[0]).statistic
    ours = statistics(np.log1p(-u[::-1])[None], np.ones((1, 40), bool))[0]
    assert ours == pytest.approx([stats.kstest(u, "uniform").statistic, ad, pearson])


def test_under_censoring_they_measure_the_distance_from_kaplan_meier():
    y = censored_weibull(0)
    (times, survival), end = product_limit(y), np.sort(y["time"])[-3]
    u = np.linspace(1e-9, 1 - np.exp(-end / 9), 200_001)
    steps = np.append(0, 1 - survival)[np.searchsorted(times, -9 * np.log1p(-u) + 1e-9)]
    ad = 60 * integrate.trapezoid((steps - u) ** 2 / (u * (1 - u)), u)
    ours = statistics(-y["time"][None] / 9, y["event"][None])[0]
    assert ours[:2] == pytest.approx([abs(steps - u).max(), ad], rel=1e-3)


def test_p_values_allow_for_fitting_as_scipys_do():
    time = stats.lognorm(0.7).rvs(50, random_state=3)
    ours = goodness_of_fit(fit("lognormal", make_outcome(time, [1] * 50)), 1999).p_values
    for p_value, name in zip(ours, ("ks", "ad"), strict=False):
        theirs = stats.goodness_of_fit(stats.norm, np.log(time), statistic=name, rng=0)
        assert p_value == pytest.approx(theirs.pvalue, abs=0.04)


def test_under_censoring_p_values_are_uniform_and_have_power():
    fits = [fit("weibull", censored_weibull(seed)) for seed in range(40)]
    p_values = np.array(
        [goodness_of_fit(fitted, 49, seed).p_values for seed, fitted in enumerate(fits)]
    )
    assert min(stats.kstest(column, "uniform").pvalue for column in p_values.T) > 0.01
    wrong = fit("exponential", censored_weibull(0, shape=3))
    assert goodness_of_fit(wrong, 99).p_values == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("name", "fixed"), [("frechet", {"floc": 0}), ("normal", {}), ("generalized_extreme_value", {})]
)
def test_a_borrowed_distribution_reaches_scipys_censored_fit(name, fixed):
    y, family = censored_weibull(1), getattr(stats, ENTRIES[name].scipy_name)
    theirs = family(*family.fit(stats.CensoredData.right_censored(y["time"], ~y["event"]), **fixed))
    loglik = np.where(y["event"], theirs.logpdf(y["time"]), theirs.logsf(y["time"])).sum()
    result = fit(Borrowed(name), y)
    assert result.loglik == pytest.approx(loglik, abs=1e-5)
    assert result.curves().median() == pytest.approx(theirs.median(), rel=1e-3)


def test_the_whole_catalogue_is_ranked():
    time = given(Borrowed("fatigue_life"), scale=5, c=1.5).sample(150)[0]
    table = rank(make_outcome(time, [1] * 150), n_bootstrap=0).summary()
    assert sorted(table.index) == sorted(catalogue())
    assert table["aic"].count() > 40
    assert table["aic"].dropna().is_monotonic_increasing
    assert table["aic_rank"]["fatigue_life"] <= 3
    assert (table["aic"].isna() == (table["note"] == "no maximum")).all()


def test_tests_of_fit_refuse_what_they_cannot_allow_for():
    y = censored_weibull(0)
    with pytest.raises(SurvnetsError, match="delayed entry"):
        goodness_of_fit(fit("weibull", make_outcome(y["time"], y["event"], entry=y["time"] / 9)))
    with pytest.raises(SurvnetsError, match="without covariates"):
        goodness_of_fit(fit("weibull", y, np.arange(60)[:, None]))
