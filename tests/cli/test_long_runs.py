"""Multiruns, and runs that are stopped and resumed."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from survnets import load_model
from survnets.cli.progress import time_left
from survnets.study.units import Unit
from tests.support import HARD_INPUTS, ROOT

SWEEP = ["data.path=plain.csv", "model=[cox,rsf]", "search=random", "search.n_trials=3"]
SWEEP += ["model.rsf.n_estimators=100", "n_jobs=1", "report=false"]
RESULTS = ("metrics.csv", "predictions.csv", "trials.csv", "models/rsf/model.json")


@pytest.fixture(autouse=True)
def table(tmp_path):
    shutil.copy(HARD_INPUTS / "plain.csv", tmp_path)


def stop_midway(how):
    command = [sys.executable, ROOT / "train.py", *SWEEP, "output=run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        assert any(line.lstrip().startswith("3/12") for line in process.stdout)
        process.send_signal(how)
        errors = process.communicate()[1]
    assert process.returncode != 0
    assert "Traceback" not in errors


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_result(survnets, mlflow_runs, how):
    stop_midway(how)
    if how != signal.SIGKILL:
        assert {run.info.status for run in mlflow_runs[1]()} == {"KILLED"}
        assert set(pd.read_csv("run/metrics.csv")["model"]) == {"cox", "rsf"}
    assert "of 12 fits are already done" in survnets("train", "resume=run")
    assert {run.info.status for run in mlflow_runs[1]()} == {"KILLED", "FINISHED"}
    survnets("train", *SWEEP, "tracking=none", "output=whole")
    for name in RESULTS:
        assert Path("run", name).read_text() == Path("whole", name).read_text()
    with pytest.raises(SystemExit, match="is finished"):
        survnets("train", "resume=run")


def test_resume_refuses_another_config_or_other_data(survnets, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Unit, "run", interrupt)
        with pytest.raises(SystemExit):
            survnets("train", *SWEEP, "tracking=none", "output=run")
    with pytest.raises(SystemExit, match=r"have changed: model\.cox\.ties"):
        survnets("train", *SWEEP, "model.cox.ties=breslow", "resume=run")
    pd.read_csv("plain.csv").replace({"treated": {1: 2}}).to_csv("plain.csv", index=False)
    with pytest.raises(SystemExit, match="have changed: the data"):
        survnets("train", "resume=run")


@pytest.mark.slow
@pytest.mark.parametrize(
    "launcher",
    [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]],
    ids=["basic", "joblib", "submitit"],
)
def test_a_multirun_ends_with_one_table(survnets, launcher):
    fixed = ["data.path=plain.csv", "model=cox", "n_jobs=1", "tracking=none", "output=sweep"]
    printed = survnets("train", "model.cox.alpha=0,50", "-m", *fixed, "report=false", *launcher)
    summary = pd.read_csv("sweep/summary.csv")
    assert summary["settings"].tolist() == ["model.cox.alpha=0", "model.cox.alpha=50"]
    assert summary["ibs"][1] == pytest.approx(pd.read_csv("sweep/1/summary.csv")["ibs"][0])
    assert load_model("sweep/1/models/cox").alpha == 50
    assert "model.cox.alpha=50" in printed


def test_a_failing_job_leaves_the_others_of_a_multirun(survnets):
    fixed = ["model=km", "n_jobs=1", "report=false", "tracking=none", "output=sweep"]
    with pytest.raises(SystemExit, match=r"absent\.csv"):
        survnets("train", "-m", "data.path=absent.csv,plain.csv", *fixed)
    assert pd.read_csv("sweep/summary.csv")["job"].tolist() == [1]


def test_time_left_on_paper():
    """Two workers did 20 s of work in 10 s; two slow fits and a quick one remain."""
    assert time_left(["a", "a", "b"], {"a": [12, 6], "b": [2]}, elapsed=10) == 7
    assert time_left(["a", "c"], {"a": [12, 6]}, elapsed=10) is None
