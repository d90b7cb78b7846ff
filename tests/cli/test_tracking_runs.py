"""What the runs say: their settings, their keys, their trials, and the page that shows them."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survnets import load_model, train
from survnets.data import Source
from survnets.models import Blend, CoxPH, Search
from survnets.tracking.first_page import first_page
from survnets.tracking.study_log import StudyLog, _trial_runs
from survnets.tracking.tracker import Tracking, tracked
from tests.support import HARD_INPUTS

PLAIN = HARD_INPUTS / "plain.csv"
QUICK = [f"data.path={PLAIN}", "n_jobs=1", "cv.folds=2", "report=false", "output=run"]


@pytest.fixture
def tracker(mlflow_runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tracked(Tracking(), "command", {}, "hash", "folder") as opened:
        yield opened


def values_called(name, run):
    return {key: text for key, text in run.data.params.items() if key.split(".")[-1] == name}


def test_a_searched_setting_shows_only_the_chosen_value(survnets, mlflow_runs):
    survnets("train", "model=cox", "search=grid", "search.space.cox.alpha=[3,7]", *QUICK)
    survnets("evaluate", "run=run", f"data.path={PLAIN}", "report=false", "output=again")
    chosen = str(load_model("run/models/cox").best_params_["alpha"])
    assert chosen in {"3.0", "7.0"}
    trained, evaluated = mlflow_runs[1]("tags.kind = 'model'")
    for run in (trained, evaluated):
        assert values_called("alpha", run) == {
            "alpha": chosen,
            "chosen.alpha": chosen,
            "search.space.alpha": "[3.0, 7.0]",
        }
        assert (run.data.params["model"], run.data.params["ties"]) == ("cox", "efron")


def test_so_does_that_of_a_member_of_a_blend(survnets, mlflow_runs):
    members = {"tuned": Search(CoxPH(), {"alpha": [3]}, strategy="grid"), "fixed": CoxPH(alpha=5)}
    train({"both": Blend(members)}, Source(path=PLAIN), cv=2, n_jobs=1, report=False)
    (run,) = mlflow_runs[1]("tags.kind = 'model'")
    assert values_called("alpha", run) == {
        "members.tuned.alpha": "3.0",
        "chosen.members.tuned.alpha": "3.0",
        "members.tuned.search.space.alpha": "[3.0]",
        "members.fixed.alpha": "5.0",
    }


def test_the_first_page_has_the_latest_run_with_its_c_and_ibs(survnets, mlflow_runs):
    client, runs = mlflow_runs
    newer = client.create_experiment("made later, used earlier")
    client.create_run(newer, start_time=1)
    survnets("train", "model=[km,cox]", *QUICK)
    (root,) = runs("attributes.run_name LIKE 'train%'")

    page = first_page(client)
    assert page.startswith(f"experiments/{root.info.experiment_id}/runs?")
    view = page.partition("viewStateShareKey=")[2]
    tags = client.get_experiment(root.info.experiment_id).tags
    columns = json.loads(tags[f"mlflow.sharedViewState.{view}"])["selectedColumns"]
    assert columns == ["metrics.`harrell_c`", "metrics.`ibs`", "params.`recommended`"]
    summary = pd.read_csv("run/summary.csv", index_col="model")
    assert root.data.params["recommended"] == "cox"
    for key in ("harrell_c", "ibs"):
        assert root.data.metrics[key] == pytest.approx(summary.loc["cox", key])


def test_names_that_mlflow_refuses_keep_keys_of_their_own(tracker):
    names = ["ER+", "ER_", "ER<", "x" * 250, "x" * 250 + "a", "x" * 250 + "b"]
    metrics = [(name, float(number), 0) for number, name in enumerate(names)]
    tracker.log(tracker.root, {name: number for number, name in enumerate(names)}, metrics)
    found = tracker.client.get_run(tracker.root).data
    assert sorted(found.metrics.values()) == [0, 1, 2, 3, 4, 5]
    assert sorted(found.params.values()) == ["0", "1", "2", "3", "4", "5"]
    assert found.metrics["ER_"] == 1


def test_a_second_network_is_not_taken_for_another_fold(tracker):
    log = StudyLog.__new__(StudyLog)
    log.tracker, log.runs, log.is_withheld = tracker, {"net": tracker.root}, False
    log.small, log._networks = {"fold": set()}, {("net", "1"): [], ("net", "1.2"): []}
    for loss, (fold, network) in enumerate([("1", "a"), ("1", "b"), ("1.2", "a")]):
        unit = SimpleNamespace(key=("net", fold))
        log.epochs(unit, [{"network": network, "epoch": 1, "loss": loss}])
    found = tracker.client.get_run(tracker.root).data.metrics
    assert found == {"loss.fold_1": 0, "loss.2.fold_1": 1, "loss.fold_1.2": 2}


def trials_of(*rows):
    columns = ["setting", "fold", "score", "chosen", "pruned"]
    return pd.DataFrame(rows, columns=columns).assign(metric="ibs")


TRIALS = trials_of(
    ('{"alpha": 1}', "1", 0.1, True, False),
    ('{"alpha": 1}', "2", 0.3, False, False),
    ('{"alpha": 1}', "3", 0.9, False, True),
    ('{"alpha": 2}', "1", 0.5, False, True),
    ('{"alpha": 2}', "2", 0.7, False, True),
    ('{"alpha": 2}', "3", np.nan, False, False),
    ('{"alpha": 3}', "1", np.nan, False, False),
)


def test_a_pruned_score_counts_only_where_there_is_no_other():
    runs = _trial_runs("net", TRIALS)
    assert [run.name for run in runs] == ["net 0: alpha=1", "net 1: alpha=2", "net 2: alpha=3"]
    assert [run.tags["times_pruned"] for run in runs] == ["1", "2", "0"]
    assert [run.metrics.get("inner_ibs") for run in runs] == pytest.approx([0.2, 0.6, None])
    assert [run.metrics["times_chosen"] for run in runs] == [1, 0, 0]
    assert [run.status for run in runs] == ["FINISHED", "FINISHED", "FAILED"]


def test_a_setting_gains_nothing_from_having_met_only_the_easy_fold():
    trials = trials_of(
        ('{"alpha": 1}', "easy", 0.10, True, False),
        ('{"alpha": 1}', "hard", 0.30, False, False),
        ('{"alpha": 2}', "easy", 0.12, False, False),
        ('{"alpha": 3}', "hard", 0.27, True, False),
    )
    scores = [run.metrics["inner_ibs"] for run in _trial_runs("net", trials)]
    assert scores == pytest.approx([0.20, 0.22, 0.17])


def test_trials_of_which_none_has_a_score_are_still_logged():
    [run] = _trial_runs("net", trials_of(('{"alpha": 1}', "1", np.nan, False, False)))
    assert run.status == "FAILED"


def test_trials_written_at_once_are_those_that_the_client_writes(tracker, mlflow_runs, monkeypatch):
    client, runs = mlflow_runs

    def written():
        found = []
        for run in runs("tags.kind = 'trial'"):
            info = dict(run.info)
            run_id = info.pop("run_id")
            assert info.pop("end_time") >= info["start_time"]
            info["artifact_uri"] = info["artifact_uri"].replace(run_id, "ID")
            history = client.get_metric_history(run_id, "inner_ibs")
            found.append((info, run.data.to_dictionary(), [(m.step, m.value) for m in history]))
            client.delete_run(run_id)
        return sorted(found, key=lambda run: run[0]["run_name"])

    with monkeypatch.context() as patched:
        patched.setattr(tracker.client, "create_run", None)  # a call for each trial is too slow
        tracker.add_ended(tracker.root, _trial_runs("net", TRIALS))
    at_once = written()
    monkeypatch.setattr(tracker, "_file", None)  # as with a server
    tracker.add_ended(tracker.root, _trial_runs("net", TRIALS))
    assert len(at_once) == 3
    assert at_once == written()
