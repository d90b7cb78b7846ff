"""``train stability=N``."""

import numpy as np
import pandas as pd
import pytest

from survnets import Run, SurvnetsError, load_model, simulate, train
from survnets.data import Source
from survnets.models import Blend, CoxPH, DeepSurv, RandomSurvivalForest, Search
from survnets.runs.listener import Listener
from tests.networks import Wide
from tests.support import FIXTURES

QUICK = {"cv": 2, "n_jobs": 1, "report": False, "tracking": False}


def cohort(n_causes=1):
    data = simulate(200, 5, nonlinear=False, proportional=True, n_causes=n_causes)
    event = data.y["cause"] if n_causes > 1 else data.y["event"] * 1
    return data.X.assign(time=data.y["time"], event=event)


@pytest.mark.slow
def test_predict_gives_the_range_of_the_saved_refits_and_the_report_shows_it(survnets):
    cohort().to_csv("cohort.csv", index=False)
    keys = ["model=[km,cox]", "cv.folds=2", "n_jobs=1", "tracking=none", "output=first"]
    survnets("train", "data.path=cohort.csv", "stability=39", *keys)
    survnets("predict", "run=first", "data.path=cohort.csv", "times=[20,9999]", "output=p")

    predicted, X = pd.read_csv("p/predictions.csv"), cohort().filter(like="x")
    refits = [load_model(f"first/stability/cox/{number}") for number in range(1, 40)]
    survival = np.array([refit.unchecked_curves(X).survival([20])[:, 0] for refit in refits])
    # Of 39 values, the lowest and the highest bound the central 95%.
    np.testing.assert_allclose(predicted["refit_lower_20"], survival.min(axis=0), atol=1e-5)
    np.testing.assert_allclose(predicted["refit_upper_20"], survival.max(axis=0), atol=1e-5)
    assert predicted["refit_lower_9999"].isna().all()

    groups = pd.read_csv("first/tables/stability.csv")
    assert len(groups) == 20
    assert ((groups["lower"] < groups["risk"]) & (groups["risk"] < groups["upper"])).all()


def test_each_cause_has_a_range(tmp_path):
    source = Source(frame=cohort(2), causes={"relapse": 1, "death": 2})
    run = train({"cox": CoxPH()}, source, stability=5, output=tmp_path / "run", **QUICK)
    predicted = run.predict(cohort(2), times=[20])
    lower, upper = (predicted[f"refit_{end}_incidence_death_20"] for end in ("lower", "upper"))
    assert (lower < upper).all()
    assert predicted["incidence_death_20"].between(lower, upper).mean() > 0.7


def test_a_run_stopped_among_its_refits_makes_only_the_rest(tmp_path):
    class Recorder(Listener):
        folds = ()

        def progress(self, results, units):
            self.folds += tuple(unit.key[1] for unit in units)
            return results

    cohort().to_csv(path := tmp_path / "cohort.csv", index=False)
    arguments, recorder = ({"cox": CoxPH()}, Source(path=path)), Recorder()
    whole = train(*arguments, stability=4, output=tmp_path / "whole", **QUICK)
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="has stopped"):
        train(*arguments, stability=4, output=tmp_path / "run", listener=StopAtRefit(), **QUICK)

    train(resume=tmp_path / "run", listener=recorder)

    assert recorder.folds == ("bootstrap 2", "bootstrap 3", "bootstrap 4")
    pd.testing.assert_frame_equal(Run.open(tmp_path / "run").predict(path), whole.predict(path))


@pytest.mark.parametrize(
    ("models", "n_refits", "message"),
    [(["cox"], 1, "at least 2 refits"), (["sksurv_rsf"], 5, "is not saved")],
)
def test_refits_that_give_no_range_are_refused_at_once(tmp_path, models, n_refits, message):
    with pytest.raises(SurvnetsError, match=message):
        train(models, Source(frame=cohort()), stability=n_refits, output=tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()


class StopAtRefit(Listener):
    def progress(self, results, units):
        for result in results:
            if result.fold == "bootstrap 2":
                raise KeyboardInterrupt
            yield result


def test_a_resumed_report_has_the_equation_and_tells_of_the_formula_and_the_refits(tmp_path):
    frame, output = cohort().rename(columns={"x1": "a/b"}), tmp_path / "run"
    arguments = {"cox": CoxPH(formula="rcs(x0, 3) + `a/b`")}, Source(frame=frame)
    keys = QUICK | {"report": True, "stability": 3}
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="has stopped"):
        train(*arguments, output=output, listener=StopAtRefit(), **keys)
    train(*arguments, resume=output, **keys)
    page = (output / "report.html").read_text()
    assert '<section id="equation">' in page
    assert "The formula of cox was rcs(x0, 3) + `a/b`, where rcs is" in page
    assert "formula=rcs(x0, 3) + `a/b`" in page
    assert "cox was fitted again on 3 bootstrap samples of the patients, with its" in page


@pytest.mark.filterwarnings("ignore:.*(worse than|same for everyone)")
def test_a_backbone_of_ones_own_is_refitted_and_resumed(tmp_path):
    arguments = {"net": DeepSurv(backbone=Wide(3), max_epochs=1)}, Source(frame=cohort())
    output, keys = tmp_path / "run", QUICK | {"stability": 2}
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="has stopped"):
        train(*arguments, output=output, listener=StopAtRefit(), **keys)
    predicted = train(*arguments, resume=output, **keys).predict(cohort(), [20])
    assert (predicted["refit_lower_20"] < predicted["refit_upper_20"]).all()


@pytest.mark.filterwarnings("ignore:.*(worse than|same for everyone)")
def test_a_blend_of_a_forest_and_a_search_has_a_range_on_visits(tmp_path):
    members = {
        "rsf": RandomSurvivalForest(n_estimators=20),
        "cox": Search(CoxPH(), {"alpha": [1, 10]}, strategy="grid"),
    }
    visits = pd.read_csv(FIXTURES / "data" / "pbcseq.csv")
    outcome = {"event": "status", "event_value": 2, "censored": [0, 1]}
    clock = {"id": "id", "visit": "visit", "landmark": [365, 730], "window": 1095}
    source = Source(frame=visits, features=["bili", "age"], **outcome, **clock)
    run = train({"blend": Blend(members)}, source, stability=3, output=tmp_path / "run", **QUICK)
    predicted = run.predict(visits, [1095], landmark=730)
    assert (predicted["refit_lower_1095"] < predicted["refit_upper_1095"]).all()
    with pytest.warns(UserWarning, match="holds a random forest"):
        served = Run.open(run.export(tmp_path / "served") / "data" / "run")
    pd.testing.assert_frame_equal(served.predict(visits, [1095], landmark=730), predicted)


def test_refits_that_fail_cost_the_run_nothing_else(tmp_path):
    class WithoutCopies(CoxPH):
        def _fit(self, cohort):
            if cohort.X.duplicated().any():
                raise SurvnetsError("a row repeats")
            super()._fit(cohort)

    output, keys = tmp_path / "run", QUICK | {"report": True, "stability": 2}
    with pytest.raises(SurvnetsError, match="2 of 2 bootstrap refits failed: a row repeats"):
        train({"cox": WithoutCopies()}, Source(frame=cohort()), output=output, **keys)
    assert (output / "report.html").exists()
    assert "refit_lower_20" not in Run.open(output).predict(cohort(), [20])
