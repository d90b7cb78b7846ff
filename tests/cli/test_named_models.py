"""The same model twice, under names of the user's choice."""

import pandas as pd
import pytest
import yaml

from survnets import Run, SurvnetsError, load_model, simulate, train
from survnets.models import Blend, CoxPH, ProportionalOdds, RandomSurvivalForest, Search
from survnets.runs import completion

QUICK = ["data.path=genes.csv", "cv.folds=2", "tracking=none", "n_jobs=1", "report=false"]
IN_PYTHON = {"data": {"path": "genes.csv"}, "cv": 2, "tracking": False, "report": False}


@pytest.fixture(autouse=True)
def genes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = simulate(200, 5, nonlinear=False)
    table = data.X.rename(columns={"x0": "1e3", "x1": "ISS (stage)"})
    table.assign(time=data.y["time"], event=data.y["event"] * 1).to_csv("genes.csv", index=False)


@pytest.mark.slow
def test_a_renamed_model_has_its_own_columns_search_and_place_in_a_blend(survnets):
    survnets(
        "train",
        *QUICK,
        "model=[clinical:cox,cox,blend]",
        "model.clinical.columns=[1e3,ISS (stage)]",
        "model.blend.members=[clinical,other:odds]",
        "search=grid",
        "search.space.clinical.alpha=[1,2]",
        "output=run",
    )
    clinical = load_model("run/models/clinical")
    assert clinical.best_model_.encoding_.feature_names == ["1e3", "ISS (stage)"]
    assert clinical.best_params_["alpha"] in (1, 2)
    assert len(load_model("run/models/cox").best_model_.encoding_.feature_names) == 5
    members = load_model("run/models/blend").members_
    assert members["clinical"].model.columns == ["1e3", "ISS (stage)"]
    assert type(members["other"]).__name__ == "ProportionalOdds"
    survnets("predict", "run=run", "data.path=genes.csv", "model=clinical", "output=new")
    assert set(pd.read_csv("new/predictions.csv")["model"]) == {"clinical"}


def test_a_sweep_gives_a_setting_to_the_job_that_has_the_model(survnets, tmp_path):
    keys = ["model=clinical:cox,cox", "model.clinical.columns=[1e3]", "output=sweep"]
    survnets("train", "-m", *QUICK, *keys)
    first, second = (
        yaml.safe_load((tmp_path / f"sweep/{job}/config.yaml").read_text())["model"] for job in "01"
    )
    assert (list(first), first["clinical"]["columns"]) == (["clinical"], ["1e3"])
    assert (list(second), second["cox"]["columns"]) == (["cox"], None)


def test_a_stopped_run_resumes_with_its_names(survnets, monkeypatch):
    def stop(run, result):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(completion, "store_unit", stop)
        with pytest.raises(KeyboardInterrupt), pytest.warns(match="stopped"):
            train(["clinical:cox", "cox"], output="run", n_jobs=1, **IN_PYTHON)
    survnets("train", "resume=run")
    assert list(Run.open("run").summary().index) == ["clinical", "cox"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("[a:cox,a:rsf]", "Two models are called 'a'"),
        ("[cox:rsf,cox]", "Two models are called 'cox'"),
        ("[Cox:rsf,cox]", "letter case alone"),
        ("../up:cox", "becomes its folder"),
        ("nul:cox", "becomes its folder"),
        (":cox", "becomes its folder"),
        ("a:cocks", "no model 'cocks'"),
    ],
)
def test_a_name_that_cannot_be_a_folder_is_refused(survnets, tmp_path, choice, message):
    with pytest.raises(SystemExit, match=message):
        survnets("train", *QUICK, f"model={choice}")
    with pytest.raises(SurvnetsError, match=message):
        train(choice.strip("[]").split(","), **IN_PYTHON)
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize("names", [["a/b"], [".."], ["cox", "COX"]])
def test_so_is_such_a_name_in_a_dict(names):
    with pytest.raises(SurvnetsError, match="folder"):
        train({name: CoxPH() for name in names}, **IN_PYTHON)


def test_a_model_of_some_columns_replaces_no_default_member():
    narrow = {"rsf": RandomSurvivalForest(columns=["a"]), "odds": Search(CoxPH(columns=["a"]))}
    members = Blend().among(narrow, {}).members
    assert members["rsf"].columns is None
    assert isinstance(members["odds"], ProportionalOdds)
