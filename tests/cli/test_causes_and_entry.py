import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, load_model, metrics, read_table, simulate
from survnets.cli.main import main

WORDS = np.array(["alive", "relapse", "death"])
QUIET = ["n_jobs=1", "tracking=none", "report=false"]


def write(path, n_rows=300, **options):
    data = simulate(n_rows, 5, **options)
    status = WORDS[data.y["cause"]] if "n_causes" in options else data.y["event"] * 1
    table = data.X.assign(time=data.y["time"], event=status)
    table = table.assign(joined=data.y["entry"]) if "late_entry" in options else table
    table.to_csv(path, index=False)
    return table


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("causes")
    write(folder / "cohort.csv", n_causes=2)
    options = ["data.causes=[relapse,death]", "model=[km,cox,fine_gray]", "times=[10,20]", *QUIET]
    main(["train", f"data.path={folder / 'cohort.csv'}", *options, f"output={folder / 'run'}"])
    return folder / "run"


def test_a_run_scores_each_cause_by_its_name(run):
    scores = pd.read_csv(run / "metrics.csv").query("metric == 'ibs'").fillna({"cause": "mean"})
    ibs = scores.pivot_table("value", "model", "cause")
    assert ibs.loc["cox", "mean"] == pytest.approx(ibs.loc["cox", ["relapse", "death"]].mean())
    assert (ibs.loc["cox"] < ibs.loc["km"]).all()
    assert list(ibs.loc["fine_gray"].dropna().index) == ["relapse"]
    cox = pd.read_csv(run / "predictions.csv").query("model == 'cox'")
    parts = ["survival_20", "incidence_relapse_20", "incidence_death_20"]
    assert cox[parts].sum(axis=1).to_numpy() == pytest.approx(1)
    assert (
        cox["cause"].fillna("alive").tolist() == pd.read_csv(run / "../cohort.csv").event.tolist()
    )


def test_fine_gray_takes_its_cause_by_name(survnets, run):
    options = [f"data.path={run / '../cohort.csv'}", "data.causes=[relapse,death]", *QUIET]
    survnets("train", *options, "model=fine_gray", "model.fine_gray.cause=Death", "output=run")
    assert set(pd.read_csv("run/metrics.csv")["cause"]) == {"death"}
    with pytest.raises(SystemExit, match="Did you mean 'death'"):
        survnets("train", *options, "model=fine_gray", "model.fine_gray.cause=dead")


def test_predict_and_evaluate_use_the_runs_causes(survnets, run):
    write("new.csv", n_causes=2, random_state=1)
    X, y = read_table("new.csv", causes=["relapse", "death"])
    curves = load_model(run / "models/cox").predict_curves(X)
    survnets("predict", f"run={run}", "data.path=new.csv", "times=12", "output=p")
    found = pd.read_csv("p/predictions.csv")["incidence_death_12"]
    assert found.to_numpy() == pytest.approx(curves.incidence(12)[:, 1, 0])
    survnets(
        "evaluate", f"run={run}", "data.path=new.csv", "tracking=none", "report=false", "output=e"
    )
    found = pd.read_csv("e/summary.csv", index_col="model").loc["cox", "brier_10_cause_death"]
    assert found == pytest.approx(metrics.brier_score(y, curves, 10, cause=2)[0])


def test_another_coding_must_be_declared(survnets, run):
    table = write("words.csv", n_causes=2, random_state=1)
    table["event"] = table["event"].map({"alive": 0, "death": 1, "relapse": 2})
    table.to_csv("codes.csv", index=False)
    evaluate = ["evaluate", f"run={run}", "tracking=none", "report=false", "model=cox"]
    with pytest.raises(SystemExit, match="List the codes of relapse, death"):
        survnets(*evaluate, "data.path=codes.csv")
    survnets(*evaluate, "data.path=codes.csv", "data.causes=[2,1]", "output=codes")
    survnets(*evaluate, "data.path=words.csv", "output=words")
    assert pd.read_csv("codes/metrics.csv").equals(pd.read_csv("words/metrics.csv"))


def test_the_runs_own_words_in_another_order_are_refused(survnets, run):
    write("new.csv", n_causes=2, random_state=1)
    options = ["data.path=new.csv", "data.causes=[death,relapse]", "tracking=none", "report=false"]
    with pytest.raises(SystemExit, match="in order: relapse, death"):
        survnets("evaluate", f"run={run}", *options)


