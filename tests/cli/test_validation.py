"""``evaluate`` judges what the run fixed, on patients that the run has not seen."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survnets import Run, SurvnetsError, SurvnetsWarning, make_outcome, train
from survnets.data import Source
from survnets.models import CoxPH, KaplanMeier
from survnets.report import describe_verdict, html
from survnets.study import evaluate
from tests.support import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")

QUIET = {"report": False, "tracking": False}
FORMAT_1 = FIXTURES / "saved" / "format-1"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patients(n_rows, seed, first=1, is_coarse=False):
    rng = np.random.default_rng(seed)
    age, marker = rng.normal(60, 9, n_rows).round(1), rng.normal(size=n_rows).round(2)
    if is_coarse:
        age, marker = np.where(age > 60, 70, 50), (marker > 0) * 1
    time = rng.exponential(24 * np.exp(-marker - 0.04 * (age - 60)))
    censoring = rng.uniform(5, 60, n_rows)
    seen = np.minimum(time, censoring)
    return pd.DataFrame(
        {
            "code": [f"P{number:04}" for number in range(first, first + n_rows)],
            "age": age,
            "marker": marker,
            "time": np.ceil(seen / 6) * 6 if is_coarse else seen.round(2) + 0.01,
            "event": (time <= censoring) * 1,
        }
    )


def trained(table, models=None, output="run", **keys):
    source = Source(frame=table, **keys)
    return train(models or {"cox": CoxPH()}, source, cv=2, n_jobs=1, output=output, **QUIET)


def scored_rows(run, table, **keys):
    return sorted(set(run.evaluate(table, **QUIET, **keys).study.cohort.X.index))


def test_the_runs_model_is_judged_even_where_another_wins():
    run = trained(patients(300, 0), {"timid": CoxPH(alpha=3000), "cox": CoxPH()}, id="code")
    assert run.model_names() == ["cox", "timid"]
    reversed_effect = patients(300, 1, first=1000).eval("marker = -marker")

    result = run.evaluate(reversed_effect, **QUIET)

    assert result.ranking() == ["timid", "cox"]
    assert result.recommended() == "cox"
    assert describe_verdict(result).startswith("This judges cox")
    assert "timid" not in describe_verdict(result)
    assert run.evaluate(reversed_effect, model=["timid", "cox"], **QUIET).recommended() == "cox"
    assert run.evaluate(reversed_effect, model="timid", **QUIET).recommended() == "timid"


def test_bare_models_are_not_chosen_by_the_validation_rows_either():
    old, new = patients(300, 0), patients(300, 1)
    X, y = old[["age", "marker"]], make_outcome(old["time"], old["event"])
    models = {"km": KaplanMeier(), "timid": CoxPH(alpha=3000), "cox": CoxPH()}
    models = {name: model.fit(X, y) for name, model in models.items()}
    rows = new[["age", "marker"]], make_outcome(new["time"], new["event"])

    result = evaluate(models, *rows)

    assert (result.ranking()[0], result.recommended()) == ("cox", "timid")
    assert evaluate(models, *rows, chosen="cox").recommended() == "cox"


def test_shorter_follow_up_only_cuts_the_later_times_off():
    source = Source(frame=patients(300, 0), id="code")
    run = train({"cox": CoxPH()}, source, times=[6, 12, 30], n_jobs=1, output="run", **QUIET)
    new = patients(300, 1, first=1000)
    short = new.assign(time=new["time"].clip(upper=20), event=new["event"] * (new["time"] <= 20))

    with pytest.warns(SurvnetsWarning) as caught:
        grid = run.evaluate(short, **QUIET).grid

    assert grid.quoted == (6, 12)
    assert (grid.start, grid.horizon) == (run.grid.start, run.grid.times[run.grid.times < 20][-1])
    assert any("Nobody here is followed at 30" in str(warning.message) for warning in caught)
    longer = run.evaluate(new.assign(time=2 * new["time"]), **QUIET).grid
    assert (longer.quoted, longer.horizon) == ((6, 12, 30), run.grid.horizon)
    with pytest.raises(SurvnetsError, match="cox predicts nothing at 70"):
        run.evaluate(new.assign(time=2 * new["time"]), times=[70], **QUIET)


def test_training_patients_are_left_out_and_counted(survnets):
    old, new = patients(200, 0).drop(columns="code"), patients(120, 1).drop(columns="code")
    run = trained(old)
    pd.concat([old[:40], new]).to_csv("mixed.csv", index=False)

    keys = ["tracking=none", "report=false", "output=out"]
    printed = survnets("evaluate", "run=run", "data.path=mixed.csv", *keys)

    assert "40 were in training" in printed
    assert pd.read_csv("out/predictions.csv")["row"].tolist() == list(range(41, 161))
    alone = run.evaluate(new, **QUIET).summary().loc["cox", "ibs"]
    assert pd.read_csv("out/summary.csv")["ibs"][0] == pytest.approx(alone)
    assert scored_rows(run, pd.concat([new, old[:1]])) == list(range(120))


@pytest.mark.parametrize("is_coarse", [False, True])
def test_the_training_table_gets_apparent_scores_and_no_verdict(survnets, monkeypatch, is_coarse):
    monkeypatch.setattr(html, "SECTIONS", html.SECTIONS[:1])
    table = patients(300, 0, is_coarse=is_coarse).drop(columns="code")
    trained(table)
    table[::-1].to_csv("same.csv", index=False)

    printed = survnets("evaluate", "run=run", "data.path=same.csv", "tracking=none", "output=out")

    for text in (printed, Path("out/report.html").read_text()):
        assert "These scores are apparent" in text
        assert "can be used" not in text
        assert "xternal validation" not in text
    assert set(pd.read_csv("out/metrics.csv")["fold"]) == {"apparent"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("keys", [{"drop": ["code"]}, {"id": "code"}])
def test_new_patients_who_match_by_chance_are_kept(keys, seed):
    """Both hospitals count their patients from 1, and have the same few kinds of row."""
    run = trained(patients(300, seed, is_coarse=True), **keys)
    assert scored_rows(run, patients(200, 10 + seed, is_coarse=True)) == list(range(200))


def test_old_patients_who_cannot_be_told_from_new_ones_cost_the_verdict():
    old, new = (
        patients(300, seed).drop(columns="code").round({"age": 0, "marker": 0}) for seed in (0, 1)
    )
    old, new = (table.assign(time=np.ceil(table["time"] / 2)) for table in (old, new))

    with pytest.warns(SurvnetsWarning, match="too many patients are alike to tell which"):
        result = trained(old).evaluate(pd.concat([old[:200], new[:200]]), **QUIET)

    assert set(result.study.cohort.X.index) >= set(range(200, 400))
    assert "no verdict" in describe_verdict(result)


def test_in_a_coarse_table_the_identifier_tells_old_from_new():
    old = patients(300, 0, is_coarse=True)
    mixed = pd.concat([old[:50], patients(100, 1, first=1000, is_coarse=True)])
    assert scored_rows(trained(old, id="code"), mixed) == list(range(50, 150))


@pytest.mark.parametrize("name", ["code", "patient_id"])
@pytest.mark.parametrize("change", ["cells", "dropped", "absent", "follow-up"])
def test_the_identifier_shows_a_patient_whose_row_has_changed(name, change):
    """A column that is named for patients serves without ``data.id``."""
    old, new = (
        table.rename(columns={"code": name})
        for table in (patients(200, 0), patients(100, 1, first=1000))
    )
    run = trained(old, id="code" if name == "code" else None)
    again = {
        "cells": old.assign(age=old["age"] + 1),
        "follow-up": old.assign(time=old["time"] + 3 * (1 - old["event"])),
    }.get(change, old)
    mixed = pd.concat([again[:30], new]).drop(columns=["age"] if change == "absent" else [])
    drop = ["age"] if change in ("dropped", "absent") else []
    assert scored_rows(run, mixed, drop=drop) == list(range(30, 130))


def registry(months, n_rows=600):
    """The first ``n_rows`` of one cohort, as known after so many further months of follow-up."""
    rng = np.random.default_rng(0)
    table = patients(600, 0)
    time, end = rng.exponential(30 * np.exp(-table["marker"])), rng.uniform(10, 40, 600) + months
    table = table.assign(time=np.minimum(time, end).round(3), event=(time <= end) * 1)
    return table[:n_rows]


def test_in_a_later_cut_without_identifiers_the_survivors_are_known_too():
    run = trained(registry(0, 300).drop(columns="code"))
    assert scored_rows(run, registry(6).drop(columns="code")) == list(range(300, 600))


def test_old_patients_are_never_left_out_for_having_the_event():
    """The features are too coarse to know the survivors by, whose times have changed."""
    old, later = (
        table.drop(columns=["code", "age"]).round({"marker": 0})
        for table in (registry(0, 300), registry(6))
    )
    study = trained(old).evaluate(later, **QUIET).study
    assert study.is_apparent
    assert len(study.cohort) == 600


@pytest.mark.parametrize(("trained_at", "scored_at"), [(0, 0), (0, 12), (12, 0)])
def test_identifiers_show_the_patients_though_every_cell_has_changed(trained_at, scored_at):
    run = trained(registry(trained_at, 300), id="code")
    later = registry(scored_at).eval("age = age + 1").eval("time = time * 1.0146")
    assert scored_rows(run, later) == list(range(300, 600))


def test_two_hospitals_that_number_their_dead_first_share_no_patient():
    first, second = (
        table.sort_values(["event", "time"]).assign(code=range(300))
        for table in (patients(300, 0), patients(300, 1))
    )
    assert len(scored_rows(trained(first, id="code"), second)) == 300


def test_a_dropped_feature_still_helps_to_know_a_row_without_an_identifier():
    old, new = patients(200, 0).drop(columns="code"), patients(100, 1).drop(columns="code")
    run = trained(old)
    assert scored_rows(run, pd.concat([old[:30], new]), drop=["age"]) == list(range(30, 130))
    assert run.evaluate(old.drop(columns="age"), drop=["age"], **QUIET).study.is_apparent


def test_a_run_of_format_1_knows_its_patients():
    old = pd.read_csv(FORMAT_1 / "cohort.csv")
    new = old.assign(x1=old["x1"].fillna(0) + 0.005)
    run = Run.open(FORMAT_1 / "run")

    assert run.evaluate(old, **QUIET).study.is_apparent
    assert scored_rows(run, pd.concat([old[:10], new])) == list(range(10, 60))
    assert scored_rows(run, pd.concat([old[:10], new]), drop=["site"]) == list(range(10, 60))


def test_a_run_of_format_1_knows_them_by_the_identifiers_in_its_predictions():
    folder = Path(shutil.copytree(FORMAT_1 / "run", "run"))
    predictions = pd.read_csv(folder / "predictions.csv")
    predictions["id"] = "P" + predictions["row"].astype(str)
    predictions.to_csv(folder / "predictions.csv", index=False)
    table = pd.read_csv(FORMAT_1 / "cohort.csv").eval("x1 = x1 + 0.005").fillna({"x1": 0.001})
    table["code"] = [f"{'P' if row <= 15 else 'Q'}{row}" for row in range(1, 51)]

    assert scored_rows(Run.open(folder), table, id="code") == list(range(15, 50))
