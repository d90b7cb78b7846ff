"""Every fit from its default start, against R."""

import re

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsWarning, make_outcome
from survnets.distributions import (
    Cure,
    Mixture,
    NoMaximumError,
    Shifted,
    describe,
    fit,
    given,
    threshold_profile,
)
from survnets.distributions.goodness import statistics
from tests.support import data_path, reference

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")


def entries(*topics):
    listed = [entry for topic in topics for entry in reference(topic).values()]
    return pytest.mark.parametrize("entry", listed, ids=[entry["id"] for entry in listed])


def prepared(entry):
    """The table and the outcome that the entry's R code makes."""
    d, code, call = pd.read_csv(data_path(entry["data"])), entry.get("prepare", ""), entry["call"]
    if arm := re.search(r"arm == '(.+?)'", code):
        d = d[d.arm == arm[1]].assign(time=d.relapse_time, event=d.relapse)
    if "subset(d, event == 1)" in code:
        d = d[d.event == 1]
    if "round(time)" in code:
        d = d.assign(time=d.time.round())
    if "d$event <- 1" in code:
        d = d.assign(event=1)
    if "na.omit" in code:
        d = d.dropna()
    if "length_of_stay" in code:
        d = d[d.time > d.length_of_stay]
        return d, make_outcome(d.time, d.event, entry=d.length_of_stay)
    if "upper" in d:
        return d, make_outcome(d.lower, d.upper.notna(), upper=d.upper)
    if "interval2" in call or "'left'" in call:
        limit = 6 if "'left'" in call else 20
        lower = d.time.mask((d.time < limit) & (d.event == 1), 0)
        return d, make_outcome(lower, d.event, upper=d.time.clip(lower=limit))
    return d, make_outcome(d.time, d.event)


def in_r_terms(name, family, result):
    """Our coefficient behind one of R's, and the sign between the two."""
    location, *shapes = (entry.name for entry in result.distribution.parameters)
    if name == "Log(scale)":
        return shapes[0], 1 if family == "lognormal" else -1
    sign = -1 if family == "gamma" and name != "shape" else 1
    return location if name in ("(Intercept)", "rate") else name, sign


@entries("aft", "censoring")
def test_regressions(entry):
    (d, y), values = prepared(entry), entry["values"]
    formula, family = re.search(r"~ (.+), data = d, dist = '(\w+)'", entry["call"]).groups()
    result = fit(family, y, d, formula=formula)
    assert result.converged
    assert (result.n_rows, result.n_parameters) == (values["n"], values["n_parameters"])
    if values.get("on_boundary"):
        assert result.loglik == pytest.approx(values["loglik"], abs=1e-3)
        assert result.summary().query("note != ''").index.tolist() == ["P"]
        return
    assert result.loglik == pytest.approx(values["loglik"], abs=1e-5)
    assert result.aic == pytest.approx(values["aic"], abs=2e-5)
    tolerance, summary = 1e-5 if entry["call"][:8] == "survreg(" else 1e-3, result.summary()
    for name, coef in values["coef"].items():
        ours, sign = in_r_terms(name, family, result)
        assert sign * result.coef[ours] == pytest.approx(coef, abs=tolerance)
        assert result.se[ours] == pytest.approx(values["se"][name], rel=0.01)
        if "p" in values and ours == name:
            assert summary["p_value"][name] == pytest.approx(values["p"][name], rel=1e-3)


def check_statistics(curves, y, values):
    ours = statistics(curves.log_survival(y["time"]), y["event"][None])
    assert ours[0, :2] == pytest.approx([values["ks"], values["ad"]], rel=1e-5)


@entries("threshold")
def test_thresholds(entry):
    y, values = prepared(entry)[1], entry["values"]
    shifted = Shifted(entry["id"].split("_")[-1])
    assert threshold_profile(shifted, y, [0]) == pytest.approx(
        values["loglik_at_gamma_0"], abs=1e-6
    )
    if not values["interior_maximum"]:
        profile = threshold_profile(shifted, y, values["profile"]["gamma"])
        assert profile == pytest.approx(values["profile"]["loglik"], abs=1e-6)
        with pytest.raises(NoMaximumError, match="no interior maximum"):
            fit(shifted, y)
        return
    result = fit(shifted, y)
    assert result.loglik == pytest.approx(values["loglik"], abs=1e-6)
    for name, value in result.params.rename({"threshold": "gamma"}).items():
        assert value == pytest.approx(values[name], rel=1e-4)
    if "ks" in values:
        check_statistics(result.curves(), y, values)


