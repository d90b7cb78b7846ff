"""With visits, the report goes by landmark and counts patients."""

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from survnets import SurvnetsError, compare, write_report
from survnets.cli.printer import Printer
from survnets.data import Holdout, Source, simulate_visits
from survnets.data.derived import LANDMARK
from survnets.models import CoxPH, KaplanMeier
from survnets.report import describe_verdict
from survnets.report.redaction import redacted
from survnets.study import HeldOut, evaluate, partial_dependence, permutation_importance
from survnets.tracking.redaction import without_small_landmarks

pytestmark = pytest.mark.filterwarnings("error:The report", "error:.*could not be worked out")

LANDMARKS, WINDOW = [0, 15, 30], 30
VISITS = simulate_visits(300, 10, slope_effect=1.0).table
PATIENTS = VISITS.drop_duplicates("patient").set_index("patient")
# Five patients who reach every landmark, and so make fifteen rows.
VISITS["ward"] = np.where(VISITS["patient"] % 2, "left", "right")
VISITS.loc[VISITS["patient"].isin(PATIENTS.query("time > 30").index[:5]), "ward"] = "Tinyward"


def stack(frame=VISITS, landmarks=LANDMARKS):
    keys = {"id": "patient", "visit": "month", "landmark": landmarks, "window": WINDOW}
    return Source.build({"frame": frame, **keys}).read()


def has_event_after(landmark):
    is_within = PATIENTS["time"].between(landmark, landmark + WINDOW, inclusive="right")
    return is_within & (PATIENTS["event"] == 1)


def tables_of(folder):
    return {path.stem: pd.read_csv(path) for path in folder.glob("tables/*")}


@pytest.fixture(scope="module")
def table():
    return stack()


@pytest.fixture(scope="module")
def result(table):
    models = {"km": KaplanMeier(), "cox": CoxPH(alpha=1)}
    return compare(models, table.X, table.y, table.groups, cv=3, by="ward", explain=True)


@pytest.fixture(scope="module")
def written(result, tmp_path_factory):
    path = write_report(result, tmp_path_factory.mktemp("report"))
    return path.read_text(), tables_of(path.parent)


@pytest.mark.slow
def test_each_landmark_has_its_patients_events_and_concordance(result, written):
    scores = written[1]["scores_by_landmark"].query("model == 'cox' and metric == 'harrell_c'")
    assert scores["landmark"].tolist() == LANDMARKS
    assert scores["patients"].tolist() == [(PATIENTS["time"] > at).sum() for at in LANDMARKS]
    assert scores["events"].tolist() == [has_event_after(at).sum() for at in LANDMARKS]
    predictions = result.predictions.query("model == 'cox' and landmark == 15")
    by_fold = [
        concordance_index_censored(fold["event"] == 1, fold["time"], fold["risk"])[0]
        for _, fold in predictions.groupby("fold")
    ]
    assert scores["value"].iloc[1] == pytest.approx(np.mean(by_fold))


def test_calibration_is_of_one_landmark_at_the_end_of_the_window(result, written):
    row = written[1]["calibration_by_landmark"].set_index("landmark").loc[30]
    predictions = result.predictions.query("model == 'cox' and landmark == 30")
    at_risk = PATIENTS.query("time > 30")
    times = at_risk["time"][has_event_after(30)]
    survival = np.prod(
        [1 - n / (at_risk["time"] >= t).sum() for t, n in times.value_counts().items()]
    )
    assert row["time"] == WINDOW
    assert row["observed"] == pytest.approx(1 - survival)
    assert row["expected"] == pytest.approx(1 - predictions[f"survival_{WINDOW}"].mean())


def test_what_later_visits_add_is_the_gap_to_the_first_visit(written):
    scores = written[1]["scores_by_landmark"].query("metric == 'ibs'")
    ibs = scores.pivot_table("value", "landmark", "model")
    gaps = (ibs["cox"] - ibs["first_visit"]).tolist()
    added = written[1]["later_visits"].query("metric == 'ibs'")
    assert added["value"].tolist() == pytest.approx([np.mean(gaps), *gaps])


def test_the_verdict_and_the_terminal_speak_of_landmarks(result, written, capsys):
    verdict = describe_verdict(result)
    assert "a clear gain from the later visits" in verdict
    assert "Scores are means over the 3 landmarks." in verdict
    assert verdict in written[0]
    Printer().comparison(result)
    lines = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert ["15", str((PATIENTS["time"] > 15).sum()), str(has_event_after(15).sum())] in lines


def test_counts_are_of_patients(written):
    page, tables = written
    n_events = (has_event_after(0) | has_event_after(30)).sum()
    assert f"300 patients, {n_events} events, 3 models, 3 landmarks" in page
    assert tables["balance"][["patients", "events"]].sum().tolist() == [300, n_events]
    assert tables["risk_groups"].groupby("group")["patients"].first().sum() == 300
    assert tables["subgroups"].query("model == 'cox'")["patients"].sum() == 295
    described = tables["characteristics"].drop_duplicates("column").set_index("column")
    assert set(described.index) == {"age", "treated", "marker", "weight", "ward"}
    assert described.loc["marker", "median"] == pytest.approx(PATIENTS["marker"].median(), abs=0.01)
    assert not any("rows" in table for table in tables.values())


