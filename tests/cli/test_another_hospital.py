"""``evaluate recalibrate=true``."""

import os
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest

from survnets import Run, SurvnetsError, simulate, train
from survnets.data import Encoder, Source
from survnets.models import CoxPH, DeepSurv
from tests.networks import write_patients
from tests.support import FIXTURES, rewrite_saved_model


def hospital(n_rows, seed, site, pace=1.0):
    data = simulate(n_rows, 5, nonlinear=False, proportional=True, random_state=seed)
    sites = np.random.default_rng(seed).choice(site, n_rows)
    return data.X.assign(site=sites, time=data.y["time"] / pace, event=data.y["event"])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    frame, folder = hospital(800, 0, ["north", "south"]), tmp_path_factory.mktemp("first") / "run"
    quick = {"cv": 2, "n_jobs": 1, "report": False, "tracking": False}
    return train(["cox", "km"], Source(frame=frame), output=folder, **quick)


def test_on_a_sicker_population_observed_over_expected_covers_one(survnets, first):
    hospital(900, 1, ["east"], pace=1.6).to_csv("sicker.csv", index=False)
    keys = ["data.path=sicker.csv", "data.keep=[site]", "tracking=none", "output=local"]

    printed = survnets("evaluate", f"run={first.folder}", "recalibrate=true", *keys)

    assert "It beats cox as it was saved" in " ".join(printed.split())
    ratios = pd.read_csv("local/tables/calibration.csv").set_index("model")
    pairs = zip(ratios.loc["cox", "ratio"], ratios.loc["cox_recalibrated", "ratio"], strict=True)
    assert any(f"from {old:.2f} to {new:.2f}" in " ".join(printed.split()) for old, new in pairs)
    assert (ratios.loc["cox", "ratio_lower"] > 1.05).all()
    assert (ratios.loc["cox_recalibrated", "ratio_lower"] < 1).all()
    assert (ratios.loc["cox_recalibrated", "ratio_upper"] > 1).all()

    later = simulate(1000, 5, nonlinear=False, proportional=True, random_state=2)
    later.X.assign(site="east").to_csv("later.csv", index=False)
    survnets("predict", "run=local", "data.path=later.csv", "times=[10]", "output=predicted")
    predicted = pd.read_csv("predicted/predictions.csv")["survival_10"]
    assert np.abs(predicted - later.curves.survival([16])[:, 0]).mean() < 0.04


def test_evaluate_names_the_update_only_where_the_risks_are_off(survnets, first):
    for pace, is_off in [(1.0, False), (1.6, True)]:
        hospital(400, 1, ["north"], pace).to_csv("other.csv", index=False)
        printed = survnets(
            "evaluate", f"run={first.folder}", "data.path=other.csv", "tracking=none"
        )
        assert ("recalibrate=true" in printed) == is_off


def test_the_new_run_knows_the_patients_of_both_tables(first, tmp_path):
    quiet = {"report": False, "tracking": False}
    here = hospital(300, 3, ["north", "south"])
    first.evaluate(here, recalibrate=True, output=tmp_path / "local", **quiet)
    local = Run.open(tmp_path / "local")

    for number, known in enumerate([here, hospital(800, 0, ["north", "south"])]):
        with pytest.warns(UserWarning, match="scores are apparent"):
            local.evaluate(known, output=tmp_path / str(number), **quiet)


def test_the_training_rows_and_several_models_are_refused(first, tmp_path):
    trained_on, output = hospital(800, 0, ["north", "south"]), tmp_path / "local"
    with pytest.raises(SurvnetsError, match="other patients"):
        first.evaluate(trained_on, recalibrate=True, output=output)
    with pytest.raises(SurvnetsError, match="one model at a time"):
        first.evaluate(trained_on, recalibrate=True, model=["cox", "km"], output=output)
    assert not output.exists()


def test_a_run_on_visits_is_recalibrated(tmp_path):
    visits = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").drop(columns="fold", errors="ignore")
    is_first = visits["id"] % 2 == 0
    source = Source(
        frame=visits[is_first],
        id="id",
        visit="visit",
        event="status",
        event_value=2,
        censored=[0, 1],
        landmark=[365, 730],
        window=1095,
    )
    quick = {"report": False, "tracking": False}
    run = train(["cox"], source, cv=2, n_jobs=1, output=tmp_path / "run", **quick)

    scores = run.evaluate(visits[~is_first], recalibrate=True, output=tmp_path / "local", **quick)

    assert scores.summary().loc["cox_recalibrated", "harrell_c"] > 0.7
    predicted = Run.open(tmp_path / "local").predict(visits[~is_first], times=[1095])
    assert len(predicted) == visits["id"][~is_first].nunique()
    assert predicted["survival_1095"].between(0, 1).all()


