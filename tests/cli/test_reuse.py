import pandas as pd
import pytest

from survnets import load_model, metrics, simulate
from survnets.cli.main import main
from tests.support import HARD_INPUTS, hard_input


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reuse") / "run"
    path = HARD_INPUTS / "event_words.csv"
    options = [
        "data.event_value=dead",
        "model=[km,cox]",
        "n_jobs=1",
        "tracking=none",
        "report=false",
    ]
    main(["train", f"data.path={path}", *options, f"output={folder}"])
    return folder


def test_predict_uses_the_best_model_and_marks_late_times(survnets, run):
    path = HARD_INPUTS / "columns_reordered.csv"
    printed = survnets("predict", f"run={run}", f"data.path={path}", "times=[12,900]", "output=out")
    predictions = pd.read_csv("out/predictions.csv")
    expected = [0.686343, 0.784625, 0.691016, 0.939236, 0.490902]
    assert predictions["survival_12"].tolist() == pytest.approx(expected, rel=1e-4)
    assert predictions["beyond_follow_up"].eq(900).all()
    assert "do not support survival at 900" in printed


def test_predict_with_a_named_model(survnets, run):
    path = HARD_INPUTS / "columns_reordered.csv"
    survnets("predict", f"run={run}", f"data.path={path}", "model=km", "times=12", "output=out")
    row = pd.read_csv("out/predictions.csv").iloc[0]
    assert (row["survival_12"], row["median"]) == pytest.approx((0.680100, 20.226), rel=1e-4)


def test_evaluate_reads_the_table_as_in_training(survnets, run):
    path = HARD_INPUTS / "event_words.csv"
    survnets(
        "evaluate", f"run={run}", f"data.path={path}", "tracking=none", "report=false", "output=out"
    )
    scores = pd.read_csv("out/summary.csv", index_col="model")["harrell_c"]
    assert scores.to_dict() == pytest.approx({"cox": 0.722491, "km": 0.5}, rel=1e-5)


def test_evaluate_on_shorter_follow_up_says_so(survnets, run, mlflow_runs):
    options = [f"data.path={HARD_INPUTS / 'censoring_reaches_zero.csv'}", "data.event_value=1"]
    printed = survnets("evaluate", f"run={run}", *options, "model=cox", "times=[12]", "output=out")
    assert "not followed to the horizon" in printed
    X, y = hard_input("censoring_reaches_zero")
    expected = metrics.brier_score(y, load_model(run / "models/cox").predict_curves(X), 12)[0]
    (child,) = mlflow_runs[1]("tags.kind = 'model'")
    assert child.data.metrics["brier_12"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data=veteran"], "needs the columns age, marker, treated"),
        (["data=veteran", "model=coxph"], "Did you mean 'cox'"),
        ([], "data.path=cohort.csv"),
        (["run=."], "no run.json"),
    ],
)
def test_mistakes_are_explained(survnets, run, arguments, message):
    with pytest.raises(SystemExit, match=message):
        survnets("predict", f"run={run}", *arguments)


def test_a_column_in_another_unit_is_refused_until_it_is_kept(survnets, run):
    table = pd.read_csv(HARD_INPUTS / "columns_reordered.csv")
    table.assign(age=12 * table["age"]).to_csv("months.csv", index=False)
    command = ["predict", f"run={run}", "data.path=months.csv", "times=12,24"]
    with pytest.raises(SystemExit, match=r"'age' ran from .* same unit"):
        survnets(*command)
    assert "Predictions for 5 rows" in survnets(*command, "data.keep=[age]")


def test_training_patients_in_another_table_are_counted(survnets, run):
    known, new = (pd.read_csv(HARD_INPUTS / f"{name}.csv") for name in ("plain", "time_zero"))
    pd.concat([known[:40], new[:60]]).to_csv("mixed.csv", index=False)
    printed = survnets(
        "evaluate", f"run={run}", "data.path=mixed.csv", "tracking=none", "report=false"
    )
    assert "40 of these 100 rows are patients that the models were trained" in printed


def test_predict_repeats_a_models_mark(survnets):
    data = simulate(120, 30, random_state=1)
    noise = simulate(120, 30).X.assign(time=data.y["time"], event=data.y["event"])
    noise.to_csv("noise.csv", index=False)
    survnets(
        "train",
        "data.path=noise.csv",
        "model=cox",
        "n_jobs=1",
        "tracking=none",
        "report=false",
        "output=run",
    )
    printed = survnets("predict", "run=run", "data.path=noise.csv")
    assert "cox scores worse than Kaplan-Meier" in printed
