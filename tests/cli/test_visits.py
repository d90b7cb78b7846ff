"""Visits through train, predict, evaluate and analyze."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sksurv.metrics import brier_score
from sksurv.util import Surv

from survnets import Run, SurvnetsError, SurvnetsWarning, compare, train
from survnets.data import Source, simulate_visits
from survnets.models import Blend, CoxPH, DeepHit, KaplanMeier, Parametric
from survnets.runs.listener import Listener
from survnets.study.plan import Study
from tests.support import FIXTURES, reference

TABLE = simulate_visits(300).table
KEYS = {"id": "patient", "visit": "month", "landmark": [0, 24, 48], "window": 24}
QUIET = {"tracking": False, "report": False, "n_jobs": 1}
PBCSEQ = [
    f"data.path={FIXTURES / 'data' / 'pbcseq.csv'}",
    "data.id=id",
    "data.visit=visit",
    "data.event=status",
    "data.event_value=2",
    "data.censored=[0,1]",
    "tracking=none",
]


def trained(folder, models=None, frame=TABLE, **keys):
    models = models or {"km": KaplanMeier(), "cox": CoxPH()}
    data = {"frame": frame, **KEYS, **keys.pop("data", {})}
    return train(models, data, output=folder, times=[12, 24], **QUIET | keys)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("visits") / "run")


def held_out(run):
    return pd.read_csv(run.folder / "predictions.csv").query("model == 'cox'")


def test_each_landmark_is_scored_on_those_at_risk_as_scikit_survival_would(run):
    metrics = pd.read_csv(run.folder / "metrics.csv").query("model == 'cox'")
    outcomes = TABLE.groupby("patient")[["time", "event"]].first()
    for (fold, landmark), rows in held_out(run).groupby(["fold", "landmark"]):
        truth = outcomes.loc[rows["id"]]
        y = Surv.from_arrays(truth["event"] == 1, truth["time"] - landmark)
        found = metrics.query(f"fold == {fold} and landmark == {landmark} and metric == 'brier'")
        due = brier_score(y, y, rows[["survival_12", "survival_24"]].to_numpy(), [12, 24])[1]
        assert list(found["value"]) == pytest.approx(due, abs=1e-4)
    counts = held_out(run).groupby("landmark").size()
    assert list(counts) == [(outcomes["time"] > landmark).sum() for landmark in (0, 24, 48)]
    assert run.summary().loc["cox", "ibs"] == pytest.approx(
        metrics.query("metric == 'ibs'")["value"].mean()
    )


def test_a_patient_stays_in_one_fold(run):
    assert held_out(run).groupby("id")["fold"].nunique().max() == 1


def test_compare_gives_the_scores_of_train(run):
    table = Source(frame=TABLE, **KEYS).read()
    comparison = compare({"cox": CoxPH()}, table.X, table.y, table.groups, times=[12, 24])
    assert comparison.summary().loc["cox", "ibs"] == pytest.approx(run.summary().loc["cox", "ibs"])
    by_landmark = comparison.metrics.query("metric == 'ibs'").groupby("landmark")["value"].mean()
    at_24 = comparison.at_landmark(24).intervals().query("metric == 'ibs'").iloc[0]
    assert at_24["value"] == pytest.approx(by_landmark[24])
    assert at_24["lower"] < at_24["value"] < at_24["upper"]


@pytest.mark.slow
def test_held_out_predictions_do_not_see_their_patients_later_visits(tmp_path):
    table = TABLE.assign(fold=TABLE["patient"] % 3)
    is_later = (table["fold"] == 0) & (table["month"] > 24)
    other = table.assign(marker=table["marker"].mask(is_later, 9 - table["marker"]))
    other["age"] += is_later
    first, second = (
        held_out(trained(tmp_path / name, frame=frame, cv={"column": "fold"}))
        .query("fold == 0")
        .set_index("landmark")["survival_24"]
        for name, frame in {"first": table, "second": other}.items()
    )
    assert list(first[[0, 24]]) == list(second[[0, 24]])
    assert list(first[48]) != list(second[48])


def test_predict_starts_from_the_latest_visit_or_from_a_landmark(run):
    new = TABLE.drop(columns=["time", "event"]).query("month < 40 and patient <= 20")
    latest = run.predict(new.sample(frac=1, random_state=0), model="cox").set_index("id")
    assert latest["landmark"].rename(int).sort_index().equals(new.groupby("patient")["month"].max())

    table = Source(frame=TABLE, **KEYS).read()
    rows = (table.X["[landmark]"] == 24).to_numpy()
    due = run.load_models()["cox"].predict_curves(table.X[rows]).survival([24])[:, 0]
    found = run.predict(TABLE, model="cox", landmark=24).set_index("id")
    assert list(found["survival_24"][table.ids[rows]]) == pytest.approx(due)

    by_visit = run.predict_by_visit(new, model="cox")
    assert len(by_visit) == len(new)
    at_last = by_visit.groupby("id")["survival_24"].last()
    assert list(at_last[latest.index]) == pytest.approx(list(latest["survival_24"]))


def test_predict_refuses_what_lies_beyond_the_window_or_in_another_unit(run):
    with pytest.raises(SurvnetsError, match="only the window of 24"):
        run.predict(TABLE, times=[30])
    with pytest.raises(SurvnetsError, match="Convert it to the same unit"):
        run.predict(TABLE.assign(marker=TABLE["marker"] * 1000))
    with pytest.raises(SurvnetsError, match="no column 'month'"):
        run.predict(TABLE.drop(columns="month"))


def test_evaluate_scores_new_patients_and_leaves_out_those_of_training(run, tmp_path):
    new = simulate_visits(200, random_state=1).table
    new["patient"] += 1000
    both = pd.concat([TABLE.query("patient <= 80"), new])
    options = {"report": False, "tracking": False}
    alone = run.evaluate(new, output=tmp_path / "alone", **options)
    with pytest.warns(UserWarning, match="80 of these 280"):
        mixed = run.evaluate(both, output=tmp_path / "mixed", **options)
    pd.testing.assert_frame_equal(mixed.metrics, alone.metrics)
    assert alone.study.landmarks == [0, 24, 48]
    assert alone.summary().loc["cox", "harrell_c"] > 0.65


def test_a_stopped_run_resumes_to_the_same_scores(run, tmp_path):
    class Stopping(Listener):
        def progress(self, results, units):
            yield from (next(results) for _ in range(4))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "run", listener=Stopping())
    trained(tmp_path / "run", resume=tmp_path / "run")
    files = [pd.read_csv(folder / "metrics.csv") for folder in (run.folder, tmp_path / "run")]
    pd.testing.assert_frame_equal(*files)


@pytest.mark.slow
def test_an_existing_score_is_compared_at_each_landmark(tmp_path):
    table = TABLE.assign(score=TABLE["marker"].where(TABLE["patient"] % 5 > 0))
    run = trained(tmp_path / "run", frame=table, baseline="score", data={"drop": ["score"]})
    metrics = pd.read_csv(run.folder / "metrics.csv").query("model == 'baseline'")
    assert set(metrics["landmark"]) == {0, 24, 48}
    new = simulate_visits(200, random_state=1).table
    new = new.assign(patient=new["patient"] + 1000, score=new["marker"])
    found = run.evaluate(new, output=tmp_path / "new", tracking=False).summary()
    assert 0.6 < found.loc["baseline", "harrell_c"] < found.loc["cox", "harrell_c"]


class LastVisit(torch.nn.Module):
    def forward(self, visits, mask):
        assert visits.isfinite().all()
        return visits[torch.arange(len(visits)), mask.sum(1) - 1]


@pytest.mark.parametrize("backbone", [None, LastVisit()])
def test_a_network_reads_the_sequence_with_competing_risks(tmp_path, backbone):
    table = simulate_visits(150, n_causes=2).table
    model = DeepHit(backbone=backbone, max_epochs=2, columns=["visit_history"])
    data = {"sequence": True, "causes": [1, 2]}
    run = trained(tmp_path / "run", {"deephit": model}, table, data=data, cv=2)
    found = Run.open(run.folder, backbone=backbone).predict(table, landmark=24)
    pd.testing.assert_frame_equal(found, run.predict(table, landmark=24))
    total = found["survival_24"] + found["incidence_1_24"] + found["incidence_2_24"]
    assert np.allclose(total, 1)
    assert found["survival_24"].nunique() > len(found) / 2


@pytest.mark.slow
def test_one_command_shows_it_all(survnets):
    said = survnets(
        "train", "data=visits", "model=cox", "cv.folds=2", "output=run", "tracking=none"
    )
    assert "600 patients" in said
    assert "for want of data.landmark and data.window" in said
    summary = Run.open("run").summary()
    assert summary.loc["cox", "ibs"] < summary.loc["first_visit", "ibs"]
    assert Run.open("run").model_names() == ["cox"]

    TABLE.query("patient == 2").to_csv("one.csv", index=False)
    survnets("predict", "run=run", "data.path=one.csv", "output=one")
    assert len(pd.read_csv("one/predictions.csv")) == 1
    assert len(pd.read_csv("one/by_visit.csv")) == (TABLE["patient"] == 2).sum()
    assert Path("one/risk_by_visit.png").stat().st_size


@pytest.mark.parametrize(("entry", "keys"), [("tmerge", []), ("from_365", ["data.landmark=365"])])
def test_cox_on_visits_is_that_of_tmerge_and_coxph(survnets, entry, keys):
    formula = "analysis.cox.formula=age + sex + log(bili) + chol + albumin"
    survnets("analyze", "analysis=cox", formula, *PBCSEQ, *keys, "output=cox")
    due, ratios = reference("visits")[entry], pd.read_csv("cox/hazard_ratios.csv")
    assert list(ratios["coef"]) == pytest.approx(due["coef"], rel=1e-6)
    assert list(ratios["se"]) == pytest.approx(due["se"], rel=1e-6)
    fit = pd.read_csv("cox/fit.csv").iloc[0]
    assert (fit["loglik"], fit["events"]) == pytest.approx((due["loglik"], due["events"]))


def test_kaplan_meier_on_visits_counts_each_patient_once(survnets):
    times = "analysis.km.times=[1000,3000]"
    survnets("analyze", "analysis=km", times, *PBCSEQ, "output=visits")
    survnets("analyze", "analysis=km", times, *PBCSEQ, "data.per_patient=first", "output=first")
    tables = [pd.read_csv(f"{name}/survival.csv") for name in ("visits", "first")]
    pd.testing.assert_frame_equal(*tables)


def test_analyze_refuses_overlapping_intervals(survnets):
    stop = TABLE.groupby("patient")["month"].shift(-1)
    rows = TABLE.assign(time=stop.fillna(TABLE["time"]), event=TABLE["event"] * stop.isna())
    rows.loc[0, "time"] += 1
    rows.to_csv("rows.csv", index=False)
    with pytest.raises(SystemExit, match="intervals overlap in row 1, 2"):
        survnets(
            "analyze", "analysis=cox", "data.path=rows.csv", "data.id=patient", "data.entry=month"
        )


def test_an_entry_beside_the_visits_does_not_time_them(run):
    so_far = TABLE.query("patient == 1 and month < 20")
    found = run.predict(so_far.assign(joined=0), entry="joined")
    assert list(found["landmark"]) == [so_far["month"].max()]


def test_dates_of_new_visits_count_in_the_unit_of_the_run(run, tmp_path):
    dated = TABLE.query("patient == 1").head(2).assign(month=["2020-01-01", "2021-01-01"])
    with pytest.raises(SurvnetsError, match="Name their unit"):
        run.predict(dated, start="month")
    found = run.predict(dated, start="month", unit="months")
    assert list(found["landmark"]) == pytest.approx([12], abs=0.05)
    in_months = trained(tmp_path / "months", data={"unit": "months"}, cv=2)
    with pytest.raises(SurvnetsError, match="counts time in months"):
        in_months.predict(dated, start="month", unit="days")


def test_cox_does_not_complain_of_a_single_landmark(recwarn):
    table = Source(frame=TABLE, **KEYS | {"landmark": 24}).read()
    CoxPH().fit(table.X, table.y)
    assert not [warning for warning in recwarn if "[landmark]" in str(warning.message)]


def test_incidence_on_visits_has_the_cox_model_of_each_cause(survnets):
    table = TABLE.assign(event=TABLE["event"] * (1 + TABLE["patient"] % 2))
    table.to_csv("visits.csv", index=False)
    keys = ["data.path=visits.csv", "data.id=patient", "data.visit=month", "tracking=none"]
    survnets(
        "analyze", "analysis=incidence", *keys, "data.causes=[1,2]", "by=treated", "output=all"
    )
    found = pd.read_csv("all/cause_specific_cox.csv").query("cause == 1")
    alone = ["data.event_value=1", "data.censored=[0,2]", "output=one"]
    survnets("analyze", "analysis=cox", *keys, *alone)
    assert list(found["coef"]) == pytest.approx(list(pd.read_csv("one/hazard_ratios.csv")["coef"]))
    n_censored = (table.groupby("patient")["event"].first() == 0).sum()
    assert f"data.causes: '0' {n_censored}." in Path("all/results.json").read_text()


@pytest.mark.parametrize(
    "with_summary",
    [
        CoxPH(formula=". + marker[slope]"),
        Parametric(formula="marker + marker[slope] + [landmark]"),
        Blend({"a": CoxPH(), "b": CoxPH(columns=["marker[slope]"])}),
    ],
)
def test_a_model_that_names_a_summary_is_not_fitted_on_the_first_visit(with_summary):
    cohort = Source(frame=TABLE, **KEYS).read().cohort()
    models = {"past": with_summary}
    assert Study.plan(models, cohort, explain=True).first_visit_of is None
    models["plain"] = CoxPH(formula="marker + [landmark]")
    assert Study.plan(models, cohort, explain=True).first_visit_of == "plain"


@pytest.mark.parametrize(
    ("end", "keys", "landmarks", "times", "said"),
    [
        (48, {}, [0, 24], [12, 24], "for 24 from the landmark of 48"),
        (40, {"window": 12}, [0, 24], [12], "times after 12 are cut off"),
        (40, {"landmark": 24}, [24], [12], "times after 16 are cut off"),
        (10, {}, [0], [10], "times after 10 are cut off"),
    ],
)
def test_shorter_follow_up_only_cuts_off_the_later_times(
    run, tmp_path, end, keys, landmarks, times, said
):
    later = simulate_visits(200, random_state=5).table.query("month < @end")
    later = later.assign(
        patient=later["patient"] + 1000,
        event=later["event"] * (later["time"] <= end),
        time=later["time"].clip(upper=end),
    )
    quiet = {"model": "cox", "report": False, "tracking": False}

    with pytest.warns(SurvnetsWarning) as caught:
        comparison = run.evaluate(later, output=tmp_path / "out", **quiet, **keys)

    assert any(said in str(warning.message) for warning in caught)
    assert (comparison.study.landmarks, list(comparison.grid.quoted)) == (landmarks, times)
    scored = pd.read_csv(tmp_path / "out" / "predictions.csv").query(f"landmark == {landmarks[0]}")
    predicted = run.predict(later, times, model="cox", landmark=landmarks[0]).set_index("id")
    column = f"survival_{times[0]}"
    assert list(scored[column]) == pytest.approx(
        list(predicted.loc[scored["id"].astype(str), column]), abs=1e-5
    )
