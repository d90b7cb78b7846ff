"""An existing score with gaps is compared on the rows that have it."""

import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored

from survnets import SurvnetsError, compare, read_table, simulate, study
from survnets.models import CoxPH
from survnets.report import describe_verdict
from tests.support import FIXTURES


@pytest.mark.parametrize("dropped", [[], ["score"]])
def test_cox_does_not_beat_the_true_risk(dropped):
    X, y = read_table(FIXTURES / "real-files" / "baseline_with_gaps.csv")
    result = compare({"cox": CoxPH()}, X.drop(columns=dropped), y, baseline=X["score"])
    verdict = f"no detectable difference from the existing score score, on the {X['score'].count()}"
    assert verdict in describe_verdict(result)


@pytest.fixture(scope="module")
def data():
    return simulate(600, 5, nonlinear=False)


def test_a_centre_without_the_score_does_not_count(data):
    X, y, centres = data.X, data.y, np.arange(600) % 3
    index = CoxPH().fit(X, y).predict(X)
    is_known = (centres > 0) & (np.arange(600) < np.where(centres == 1, 600, 300))
    result = compare({"cox": CoxPH()}, X, y, cv=centres, baseline=np.where(is_known, index, np.nan))
    by_fold = []
    for centre in (1, 2):
        rows, cox = is_known & (centres == centre), CoxPH()
        risks = cox.fit(X[centres != centre], y[centres != centre]).predict(X[rows]), index[rows]
        by_fold.append(
            [concordance_index_censored(y["event"][rows], y["time"][rows], r)[0] for r in risks]
        )
    of_cox, of_score = np.average(by_fold, axis=0, weights=[200, 100])
    assert result.summary().loc["baseline", "harrell_c"] == pytest.approx(of_score)
    gap = result.differences("baseline").query("metric == 'harrell_c'")["value"].item()
    assert gap == pytest.approx(of_cox - of_score)
    predicted = result.predictions.query("model == 'baseline'")["row"]
    assert predicted.tolist() == (np.flatnonzero(is_known) + 1).tolist()


def test_a_score_of_recent_patients_is_compared_as_far_as_they_are_followed(data):
    X, y, is_recent = data.X, data.y.copy(), np.arange(600) < 250
    cut = np.median(y["time"])
    y["event"] &= ~is_recent | (y["time"] <= cut)
    y["time"] = np.where(is_recent, np.minimum(y["time"], cut), y["time"])
    models = {"cox": CoxPH().fit(X, y)}
    result = study.evaluate(models, X, y, baseline=X["x0"].where(is_recent))
    assert result.study.scoring.baseline_rows.grid.horizon < cut < result.grid.horizon
    assert result.differences("baseline").query("metric == 'ibs'")["lower"].notna().all()


def test_a_score_that_hardly_anyone_has_is_refused(data):
    with pytest.raises(SurvnetsError, match="filled in only in 6 rows"):
        compare({"cox": CoxPH()}, data.X, data.y, baseline=data.X["x0"].where(data.X.index < 6))
