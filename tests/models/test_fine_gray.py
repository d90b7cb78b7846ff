import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, load_model, make_outcome
from survnets.models import CoxPH, FineGray, Search
from tests.stats.r_calls import assert_close, competing_risks_of
from tests.support import mixed_table, reference

CASES = reference("incidence")
PBC, Y = competing_risks_of(CASES["fine_gray_pbc"])
X = PBC[["age", "bilirubin", "sex"]]


@pytest.mark.parametrize(("name", "cause"), [("pbc", 2), ("heavy_ties", 1)])
def test_predictions_match_r(name, cause):
    (table, y), expected = competing_risks_of(case := CASES[f"fine_gray_{name}"]), case["values"]
    table = table[list(expected["coef"])].dropna()
    model = FineGray(cause=cause).fit(table, y[table.index])
    assert_close(model.coef_, expected["coef"], 1e-5)
    curves = model.predict_curves(table[:3])
    assert list(curves.causes) == [cause]
    assert_close(curves.incidence(expected["times"])[:, 0], expected["cif"], 1e-5)


def test_it_recovers_the_incidence_that_censoring_the_other_cause_overstates():
    rng, n_rows, times = np.random.default_rng(0), 20_000, np.array([0.2, 0.5, 1, 2])
    table = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.integers(0, 2, n_rows)})
    risk, draw = np.exp(table.to_numpy() @ [0.5, -0.7]), rng.random(n_rows)
    truth = 1 - (1 - 0.4 * (1 - np.exp(-times))) ** risk[:, None]
    baseline = (1 - (1 - draw) ** (1 / risk)) / 0.4  # the draw, taken back through that curve
    cause, time = np.where(baseline < 1, 1, 2), rng.exponential(np.exp(-0.5 * table["a"]))
    time[cause == 1] = -np.log1p(-baseline[cause == 1])
    leaves = rng.uniform(0, 3, n_rows)
    y = make_outcome(np.minimum(time, leaves), time < leaves, cause=cause * (time < leaves))

    model = FineGray().fit(table, y)
    assert model.coef_.values == pytest.approx([0.5, -0.7], abs=0.08)
    assert np.abs(model.predict_curves(table).incidence(times)[:, 0] - truth).mean() < 0.01
    naive = CoxPH().fit(table, make_outcome(y["time"], y["cause"] == 1)).predict_curves(table)
    assert (1 - naive.survival(times) - truth).mean() > 0.05


@pytest.mark.parametrize("alpha", [0, 10])
def test_without_competing_risks_it_is_cox(alpha):
    table, y = mixed_table()
    ours, cox = (
        model.fit(table, y).predict_curves(table).survival([5, 20])
        for model in (FineGray(alpha=alpha), CoxPH(alpha=alpha, ties="breslow"))
    )
    assert ours == pytest.approx(cox)


def test_it_is_searched_saved_and_scored_for_its_cause(tmp_path):
    search = Search(FineGray(cause=2), {"alpha": [1, 1e5]}, strategy="grid").fit(X, Y)
    search.save(tmp_path / "m")
    expected = FineGray(cause=2, alpha=1).fit(X, Y)
    ours = load_model(tmp_path / "m").predict_curves(X).incidence([1000])
    assert ours == pytest.approx(expected.predict_curves(X).incidence([1000]))
    assert expected.score(X, Y) > 0.7


def test_an_unbounded_coefficient_is_named_and_still_predicts():
    table = X.assign(spared=1 * ((PBC["status"] != 2) & (PBC.index % 5 == 0)))
    with pytest.warns(SurvnetsWarning, match="no finite estimate for spared"):
        model = FineGray(cause=2).fit(table, Y)
    assert model.coef_["spared"] == -np.inf
    assert model.predict_curves(table).incidence([4000]).min() > 1e-3


def test_a_cause_that_is_not_there_is_named():
    with pytest.raises(SurvnetsError, match=r"cause 3\. Choose among 1, 2"):
        FineGray(cause=3).fit(X, Y)
