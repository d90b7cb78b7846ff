"""A job that its cluster starts again goes on in its own folder, and in no other."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock, patch

import pandas as pd
import pytest

from survnets import Run, train
from survnets.data import Source
from survnets.runs.folder import RunFolder
from survnets.study.units import Unit
from tests.support import HARD_INPUTS

KEYS = ["data.path=plain.csv", "model=cox", "n_jobs=1", "cv.folds=2"]
KEYS += ["report=false", "tracking=none"]


@pytest.fixture(autouse=True)
def first_attempt(tmp_path, monkeypatch):
    shutil.copy(HARD_INPUTS / "plain.csv", tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "41")
    monkeypatch.delenv("SLURM_RESTART_COUNT", raising=False)


@contextmanager
def preempted_after(n_fits):
    """SLURM's SIGTERM ends a command by SystemExit."""
    run, allowed = Unit.run, iter(range(n_fits))

    def run_or_exit(*arguments):
        if next(allowed, None) is None:
            raise SystemExit(143)
        return run(*arguments)

    with patch.object(Unit, "run", run_or_exit), pytest.raises(SystemExit, match="143"):
        yield


@pytest.mark.parametrize("output", [["output=run"], []], ids=["named", "new"])
def test_a_requeued_job_ends_as_an_unbroken_one(survnets, monkeypatch, output):
    with preempted_after(2):
        survnets("train", *KEYS, *output)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")

    assert "2 of 3 fits are already done" in survnets("train", *KEYS, *output)
    with patch.object(Unit, "run", Mock(side_effect=AssertionError)):
        assert "had finished" in survnets("train", *KEYS, *output)

    (resumed,) = Path().rglob("metrics.csv")
    survnets("train", *KEYS, "output=whole")
    assert resumed.read_text() == Path("whole/metrics.csv").read_text()


@pytest.mark.filterwarnings("ignore:The run has stopped")
def test_each_run_of_a_requeued_script_finds_its_own_folder(survnets, monkeypatch):
    def script():
        keys = {"cv": 2, "n_jobs": 1, "report": False, "tracking": False}
        return [train(["cox"], Source(path="plain.csv"), seed=seed, **keys) for seed in (5, 6)]

    with preempted_after(4):
        script()
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    runs = script()

    assert [run.settings["seed"] for run in runs if run.is_finished] == [5, 6]
    assert {run.folder for run in runs} == set(Path("outputs").iterdir())


def test_a_requeued_multirun_goes_on(survnets, monkeypatch):
    command = ["train", "-m", "seed=0,1,2", *KEYS, "output=sweep"]
    with preempted_after(4):
        survnets(*command)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "2")
    assert "1 of 3 fits are already done" in survnets(*command)
    assert pd.read_csv("sweep/summary.csv")["job"].tolist() == [0, 1, 2]


def test_a_job_that_was_killed_before_its_record_starts_anew(survnets, monkeypatch):
    killed = patch.object(RunFolder, "write", Mock(side_effect=SystemExit))
    with killed, pytest.raises(SystemExit):
        survnets("train", *KEYS, "output=run")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    survnets("train", *KEYS, "output=run")
    assert Run.open("run").is_finished


def test_a_requeued_resume_that_had_finished_is_no_error(survnets, monkeypatch):
    with preempted_after(1):
        survnets("train", *KEYS, "output=run")
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    survnets("train", "resume=run")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "had finished" in survnets("train", "resume=run")


@pytest.mark.parametrize(
    ("job", "restarts", "changed", "message"),
    [
        ("41", "0", [], "never overwritten"),
        ("4", "1", [], "never overwritten"),
        ("41", "1", ["seed=9"], r"have changed: .*seed \(was 0\)"),
    ],
    ids=["not requeued", "another job", "other settings"],
)
def test_nothing_else_gets_the_folder(survnets, monkeypatch, job, restarts, changed, message):
    survnets("train", *KEYS, "output=run")
    before = Path("run/config.yaml").read_text()
    monkeypatch.setenv("SLURM_JOB_ID", job)
    monkeypatch.setenv("SLURM_RESTART_COUNT", restarts)
    with pytest.raises(SystemExit, match=message):
        survnets("train", *KEYS, *changed, "output=run")
    assert Path("run/config.yaml").read_text() == before


PREEMPTED_IN_ITS_SECOND_FIT = """
import signal
from pathlib import Path
from survnets.models import KaplanMeier

class Preempted(KaplanMeier):
    can_be_saved = False

    def _fit(self, cohort):
        with Path("fits.txt").open("a") as fits:
            fits.write("x")
        if Path("fits.txt").read_text() == "xx":
            signal.raise_signal(signal.SIGUSR2)
        super()._fit(cohort)
"""


@pytest.mark.slow
def test_a_job_that_submitit_requeues_goes_on(survnets, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID")
    Path("preempted.py").write_text(PREEMPTED_IN_ITS_SECOND_FIT)
    model = ["model=km", "model.km._target_=preempted.Preempted"]
    launcher = ["-m", "hydra/launcher=submitit_local"]

    survnets("train", KEYS[0], *KEYS[2:], *model, *launcher, "output=sweep")

    assert Run.open("sweep/0").is_finished
    assert Path("fits.txt").read_text() == "xxx"  # two folds, and the fit that was cut off
