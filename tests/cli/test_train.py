import json
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml

from survnets import load_model
from survnets.cli import train
from survnets.cli.printer import Printer
from survnets.models import DeepHit
from survnets.runs.settings import TrainSettings
from survnets.shipped import choices
from tests.support import HARD_INPUTS, data_path

PLAIN = f"data.path={HARD_INPUTS / 'plain.csv'}"
QUICK = ["n_jobs=1", "tracking=none", "trainer.max_epochs=2", "cv.folds=2", "output=run"]


def test_the_default_comparison_writes_its_folder(survnets):
    printed = survnets("train", "model.rsf.n_estimators=10", "model.deephit.alpha=0.3", *QUICK)
    assert "686 rows, 299 events" in printed
    names = ["km", "cox", "rsf", "deepsurv", "deephit", "blend"]
    metrics = pd.read_csv("run/metrics.csv")
    assert list(metrics) == ["model", "fold", "metric", "cause", "time", "value"]
    assert metrics["model"].unique().tolist() == names
    assert set(metrics.dropna(subset="time")["metric"]) == {"auc", "brier"}
    assert metrics["value"].between(0, 1).all()
    assert pd.read_csv("run/predictions.csv")["row"].tolist() == list(range(1, 687)) * 6
    assert sorted(path.name for path in Path("run/models").iterdir()) == sorted(names)
    assert load_model("run/models/blend").members_["rsf"].n_estimators == 10
    deephit = load_model("run/models/deephit")
    assert (deephit.alpha, deephit.max_epochs) == (0.3, 2)
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert config["model"]["deephit"]["sigma"] == DeepHit().sigma
    assert "Harrell" in Path("run/report.html").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["run"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "override",
    [
        f"{group}={option}"
        for group in ("data", "model", "search", "cv", "trainer", "tracking", "experiment")
        for option in choices(group)
    ],
)
def test_every_config_composes_and_builds_the_same_when_spelt_out(survnets, monkeypatch, override):
    jobs = []
    monkeypatch.setattr(train, "run", jobs.append)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    survnets("train", override)
    settings = TrainSettings.build(jobs[0].config)
    resolved = settings.resolved_config(settings.lineup())
    again = TrainSettings.build(yaml.safe_load(yaml.safe_dump(resolved)))
    assert resolved["model"]
    assert again.resolved_config(again.lineup()) == resolved


def test_folds_from_a_column_that_is_then_no_feature(survnets):
    path = data_path("veteran.csv")
    survnets("train", f"data.path={path}", "model=cox", "cv.column=fold", *QUICK[:2], "output=run")
    assert pd.read_csv("run/predictions.csv")["fold"].equals(pd.read_csv(path)["fold"])
    assert "fold" not in load_model("run/models/cox").feature_names_in_


@pytest.mark.slow
def test_awkward_names_need_no_quoting_and_an_id_groups_the_folds(survnets):
    names = {"time": "OS (months)", "event": "décès", "age": "age [y]", "treated": "1e3"}
    table = pd.read_csv(HARD_INPUTS / "plain.csv").rename(columns=names)
    table.assign(patient=[f"{row // 3:03}" for row in table.index]).to_csv("a, b.csv", index=False)
    columns = ["data.time=OS (months)", "data.event=décès", "data.drop=[age [y],1e3]"]
    survnets("train", "data.path=a, b.csv", *columns, "data.id=patient", "model=cox", *QUICK)
    assert load_model("run/models/cox").feature_names_in_ == ["marker"]
    predictions = pd.read_csv("run/predictions.csv", dtype={"id": str})
    assert predictions["id"][0] == "000"
    assert predictions.groupby("id")["fold"].nunique().eq(1).all()


def test_other_libraries_models_are_compared_but_not_saved(survnets):
    survnets("train", PLAIN, "model=[km,sksurv_coxnet]", *QUICK)
    assert pd.read_csv("run/summary.csv")["model"].tolist() == ["km", "sksurv_coxnet"]
    assert [path.name for path in Path("run/models").iterdir()] == ["km"]


