"""MLflow gets only what a paper could print. Each test reads the whole store."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survnets.tracking.redaction import without_paths
from tests.support import FIXTURES

CLEAN = pd.read_csv(FIXTURES / "real-files" / "clean.csv")


@pytest.fixture
def table(tmp_path):
    """Three large centres, and one of seven patients."""
    centre = np.array(["Northside", "Southside", "Westside"])[CLEAN.index % 3]
    path = tmp_path / "private folder" / "cohort.csv"
    path.parent.mkdir()
    CLEAN.assign(centre=np.where(CLEAN.index < 7, "Tinyville", centre)).to_csv(path, index=False)
    return path


@pytest.fixture
def store(mlflow_runs):
    """A function that gives each run's record and each attached file, as text by name."""

    def read():
        texts = {
            run.info.run_id: repr([run.info.run_name, run.info.user_id, run.data.to_dictionary()])
            for run in mlflow_runs[1]()
        }
        for path in Path("mlruns").rglob("*.*"):
            texts[str(path)] = "" if path.suffix == ".png" else path.read_text(encoding="utf-8")
        return texts

    return read


def attached(texts):
    return {Path(name).name for name in texts}


def assert_printable(texts, folder):
    event_times = CLEAN["time"][CLEAN["event"] == 1]
    for name, text in texts.items():
        assert str(folder) not in text, name
        assert "private folder" not in text, name
        assert "mlflow.source" not in text, name
        # The report's own tests cover what it says of small groups.
        assert name.endswith("report.html") or "Tinyville" not in name + text, name
        assert not name.endswith(".svg")
        if name.endswith(".csv"):
            for _, column in pd.read_csv(io.StringIO(text)).select_dtypes("float").items():
                assert event_times.isin(column).sum() < 20, name


@pytest.mark.slow
def test_analyses_by_centre(survnets, store, table, tmp_path):
    chosen = ["analysis=[km,cox,distributions,mixture]", "by=centre", "analysis.formula=age"]
    quick = ["analysis.families=weibull", "analysis.n_bootstrap=0", "analysis.mixtures=[]"]
    survnets("analyze", *chosen, *quick, f"data.path={table}", f"output={tmp_path / 'run'}")
    texts = store()
    assert_printable(texts, tmp_path)
    assert {"medians.csv", "tests.csv", "hazard_ratios_Northside.png"} <= attached(texts)
    assert not {"survival.png", "proportional_hazards_Northside.png"} & attached(texts)
    assert any("median_Northside" in text for text in texts.values())
    assert "Tinyville" in Path("run/km/medians.csv").read_text()
    assert str(table) in Path("run/config.yaml").read_text().replace("\n    ", " ")


@pytest.mark.parametrize("term", ["centre", "C(centre)", "age * centre"])
def test_a_small_centre_among_the_predictors(survnets, store, table, tmp_path, term):
    survnets("analyze", "analysis=cox", f"analysis.formula='{term}'", f"data.path={table}")
    texts = store()
    assert_printable(texts, tmp_path)
    assert any("Southside" in text for text in texts.values())
    assert "hazard_ratios.png" not in attached(texts)


def test_few_patients_in_all_leave_only_the_config(survnets, store, table, mlflow_runs):
    survnets("analyze", f"data.path={table}", "where=centre == Tinyville")
    assert {name for name in attached(store()) if "." in name} == {"config.yaml"}
    assert not any(run.data.metrics for run in mlflow_runs[1]())


@pytest.mark.slow
def test_training_and_evaluation_by_centre(survnets, store, table, tmp_path, mlflow_runs):
    data, run = [f"data.path={table}", "by=centre"], tmp_path / "run"
    models = ["model=[cox,deepsurv]", "trainer.max_epochs=2", "data.features=[age,size]"]
    survnets("train", *data, *models, "cv.column=centre", "n_jobs=1", f"output={run}")
    client, runs = mlflow_runs
    (cox,) = runs("attributes.run_name = 'cox'")
    assert len(client.get_metric_history(cox.info.run_id, "fold_ibs")) == 3
    assert "Tinyville" in Path("run/metrics.csv").read_text()

    later = pd.read_csv(table).eval("age = age + 1 \n time = time + 0.001")
    later.to_csv(table, index=False)
    survnets("evaluate", f"run={run}", *data, f"output={tmp_path / 'external'}")
    texts = store()
    assert_printable(texts, tmp_path)
    assert {"report.html", "metrics.csv", "subgroups.csv", "centres.csv"} <= attached(texts)


def test_paths_of_any_system_are_cut_to_their_last_part():
    config = {"a": ["/srv/x/in.csv", r"C:\Users\me\in.csv"], "b": {"c": r"\\nas\study\out"}}
    assert without_paths(config) == {"a": ["in.csv", "in.csv"], "b": {"c": "out"}}
    assert without_paths({"formula": "I(age / 10)"}) == {"formula": "I(age / 10)"}