def test_a_table_without_one_cause_can_still_be_scored(survnets, run):
    write("all.csv", n_causes=2).query("event != 'death'").to_csv("some.csv", index=False)
    survnets(
        "evaluate", f"run={run}", "data.path=some.csv", "tracking=none", "report=false", "output=e"
    )
    summary = pd.read_csv("e/summary.csv", index_col="model").loc["cox"]
    assert summary["harrell_c_cause_relapse"] > 0.6
    assert np.isnan(summary["harrell_c_cause_death"])


def test_causes_may_be_named_and_joined(tmp_path):
    pd.DataFrame({"time": [1, 2, 3, 4], "event": [0, 3, 1, 2], "x": [1, 0, 1, 1]}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    y = read_table(path, causes={"relapse": 2, "death": [1, 3]})[1]
    assert y["cause"].tolist() == [0, 2, 2, 1]
    for causes, message in [([1, 4], "never holds"), ([1], "two or more"), ([1, 1.0], "its own")]:
        with pytest.raises(SurvnetsError, match=message):
            read_table(path, causes=causes)


def test_a_column_that_gives_one_cause_away_stops_the_run(survnets):
    table = write("t.csv", n_causes=2, censoring=0.05)
    table.assign(autopsy=(table["event"] == "death") * 1).to_csv("t.csv", index=False)
    with pytest.raises(SystemExit, match="autopsy: for cause"):
        survnets("train", "data.path=t.csv", "data.causes=[relapse,death]", "model=cox")


def test_late_entry_leaves_out_the_default_models_that_lack_it(survnets):
    write("t.csv", late_entry=0.6)
    train = ["train", "data.path=t.csv", "data.entry=joined", *QUIET, "cv.folds=2"]
    printed = " ".join(survnets(*train, "model.deepsurv.max_epochs=3", "output=run").split())
    assert "not rsf, deephit, blend, which cannot handle delayed entry" in printed
    with pytest.raises(SystemExit, match="rsf cannot handle delayed entry"):
        survnets(*train, "model=[cox,rsf]")

    write("new.csv", late_entry=0.6, random_state=1)
    survnets(
        "evaluate",
        "run=run",
        "data.path=new.csv",
        "times=20",
        "tracking=none",
        "report=false",
        "output=e",
    )
    X, y = read_table("new.csv", entry="joined")
    expected = metrics.brier_score(y, load_model("run/models/cox").predict_curves(X), 20)[0]
    assert pd.read_csv("e/summary.csv", index_col=0).loc["cox", "brier_20"] == pytest.approx(
        expected
    )


def test_causes_can_have_accents_in_their_names(survnets):
    write("t.csv", n_causes=2)
    causes = "data.causes={rechute précoce:relapse,décès:[death]}"
    survnets("train", "data.path=t.csv", causes, "model=km", *QUIET, "output=run")
    assert set(pd.read_csv("run/metrics.csv")["cause"].dropna()) == {"rechute précoce", "décès"}


def test_predict_counts_from_each_rows_entry(survnets):
    table = write("t.csv", late_entry=0.6)
    options = ["data.entry=joined", "model=cox", *QUIET]
    survnets("train", "data.path=t.csv", *options, "output=run")
    survnets("predict", "run=run", "data.path=t.csv", "times=40", "output=given")
    curves = load_model("run/models/cox").predict_curves(table)
    expected = curves.survival(40)[:, 0] / curves.survival_at_own(table["joined"])
    assert pd.read_csv("given/predictions.csv")["survival_40"].to_numpy() == pytest.approx(expected)
    table.drop(columns="joined").to_csv("new.csv", index=False)
    assert "count from time 0" in survnets("predict", "run=run", "data.path=new.csv")


@pytest.mark.slow
def test_a_later_table_may_lack_the_last_cause(survnets, run):
    options = ["data.causes=[relapse,death]", "model=[km,fine_gray]", "model.fine_gray.cause=2"]
    survnets("train", f"data.path={run / '../cohort.csv'}", *options, *QUIET, "output=run")
    write("new.csv", n_causes=2, random_state=1).query("event != 'death'").to_csv("b.csv")
    printed = survnets("evaluate", "run=run", "data.path=b.csv", *QUIET[1:], "output=e")
    assert "No row has the cause death" in printed
    assert set(pd.read_csv("e/summary.csv")["model"]) == {"km", "fine_gray"}
