"""Each family and wrapper, against SciPy or against its own definition."""

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch.autograd import gradgradcheck

from survnets import SurvnetsError
from survnets.distributions import Cure, Mixture, Shifted, given, named


def gengamma(sigma, q):
    scale = np.exp(1) * (q**2) ** (sigma / q)
    theirs = stats.gengamma(q**-2, q / sigma, scale=scale)
    return "gengamma", {"mu": 1, "sigma": sigma, "Q": q}, theirs


TWINS = [
    ("exponential", {"scale": 3}, stats.expon(scale=3)),
    ("rayleigh", {"scale": 3}, stats.rayleigh(scale=3 / np.sqrt(2))),
    ("weibull", {"scale": 3, "shape": 0.7}, stats.weibull_min(0.7, scale=3)),
    ("lognormal", {"mu": 1, "sigma": 0.8}, stats.lognorm(0.8, scale=np.e)),
    ("loglogistic", {"scale": 3, "shape": 2.5}, stats.burr12(2.5, 1, scale=3)),
    ("gamma", {"scale": 3, "shape": 4.5}, stats.gamma(4.5, scale=3)),
    ("gompertz", {"scale": 3, "shape": 0.5}, stats.gompertz(2, scale=6)),
    gengamma(0.6, 1.7),
    gengamma(0.4, -0.5),
    ("gengamma", {"mu": 1, "sigma": 0.8, "Q": 0}, stats.lognorm(0.8, scale=np.e)),
    # With sigma = sqrt(Q^2 + 2 P), T / exp(mu) follows Snedecor's F.
    ("genloglogistic", {"mu": 0, "sigma": 0.5**0.5, "P": 0.25}, stats.f(8, 8)),
    ("genf", {"mu": 0, "sigma": 0.6**0.5, "Q": 0.6**0.5 * 2 / 3, "P": 1 / 6}, stats.f(4, 20)),
    ("shifted_gamma", {"scale": 3, "shape": 2, "threshold": -1}, stats.gamma(2, -1, 3)),
]
WRAPPED = [
    (Cure("gamma"), {"scale": 2, "shape": 3, "cure": 0.3}),
    (Shifted("lognormal", ceiling=0), {"mu": 1, "sigma": 0.5, "threshold": -2}),
    (
        Mixture("exponential", "gamma", Shifted("rayleigh")),
        {"scale_1": 1, "scale_2": 2, "shape_2": 5, "scale_3": 2, "threshold_3": 3}
        | {"weight_1": 0.2, "weight_2": 0.5},
    ),
    (
        Cure(Shifted(Mixture("exponential", "rayleigh"), ceiling=0)),
        {"scale_1": 1, "scale_2": 9, "weight_1": 0.6, "threshold": -0.5, "cure": 0.2},
    ),
    (
        Mixture(Cure("exponential"), "rayleigh"),
        {"scale_1": 1, "cure_1": 0.1, "scale_2": 9, "weight_1": 0.6},
    ),
    (named("gompertz"), {"scale": 3, "shape": -0.5}),
]


@pytest.mark.parametrize(("name", "values", "theirs"), TWINS)
def test_a_family_equals_scipys_far_into_both_tails(name, values, theirs):
    curves, shares = given(name, **values), np.array([1e-12, 1e-4, 0.3])
    early, late = theirs.ppf(shares), theirs.isf(shares)
    times = np.append(early, late)
    precisely = {"rel": 1e-8, "abs": 0}
    assert -np.expm1(curves.log_survival(early)[0]) == pytest.approx(theirs.cdf(early), **precisely)
    assert np.exp(curves.log_survival(late)[0]) == pytest.approx(theirs.sf(late), **precisely)
    assert curves.density(times)[0] == pytest.approx(theirs.pdf(times), **precisely)
    hazard = theirs.pdf(times) / theirs.sf(times)
    assert curves.hazard(times)[0] == pytest.approx(hazard, **precisely)
    hazards = -np.append(np.log1p(-theirs.cdf(early)), np.log(theirs.sf(late)))
    assert curves.time_at(hazards)[0] == pytest.approx(times, **precisely)
    assert curves.median() == pytest.approx(theirs.median())
    assert [*curves.mean(), *curves.moment(2)] == pytest.approx([theirs.mean(), theirs.moment(2)])
    assert stats.kstest(curves.sample(500)[0], theirs.cdf).pvalue > 0.01


