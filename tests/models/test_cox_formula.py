"""Cox's model with a formula: splines, interactions and strata."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, compare, load_model, make_outcome
from survnets.data import Encoder
from survnets.data.cohort import Cohort
from survnets.errors import SurvnetsWarning
from survnets.models import Blend, CoxPH, FineGray, KaplanMeier, Parametric, Search
from survnets.stats import cox, fine_gray
from tests.support import formula_reference

R, GBSG = formula_reference()
X, Y = GBSG.drop(columns=["time", "event"]), make_outcome(GBSG.time, GBSG.event)
CAUSES = make_outcome(GBSG.time, GBSG.event, cause=GBSG.event * (1 + GBSG.index % 2))
NEW, TIMES = X.iloc[R["rows"]], R["times"]
FORMULA = "rcs(age, 4) + hormone_therapy * log(positive_nodes) + strata(grade)"


def survival(model, table):
    return model.predict_curves(table).survival(TIMES)


@pytest.mark.parametrize("entry", R["cox"])
def test_coefficients_and_curves_equal_rs_after_saving(entry, tmp_path):
    time = np.ceil(GBSG.time / entry["step"]) * entry["step"]
    y = make_outcome(time, GBSG.event, entry=GBSG.time * GBSG.fold // 8 if entry["entry"] else None)
    CoxPH(formula=entry["formula"], ties=entry["ties"]).fit(X, y).save(tmp_path / "cox")
    model = load_model(tmp_path / "cox")
    assert model.coef_.tolist() == pytest.approx(entry["coef"], rel=1e-6)
    curves = model.predict_curves(NEW).given(entry["since"])
    np.testing.assert_allclose(curves.survival(TIMES), entry["survival"], atol=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [CoxPH, Parametric])
@pytest.mark.parametrize("formula", ["age + grade", ". - tumour_size - menopause"])
def test_other_columns_are_neither_needed_nor_checked(kind, formula):
    model = kind(formula=formula).fit(X[["age", "grade", "tumour_size", "menopause"]], Y)
    odd = NEW.assign(tumour_size=1e6, menopause=list("abcde"))
    np.testing.assert_array_equal(survival(model, odd), survival(model, NEW[["age", "grade"]]))
    with pytest.raises(SurvnetsError, match="same unit"):
        model.predict(NEW.assign(age=NEW.age * 365))


def test_gaps_are_filled_first_and_a_numbered_category_by_its_commonest():
    gapped = X.assign(age=X.age.mask(X.index % 9 == 0), fold=X.fold.mask(X.index % 7 == 0))
    filled = gapped.fillna({"age": gapped.age.median(), "fold": gapped.fold.mode()[0]})
    formula = "rcs(age, 3) + C(fold) + strata(grade)"
    expected = cox(filled, Y, formula).survival(filled, TIMES)[0]
    np.testing.assert_allclose(survival(CoxPH(formula=formula).fit(gapped, Y), gapped), expected)


def test_gaps_may_be_filled_by_a_group_that_the_formula_lacks():
    model = CoxPH(formula="age", encoder=Encoder(group_by="menopause")).fit(X, Y)
    usual = NEW.assign(age=NEW.menopause.map(X.groupby("menopause").age.median()))
    np.testing.assert_allclose(survival(model, NEW.assign(age=np.nan)), survival(model, usual))


@pytest.mark.parametrize(("column", "label"), [("grade", "IV"), ("fold", 7)])
def test_a_new_stratum_gets_the_average_over_the_others(column, label):
    model = CoxPH(formula=f"age + strata({column})").fit(X, Y)
    shares = X[column].value_counts(normalize=True)
    parts = [share * survival(model, NEW.assign(**{column: at})) for at, share in shares.items()]
    with pytest.warns(SurvnetsWarning, match="training rows lack"):
        np.testing.assert_allclose(survival(model, NEW.assign(**{column: label})), sum(parts))


def test_a_new_combination_of_strata_gets_the_average_too():
    seen = ((X.grade != "I") | (X.menopause != "pre")).to_numpy()
    model = CoxPH(formula="age + strata(grade, menopause)").fit(X[seen], Y[seen])
    with pytest.warns(SurvnetsWarning, match="average over the strata"):
        average = survival(model, NEW.head(1).assign(age=50, grade="I", menopause="pre"))
    np.testing.assert_allclose(average[0], survival(model, X[seen].assign(age=50)).mean(axis=0))


def test_the_risk_score_allows_for_the_stratum():
    table = pd.DataFrame({"age": 50, "grade": ["I", "II", "III"]})
    assert (np.diff(CoxPH(formula="age + strata(grade)").fit(X, Y).predict(table)) > 0).all()


def test_competing_causes_have_a_baseline_in_each_stratum_even_without_events():
    y = CAUSES.copy()
    y["cause"][(X.grade == "I").to_numpy() & y["event"]] = 1
    model = CoxPH(formula=FORMULA).fit(X, y)
    by_cause = [
        cox(X, make_outcome(y["time"], y["cause"] == cause), FORMULA).survival(X, TIMES)[0]
        for cause in (1, 2)
    ]
    curves = model.predict_curves(X)
    np.testing.assert_allclose(curves.survival(TIMES), np.prod(by_cause, axis=0))
    np.testing.assert_allclose(curves.incidence(TIMES).sum(axis=1), 1 - curves.survival(TIMES))
    assert not curves.incidence(TIMES)[X.grade == "I", 1].any()


def test_fine_gray_takes_a_formula():
    model = FineGray(formula=FORMULA, cause=2).fit(X, CAUSES)
    assert model.coef_.tolist() == pytest.approx(
        fine_gray(X, CAUSES, FORMULA, cause=2).coef.tolist()
    )
    incidence = model.predict_curves(X).incidence(model.risk_times_)[:, 0]
    np.testing.assert_allclose(model.predict(X), incidence.mean(axis=1))


def test_a_ridge_is_on_the_standardised_terms():
    table = X[["age", "hormone_therapy"]].assign(logged=np.log(X.positive_nodes))
    model = CoxPH(formula="age + hormone_therapy + log(positive_nodes)", alpha=50).fit(X, Y)
    np.testing.assert_allclose(model.coef_, CoxPH(alpha=50).fit(table, Y).coef_)


def test_held_out_curves_take_their_knots_from_the_other_rows():
    is_held_out = X.index.to_numpy() % 3 == 0
    inner = CoxPH(formula=FORMULA).fit(X[~is_held_out], Y[~is_held_out])
    cohort = Cohort.of(X, Y, validation=is_held_out)
    held_out = CoxPH(formula=FORMULA).fit_held_out(cohort).survival(TIMES)
    np.testing.assert_allclose(held_out, survival(inner, X[is_held_out]))


def test_it_is_searched_blended_and_saved(tmp_path):
    search = Search(CoxPH(formula=FORMULA), {"alpha": [1.0, 100.0]}, strategy="grid")
    blend = Blend({"cox": search, "km": KaplanMeier()}).fit(X, Y)
    blend.save(tmp_path / "blend")
    assert blend.weights_["cox"] > 0.5
    np.testing.assert_allclose(survival(load_model(tmp_path / "blend"), NEW), survival(blend, NEW))


def test_a_searched_formula_may_name_columns_that_the_models_own_lacks():
    formulas = ["age", "age + log(positive_nodes)"]
    search = Search(CoxPH(formula="age"), {"formula": formulas}, strategy="grid").fit(X, Y)
    assert search.best_params_ == {"formula": formulas[1]}
    expected = cox(X, Y, formulas[1]).survival(NEW, TIMES)[0]
    np.testing.assert_allclose(survival(search, NEW), expected)


def test_proportional_hazards_are_tested_on_the_formula():
    test = compare({"cox": CoxPH(formula=FORMULA)}, X, Y, cv=2, refit=False).cox_assumption
    p_values = cox(X, Y, FORMULA).proportional_hazards().summary()["p_value"]
    assert (test.p_value, test.column) == (pytest.approx(p_values.iloc[-1]), p_values[:-1].idxmin())


@pytest.mark.parametrize(
    ("formula", "message"), [("strata(grade)", "no predictor"), ("agee", "age")]
)
def test_a_wrong_formula_is_refused(formula, message):
    with pytest.raises(SurvnetsError, match=message):
        CoxPH(formula=formula).fit(X, Y)
