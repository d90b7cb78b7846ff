"""``predict`` with ``explain`` and ``what_if``, and the same in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from survnets import Run, SurvnetsError, SurvnetsWarning, simulate, train
from survnets.data import Source
from survnets.models import CoxPH, DeepSurv
from survnets.runs.listener import Listener
from survnets.runs.new_patients import read_patients
from survnets.runs.one_patient import explanation
from survnets.runs.settings import PredictSettings
from tests.networks import write_patients
from tests.support import FIXTURES

QUICK = {"n_jobs": 1, "cv": 2, "report": False, "tracking": False}


@pytest.fixture(autouse=True)
def coarse_figures(monkeypatch):
    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *what, **how: save(*what, **how, dpi=20))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("one"), simulate(240, 5)
    table = pd.DataFrame(
        {
            "patient": [f"P{number:03}" for number in range(240)],
            "ph.ecog": np.arange(240) % 3,
            "Größe (mm)": (30 + 5 * data.X["x0"]).round(1),
            "arm": np.where(data.X["x1"] > 0, "01", "Léger"),
            "nodes": np.where(data.X["x2"] > 0, "positive", "negative"),
            "drug": np.where((data.X["x2"] > 0) & (data.X["x4"] > 0), "yes", "no"),
            "time": data.y["time"],
            "event": data.y["event"] * 1,
        }
    )
    table[table["nodes"] == "negative"].head(2).to_csv(folder / "new.csv", index=False)
    source = Source(frame=table, id="patient", categorical=["arm"])
    return train(["cox", "km"], source, output=folder / "run", **QUICK)


def predict(survnets, run, *keys):
    table = f"data.path={run.folder.parent / 'new.csv'}"
    return survnets("predict", f"run={run.folder}", table, "model=cox", "output=out", *keys)


def test_the_command_writes_what_python_returns(survnets, run):
    keys = "explain=true", "what_if.arm=[01,Léger]", "what_if.ph.ecog=2", "tracking=none"
    said = predict(survnets, run, "times=[10,20]", *keys)

    assert "only if that treatment was randomised" in said
    assert {"contributions.png", "what_if.png"} < {path.name for path in Path("out").iterdir()}
    new, written = run.folder.parent / "new.csv", pd.read_csv("out/contributions.csv")
    pd.testing.assert_frame_equal(written, run.explain(new, [10, 20], model="cox"))
    survival = pd.read_csv("out/predictions.csv")[["survival_10", "survival_20"]].to_numpy()
    sums = written.groupby(["id", "time"])["contribution"].sum()
    assert list(sums) == pytest.approx(1 - survival.ravel(), abs=1e-12)
    with pytest.warns(SurvnetsWarning, match="randomised"):
        found = run.what_if(new, {"arm": ["01", "Léger"], "ph.ecog": 2}, [10, 20], model="cox")
    pd.testing.assert_frame_equal(pd.read_csv("out/what_if.csv"), found)


def test_the_figures_name_the_event_and_the_model(tmp_path):
    data = simulate(120, 5)
    table = data.X.assign(time=data.y["time"], status=np.where(data.y["event"], "dead", "alive"))
    source = Source(frame=table, event="status", event_value="dead")
    run = train(["cox"], source, output=tmp_path / "run", **QUICK)
    settings = PredictSettings(data={"frame": data.X.head(1)})
    patients = read_patients(run, settings, Listener())
    figure = explanation(run, run.models_to_use(), patients).figure
    assert figure.get_suptitle() == "The risk of the event “status = dead”, by cox"


def test_a_config_of_ones_own_needs_none_of_these_keys(survnets, run):
    Path("mine.yaml").write_text("times: [10]")
    predict(survnets, run, "--config-path=.", "--config-name=mine")
    assert [path.name for path in Path("out").glob("*.csv")] == ["predictions.csv"]


def test_any_column_can_be_named_in_a_dict(survnets, run):
    predict(survnets, run, "what_if={Größe (mm):[25,35]}", "times=[10]")
    assert list(pd.read_csv("out/what_if.csv")["Größe (mm)"]) == [25, 35, 25, 35]


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        (["what_if.drug=[no,yes]"], "patients with nodes"),
        (["what_if.drug=no", "model=km"], "does not use 'drug'"),
        (["explain=true", "model=[cox,km]"], "one model at a time"),
        (["tracking=mlflow"], "sends nothing to MLflow"),
    ],
)
def test_a_refusal_leaves_nothing(survnets, run, keys, refusal):
    with pytest.raises(SystemExit, match=refusal):
        predict(survnets, run, *keys)
    assert not list(Path().glob("out/*.csv"))


def test_a_dropped_column_and_a_new_label_still_add_up(run):
    new = pd.read_csv(run.folder.parent / "new.csv", dtype={"arm": str}).assign(arm="other")
    keys = {"model": "cox", "drop": ["nodes"], "keep": ["arm"]}
    with pytest.warns(SurvnetsWarning, match="levels that the training rows lack"):
        found, predicted = run.explain(new, [10], **keys), run.predict(new, [10], **keys)
    assert "nodes" not in set(found["feature"])
    sums = found.groupby("row")["contribution"].sum()
    assert list(sums) == pytest.approx(list(1 - predicted["survival_10"]))


def test_a_run_of_format_1_is_explained_from_middling_values():
    folder = FIXTURES / "saved" / "format-1"
    run, new = Run.open(folder / "run"), pd.read_csv(folder / "cohort.csv").dropna().head(1)
    with pytest.warns(SurvnetsWarning, match="middling"):
        found = run.explain(new, [16], model="cox")
    survival = run.predict(new, [16], model="cox")["survival_16"].item()
    assert found["contribution"].sum() == pytest.approx(1 - survival)
    with pytest.raises(SurvnetsError, match="Train again"):
        run.what_if(new, {"site": "west"}, model="cox")


def test_a_column_of_visits_counts_once_with_its_past(tmp_path):
    visits = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").query("id <= 120")
    visits = visits.assign(event=(visits["status"] == 2) * 1)
    visits = visits[["id", "visit", "bili", "stage", "time", "event"]]
    source = Source(frame=visits, id="id", visit="visit", landmark=[365, 730], window=1095)
    run = train({"cox": CoxPH()}, source, output=tmp_path / "run", **QUICK)
    keys = {"times": [700], "where": "id == 2", "landmark": [365, 730]}

    predicted = run.predict(visits, explain=True, output=tmp_path / "out", **keys)

    found = pd.read_csv(tmp_path / "out" / "contributions.csv")
    assert set(found["feature"]) == {"(average)", "[landmark]", "bili", "stage"}
    sums = found.groupby("landmark")["contribution"].sum()
    assert list(sums) == pytest.approx(list(1 - predicted["survival_700"]))
    with pytest.raises(SurvnetsError, match="later visits"):
        run.what_if(visits, {"stage": 2}, **keys)


def test_a_file_counts_once_and_its_path_is_not_kept(tmp_path):
    path, severity = write_patients(tmp_path, 80)
    source = Source(path=path, inputs={"scan": "image"}, features=["scan", "age"])
    model = DeepSurv(max_epochs=15, inner_folds=2)
    run = train({"net": model}, source, output=tmp_path / "run", **QUICK)
    table = pd.read_csv(path)
    table.iloc[[severity.argmin(), severity.argmax()]].to_csv(tmp_path / "new.csv", index=False)

    found = run.explain(tmp_path / "new.csv", [5]).pivot_table("contribution", "row", "feature")

    assert "png" not in (run.folder / "background.json").read_text()
    assert list(found) == ["(average)", "age", "scan"]
    assert found["scan"][1] < 0 < found["scan"][2]
    survival = run.predict(tmp_path / "new.csv", [5])["survival_5"]
    assert list(found.sum(axis=1)) == pytest.approx(list(1 - survival), abs=1e-12)
    ordered = table.sort_values("time")
    steps = 1 - ordered["event"] / np.arange(len(table), 0, -1)
    kaplan_meier = steps[ordered["time"] <= 5].prod()
    assert found["(average)"][1] == pytest.approx(1 - kaplan_meier, abs=0.02)


def test_a_column_that_no_key_can_hold_is_told_its_form(survnets):
    with pytest.raises(SystemExit, match=r"what_if=\{Hormone therapy:\[no,yes\]\}"):
        survnets("predict", "run=first", "what_if.Hormone therapy=[no,yes]")
