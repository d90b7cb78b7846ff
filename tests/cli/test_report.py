import re
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from survnets import Run, load_model
from survnets.report import html
from survnets.report.sections import calibration
from survnets.runs import completion
from survnets.study import fold_explanations
from tests.support import HARD_INPUTS

STAGE, ARM = "ISS (stage, 2005)", "1e3"
TRAIN = ["train", "model=cox", "cv.folds=2", "times=10", "n_jobs=1"]
QUIET = [*TRAIN, "data.path=a.csv", "tracking=none", "output=run"]


@pytest.fixture(autouse=True)
def table(tmp_path):
    table = pd.read_csv(HARD_INPUTS / "plain.csv")
    table[STAGE] = pd.qcut(table["age"], 3, ["I", "II", "III"])
    table[ARM] = np.where(table["treated"], "new", "old")
    table.assign(patient=[f"P-{row}" for row in table.index]).to_csv(
        tmp_path / "a.csv", index=False
    )
    return table


@pytest.mark.slow
def test_baseline_and_by_outlive_a_stop_and_reach_evaluate(survnets, monkeypatch, mlflow_runs):
    options = [f"data.path={Path('a.csv').absolute()}", "data.features=[age,marker]"]
    options += ["data.id=patient", f"baseline={STAGE}", f"by={ARM}"]
    printed = survnets(*TRAIN, *options, "output=whole")
    assert "Warning" not in printed
    assert f"the existing score {STAGE}" in printed
    assert f"(uses {Run.open('whole').model_names()[0]})" in printed
    assert load_model("whole/models/cox").feature_names_in_ == ["age", "marker"]
    assert load_model("whole/baseline").feature_names_in_ == [STAGE]
    assert list(Path("mlruns").rglob("tables/subgroups.csv"))
    page = Path("whole/report.html").read_text()
    assert "data.path=a.csv" in page
    assert str(Path.cwd()) not in page
    assert "P-1" not in page

    with monkeypatch.context() as patched:
        patched.setattr(completion, "add_report", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(SystemExit):
            survnets(*TRAIN, *options, "tracking=none", "output=run")
    assert "6 of 6 fits are already done" in survnets("train", "resume=run")
    assert Path("run/report.html").read_text() == page

    evaluate = ["evaluate", "run=run", "tracking=none"]
    survnets(*evaluate, "data.path=a.csv", "output=e")
    assert set(pd.read_csv("e/tables/subgroups.csv")["subgroup"]) == {"new", "old"}
    assert "fitted on the development data" in Path("e/report.html").read_text()
    pd.read_csv("a.csv").drop(columns=[STAGE, ARM]).to_csv("b.csv", index=False)
    assert "run's baseline is left out" in survnets(*evaluate, "data.path=b.csv", "report=false")
    survnets(*evaluate, "data.path=b.csv", "baseline=treated", "report=false", "output=other")
    assert "baseline" in set(pd.read_csv("other/summary.csv")["model"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("baseline=agee", "Did you mean 'age'"),
        ("baseline=time", "is the time"),
        ("by=patient", "does not give two groups"),
    ],
)
def test_a_wrong_column_is_refused_before_anything_is_written(survnets, override, message):
    with pytest.raises(SystemExit, match=message):
        survnets(*QUIET, override)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("owner", "name", "words"),
    [
        (html, "Subject", "The report could not be written"),
        (calibration, "_d_calibration", "section 'Calibration' is incomplete"),
        (fold_explanations, "permutation_importance", "Importance and mean curves could not"),
    ],
)
def test_a_failure_in_the_report_loses_nothing(survnets, monkeypatch, owner, name, words):
    monkeypatch.setattr(html, "SECTIONS", [s for s in html.SECTIONS if s[0] == "calibration"])
    monkeypatch.setattr(owner, name, Mock(side_effect=MemoryError))
    try:
        printed = survnets(*QUIET)
    except SystemExit as stop:
        printed = str(stop)
    assert words in printed
    assert ("resume=run" in printed) == (owner is not fold_explanations)
    assert Run.open("run").is_finished
    assert pd.read_csv("run/summary.csv")["model"].tolist() == Run.open("run").model_names()


def test_predict_takes_the_best_saved_model_and_the_report_says_so(survnets, monkeypatch):
    monkeypatch.setattr(html, "SECTIONS", html.SECTIONS[:1])
    printed = survnets("train", *QUIET[2:], "model=[km,sksurv_coxnet]")
    assert "Use sksurv_coxnet" in printed
    assert "(uses km)" in printed
    assert "predict uses km by default" in Path("run/report.html").read_text()


def test_doubts_about_a_later_table_reach_its_report(survnets, monkeypatch, table):
    monkeypatch.setattr(html, "SECTIONS", html.SECTIONS[:1])
    table["size"] = np.geomspace(3, 120, 150)[np.random.default_rng(0).permutation(150)]
    table.to_csv("a.csv", index=False)
    survnets(*QUIET, "report=false")
    table.assign(size=table["size"] / 8, time=table["time"] * 30).to_csv("b.csv", index=False)
    printed = survnets("evaluate", "run=run", "data.path=b.csv", "tracking=none", "output=e")
    for words in (
        "is 2.4, and in training it was 19",
        "outside its training range",
        "Follow-up here",
    ):
        assert words in printed
        assert words in Path("e/report.html").read_text()


def test_the_event_the_unit_and_risk_are_named(survnets, monkeypatch, table):
    monkeypatch.setattr(html, "SECTIONS", html.SECTIONS[:1])
    table.assign(event=np.where(table["event"], "died", "alive")).to_csv("a.csv", index=False)
    printed = survnets(*QUIET, "data.censored=alive", "data.unit=months")
    assert "In predictions.csv, “risk” is the probability" in printed
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "The event is “event = died”. Times are in months." in page


def test_the_default_unit_of_a_format_1_run_is_not_shown(survnets):
    saved = HARD_INPUTS.parent / "saved/format-1"
    keys = [f"run={saved / 'run'}", f"data.path={saved / 'cohort.csv'}", "model=cox"]
    printed = survnets("evaluate", *keys, "tracking=none", "output=e")
    assert "unit was not given" in printed
    assert "days" not in printed
    files = [Path("e/report.html"), *Path("e").glob("figures/*.svg"), *Path("e").glob("tables/*")]
    for path in files:
        assert not re.search(r"\bdays\b", path.read_text(encoding="utf-8")), path


def test_an_analysis_names_the_event_and_cuts_no_label(survnets, table):
    long = "低分化型の浸潤性乳管癌 with marked nuclear atypia and necrosis, by central review"
    table = table.assign(arm=np.where(table["treated"], long, "old"))
    table.rename(columns={"event": "dead"}).to_csv("a.csv", index=False)
    keys = ["data.path=a.csv", "data.event=dead", "analysis.km.by=arm", "tracking=none"]
    assert "The event is “dead = 1”." in survnets("analyze", "analysis=km", *keys, "output=km")
    text = "".join(ElementTree.parse("km/figures/survival.svg").getroot().itertext())
    assert "The event is “dead = 1”." in text
    # Once in the legend, and once beside the numbers at risk.
    assert "".join(text.split()).count(long.replace(" ", "")) == 2
