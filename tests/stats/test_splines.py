"""Restricted cubic splines in formulas, against R's rms."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, make_outcome
from survnets.cli.main import main
from survnets.data.design import Design
from survnets.data.splines import default_knots
from survnets.distributions import fit
from survnets.errors import SurvnetsWarning
from survnets.stats import cox
from tests.support import data_path, formula_reference

R, GBSG = formula_reference()


def test_default_knots_equal_those_of_rms_with_few_rows_ties_and_heaps():
    tables = {
        name: pd.read_csv(data_path(f"{name}.csv")) for name in {e["data"] for e in R["knots"]}
    }
    for entry in R["knots"]:
        values = tables[entry["data"]][entry["column"]].head(entry["n_rows"]).dropna()
        knots = default_knots(values.to_numpy(float), entry["n_knots"])
        assert knots == pytest.approx(entry["knots"]), entry


def test_the_terms_on_paper():
    """Beyond the knots 0, 1 and 2: (x^3 - 2 (x - 1)^3 + (x - 2)^3) / 4 = 1.5 (x - 1)."""
    X = pd.DataFrame({"x": [-1, 1, 2, 3, 11, np.nan]})
    design = Design.learn("rcs(x, c(0, 1, 2))", X)
    assert design.names == ["x", "x'"]
    np.testing.assert_allclose(design.matrix(X)[:, 1], [0, 0.25, 1.5, 3, 15, np.nan])


def test_coefficients_joint_tests_and_ratios_equal_those_of_rms():
    pbc, expected = pd.read_csv(data_path("pbc.csv")), R["analysis"]
    with pytest.warns(SurvnetsWarning, match="left out"):
        result = cox(
            pbc, make_outcome(pbc.time, pbc.status == 2), "rcs(age, 4) + rcs(cholesterol, 3) + sex"
        )
    assert result.coef.tolist() == pytest.approx(expected["coef"], rel=1e-6)
    tests = result.term_tests()
    assert tests["chi_square"].tolist() == pytest.approx(expected["chi_square"], rel=1e-5)
    assert tests.loc[["rcs(age, 4)", "rcs(age, 4), nonlinear"], "df"].tolist() == [3, 2]
    assert result.summary()["hazard_ratio"].dropna().index.tolist() == ["sexmale"]
    ends = result.spline_ratios(pbc).query("column == 'age'").iloc[[0, -1]]
    for ours, theirs in (("hazard_ratio", "ratio"), ("lower", "lower"), ("upper", "upper")):
        assert ends[ours].tolist() == pytest.approx(expected[theirs], rel=1e-5)


def test_a_spline_takes_the_place_of_the_straight_line():
    X = GBSG[["age", "menopause"]]
    assert Design.learn(". + rcs(age, 3)", X).names == ["menopausepre", "age", "age'"]
    names = Design.learn("rcs(age, 3) + menopause + age:menopause", X).names
    assert names == ["age", "age'", "menopausepre", "menopausepre:age"]


def test_a_parametric_fit_gives_no_time_ratio_for_part_of_a_spline():
    result = fit("weibull", make_outcome(GBSG.time, GBSG.event), GBSG, formula="rcs(age, 3) + fold")
    assert result.summary()["ratio"].dropna().index.tolist() == ["fold"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("rcs(age, 2)", "Give it 3 to 20"),
        ("rcs(age, c(40, 40, 60))", "Give it 3 to 20"),
        ("rcs(age, four)", "Write it as in"),
        ("rcs(grade, 3)", "needs numbers"),
        ("rcs(event, 3)", "too few different values"),
        ("rcs(age, 3) + rcs(age, 4)", "two splines of age"),
        ("log(rcs(age, 3))", "Cannot read"),
    ],
)
def test_a_wrong_spline_is_refused(formula, message):
    with pytest.raises(SurvnetsError, match=message):
        Design.learn(formula, GBSG)


def test_the_analysis_draws_a_curve_for_each_level(tmp_path):
    formula = "analysis.formula=rcs(age, 4) * hormone_therapy + grade"
    table = f"data.path={data_path('gbsg2.csv')}"
    main(["analyze", "analysis=cox", table, formula, "tracking=none", f"output={tmp_path / 'a'}"])
    curves = pd.read_csv(next(tmp_path.rglob("splines.csv")))
    assert curves["at"].unique().tolist() == ["hormone_therapy = no", "hormone_therapy = yes"]
    assert list(tmp_path.rglob("splines.png"))
