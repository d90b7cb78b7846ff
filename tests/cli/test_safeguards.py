"""No leaked outcome, no lost result, and no text that turns into something else."""

import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from survnets import Run, SurvnetsError, load_model
from survnets.models import KaplanMeier
from survnets.nn.stack.module import Stack
from survnets.runs.checkpoints import stored_units
from tests.support import HARD_INPUTS, ROOT

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
QUICK = ["n_jobs=1", "tracking=none", "cv.folds=2", "output=run"]


@pytest.mark.slow
@pytest.mark.parametrize(("key", "is_kept"), [("drop", False), ("keep", True)])
def test_a_leak_stops_the_run_and_the_printed_remedies_work(survnets, key, is_kept):
    name = "flag (a, b)"
    table = pd.read_csv(HARD_INPUTS / "separation.csv").rename(columns={"flag": name})
    table.to_csv("a.csv", index=False)
    with pytest.raises(SystemExit, match="all 18 rows at '1' have the event") as refusal:
        survnets("train", "data.path=a.csv", "model=cox", *QUICK)
    assert not Path("run").exists()
    remedy = shlex.split(re.search(rf"'data\.{key}=.*?\]'", str(refusal.value))[0])
    survnets("train", "data.path=a.csv", "model=cox", *remedy, *QUICK)
    assert (name in load_model("run/models/cox").feature_names_in_) == is_kept
    assert pd.read_csv("run/leakage.csv")["finding"].count() == is_kept
    assert ("kept on request" in Path("run/report.html").read_text()) == is_kept


def test_a_useless_model_is_marked_everywhere(survnets):
    options = ["model=[km,cox,rsf]", "model.rsf.min_samples_leaf=999", "model.rsf.n_estimators=3"]
    printed = survnets(
        "train", f"data.path={HARD_INPUTS / 'missing_features.csv'}", *options, *QUICK
    )
    assert pd.read_csv("run/summary.csv")["warning"].notna().tolist() == [False, False, True]
    for text in (printed, Path("run/report.html").read_text()):
        assert "(!) rsf predicts the same for everyone" in text
        assert "age (6), marker (12)" in text


def test_text_stays_text(survnets, mlflow_runs):
    name = r"<b>$\x$ [red]${oc.env:HOME}"
    table = PLAIN.rename(columns={"time": name, "age": "=cmd()"})
    table = table.assign(id="=1+" + table.index.astype(str), site=["<i>rare", *"ab" * 74, "a"])
    table.to_csv("<b>.csv", index=False)
    typed = r"<b>$\x$ [red]\${oc.env:HOME}"
    options = ["data.path=<b>.csv", f"data.time={typed}", "data.id=id", "model=cox"]
    printed = survnets("train", *options, "n_jobs=1", "cv.folds=2", "output=run")
    page = Path("run/report.html").read_text()
    assert name in printed
    assert not re.search("<[bi]>", page)
    assert "&lt;b&gt;" in page
    assert "<i>rare" in printed
    assert "&lt;i&gt;rare" not in page
    assert pd.read_csv("run/predictions.csv")["id"][0] == "'=1+0"
    assert "'=cmd()" in pd.read_csv("run/leakage.csv")["column"].tolist()
    assert name in [run.data.params.get("data.time") for run in mlflow_runs[1]()]


def test_several_event_values_and_a_sheet_are_typed_plainly(survnets):
    table = PLAIN.assign(event=PLAIN["event"].map({0: "well", 1: "décès"}))
    table.loc[0, "event"] = "relapse (local)"
    table.to_excel("a.xlsx", sheet_name="Données (2020)", index=False)
    options = ["data.sheet=Données (2020)", "data.event_value=[décès,relapse (local)]"]
    assert "86 events" in survnets("train", "data.path=a.xlsx", *options, "model=km", *QUICK)


@pytest.mark.slow
def test_a_model_that_cannot_be_written_leaves_the_others(survnets, monkeypatch):
    def fail(*_):
        raise SurvnetsError("No space")

    monkeypatch.setattr(KaplanMeier, "save", fail)
    with pytest.raises(SystemExit, match="km failed on all rows: No space"):
        survnets("train", "data=veteran", "model=[km,cox]", *QUICK)
    assert Run.open("run").model_names() == ["cox"]


def test_a_multirun_beyond_the_limit_is_refused(survnets):
    with pytest.raises(SystemExit, match="limit of 10,000"):
        survnets("train", "-m", "seed=range(0,200)", "cv.repeats=range(1,200)")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_a_network_trains_keeps_what_finished(survnets, monkeypatch, how):
    descend = Stack.descend

    def signal_and_go_on(*arguments, **options):
        signal.raise_signal(how)
        return descend(*arguments, **options)

    monkeypatch.setattr(Stack, "descend", signal_and_go_on)
    with pytest.raises(SystemExit) as stop:
        survnets("train", "data=veteran", "model=[cox,deepsurv]", *QUICK)
    assert stop.value.code == 128 + how
    assert set(pd.read_csv("run/metrics.csv")["model"]) == {"cox"}


@pytest.mark.slow
def test_a_killed_run_has_its_finished_fits_whole(survnets):
    path = f"data.path={HARD_INPUTS / 'plain.csv'}"
    slow = ["model=[cox,rsf]", "model.rsf.n_estimators=3000"]
    command = [sys.executable, ROOT / "train.py", path, *slow, *QUICK]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.lstrip().startswith("1/6") for line in process.stdout)
        process.kill()

    run = Run.open("run")
    kept = {result.key: result for result in stored_units(run)}
    assert not run.is_finished
    assert len(kept) == len(list(Path("run/units").glob("[!.]*")))
    survnets("train", path, "model=cox", *QUICK[:3], "report=false", "output=whole")
    expected = pd.read_csv("whole/predictions.csv").query("fold == 0")
    found = kept["cox", "0"].scores.predictions
    assert found["risk"].tolist() == pytest.approx(expected["risk"].tolist(), abs=1e-12)

    next(Path("run/units").glob("[!.]*/metrics.parquet")).write_text("damaged later")
    assert len(list(stored_units(run))) == len(kept) - 1
