import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, stats
from survnets.outcome import one_cause
from tests.stats.r_calls import assert_close, competing_risks_of
from tests.support import data_path, reference

STUDIES, CASES = reference("competing_risks"), reference("incidence")
PBC, Y = competing_risks_of(STUDIES["pbc"])


@pytest.mark.parametrize("name", ["mgus2", "tamoxifen"])
def test_coefficients_and_errors_match_r(name):
    expected = STUDIES[name]["values"]["fine_gray_cause_1"]
    summary = stats.fine_gray(*competing_risks_of(STUDIES[name]), expected["formula"][1:]).summary()
    assert summary.index.tolist() == list(expected["coef"])
    assert_close(summary["coef"], expected["coef"], 1e-5)
    assert_close(summary["se"], expected["se"], 1e-5)


@pytest.mark.filterwarnings("ignore:.*left out for missing values")
@pytest.mark.parametrize(("name", "cause"), [("pbc", 2), ("heavy_ties", 1)])
def test_covariance_and_limits_match_r(name, cause):
    (table, y), expected = competing_risks_of(case := CASES[f"fine_gray_{name}"]), case["values"]
    fit = stats.fine_gray(table[list(expected["coef"])], y, cause=cause)
    assert_close(fit.coef, expected["coef"], 1e-5)
    assert_close(fit.covariance, expected["covariance"], 1e-5)
    assert_close(fit.fit.loglik, expected["loglik"], 1e-5)
    for limit in ("lower", "upper"):
        assert_close(fit.summary()[limit], expected[limit], 1e-5)


def test_strata_match_r():
    (table, y), formula = competing_risks_of(CASES["fine_gray_stratified"]), "age + bilirubin"
    fit = stats.fine_gray(table, y, f"{formula} + strata(sex)", cause=2)
    assert_close(fit.coef, CASES["fine_gray_stratified"]["values"]["coef"], 1e-6)


def test_a_copy_of_the_rows_adds_information_as_a_stratum_but_not_as_the_same_patients():
    once = stats.fine_gray(PBC, Y, "age", cause=2).covariance
    table, y = pd.concat([PBC.assign(copy=0), PBC.assign(copy=1)]), np.tile(Y, 2)
    twice = stats.fine_gray(table, y, "age + strata(copy)", cause=2)
    assert twice.covariance == pytest.approx(once / 2)
    same = stats.fine_gray(table, y, "age", cause=2, groups=table.index)
    assert same.covariance == pytest.approx(once)


@pytest.mark.filterwarnings("ignore:With under 5 events")
def test_a_case_on_paper():
    # After the censoring at 2, G is 3/4: the weight of the row that met cause 2 at time 1. With
    # r = exp(coef) the likelihood is r / (7r/4 + 2) / (3r/4 + 2), highest at r^2 = 64 / 21.
    y = make_outcome([4, 1, 5, 2, 3], [1, 1, 0, 0, 1], cause=[1, 2, 0, 0, 1])
    fit = stats.fine_gray(pd.DataFrame({"x": [0, 1, 0, 0, 1]}), y)
    assert fit.summary()["subdistribution_hazard_ratio"]["x"] == pytest.approx(8 / 21**0.5)


def test_without_other_causes_it_is_robust_cox_with_breslow_ties():
    y = one_cause(Y, 2)
    expected = stats.cox(PBC, y, "age + sex", ties="breslow", robust=True).summary()[["coef", "se"]]
    pd.testing.assert_frame_equal(
        stats.fine_gray(PBC, y, "age + sex").summary()[["coef", "se"]], expected
    )


def test_redundant_and_unbounded_columns_are_named():
    spared = (PBC["status"] != 2) & (PBC.index % 5 == 0)
    table = PBC[["age"]].assign(months=12 * PBC["age"], spared=1 * spared)
    with pytest.warns(SurvnetsWarning, match="others: months|no finite estimate for spared"):
        summary = stats.fine_gray(table, Y, cause=2).summary()
    assert summary["note"].tolist() == ["", "redundant", "no finite estimate"]
    assert summary["p_value"].notna().tolist() == [True, False, False]


def test_mistakes_are_named():
    with pytest.raises(SurvnetsError, match=r"cause 3\. Choose among 1, 2"):
        stats.fine_gray(PBC, Y, "age", cause=3)
    late = make_outcome(Y["time"], Y["event"], cause=Y["cause"], entry=Y["time"] / 2)
    with pytest.raises(SurvnetsError, match="Fine-Gray regression cannot handle delayed entry"):
        stats.fine_gray(PBC, late, "age")


def test_a_fit_that_runs_into_overflow_gives_no_estimate():
    table = pd.read_csv(data_path("mgus2.csv")).dropna()
    y = make_outcome(table["time"], table["status"] > 0, cause=table["status"])
    with pytest.warns(SurvnetsWarning, match="no finite estimate"):
        fit = stats.fine_gray(table.drop(columns=["id", "time", "status"]), y, cause=2)
    assert fit.summary()["p_value"].isna().all()
