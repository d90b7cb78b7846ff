import pandas as pd
import pytest

from survnets import load_model, metrics
from survnets.cli.main import main
from tests.support import HARD_INPUTS, hard_input


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reuse") / "run"
    path = HARD_INPUTS / "event_words.csv"
    options = ["data.event_value=dead", "model=[km,cox]", "n_jobs=1", "tracking=none"]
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
    survnets("evaluate", f"run={run}", f"data.path={path}", "tracking=none", "output=out")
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