QUIET = {"report": False, "tracking": False}


def trained(frame, folder, models=("cox",), **keys):
    return train(models, Source(frame=frame, **keys), output=folder, cv=2, n_jobs=1, **QUIET)


def recalibrated(run, frame, folder, **keys):
    run.evaluate(frame, recalibrate=True, output=folder, **QUIET | keys)
    return Run.open(folder)


def test_what_if_asks_only_what_the_model_learnt_in_training(first, tmp_path):
    here = hospital(300, 3, ["north", "south", "east"])
    local = recalibrated(first, here, tmp_path / "local", keep=["site"])
    with pytest.raises(SurvnetsError, match="had site = east"):
        local.what_if(here[:1], {"site": ["north", "east"]}, times=[10])
    with pytest.warns(UserWarning, match="randomised"):
        found = local.what_if(here[:1], {"site": ["north", "south"]}, times=[10])
    moved = pd.concat([here[:1].assign(site=site) for site in ("north", "south")])
    np.testing.assert_allclose(found["risk"], 1 - local.predict(moved, [10])["survival_10"])


@pytest.mark.slow
def test_a_second_update_is_explained_reported_and_exported(first, tmp_path):
    once = recalibrated(first, hospital(300, 3, ["north", "south"]), tmp_path / "once")
    there = hospital(300, 4, ["north", "south"], pace=1.5)
    twice = recalibrated(once, there, tmp_path / "twice", report=True)
    risk = 1 - twice.predict(there[:2], [10])["survival_10"]
    explained = twice.explain(there[:2], [10]).groupby("row")["contribution"].sum()
    np.testing.assert_allclose(explained, risk)
    served = Run.open(twice.export(tmp_path / "served") / "data" / "run")
    np.testing.assert_allclose(1 - served.predict(there[:2], [10])["survival_10"], risk)
    page = (tmp_path / "twice" / "report.html").read_text()
    assert "(Cox regression, recalibrated, as it was saved)" in page
    assert "Poisson likelihood" in page
    assert "explain=True" not in page


def test_an_export_lists_no_rare_label_of_either_table(first, tmp_path):
    here = hospital(300, 3, ["north", "south"])
    here.loc[:1, "site"] = "Tiny clinic"
    with pytest.warns(UserWarning, match="Tiny clinic"):
        local = recalibrated(first, here, tmp_path / "local", keep=["site"])
    stored = (local.export(tmp_path / "served") / "data").rglob("*.json")
    assert not any("Tiny" in path.read_text() for path in stored)

    # Three patients of the training table are too few, however many rows the update adds.
    small = hospital(100, 5, ["north", "south"])
    small.loc[:2, "site"] = "west"
    run = trained(small, tmp_path / "small", {"cox": CoxPH(encoder=Encoder(group_by="site"))})
    local = recalibrated(run, hospital(400, 6, ["north", "south"]), tmp_path / "large")
    with pytest.raises(SurvnetsError, match="fewer than 5 rows"):
        local.export(tmp_path / "refused")


def test_a_feature_that_the_update_went_without_stays_dropped(first, tmp_path):
    here = hospital(300, 3, ["north", "south"])
    local = recalibrated(first, here.drop(columns="x0"), tmp_path / "local", drop=["x0"])
    pd.testing.assert_frame_equal(local.predict(here), local.predict(here.drop(columns="x0")))


def test_the_new_run_keeps_the_names_of_the_causes_and_the_units(tmp_path):
    def table(seed, codes, unit):
        data = simulate(400, 5, nonlinear=False, n_causes=2, random_state=seed)
        size = pd.Series(np.random.default_rng(seed).integers(10, 40, 400)).astype(str) + unit
        return data.X.assign(size=size, time=data.y["time"], event=np.take(codes, data.y["cause"]))

    run = trained(table(0, [0, 1, 2], " mm"), tmp_path / "run", causes={"relapse": 1, "death": 2})
    here = table(1, [0, 8, 7], "")
    local = recalibrated(run, here, tmp_path / "local", causes=[8, 7])
    assert {"incidence_relapse_10", "incidence_death_10"} <= set(local.predict(here, [10]))
    scored = local.evaluate(table(2, [0, 8, 7], ""), output=tmp_path / "scored", **QUIET)
    assert scored.causes == ["relapse", "death"]
    with pytest.raises(SurvnetsError, match="in training it was in 'mm'"):
        local.predict(table(2, [0, 8, 7], " cm"))