def test_the_generalized_gamma_is_smooth_where_its_formula_changes():
    at = given("gengamma", mu=0, sigma=1, Q=[1e-3 - 1e-13, 1e-3 + 1e-13])
    below, above = at.log_survival(np.exp([-5, -1, 0, 1, 5]))
    assert below == pytest.approx(above, rel=1e-9, abs=0)


def test_heavy_tails_have_no_mean():
    assert given("loglogistic", scale=1, shape=0.9).mean() == np.inf
    assert given("gengamma", mu=0, sigma=1, Q=-1.1).mean() == np.inf
    assert given("genf", mu=0, sigma=2, Q=0, P=1).mean() == np.inf


@pytest.mark.parametrize(("distribution", "values"), WRAPPED)
def test_density_survival_quantile_and_mean_agree(distribution, values):
    curves, times = given(distribution, **values), np.array([0, 0.5, 3, 7])
    assert curves.survival(0) == 1
    grids = np.linspace(times[:-1] + 1e-12, times[1:], 401).T
    masses = [integrate.simpson(curves.density(grid)[0], x=grid) for grid in grids]
    assert masses == pytest.approx(-np.diff(curves.survival(times)[0]), abs=1e-7)
    assert curves.time_at(curves.cumulative_hazard(times[1:]))[0] == pytest.approx(times[1:])
    never = curves.survival(np.inf)[0, 0]
    assert np.isinf(curves.sample(2000)).mean() == pytest.approx(never, abs=0.03)
    assert curves.mean() == pytest.approx(np.inf if never else curves.rmst(2000), rel=1e-4)


def test_wrappers_on_paper():
    cured = given(Cure("exponential"), scale=2, cure=0.25)
    assert cured.survival(2)[0] == pytest.approx(0.25 + 0.75 / np.e)
    assert cured.quantile(0.8) == np.inf
    mixed = given("exponential+exponential", scale_1=1, scale_2=4, weight_1=0.25)
    assert mixed.mean() == pytest.approx(3.25)
    assert mixed.cumulative_hazard(1e-30)[0] == pytest.approx(0.4375e-30, rel=1e-12, abs=0)
    # An exponential has no memory, so conditioning on T > 0 undoes a negative threshold.
    shifted = given(Shifted("exponential", ceiling=0), scale=2, threshold=-3)
    assert shifted.survival(2)[0] == pytest.approx(1 / np.e)


@pytest.mark.parametrize(
    ("distribution", "values"), [entry[:2] for entry in TWINS[5:]] + WRAPPED[:4]
)
def test_second_derivatives(distribution, values):
    distribution, time = named(distribution), torch.tensor([0.4, 2, 9], dtype=torch.float64)
    theta = torch.stack(distribution.theta(values)).requires_grad_()
    for function in (distribution.log_density, distribution.log_survival):
        assert gradgradcheck(
            lambda entry, f=function: f(time, entry.unbind()), theta, fast_mode=True
        )


def test_a_name_spells_its_wrappers():
    built = Cure(Mixture(Shifted("lognormal"), "gamma"))
    assert built.name == "cure_shifted_lognormal+gamma"
    assert repr(named(built.name)) == repr(built)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: named("weibul"), "Did you mean 'weibull'"),
        (lambda: Mixture("gamma"), "two or more"),
        (lambda: given("weibull", scale=1), "parameters of weibull are scale, shape"),
        (lambda: given("weibull", scale=-1, shape=1), "cannot have scale=-1"),
        (lambda: Cure(Cure("weibull")).parameters, "'cure' already"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SurvnetsError, match=message):
        mistake()