@entries("descriptive")
def test_moments_and_the_published_fit(entry):
    y, values = prepared(entry)[1], entry["values"]
    expected = {name: values[name] for name in ("n", "mean", "median", "sd")} | {
        f"{name}_{kind}": values[name][f"type_{kind}"]
        for name in ("skewness", "kurtosis")
        for kind in (1, 2, 3)
    }
    assert describe(y["time"])[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)

    paper = values["published_lognormal"]
    curves = given(
        Shifted("lognormal"), threshold=paper["gamma"], mu=paper["mu"], sigma=paper["sigma"]
    )
    assert curves.log_density(y["time"]).sum() == pytest.approx(paper["loglik"], abs=1e-9)
    survival = [1 - paper["cdf_at_16"], paper["survival_at_20"]]
    assert curves.survival([16, 20])[0] == pytest.approx(survival, abs=1e-9)
    ours = statistics(curves.log_survival(y["time"]), y["event"][None])
    assert ours[0, :2] == pytest.approx([paper["ks"], paper["ad"]], abs=1e-9)


@entries("mixture")
def test_mixtures(entry):
    y, values = prepared(entry)[1], entry["values"]
    result = fit(Mixture(*entry["id"].split("_")[-2:]), y)
    best = next(entry for entry in values["local_maxima"] if not entry["narrow_component"])
    assert result.converged
    assert result.loglik == pytest.approx(best["loglik"], abs=1e-4)
    params, held = result.params, result.memberships()[y["event"]].sum(axis=0)
    # R's script orders two gammas by their means, and we by their medians.
    means = [params[f"shape_{k}"] * params[f"scale_{k}"] for k in (1, 2)]
    order = np.argsort(means) if entry["id"].endswith("gamma_gamma") else np.arange(2)
    assert held[order] == pytest.approx(best["events_per_component"], rel=1e-3)
    for name in ("shape", "scale"):
        ours = [params[f"{name}_{k + 1}"] for k in order]
        assert ours == pytest.approx([best[f"{name}_1"], best[f"{name}_2"]], rel=1e-3)
    assert any("ridge" in note for note in result.notes) == bool(values["flat_ridges"])


@entries("cure")
def test_cure_models(entry):
    (d, y), values = prepared(entry), entry["values"]
    family, cure, latency = re.findall(r"'~? ?(.+?)'", entry["call"])
    result = fit(Cure(family), y, d, formula=latency, covariates={"cure": cure})
    tolerance = 1e-4 if values["regular_maximum"] else 1e-2
    assert result.loglik == pytest.approx(values["loglik"], abs=tolerance)
    if "profile" in values:
        profile = result.cure.profile(values["profile"]["cured_fraction"])
        assert profile == pytest.approx(values["profile"]["loglik"], abs=1e-4)
        assert result.cure.is_identified == (family == "rayleigh")
    elif values["regular_maximum"]:
        # Without a cure, flexsurv's generalized gamma is within 1.92 of the maximum.
        assert result.cure.is_identified == (family != "gengamma")
        coefs = dict(zip(result.predictors.names, result.predictors.coef, strict=True))
        ses = dict(zip(coefs, np.sqrt(result.covariance.diagonal()), strict=True))
        for name, coef in values["coef"].items():
            part, _, term = name.removeprefix("log_").partition(":")
            owner = result.coef.index[0] if part == "latency" else part
            slope = term if part == "latency" else f"cure({term})"
            ours = owner if term in ("", "(Intercept)") else slope
            assert coefs[ours] == pytest.approx(coef, abs=1e-3)
            assert ses[ours] == pytest.approx(values["se"][name], rel=0.01)


def test_a_fraction_that_is_not_identified_is_no_estimate():
    y = prepared(reference("cure")["tamoxifen_rt_tam_weibull"])[1]
    with pytest.warns(SurvnetsWarning, match=r"do not identify .* from 0 to 0\.9"):
        result = fit(Cure("weibull"), y)
    assert np.isnan(result.params["cure"])
    assert result.summary()["note"]["cure"] == "not identified"