def test_what_needs_independent_rows_is_left_out(result, written):
    assert "reverse Kaplan-Meier" not in written[0]
    assert result.cox_assumption is None
    with pytest.raises(SurvnetsError, match="at_landmark"):
        HeldOut.of(result, "cox").risk_groups([10])


def test_a_level_of_many_rows_and_few_patients_is_not_named(table, result, written):
    assert (table.X["ward"] == "Tinyward").sum() == 15
    page, tables = written
    assert "Tiny" not in page + "".join(table.to_csv() for table in tables.values())
    assert (
        redacted("No estimate for ward=Tinyward.", result.study) == "No estimate for ward=(rare)."
    )


def test_a_subgroup_s_concordance_pairs_patients_at_one_landmark(table, result, written):
    predictions = result.predictions.query("model == 'cox'")
    left = predictions[(table.X["ward"] == "left").to_numpy()]
    by_landmark = [
        concordance_index_censored(rows["event"] == 1, rows["time"], rows["risk"])[0]
        for _, rows in left.groupby("landmark")
    ]
    found = written[1]["subgroups"].query("model == 'cox' and subgroup == 'left'")
    assert found["harrell_c"].item() == pytest.approx(np.mean(by_landmark))


def test_importance_is_under_the_columns_own_names(written):
    page, tables = written
    assert set(tables["importance"]["column"]) == {"age", "treated", "marker", "weight", "ward"}
    assert tables["importance"]["column"].iloc[0] == "marker"
    assert "A fit of all predictors on all rows kept marker[" in page


@pytest.fixture
def watched(table, monkeypatch):
    """A model that keeps two summaries, and the tables for which it was asked to predict."""
    columns = [LANDMARK, "age", "marker", "marker[mean]", "marker[slope]"]
    model, seen = CoxPH(columns=columns).fit(table.X[columns], table.y, table.groups), []
    curves = CoxPH.unchecked_curves
    monkeypatch.setattr(CoxPH, "unchecked_curves", lambda m, X: seen.append(X) or curves(m, X))
    return model, table.X[columns], seen


def test_a_column_is_shuffled_with_its_summaries_within_landmarks(table, watched):
    model, X, seen = watched
    permutation_importance(model, X, table.y, groups=table.groups, columns=["marker"], n_repeats=1)
    both = pd.concat(seen)
    plain, shuffled = both[: len(X)], both[len(X) :]
    together = [LANDMARK, "marker", "marker[mean]", "marker[slope]"]
    assert sorted(shuffled[together].to_numpy().tolist()) == sorted(X[together].to_numpy().tolist())
    assert (plain["marker"].to_numpy() != shuffled["marker"].to_numpy()).mean() > 0.9
    np.testing.assert_array_equal(plain[["age", LANDMARK]], shuffled[["age", LANDMARK]])


def test_partial_dependence_is_of_a_value_that_has_always_been_so(watched):
    model, X, _ = watched
    found = partial_dependence(model, X, 20)
    assert set(found["column"]) == {"age", "marker"}
    row = found.query("column == 'marker'").iloc[-1]
    value = float(row["value"])
    steady = X.assign(**{"marker": value, "marker[mean]": value, "marker[slope]": 0.0})
    assert row["risk"] == pytest.approx(1 - model.predict_curves(steady).survival(20).mean())


@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
@pytest.mark.usefixtures("no_figures")
def test_a_landmark_of_few_patients_is_not_shown_or_tracked(result, tmp_path):
    late = PATIENTS.query("time > 30")
    dropped = late.index.difference(late.nlargest(4, "time").index.union(late.index[:4]))
    few = stack(VISITS[~VISITS["patient"].isin(dropped)])
    scored = evaluate(result.models, few.X, few.y, few.groups)
    page = write_report(scored, tmp_path).read_text()
    assert "Fewer than 10 held-out patients are at risk at 30." in page
    for name in ("scores_by_landmark", "calibration_by_landmark"):
        assert set(tables_of(tmp_path)[name]["landmark"]) == {0, 15}
    tracked = without_small_landmarks(scored.metrics.astype(str), scored.study)
    assert set(tracked["landmark"].astype(float)) == {0, 15}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")
def test_competing_causes_on_a_holdout_with_an_earlier_time(tmp_path, no_figures):
    frame = simulate_visits(400, 6, n_causes=2).table
    keys = {"id": "patient", "visit": "month", "landmark": [0, 20], "window": WINDOW}
    data = Source.build({"frame": frame, "causes": {"a": 1, "b": 2}, **keys}).read()
    options = {"cv": Holdout(test=0.4), "times": [20], "causes": data.causes, "explain": True}
    result = compare({"cox": CoxPH()}, data.X, data.y, data.groups, **options)
    page, tables = write_report(result, tmp_path).read_text(), tables_of(tmp_path)
    calibration = tables["calibration_by_landmark"][["cause", "landmark", "time"]]
    assert calibration.to_numpy().tolist() == [[c, at, 20] for c in "ab" for at in (0, 20)]
    assert {"calibration_by_landmark_cause_1", "calibration_by_landmark_cause_2"} <= set(no_figures)
    assert "name that among the times" in page
    assert tables["balance"]["patients"].sum() == 400
