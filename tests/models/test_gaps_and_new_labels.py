import warnings

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, make_outcome, train
from survnets.data import Encoder
from survnets.models import CoxPH, Parametric, RandomSurvivalForest
from survnets.study import evaluate

RNG, N, TIMES = np.random.default_rng(0), 400, [0.3, 1.0]
X = pd.DataFrame({"age": RNG.normal(size=N), "site": np.repeat(["a", "b", "c"], [200, 120, 80])})
IS_TESTED = RNG.random(N) < 0.3
X["troponin"] = np.where(IS_TESTED, RNG.normal(size=N), np.nan)
HAZARD = np.exp(1.2 * IS_TESTED + X["site"].map({"a": 0, "b": 1, "c": -1}).to_numpy())
Y = make_outcome(RNG.exponential(1 / HAZARD), RNG.random(N) < 0.8)
MODELS = [CoxPH(), RandomSurvivalForest(n_estimators=20), Parametric()]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_new_label_gets_the_average_over_the_levels(model):
    model.fit(X, Y)
    rows = X[:3].assign(site=["b", "new", "a"])
    at_level = {site: model.predict_curves(rows.assign(site=site)) for site in "abc"}
    shares = {"a": 0.5, "b": 0.3, "c": 0.2}
    average = sum(share * at_level[site].survival(TIMES)[1] for site, share in shares.items())

    with pytest.warns(SurvnetsWarning, match="average over the others: new"):
        curves = model.predict_curves(rows)
    expected = [at_level["b"].survival(TIMES)[0], average, at_level["a"].survival(TIMES)[2]]
    np.testing.assert_allclose(curves.survival(TIMES), expected)
    np.testing.assert_allclose(curves[[2, 1]].survival_at_own(TIMES), [expected[2][0], average[1]])


def test_evaluate_stops_at_a_new_label_until_it_is_kept():
    models, other = {"cox": CoxPH().fit(X, Y)}, X.replace({"c": "d"})
    with pytest.raises(SurvnetsError, match=r"'d' in row 321.*keep=\['site'\]"):
        evaluate(models, other, Y)
    assert evaluate(models, other, Y, keep=["site"]).summary().loc["cox", "harrell_c"] > 0.6


def test_cox_learns_from_a_gap_as_from_a_flag_made_by_hand():
    by_hand = X.assign(troponin=X["troponin"].fillna(X["troponin"].median()), flag=~IS_TESTED * 1)
    coefficients = CoxPH().fit(X, Y).coef_
    assert coefficients.to_numpy() == pytest.approx(CoxPH().fit(by_hand, Y).coef_.to_numpy())
    assert coefficients["missing(troponin)"] == pytest.approx(-1.2, abs=0.3)
    assert len(CoxPH(encoder=Encoder(flag_gaps=False)).fit(X, Y).coef_) == 4


def test_columns_that_are_empty_together_share_a_flag():
    encoding = Encoder().learn(X.assign(lactate=X["troponin"] ** 2))
    assert [name for name in encoding.feature_names if "missing" in name] == ["missing(troponin)"]


def test_a_dropped_column_takes_the_means_of_its_value_and_its_flag(tmp_path):
    frame = X.assign(time=Y["time"], event=Y["event"])
    quiet = {"tracking": False, "report": False, "n_jobs": 1}
    run = train({"cox": CoxPH()}, {"frame": frame}, cv=2, output=tmp_path / "run", **quiet)

    def log_hazard(rows, **keys):
        return np.log(-np.log(run.predict(rows, times=[0.5], **keys)["survival_0.5"].to_numpy()))

    with warnings.catch_warnings(action="ignore"):
        dropped = log_hazard(X[:5].drop(columns="troponin"), drop=["troponin"])
        empty = log_hazard(X[:5].assign(troponin=np.nan))
    coefficients = run.load_models()["cox"].coef_
    shift = coefficients["troponin"] * (X["troponin"].mean() - X["troponin"].median())
    shift -= coefficients["missing(troponin)"] * IS_TESTED.mean()
    assert dropped - empty == pytest.approx([shift] * 5)
