"""Tables for evaluate and predict that are saved or coded otherwise than the training table."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survnets.cli.main import main
from tests.support import HARD_INPUTS

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
TABLE = PLAIN.drop(columns="event").assign(
    alive=1 - PLAIN["event"],
    site=np.resize(["North East", "Zürich", "aarau"], 150),
    grade=np.resize(["01", "02"], 150),
    patient=[f"{row:03}" for row in PLAIN.index],
)
AT_RISK = TABLE["time"] > 6
GERMAN = {"sep": ";", "decimal": ",", "index": False, "encoding": "cp1252"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("later")
    TABLE.to_csv(folder / "clean.csv", index=False)
    options = ["event=alive", "event_value=0", "landmark=6", "id=patient", "categorical=grade"]
    options = [f"data.{option}" for option in (*options, f"path={folder / 'clean.csv'}")]
    main(
        [
            "train",
            *options,
            "model=cox",
            "n_jobs=1",
            "tracking=none",
            "report=false",
            f"output={folder / 'run'}",
        ]
    )
    for command, extra in (("predict", []), ("evaluate", ["tracking=none", "report=false"])):
        main([command, f"run={folder / 'run'}", options[-1], *extra, f"output={folder / command}"])
    return folder / "run"


def predictions(folder):
    return pd.read_csv(Path(folder, "predictions.csv"), dtype={"id": str})


def resaved(table):
    table = table.assign(site=table["site"].str.upper() + " ", grade=table["grade"].astype(int))
    return table.iloc[:, ::-1].rename(columns=lambda name: f" {name.title()}")


def test_rows_keep_their_place_in_the_file_under_a_landmark(run):
    for folder in (run, run.parent / "evaluate"):
        found = predictions(folder)
        assert found["row"].tolist() == list(TABLE.index[AT_RISK] + 1)
        assert found["id"].tolist() == list(TABLE["patient"][AT_RISK])
        assert found["time"].tolist() == pytest.approx(list(TABLE["time"][AT_RISK] - 6))
        assert found["event"].tolist() == list(PLAIN["event"][AT_RISK])
    assert len(predictions(run.parent / "predict")) == 150


@pytest.mark.parametrize("n_rows", [1, 150])
def test_predict_finds_the_header_without_an_outcome(survnets, run, n_rows):
    text = resaved(TABLE.drop(columns=["time", "alive"]).head(n_rows)).to_csv(**GERMAN)
    Path("new.csv").write_bytes(f"New patients;May\n\n{text}".encode("cp1252"))
    printed = survnets("predict", f"run={run}", "data.path=new.csv", "output=out")
    assert predictions("out").equals(predictions(run.parent / "predict").head(n_rows))
    assert "landmark of 6" in printed
    assert "Warning" not in printed


def test_a_note_below_the_table_gets_no_prediction(survnets, run):
    Path("new.csv").write_text(resaved(TABLE).to_csv(index=False) + "Exported in May\n")
    with pytest.raises(SystemExit, match="last row, 151, has none of the features"):
        survnets("predict", f"run={run}", "data.path=new.csv")


def evaluated(survnets, run, table, *options):
    table.to_csv("new.csv", **GERMAN)
    printed = survnets(
        "evaluate",
        f"run={run}",
        "data.path=new.csv",
        "tracking=none",
        "report=false",
        "output=out",
        *options,
    )
    assert Path("out/metrics.csv").read_text() == (run.parent / "evaluate/metrics.csv").read_text()
    return printed


def test_evaluate_gives_the_clean_files_scores_and_knows_the_training_rows(survnets, run):
    table = resaved(TABLE.assign(alive=TABLE["alive"].map({1: "Yes", 0: "No"})))
    assert "the models were trained on" in evaluated(survnets, run, table)


def test_the_event_value_does_not_carry_over_to_another_column(survnets, run):
    evaluated(survnets, run, TABLE.assign(dead=PLAIN["event"]), "data.event=dead")


def test_nor_to_another_coding(survnets, run):
    table = TABLE.assign(alive=np.where(TABLE.index == 3, 9, TABLE["alive"]))
    with pytest.raises(SystemExit, match="'alive' holds 0, 1, 9"):
        evaluated(survnets, run, table)


def test_a_feature_in_another_coding_is_refused_until_it_is_dropped(survnets, run):
    TABLE.assign(site=np.resize(["N", "Z"], 150)).to_csv("new.csv", index=False)
    TABLE.assign(site=None).to_csv("empty.csv", index=False)
    with pytest.raises(SystemExit, match=r"'site' holds N, Z, and in training it held aarau"):
        survnets("predict", f"run={run}", "data.path=new.csv")
    survnets("predict", f"run={run}", "data.path=new.csv", "data.drop=[site]", "output=dropped")
    assert "site (150)" in survnets("predict", f"run={run}", "data.path=empty.csv", "output=out")
    average = 0
    for number, (site, share) in enumerate(TABLE["site"][AT_RISK].value_counts(True).items()):
        TABLE.assign(site=site).to_csv("one.csv", index=False)
        survnets("predict", f"run={run}", "data.path=one.csv", f"output=site{number}")
        average += share * predictions(f"site{number}")["risk"]
    assert predictions("dropped")["risk"].tolist() == pytest.approx(average.tolist())


def test_dates_need_the_unit_of_the_runs_times(survnets, run):
    with pytest.raises(SystemExit, match=r"data\.unit=months"):
        evaluated(survnets, run, TABLE, "data.start=a", "data.end=b")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("models/cox/model.json", '"efron"', '"breslow"', "is damaged"),
        ("models/cox/model.json", '"format": 2', '"format": 99', "Upgrade survnets"),
        ("run.json", '"grid"', "", "is damaged"),
        ("run.json", '"format": 2', '"format": 99', "Upgrade survnets"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(survnets, run, name, old, new, message):
    path = Path(shutil.copytree(run, "copy"), name)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SystemExit, match=message):
        survnets("predict", "run=copy", f"data.path={run.parent / 'clean.csv'}")
    assert not Path("outputs").exists()
