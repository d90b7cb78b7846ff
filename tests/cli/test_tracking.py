import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pandas as pd
import pytest

from survnets import load_model
from tests.support import HARD_INPUTS

QUICK = [f"data.path={HARD_INPUTS / 'plain.csv'}", "n_jobs=1", "cv.folds=2", "output=run"]
SURVNETS = [sys.executable, "-m", "survnets"]


def test_a_run_for_the_command_each_model_and_each_setting(survnets, mlflow_runs):
    search = ["search=random", "search.n_trials=3", "trainer.max_epochs=2"]
    survnets("train", "model=[km,deepsurv]", *search, *QUICK)
    client, runs = mlflow_runs
    by_name = {run.info.run_name.partition(":")[0]: run for run in runs()}
    root, model, trial = (by_name[name] for name in ("train plain", "deepsurv", "deepsurv 2"))
    assert len(by_name) == 6
    assert {run.info.status for run in runs()} == {"FINISHED"}
    assert model.data.tags["mlflow.parentRunId"] == root.info.run_id
    assert trial.data.tags["mlflow.parentRunId"] == model.info.run_id
    assert trial.info.start_time < root.info.start_time
    assert {"version.torch", "data_sha256"} <= set(root.data.tags)
    assert (root.data.params["cv.folds"], model.data.params["max_epochs"]) == ("2", "2")

    ibs = pd.read_csv("run/metrics.csv").query("model == 'deepsurv' and metric == 'ibs'")["value"]
    by_fold = client.get_metric_history(model.info.run_id, "fold_ibs")
    assert {logged.step: logged.value for logged in by_fold} == pytest.approx(dict(enumerate(ibs)))
    assert model.data.metrics["ibs"] == pytest.approx(ibs.mean())
    assert len(client.get_metric_history(model.info.run_id, "validation_loss.fold_1")) == 2
    inner = pd.read_csv("run/trials.csv").query("trial == 2")["score"].mean()
    assert trial.data.metrics["inner_ibs"] == pytest.approx(inner)
    assert "learning_rate" in trial.data.params
    chosen = load_model("run/models/deepsurv").best_params_["learning_rate"]
    assert model.data.params["chosen.learning_rate"] == str(chosen)
    assert root.data.metrics["ibs.deepsurv"] == pytest.approx(ibs.mean())

    attached = {path.name for path in Path("mlruns").rglob("*") if path.is_file()}
    assert {"report.html", "scores.png", "metrics.csv"} <= attached
    assert not attached & {"predictions.csv", "model.json"}


def test_results_survive_a_broken_store(survnets):
    Path("mlflow.db").write_text("not a database")
    assert "tracking failed" in survnets("train", "model=cox", "report=false", *QUICK)
    assert pd.read_csv("run/summary.csv")["model"].tolist() == ["cox"]


@pytest.mark.slow
def test_runs_started_together_on_a_new_store_all_succeed(tmp_path):
    from mlflow import MlflowClient

    uri = f"sqlite:///{tmp_path / 'elsewhere' / 'store.db'}"
    command = [*SURVNETS, "train", "model=km", "report=false", *QUICK[:3]]
    options = {"cwd": tmp_path, "env": os.environ | {"MLFLOW_TRACKING_URI": uri}, "text": True}
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE, **options) for _ in range(3)]
    assert [process.communicate()[1] for process in processes] == [""] * 3
    runs = MlflowClient(uri).search_runs(["1"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 6
    assert len(list((tmp_path / "outputs").iterdir())) == 3


@pytest.mark.slow
def test_the_ui_serves_the_store_on_loopback_and_stops(tmp_path, mlflow_runs):
    mlflow_runs[0].create_run("1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*SURVNETS, "ui", f"port={port}", "browser=false"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as ui:
        try:
            said = next(line for line in ui.stdout if "http" in line)
            assert f"http://127.0.0.1:{port}/#/experiments/1/runs" in said
            address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1"
            with build_opener(ProxyHandler({})).open(address, timeout=60) as answer:
                assert b"survnets" in answer.read()
        finally:
            ui.terminate()
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0
