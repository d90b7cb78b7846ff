import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, stats
from tests.stats.r_calls import assert_close, model_of
from tests.support import data_path, hard_input, reference

COX = reference("cox")
VETERAN = pd.read_csv(data_path("veteran.csv"))
Y = make_outcome(VETERAN["time"], VETERAN["event"])
STRATIFIED = "cell_type + karnofsky + strata(treatment)"
PLAIN = [0.070525, 0.497106, -0.934945]


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
@pytest.mark.parametrize("name", COX)
def test_cox_matches_r(name):
    table, y, formula = model_of(COX[name])
    options = {"ties": "breslow" if "breslow" in name else "efron", "weights": table.get("w")}
    fit, expected = stats.cox(table, y, formula, robust=False, **options), COX[name]["values"]
    summary = fit.summary()
    assert list(summary.index) == list(expected["coef"])
    assert (len(fit.y), fit.y["event"].sum()) == (expected["n"], expected["events"])
    for ours, theirs in (("coef", "coef"), ("se", "se"), ("p_value", "p")):
        assert_close(summary[ours], expected[theirs], 1e-6)
    assert_close(
        [fit.null_loglik, fit.loglik, fit.tests()["chi_square"]["score"], fit.concordance],
        [expected[key] for key in ("loglik_null", "loglik", "score_test", "concordance")],
        1e-6,
    )
    if "robust_se" in expected:
        robust = stats.cox(table, y, formula, **options)
        assert_close(robust.summary()["se"], expected["robust_se"], 1e-6)
    for time_scale, tests in expected.get("zph", {}).items():
        ours = fit.proportional_hazards(time_scale, by_term=False).summary()
        assert list(ours.index) == tests["term"]
        assert_close(ours.T, [tests["chisq"], tests["df"], tests["p"]], 1e-6)
    if curves := expected.get("predicted"):
        ours = fit.survival(table.iloc[curves["rows_zero_based"]], curves["times"])
        assert_close(ours, [curves["survival"], curves["se"]], 1e-6)
        residuals = expected["martingale_residuals_first_10"]
        assert_close(fit.martingale_residuals()[:10], residuals, 1e-6)


