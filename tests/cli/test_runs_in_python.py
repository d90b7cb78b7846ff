"""``train`` and ``Run`` do in Python what the commands do."""

import pandas as pd
import pytest

from survnets import Run, SurvnetsError, train
from survnets.data import Source
from survnets.models import Blend, CoxPH, ProportionalOdds
from survnets.runs.listener import Listener
from tests.support import HARD_INPUTS

PLAIN = HARD_INPUTS / "plain.csv"
QUICK = {"n_jobs": 1, "cv": 2, "report": False}


def test_python_writes_what_the_command_writes(survnets):
    keys = ["n_jobs=1", "cv.folds=2", "report=false", "tracking=none"]
    survnets("train", f"data.path={PLAIN}", "model=cox", "output=typed", *keys)
    survnets("predict", "run=typed", f"data.path={PLAIN}", "times=[5]", "output=predicted")

    frame = pd.read_csv(PLAIN)
    train({"cox": CoxPH()}, Source(frame=frame), output="called", tracking=False, **QUICK)

    for name in ("metrics.csv", "summary.csv", "predictions.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"called/{name}"), pd.read_csv(f"typed/{name}"))
    predicted = Run.open("called").predict(frame, times=[5]).drop(columns="beyond_follow_up")
    written = pd.read_csv("predicted/predictions.csv").drop(columns="beyond_follow_up")
    pd.testing.assert_frame_equal(predicted, written, check_dtype=False)


def test_python_tracks_training_and_evaluation(survnets, mlflow_runs):
    frame = pd.read_csv(PLAIN)
    run = train({"cox": CoxPH()}, Source(frame=frame[::2]), output="first", **QUICK)
    external = run.evaluate(frame[1::2], report=False).summary()

    scores = [found.data.metrics["ibs"] for found in mlflow_runs[1]("tags.kind = 'model'")]
    assert scores == pytest.approx([external.loc["cox", "ibs"], run.summary().loc["cox", "ibs"]])


def test_a_run_that_python_began_is_resumed(survnets):
    class Interrupter(Listener):
        def progress(self, results, units):
            yield next(iter(results))
            raise KeyboardInterrupt

    models, source = {"cox": CoxPH(alpha=2)}, Source(path=PLAIN)
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="resume=stopped"):
        train(models, source, output="stopped", tracking=False, listener=Interrupter(), **QUICK)

    in_one_go = train(models, source, output="whole", tracking=False, **QUICK)
    pd.testing.assert_frame_equal(train(resume="stopped").summary(), in_one_go.summary())


def test_a_blend_is_known_by_what_it_is_and_not_by_its_name(survnets):
    members = {"ridge": CoxPH(alpha=5), "odds": ProportionalOdds()}
    models = {"blend": CoxPH(), "mixture": Blend(members)}
    run = train(models, Source(path=PLAIN), output="run", tracking=False, **QUICK)

    assert run.model_names()[0] == "mixture"
    assert set(pd.read_csv("run/weights.csv")["model"]) == {"mixture"}


def test_a_run_that_is_no_longer_there_says_so(survnets, monkeypatch, tmp_path_factory):
    run = train(["cox"], Source(path=PLAIN), output="first", tracking=False, **QUICK)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with pytest.raises(SurvnetsError, match="working folder has changed"):
        run.predict(PLAIN)
