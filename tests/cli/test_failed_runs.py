"""Runs that are unfinished, in use or damaged: nothing is lost, and nothing is half used."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from survnets import Run, SurvnetsError, SurvnetsWarning, load_model, train
from survnets.data import Source
from survnets.models import CoxPH, KaplanMeier, Parametric
from survnets.report import html
from survnets.report.sections import calibration
from survnets.runs.listener import Listener
from survnets.study.units import Unit
from tests.support import HARD_INPUTS

PLAIN = HARD_INPUTS / "plain.csv"
QUICK = {"n_jobs": 1, "cv": 2, "report": False, "tracking": False, "output": "run"}
KEYS = [f"data.path={PLAIN}", "n_jobs=1", "cv.folds=2", "tracking=none", "output=run"]


class StopAfter(Listener):
    def __init__(self, n_fits):
        self.n_fits = n_fits

    def progress(self, results, units):
        for count, result in enumerate(results, start=1):
            yield result
            if count == self.n_fits:
                raise KeyboardInterrupt


@pytest.fixture
def stopped(survnets):
    """Every fit is done but that of cox on all rows."""
    models = {"km": KaplanMeier(), "cox": CoxPH()}
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="resume=run"):
        train(models, Source(path=PLAIN), listener=StopAfter(5), **QUICK)
    return Run.open("run")


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_an_unfinished_run_is_refused(survnets, stopped, command):
    with pytest.raises(SystemExit, match=r"unfinished.*survnets train resume=run"):
        survnets(command, "run=run", f"data.path={PLAIN}")
    for model in (None, "cox"):
        with pytest.raises(SurvnetsError, match=r"unfinished.*survnets train resume=run"):
            getattr(stopped, command)(PLAIN, model=model)
    assert not Path("outputs").exists()


def test_the_models_that_finished_beside_a_failed_one_are_used_by_name(survnets, monkeypatch):
    monkeypatch.setattr(Parametric, "_fit", Mock(side_effect=SurvnetsError("It diverged.")))
    failing = ["model=[km,cox,parametric]", "report=false"]
    with pytest.raises(SystemExit, match=r"(?s)parametric failed.*by name"):
        survnets("train", *KEYS, *failing)

    with pytest.raises(SystemExit, match=r"parametric failed\. Only cox, km finished.*model=cox"):
        survnets("predict", "run=run", f"data.path={PLAIN}")
    with pytest.warns(SurvnetsWarning, match="unfinished: parametric failed"):
        predicted = Run.open("run").predict(PLAIN, times=[12], model="cox")
    expected = load_model("run/models/cox").predict_curves(pd.read_csv(PLAIN)).survival([12])
    assert predicted["survival_12"].tolist() == pytest.approx(expected[:, 0])


@pytest.mark.slow
def test_a_folder_is_locked_until_its_process_dies(survnets, stopped):
    holder = (
        "from pathlib import Path; from survnets import train\n"
        "from survnets.runs.listener import Listener\n"
        "class Waiting(Listener):\n"
        "    def progress(self, results, units): input('waiting\\n')\n"
        "train(resume='run', listener=Waiting())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", holder], **pipes) as process:
        assert process.stdout.readline() == "waiting\n"
        with pytest.raises(SystemExit, match="in use by a command that is still running"):
            survnets("train", "resume=run")
        process.kill()
    assert train(resume="run").is_finished


def test_a_new_run_is_locked_too(survnets):
    class Intruder(Listener):
        def comparison(self, comparison):
            train(resume="run")

    with pytest.raises(SurvnetsError, match="still running"):
        train({"km": KaplanMeier()}, Source(path=PLAIN), listener=Intruder(), **QUICK)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [("\nseed: 0", "\nseed: 1", r"seed \(was 0\)"), ("efron", "breslow", r"model\.cox\.ties")],
)
def test_resume_notices_an_edited_config(survnets, stopped, old, new, named):
    path = Path("run/config.yaml")
    text = path.read_text()
    path.write_text(text.replace(old, new))
    with pytest.raises(SystemExit, match=rf"config\.yaml was edited: {named}"):
        survnets("train", "resume=run")

    path.write_text("# a comment\n" + text.replace("n_jobs: 1", "n_jobs: -64"))
    assert train(resume="run").is_finished


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_resume_fits_a_damaged_model_again(survnets, stopped, damage):
    path = Path("run/models/km/arrays.safetensors")
    whole = path.read_bytes()
    damage(path)
    assert "4 of 6 fits are already done" in survnets("train", "resume=run")
    assert path.read_bytes() == whole


@pytest.mark.parametrize(("owner", "name"), [(html, "Subject"), (calibration, "blocks")])
def test_a_failed_report_is_an_error_and_is_made_again_without_training(
    survnets, monkeypatch, owner, name
):
    section = ("calibration", "Calibration", lambda subject: calibration.blocks(subject))
    monkeypatch.setattr(html, "SECTIONS", [section])
    with monkeypatch.context() as patched:
        patched.setattr(owner, name, Mock(side_effect=MemoryError))
        with pytest.raises(SystemExit, match="without training, with: survnets train resume=run"):
            survnets("train", *KEYS, "model=cox")
        run = Run.open("run")
        assert len(run.predict(PLAIN)) == 150
        with pytest.raises(SurvnetsError, match="kept in out"), pytest.warns(SurvnetsWarning):
            run.evaluate(PLAIN, tracking=False, output="out")
        assert pd.read_csv("out/summary.csv")["model"].tolist() == ["cox"]
    scores = Path("run/metrics.csv").read_text()

    monkeypatch.setattr(Unit, "run", Mock(side_effect=AssertionError))
    survnets("train", "resume=run")

    assert list(Path("run/figures").glob("calibration*.svg"))
    assert Path("run/metrics.csv").read_text() == scores
    assert not Path("run/units").exists()
    with pytest.raises(SystemExit, match="is finished"):
        survnets("train", "resume=run")


def test_a_run_from_a_frame_says_how_it_goes_on(survnets):
    arguments = {"km": KaplanMeier()}, Source(frame=pd.read_csv(PLAIN))
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="same call of train, with resume="):
        train(*arguments, listener=StopAfter(1), **QUICK)
    with pytest.raises(SurvnetsError, match="was a DataFrame"):
        train(resume="run")
    assert train(*arguments, resume="run", **QUICK).is_finished


@pytest.mark.slow
def test_a_killed_worker_gives_a_message_and_the_resume_command(survnets):
    class Doomed(CoxPH):
        def _fit(self, cohort):
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(SurvnetsError, match=r"(?s)worker process was killed.*train resume=run"):
        train({"doomed": Doomed()}, Source(path=PLAIN), **QUICK | {"n_jobs": 2})
    assert not Run.open("run").is_finished
