"""Predictions that were made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import cumulative_dynamic_auc, integrated_brier_score

from survnets import SurvnetsError, SurvnetsWarning, compare, evaluate_predictions, simulate, study
from survnets.curves import Curves
from survnets.data import Holdout, KFold
from survnets.models import CoxPH, FineGray, KaplanMeier

DATA, TIMES = simulate(300, 5, nonlinear=False), [3, 8, 15]
X, Y = DATA.X, DATA.y
CURVES = CoxPH().fit(X, Y).predict_curves(X)
THEIRS = pd.DataFrame(CURVES.survival(TIMES), columns=[f"survival_{time}" for time in TIMES])
COHORT = X.assign(time=Y["time"], event=Y["event"] * 1, mrn=[f"-P{n:03}" for n in range(300)])


def timed(metrics):
    return metrics.dropna(subset="time").set_index(["model", "fold", "metric", "cause", "time"])


@pytest.mark.slow
def test_a_runs_own_file_gives_its_scores_and_a_report_that_claims_no_more(survnets, tmp_path):
    COHORT.to_csv("cohort.csv", index=False)
    COHORT[::-1].to_csv("reversed.csv", index=False)
    keys = ["data.id=mrn", "tracking=none"]
    quick = ["model=[km,cox,odds]", "n_jobs=1", "report=false", "output=run"]
    survnets("train", "data.path=cohort.csv", *keys, *quick)
    file = "predictions=run/predictions.csv"
    said = survnets("evaluate", file, "data.path=reversed.csv", *keys, "output=again")
    ours, again = (timed(pd.read_csv(f"{name}/metrics.csv")) for name in ("run", "again"))
    pd.testing.assert_frame_equal(again, ours)
    page = (tmp_path / "again/report.html").read_text()
    for text in (" ".join(said.split()), page):
        assert "own times" in text
        assert "made elsewhere" in text
        assert "(!)" not in text
    for claim in (
        "had not seen",
        "as saved",
        "held-out",
        "held out",
        "Cox",
        "Importance was",
        "run/",
    ):
        assert claim not in page


@pytest.mark.parametrize(
    "options", [{"cv": Holdout()}, {"cv": KFold(folds=2, repeats=2)}, {"cv": 2, "times": [8]}]
)
def test_so_does_that_of_any_design(options):
    ours = compare({"cox": CoxPH()}, X, Y, **options)
    again = study.evaluate_curves(ours.predictions, X, Y)
    pd.testing.assert_frame_equal(timed(again.metrics), timed(ours.metrics))
    assert again.intervals()["lower"].notna().all()


def test_and_that_of_competing_causes():
    data, causes = simulate(400, 5, n_causes=2), ["relapse", "relapse_2"]
    models = {"km": KaplanMeier(), "cox": CoxPH(), "fine_gray": FineGray(cause=2)}
    ours = compare(models, data.X, data.y, cv=2, causes=causes)
    again = study.evaluate_curves(ours.predictions, data.X, data.y, causes=causes)
    pd.testing.assert_frame_equal(timed(again.metrics), timed(ours.metrics))


@pytest.mark.parametrize("given", [THEIRS, Curves.from_survival(THEIRS, TIMES)])
def test_scores_rest_on_the_given_times_as_in_scikit_survival(given):
    found = study.evaluate_curves(given, None, Y).summary().iloc[0]
    assert found["ibs"] == pytest.approx(integrated_brier_score(Y, Y, THEIRS, TIMES))
    auc = cumulative_dynamic_auc(Y, Y, 1 - THEIRS.to_numpy(), TIMES)[0]
    assert found[[f"auc_{time}" for time in TIMES]].tolist() == pytest.approx(auc)
    with pytest.raises(SurvnetsError, match="no value at 5"):
        study.evaluate_curves(given, None, Y, times=[5])


def test_whole_curves_score_as_their_model_does_beside_a_baseline_with_gaps(tmp_path):
    score = X["x0"].mask(Y["time"] > 10)
    expected = study.evaluate({"cox": CoxPH().fit(X, Y)}, X, Y, baseline=score).summary()
    source = {"frame": COHORT.assign(score=score), "drop": ["score", "mrn"]}
    options = {"baseline": "score", "report": False, "tracking": False}
    found = evaluate_predictions({"cox": CURVES}, source, output=tmp_path / "a", **options)
    pd.testing.assert_frame_equal(found.summary(), expected)
    listed = evaluate_predictions(THEIRS, source, output=tmp_path / "b", **options)
    assert listed.study.scoring.baseline_rows.grid.times.tolist() == [3, 8]


def changed(**cells):
    table = THEIRS.assign(row=np.arange(300) + 1, time=Y["time"])
    for name, value in cells.items():
        table.loc[4, name] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed(row=999), "matches no patient in row 5"),
        (changed(row=1).drop(columns="time"), "repeat a patient in row 5"),
        (changed().drop(index=4), "absent for row 5"),
        (changed(time=999), "not that of the matching patient in row 5"),
        (changed(survival_3=1.2), "outside 0 to 1 in row 5"),
        (changed(survival_15=1), "rises with time in row 5"),
        (changed(survival_8=np.nan), "missing in row 5"),
        (THEIRS[1:], "Add the column row or id"),
        (THEIRS.assign(id=range(300)), "data.id"),
        (THEIRS.add_prefix("p_"), "no column such as survival_12"),
        (THEIRS.add_suffix("000"), "no time"),
    ],
)
def test_bad_predictions_are_refused(table, message):
    with pytest.raises(SurvnetsError, match=message):
        study.evaluate_curves(table, X, Y)


def test_the_identifier_may_keep_its_name_and_matching_in_order_is_said(tmp_path):
    data, quiet = {"frame": COHORT, "id": "mrn"}, {"report": False, "tracking": False}
    with pytest.warns(SurvnetsWarning, match="matched to the patients in order"):
        in_order = evaluate_predictions(THEIRS, data, output=tmp_path / "a", **quiet)

    shuffled = THEIRS.assign(MRN=COHORT["mrn"]).sample(frac=1, random_state=0)
    by_name = evaluate_predictions(shuffled, data, output=tmp_path / "b", **quiet)

    pd.testing.assert_frame_equal(by_name.metrics, in_order.metrics)