@pytest.mark.slow
def test_the_myeloma_study_runs_on_any_data(survnets):
    path = HARD_INPUTS / "missing_features.csv"
    survnets("train", "experiment=myeloma_study", f"data.path={path}", *QUICK)
    model = load_model("run/models/deephit")
    assert (model.hidden_layer_sizes, model.alpha, model.n_bins) == ([32, 32, 60], 0.1, 60)
    assert model.encoder.categories == "hot_deck"
    assert len(load_model("run/models/rsf").forest_.roots) == 1000


def test_a_search_space_is_amended_from_the_command_line(survnets):
    space = ["search.space.deephit.n_bins=[4,6]", "search.space.deephit.dropout=null"]
    space += ["search.space.deephit.weight_decay={low:1,high:4,points:2}"]
    fixed = ["model.deephit.alpha=0.5", "model.deephit.sigma=0.2"]
    survnets("train", PLAIN, "model=[km,deephit]", "search=grid", *space, *fixed, *QUICK)
    trials = pd.read_csv("run/trials.csv")
    settings = [{"weight_decay": decay, "n_bins": n} for decay in (1, 4) for n in (4, 6)]
    assert trials["setting"].map(json.loads).tolist() == settings * 3
    best = trials.groupby("fold")["score"].transform("min")
    assert trials["chosen"].equals(trials["score"] == best)


@pytest.mark.slow
def test_a_blend_of_named_members_takes_the_runs_own(survnets):
    search = ["search=grid", "search.space.cox.alpha=[1,30]"]
    members = ["model=[cox,blend]", "model.blend.members=[cox,km]"]
    assert "(uses " in survnets("train", PLAIN, *members, *search, *QUICK)
    blend, cox = (load_model(f"run/models/{name}") for name in ("blend", "cox"))
    assert list(blend.weights_) == ["cox", "km"]
    assert blend.members_["cox"].summary().equals(cox.summary())
    assert pd.read_csv("run/weights.csv").groupby("fold")["weight"].sum().tolist() == pytest.approx(
        [1] * 3
    )


@pytest.mark.slow
def test_one_models_failure_leaves_the_others_results(survnets):
    with pytest.raises(SystemExit, match="deepsurv failed in fold 0: DeepSurv diverged"):
        survnets(
            "train", PLAIN, "model=[deepsurv,cox]", "model.deepsurv.learning_rate=1e30", *QUICK
        )
    assert pd.read_csv("run/summary.csv")["model"].tolist() == ["cox"]
    assert load_model("run/models/cox").coef_["age"] == pytest.approx(0.070525, rel=1e-4)


def test_a_run_stopped_during_its_report_can_be_resumed(survnets, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Printer, "comparison", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(SystemExit):
            survnets("train", PLAIN, "model=km", *QUICK)
    assert "3 of 3 fits are already done" in survnets("train", "resume=run")
    assert Path("run/report.html").exists()


def test_results_are_never_overwritten(survnets):
    Path("run").mkdir()
    Path("run/metrics.csv").write_text("mine")
    with pytest.raises(SystemExit, match="never overwritten"):
        survnets("train", "model=km", *QUICK)
    assert Path("run/metrics.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model=deephot", "Did you mean 'deephit'"),
        ("modle=cox", "Did you mean 'model'"),
        ("data.tmie=t", "Did you mean 'time'"),
        ("model.cox.alpah=1", "Did you mean 'alpha'"),
        ("model.alpha=1", "model.deephit.alpha=0.3"),
        ("model.cox.alpha=-1", "cannot take alpha=-1"),
        ("search.n_trials=3", "need search=grid"),
        ("cv.folds=1", "cannot take folds=1"),
        ("times=[1e9]", "Choose times from 0 to below"),
        ("data.path=absent.csv", "absent.csv"),
        ("model=[]", "at least one model"),
        ("model.cox._target_=foo", "names no class or function"),
        ("model.cox._target_=survnets.data.Encoder", "must name a Model"),
        ("model=blend search=grid", "anything to search"),
        ("search=grid search.space.cox=[1,2]", "names a model and a setting"),
        ("cv=holdout cv.validation=0", "cannot take validation=0"),
        ("cohort.csv", "data.path=FILE"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(survnets, override, message):
    with pytest.raises(SystemExit, match=message):
        survnets("train", *override.split())
    assert not any(Path().iterdir())
