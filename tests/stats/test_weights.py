"""Weights and clusters, against R's survival: see tests/fixtures/reference/weights.R."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, distributions, make_outcome, stats
from tests.stats.r_calls import assert_close
from tests.support import FIXTURES, data_path, reference

SAMPLED = pd.read_csv(FIXTURES / "real-files" / "weights.csv")
VETERAN = pd.read_csv(data_path("veteran.csv"))
TABLES = {
    "sampled": SAMPLED.rename(columns={"weight": "w", "arm": "g", "sex": "s", "age": "x"}),
    "veteran": VETERAN.rename(
        columns={"cell_type": "g", "treatment": "s", "karnofsky": "x"}
    ).assign(
        entry=VETERAN["time"] * VETERAN["fold"] // 6,
        w=0.5 + VETERAN["fold"] / 2,
        id=VETERAN.index % 50,
    ),
}


def outcome(table):
    return make_outcome(table["time"], table["event"], entry=table.get("entry"))


def curve_of(table):
    return stats.kaplan_meier(outcome(table), weights=table["w"], clusters=table.get("id"))


@pytest.fixture(params=TABLES)
def case(request):
    return TABLES[request.param], reference("weights")[request.param]["values"]


def test_a_weighted_curve_has_robust_limits(case):
    table, expected = case
    curve = curve_of(table)
    quoted = curve.table(expected["times"])
    for column in ("survival", "se", "lower", "upper", "cumulative_hazard", "hazard_se"):
        assert_close(quoted[column], expected[column], 1e-9)
    assert_close(curve.quantile(0.5), expected["median"], 1e-9)
    at_risk = table.query("time >= 30 and entry < 30" if "entry" in table else "time >= 30")
    assert curve.at_risk(30) == pytest.approx(at_risk["w"].sum())


def test_restricted_means_allow_for_weights_and_shared_clusters(case):
    table, expected = case
    mean = curve_of(table).rmst(expected["horizon"])
    assert_close([mean.value, mean.se], [expected["rmst"], expected["rmst_se"]], 1e-7)
    curves = {label: curve_of(rows) for label, rows in list(table.groupby("g"))[:2]}
    first = stats.rmst_differences(curves, expected["horizon"]).iloc[0]
    assert first["difference"] == pytest.approx(expected["difference"])
    assert first["se"] == pytest.approx(expected["difference_se"])


def test_the_weighted_logrank_test_is_the_robust_score_test(case):
    table, expected = case
    options = {"weights": table["w"], "clusters": table.get("id")}
    for name, strata in {"logrank": None, "stratified_logrank": table["s"]}.items():
        test = stats.logrank(outcome(table), table["g"], strata=strata, **options)
        assert test.statistic == pytest.approx(expected[name], 1e-9)
        assert test.df == table["g"].nunique() - 1


def test_cox_is_robust_whatever_the_scale_of_the_weights(case):
    table, expected = case
    for scale in (1, 1000):
        options = {"weights": scale * table["w"], "groups": table.get("id")}
        fit = stats.cox(table, outcome(table), "x + g", **options)
        assert_close(fit.summary()["se"], expected["cox_se"], 1e-6)
        assert fit.tests()["chi_square"].to_dict() == pytest.approx(
            {"Wald": expected["cox_wald"], "robust score": expected["cox_score"]}
        )
        trend = stats.cox(table, outcome(table), "x", **options).proportional_hazards("identity")
        assert trend.tests["x"].statistic == pytest.approx(expected["trend"], 1e-5)


def test_a_parametric_fit_is_robust_too(case):
    table, expected = case
    y, options = make_outcome(table["time"], table["event"]), {"weights": table["w"]}
    fit = distributions.fit("weibull", y, table, formula="x", groups=table.get("id"), **options)
    assert fit.se["x"] == pytest.approx(expected["weibull_slope_se"], 1e-5)
    with pytest.raises(SurvnetsError, match="would take the weights for counts"):
        distributions.likelihood_ratio(distributions.fit("weibull", y, **options), fit)
    with pytest.raises(SurvnetsError, match="no robust form"):
        distributions.fit("cure_weibull", y, **options)


def test_weights_that_are_declared_counts_stand_for_repeated_rows():
    table = TABLES["veteran"].eval("w = fold % 3")
    repeated = table.loc[table.index.repeat(table["w"])]
    counts = {"weights": table["w"], "robust": False}
    with pytest.warns(match="their weight is 0"):
        curve = stats.kaplan_meier(outcome(table), **counts)
    peto = stats.logrank(outcome(table), table["g"], rho=1, **counts)
    pairs = stats.pairwise_logrank(outcome(table), table["g"], **counts)
    plain = stats.kaplan_meier(outcome(repeated))
    np.testing.assert_allclose(curve.table(), plain.table())
    assert curve.rmst(100).se == pytest.approx(plain.rmst(100).se)
    assert peto.statistic == pytest.approx(
        stats.logrank(outcome(repeated), repeated["g"], rho=1).statistic
    )
    pd.testing.assert_frame_equal(pairs, stats.pairwise_logrank(outcome(repeated), repeated["g"]))
