"""From a row for each visit to stacked landmarks."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survnets import SurvnetsError
from survnets.data import Source, simulate_visits
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.landmarks import first_visit_features
from survnets.models import Blend, CoxPH, DeepHit, Parametric, RandomSurvivalForest
from survnets.study.leakage import audit

# Unsorted. A dies at 25, B leaves at 40, C dies at the very visit of day 10, and D comes late.
SMALL = pd.read_csv(
    io.StringIO("""id,day,psa,stage,sex,time,event
B,0,1,I,f,40,0
A,10,,II,m,25,1
A,0,2,I,m,25,1
C,10,90,III,f,10,1
A,20,8,,m,25,1
A,5,4,I,m,25,1
C,0,3,II,f,10,1
D,15,5,I,m,32,1
B,21,7,II,f,40,0
""")
)
KEYS = {"id": "id", "visit": "day", "landmark": [10, 20], "window": 10}
SIMULATED = simulate_visits(150, 6).table
SIMULATED_KEYS = {"id": "patient", "visit": "month", "landmark": [0, 20, 40], "window": 24}


def read(frame=SMALL, **keys):
    return Source.build({"frame": frame, **KEYS, **keys}).read()


def simulated(frame=SIMULATED, **keys):
    return read(frame, **SIMULATED_KEYS | keys)


def assert_same(table, other):
    pd.testing.assert_frame_equal(table.X.reset_index(drop=True), other.X.reset_index(drop=True))
    assert table.y.tolist() == other.y.tolist()
    assert list(table.ids) == list(other.ids)


def test_the_rows_are_those_worked_out_on_paper():
    table = read()
    assert list(zip(table.ids, table.X[LANDMARK], strict=True)) == [
        ("A", 10),
        ("A", 20),
        ("B", 10),
        ("B", 20),
        ("D", 20),
    ]
    assert table.y["time"] == pytest.approx([10, 5, 10, 10, 10])
    assert list(table.y["event"]) == [False, True, False, False, False]
    assert list(table.X.index) == [1, 4, 0, 0, 7]
    assert list(table.X["stage"]) == ["II", "II", "I", "I", "I"]
    assert "sex[first]" not in table.X
    # A's psa was 2, 4 and 8 on days 0, 5 and 20. With two values Sxy = 5 and Sxx = 12.5; with
    # three, Sxy = 190 / 3 and Sxx = 650 / 3. The slope adds 1 to Sxx, and the trend 25.
    due = {
        "psa": [4, 8],
        "psa[age]": [5, 0],
        "psa[count]": [2, 3],
        "psa[first]": [2, 2],
        "psa[change]": [2, 4],
        "psa[mean]": [3, 14 / 3],
        "psa[slope]": [5 / 13.5, 190 / 653],
        "psa[trend]": [5 / 37.5, 190 / 725],
        "stage[age]": [0, 10],
    }
    for name, values in due.items():
        assert list(table.X[name][:2]) == pytest.approx(values), name


def test_a_sequence_has_the_visits_so_far_and_what_was_measured_at_each():
    steps = read(sequence=True, features=["psa"]).X["visit_history"].iloc[0].read()
    assert steps.tolist() == [[-10, 2, 1], [-5, 4, 1], [0, 4, 0]]


def test_the_first_visit_alone_has_no_trace_of_later_ones():
    X = first_visit_features(read(sequence=True).X)
    assert list(X) == ["psa", "stage", "sex", LANDMARK, "visit_history"]
    assert list(X["psa"]) == [2, 2, 1, 1, 5]
    assert {cell.n_instances for cell in X["visit_history"]} == {1}


def test_the_order_of_rows_and_a_repeated_row_change_nothing():
    shuffled = pd.concat([SIMULATED, SIMULATED[:7]]).sample(frac=1, random_state=0)
    assert_same(simulated(shuffled), simulated())


def test_an_outcome_in_one_row_of_each_patient_will_do():
    sparse = SIMULATED.copy()
    sparse.loc[sparse["patient"].duplicated(), ["time", "event"]] = np.nan
    assert_same(simulated(sparse), simulated())


def as_intervals(table):
    stop = table.groupby("patient")["month"].shift(-1)
    return table.assign(time=stop.fillna(table["time"]), event=table["event"] * stop.isna())


@pytest.mark.parametrize("keys", [{"visit": None, "entry": "month"}, {}])
def test_start_stop_rows_are_the_same_thing(keys):
    assert_same(simulated(as_intervals(SIMULATED), **keys), simulated())


@pytest.mark.parametrize(
    "keys",
    [{"start": "began", "end": "ended"}, {"end": "ended"}, {"start": "began"}, {"start": "day"}],
)
def test_visits_by_date_are_the_same_thing(keys):
    table = SMALL[SMALL["id"] != "D"]
    began = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["id"].map(ord), "D")
    dates = {
        name: (began + pd.to_timedelta(days, "D")).dt.strftime("%d/%m/%Y")
        for name, days in {"began": 0, "day": table["day"], "ended": table["time"]}.items()
    }
    dated = read(table.assign(**dates), features=["psa", "stage", "sex"], **keys)
    assert_same(dated, read(table))


def test_dates_may_be_a_spreadsheets_day_numbers():
    days = (30 * SIMULATED[["month", "time"]]).round()
    keys = {"landmark": [0, 600], "window": 700}
    serial = SIMULATED.assign(**days.add(42_000 + SIMULATED["patient"], axis=0))
    assert_same(simulated(serial, end="time", **keys), simulated(SIMULATED.assign(**days), **keys))


def changed(row, **cells):
    table = SMALL.copy()
    for name, cell in cells.items():
        table.loc[row, name] = cell
    return table


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (changed(4, day=26), {}, "after the patient's outcome in row 5"),
        (changed(8, time=41), {}, "two outcomes in row 1, 9"),
        (changed(8, event=1), {}, "two outcomes in row 1, 9"),
        (changed(5, day=0), {}, "two different visits at one time in row 3, 6"),
        (changed(5, day=np.nan), {}, "'day' is missing in row 6"),
        (changed(5, id=None), {}, "'id' is missing in row 6"),
        (SMALL, {"id": None}, "Name it as data.id"),
        (SMALL, {"landmark": [10, 50]}, "Nobody has had a visit by the landmark of 50"),
        (SMALL, {"window": 21}, "landmark of 20, nobody is followed beyond the window"),
        (SMALL, {"per_patient": "first"}, "Several landmarks, data.window and data.sequence"),
        (SMALL, {"per_patient": "mean"}, "known only later"),
        (SMALL.assign(day="2020-01-31"), {}, "data.start=day"),
    ],
)
def test_bad_visits_are_refused(table, keys, message):
    with pytest.raises(SurvnetsError, match=message):
        read(table, **keys)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": 99}, "intervals overlap in row 1, 2"),
        ({"time": 1}, "begins only some time after the one that ends in row 1"),
        ({"event": 1}, "follow-up goes on after the event in row 1"),
    ],
)
def test_bad_intervals_are_refused(change, message):
    table = as_intervals(SIMULATED)
    assert table["patient"][1] == table["patient"][0]
    table.loc[0, list(change)] = list(change.values())
    with pytest.raises(SurvnetsError, match=message):
        simulated(table, visit=None, entry="month")


def test_round_times_are_chosen_where_none_are_given():
    table = simulated(simulate_visits().table, landmark=None, window=None, unit="months")
    # A tenth are followed for all 96 months: a window of up to 38, and four steps of up to 15.
    assert table.landmarks.window == 36
    assert table.landmarks.times == [0, 12, 24, 36, 48]


def test_stacked_rows_cannot_be_fitted_without_their_patients():
    table = simulated()
    with pytest.raises(SurvnetsError, match="Pass groups"):
        CoxPH().fit(table.X, table.y)


def test_the_audit_judges_what_is_known_at_each_landmark():
    table = simulate_visits(400).table
    is_last = ~table["patient"].duplicated(keep="last")
    at_the_event = table[is_last].assign(month=table["time"], flag=table["event"])
    harmless = pd.concat([table.assign(flag=0), at_the_event])
    stacked = simulated(harmless)
    assert not audit(stacked.X, stacked.y).findings

    leaking = simulated(table.assign(left=table["time"].where(table["month"] > 30)))
    findings = audit(leaking.X, leaking.y).findings
    assert list(findings) == ["left"]
    assert findings["left"].startswith("at the landmark of 40")


@pytest.mark.parametrize(
    ("effects", "due"),
    [({"slope_effect": 1}, {"marker[trend]", "marker[slope]"}), ({"slope_effect": 0}, set())],
)
def test_only_summaries_that_add_something_reach_a_model(effects, due):
    table = simulated(simulate_visits(800, 24, level_effect=0, **effects).table)
    used = CoxPH().fit(table.X, table.y, table.groups).coef_.index
    summaries = {name for name in used if summary_in(name)}
    assert summaries <= due
    assert bool(summaries) == bool(due)


def test_a_parametric_formula_keeps_a_summary_of_visits_that_adds_nothing():
    table = simulated(simulate_visits(150, 24, level_effect=0, slope_effect=0).table)
    model = Parametric(formula="age + marker[slope]").fit(table.X, table.y, table.groups)
    assert list(model.coef_.index) == ["scale", "age", "marker[slope]", "shape"]


def test_a_column_brings_its_past_and_a_summary_that_is_named_stays():
    table = simulated(simulate_visits(400, 24, level_effect=0, slope_effect=1.5).table)
    blend = Blend({"cox": CoxPH()}, columns=["marker", "weight[age]"])
    used = set(blend.fit(table.X, table.y, table.groups).members_["cox"].coef_.index)
    assert {"marker", LANDMARK, "weight[age]"} < used
    assert all(name.startswith("marker[") for name in used - {"marker", LANDMARK, "weight[age]"})


@pytest.fixture(scope="module")
def fitted():
    table = simulated(sequence=True)
    members = {
        "cox": CoxPH(alpha=1, columns=list(table.X.columns.drop("visit_history"))),
        "rsf": RandomSurvivalForest(n_estimators=10),
        "deephit": DeepHit(max_epochs=1),
    }
    return table.landmarks, Blend(members, shrinkage=1e6).fit(table.X, table.y, table.groups)


@settings(max_examples=15, deadline=None)
@given(landmark=st.floats(0, 60), seed=st.integers(0, 2**16))
def test_nothing_after_a_landmark_changes_a_prediction_made_at_it(fitted, landmark, seed):
    landmarks, model = fitted
    rng, is_later = np.random.default_rng(seed), SIMULATED["month"] > landmark
    n_later = is_later.sum()
    other_future = SIMULATED[is_later].assign(
        month=landmark + rng.uniform(0.01, 90, n_later),
        marker=np.where(rng.random(n_later) < 0.3, np.nan, rng.normal(5, 9, n_later)),
        treated=rng.choice(["yes", "no"], n_later),
        age=rng.normal(60, 9, n_later),
    )

    def predicted(frame):
        source = Source(frame=frame.drop(columns=["time", "event"]), id="patient", visit="month")
        X, visits = source.read_visits()
        return model.unchecked_curves(landmarks.features_at(X, visits, landmark)).survival([8, 24])

    rewritten = pd.concat([SIMULATED[~is_later], other_future.sample(frac=0.8, random_state=seed)])
    assert np.array_equal(predicted(rewritten), predicted(SIMULATED))
    assert np.array_equal(predicted(SIMULATED[~is_later]), predicted(SIMULATED))


def test_a_filter_on_a_column_of_the_first_visit_keeps_the_later_visits():
    once = SMALL.assign(sex=SMALL["sex"].where(SMALL["day"].isin([0, 15])))
    assert_same(read(once, where="sex == m"), read(SMALL[SMALL["sex"] == "m"]))


def test_a_filter_knows_nothing_of_a_later_visit():
    late = SMALL.assign(arm=["x", "y", None, "y", None, None, None, "y", None])
    cells = Source(frame=late, **KEYS, where="arm == y").read_cells()
    assert sorted(zip(cells["id"], cells["day"], strict=True)) == [
        ("A", 10),
        ("A", 20),
        ("C", 10),
        ("D", 15),
    ]


@pytest.mark.parametrize(
    "keys",
    [
        {"where": "month <= 30"},
        {"where": "time != missing"},
        {"per_patient": "first", "landmark": None, "window": None},
    ],
)
def test_an_outcome_in_the_last_row_outlives_the_choice_of_rows(keys):
    sparse = SIMULATED.copy()
    sparse.loc[sparse["patient"].duplicated(keep="last"), ["time", "event"]] = np.nan
    assert_same(simulated(sparse, **keys), simulated(**keys))


def test_one_endpoint_does_not_fill_in_the_outcome_of_another():
    unknown = SMALL.assign(endpoint="OS", time=SMALL["time"].mask(SMALL["id"] == "D"))
    both = pd.concat([unknown, SMALL.assign(endpoint="PFS")], ignore_index=True)
    with pytest.raises(SurvnetsError, match="'time' is missing"):
        read(both, where="endpoint == OS")


def test_follow_up_may_end_with_the_last_window():
    """B leaves at 40, which is just the window's length after the last landmark."""
    table = read(window=20)
    is_last = (table.X[LANDMARK] == 20).to_numpy()
    assert table.ids[is_last].tolist() == ["A", "B", "D"]
    assert (table.y["time"][is_last] > 20).tolist() == [False, True, False]
    assert table.y["event"][is_last].tolist() == [True, False, True]


@pytest.mark.parametrize("clock", ["entry", "visit"])
@pytest.mark.parametrize("noise", [1e-15, -1e-15])
def test_rounding_noise_neither_overlaps_nor_parts_intervals(clock, noise):
    stop = SIMULATED.groupby("patient")["month"].shift(-1).fillna(SIMULATED["time"])
    is_last = stop == SIMULATED["time"]
    clean = SIMULATED.assign(time=stop, event=SIMULATED["event"] * is_last).query("month < time")
    noisy = clean.assign(time=clean["time"].where(is_last, clean["time"] * (1 + noise)))
    keys = SIMULATED_KEYS | {"visit": None, clock: "month"}

    found, expected = (Source(frame=frame, **keys).read() for frame in (noisy, clean))

    pd.testing.assert_frame_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.y, expected.y)