def test_times_that_the_model_does_not_know_are_refused_or_doubted(tmp_path):
    frame = hospital(300, 0, ["north"]).query("time < 20")
    run, here = trained(frame, tmp_path / "run"), hospital(400, 1, ["north"])
    with pytest.raises(SurvnetsError, match="predicts nothing at 30"):
        recalibrated(run, here, tmp_path / "late", times=[30])
    with pytest.warns(UserWarning, match="count time in the same unit"):
        recalibrated(run, here.assign(time=here["time"] / 30), tmp_path / "months")


def test_a_stratum_is_not_predicted_beyond_its_follow_up(tmp_path):
    frame = hospital(400, 0, ["north", "south"]).query("site == 'north' or time < 15")
    run = trained(frame, tmp_path / "run", {"cox": CoxPH(formula="x0 + x1 + strata(site)")})
    local = recalibrated(run, hospital(300, 1, ["north", "south"]), tmp_path / "local")
    north, south = (frame[frame["site"] == site][:1] for site in ("north", "south"))
    for each in (run, local):
        with pytest.warns(UserWarning, match="not followed up to every time"):
            assert each.predict(south, [10, 25])["survival_25"].isna().all()
        with pytest.warns(UserWarning, match="beyond follow-up in a stratum"):
            assert set(each.explain(south, [10, 25])["time"]) == {10}
        with pytest.warns(UserWarning, match="stratum|randomised"):
            assert set(each.what_if(north, {"site": "south"}, [10, 25])["time"]) == {10}


def test_a_run_of_format_1_is_recalibrated_without_its_predictions(tmp_path):
    shutil.copytree(FIXTURES / "saved" / "format-1" / "run", tmp_path / "old")
    (tmp_path / "old" / "predictions.csv").unlink()
    here = hospital(300, 3, ["north", "south", "west"])
    with warnings.catch_warnings(action="ignore"):  # the sample's Cox model is a poor one
        local = recalibrated(Run.open(tmp_path / "old"), here, tmp_path / "local", model="cox")
        assert local.predict(here, [16])["survival_16"].between(0, 1).all()
        with pytest.raises(SurvnetsError, match="as in format 1"):
            local.what_if(here[:1], {"site": "west"})


def test_a_network_of_images_is_recalibrated_away_from_its_card(tmp_path):
    ours, theirs = (write_patients(tmp_path / str(seed), seed=seed)[0] for seed in (0, 1))
    source = Source(path=ours, features=["scan", "age"], inputs={"scan": "image"}, image_size=8)
    models = {"net": DeepSurv(max_epochs=1)}
    with warnings.catch_warnings(action="ignore"):  # one epoch makes a poor model
        run = train(models, source, output=tmp_path / "run", cv=2, n_jobs=1, **QUIET)
        rewrite_saved_model(
            run.model_path("net"), lambda saved: saved["model"]["fields"].update(accelerator="gpu")
        )
        local = recalibrated(Run.open(run.folder), theirs, tmp_path / "local")
        keys = {"times": [5], "where": "age > 75"}
        explained = local.explain(theirs, **keys).groupby("row")["contribution"].sum()
        risk = 1 - local.predict(theirs, **keys)["survival_5"]
    np.testing.assert_allclose(explained, risk, atol=1e-6)


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_a_frames_paths_start_from_the_working_folder_only_if_they_did_in_training(
    tmp_path, monkeypatch
):
    path = write_patients(tmp_path / "ours")[0]
    monkeypatch.chdir(tmp_path / "ours")
    frame = pd.read_csv(path)
    keys = {"features": ["scan", "age"], "inputs": {"scan": "image"}, "image_size": 8}
    runs = {}
    for name, origin in {"file": {"path": path}, "frame": {"frame": frame}}.items():
        train({"cox": CoxPH()}, origin | keys, output=tmp_path / name, cv=2, n_jobs=1, **QUIET)
        runs[name] = Run.open(tmp_path / name)

    for command in (runs["file"].predict, runs["file"].evaluate):
        with pytest.raises(SurvnetsError, match="'scan' has paths whose folder is not known"):
            command(frame)
    absolute = frame.assign(scan=frame["scan"].map(os.path.abspath, na_action="ignore"))
    pd.testing.assert_frame_equal(runs["file"].predict(absolute), runs["file"].predict(path))
    pd.testing.assert_frame_equal(runs["frame"].predict(frame), runs["frame"].predict(path))