def test_strata_weights_entry_and_clusters_together_match_r():
    y = make_outcome(Y["time"], Y["event"], entry=Y["time"] * VETERAN["fold"] // 6)
    weights, groups = 0.5 + VETERAN["fold"] / 2, np.arange(len(y)) // 3
    fit = stats.cox(VETERAN, y, STRATIFIED, weights=weights, groups=groups)
    assert_close(fit.summary()["se"], [0.18566514, 0.19255889, 0.28394609, 0.00435206985], 1e-6)
    assert_close(fit.tests()["chi_square"]["Wald"], 28.2837071482, 1e-6)
    fit = stats.cox(VETERAN, y, STRATIFIED, weights=weights, robust=False)
    assert_close(fit.tests()["chi_square"]["score"], 34.4136092092, 1e-6)
    assert fit.concordance == pytest.approx(0.636126529793)
    for time_scale, expected in {
        "km": [6.09927568814, 7.10716702164, 12.81968589971],
        "log": [6.71313313473, 6.97024821159, 12.92721397824],
    }.items():
        tests = fit.proportional_hazards(time_scale).summary()
        assert_close(tests["chi_square"], expected, 1e-6)
        assert tests["df"].tolist() == [3, 1, 4]


def test_stratified_curves_terms_and_residuals_match_r():
    fit = stats.cox(VETERAN, Y, STRATIFIED)
    survival, se = fit.survival(VETERAN.iloc[[0, 99]], [30, 90])
    assert_close(survival.ravel(), [0.8548937228, 0.7214566047, 0.8246846857, 0.5193089937], 1e-6)
    assert_close(se.ravel(), [0.0433488577, 0.0670104796, 0.0537448361, 0.0955743625], 1e-6)
    assert fit.term_tests()["chi_square"]["cell_type"] == pytest.approx(16.17295951)
    by_stratum = stats.cox(VETERAN, Y, "karnofsky * strata(treatment)").coef
    assert by_stratum["karnofsky:strata(treatment)test"] == pytest.approx(-0.0185256113984)


def test_scaled_schoenfeld_residuals_match_r():
    """cox.zph(coxph(Surv(time, event) ~ karnofsky + age, veteran))$y at time 991."""
    test = stats.cox(VETERAN, Y, "karnofsky + age").proportional_hazards()
    assert_close(test.effects[test.times == 991].iloc[0], [-0.05858299856, -0.02489145143], 1e-6)


def test_a_stratum_without_events_changes_nothing():
    y = make_outcome([*Y["time"], 5, 6], [*Y["event"], 0, 0])
    table = pd.concat([VETERAN, VETERAN[:2].assign(treatment="none")])
    fits = [stats.cox(*data, STRATIFIED, robust=True) for data in ((table, y), (VETERAN, Y))]
    for part in (
        lambda fit: fit.summary()["se"],
        lambda fit: fit.tests(),
        lambda fit: fit.concordance,
        lambda fit: fit.proportional_hazards("identity").summary(),
    ):
        assert_close(part(fits[0]), part(fits[1]), 1e-9)


@pytest.mark.parametrize(
    ("name", "ties", "expected"),
    [
        ("plain", "efron", PLAIN),
        ("time_zero", "efron", [0.048696, 0.576189, -0.814283]),
        ("heavy_ties", "efron", [0.032848, 0.624785, -0.357475]),
        ("heavy_ties", "breslow", [0.026024, 0.507765, -0.270097]),
        ("huge_scale", "efron", [0.070525, 4.97106e-07, -0.934945]),
    ],
)
def test_hard_inputs(name, ties, expected):
    assert_close(stats.cox(*hard_input(name), ties=ties).coef, expected, 1e-4)


def test_units_do_not_change_the_tests():
    plain, huge = (stats.cox(*hard_input(name)) for name in ("plain", "huge_scale"))
    assert huge.concordance == pytest.approx(0.722491, 1e-4)
    assert_close(huge.tests(), plain.tests(), 1e-6)
    assert_close(
        huge.proportional_hazards().summary(), plain.proportional_hazards().summary(), 1e-6
    )


def test_few_events_draw_a_warning():
    with pytest.warns(SurvnetsWarning, match="10 for 3"):
        fit = stats.cox(*hard_input("rare_events"))
    assert_close(fit.coef, [0.062139, 0.908533, -1.057948], 1e-4)


def test_redundant_columns_are_named_and_set_aside():
    with pytest.warns(SurvnetsWarning, match="centre, age_months, untreated"):
        fit = stats.cox(*hard_input("constant_collinear"))
    assert_close(fit.coef.dropna(), PLAIN, 1e-4)
    assert (fit.summary()["note"] == "redundant").sum() == 3
    assert_close(fit.tests(), stats.cox(*hard_input("plain")).tests(), 1e-6)


def test_separation_gives_no_hazard_ratio():
    with pytest.warns(SurvnetsWarning, match="no finite estimate for flag"):
        fit = stats.cox(*hard_input("separation"))
    flag = fit.summary().loc["flag"]
    assert flag["coef"] == np.inf
    assert flag[["hazard_ratio", "lower", "upper", "p_value"]].isna().all()
    assert_close(fit.coef.drop("flag"), [0.036508, 0.581674, -0.541993], 1e-4)
    assert "flag" not in fit.proportional_hazards().tests


def test_incomplete_rows_are_counted():
    with pytest.warns(SurvnetsWarning, match=r"of 150 rows .*\(age 6, marker 12\)"):
        stats.cox(*hard_input("missing_features"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "strata(cell_type)"}, "needs a predictor"),
        ({"formula": "treatment + strata(treatment)"}, "within strata"),
        ({"formula": "name"}, "as an identifier does"),
        ({"formula": "age", "ties": "exact"}, "no rule for ties"),
        ({"formula": "age", "weights": -VETERAN["age"]}, "weight of 0 or more"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SurvnetsError, match=message):
        stats.cox(VETERAN.assign(name=[f"p{row}" for row in VETERAN.index]), Y, **options)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("n_first", [1, 2])
def test_a_level_of_the_very_first_events_has_no_finite_estimate(seed, n_first):
    rng = np.random.default_rng(seed)
    time = np.sort(rng.exponential(size=200))
    X = pd.DataFrame({"x": rng.normal(size=200), "first": 1.0 * (np.arange(200) < n_first)})
    with pytest.warns(SurvnetsWarning, match="no finite estimate for first:"):
        fit = stats.cox(X, make_outcome(time, time > 0))
    assert fit.summary()["note"].tolist() == ["", "no finite estimate"]
