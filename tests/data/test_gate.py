"""Each rule of the gate, under other names and spellings than those of the real files."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, compare, make_outcome
from survnets.data import Source
from survnets.data.later import TrainingTable
from survnets.models import CoxPH
from survnets.study.leakage import audit
from tests.support import FIXTURES, HARD_INPUTS

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
ROWS = np.arange(len(PLAIN))
OUTCOME = make_outcome(PLAIN["time"].to_numpy(), PLAIN["event"].to_numpy())


def read(frame, **keys):
    return Source.build({"frame": frame, **keys}).read()


def twice(first, second):
    return pd.concat([PLAIN.assign(**first), PLAIN.assign(**second)], ignore_index=True)


def test_visits_are_one_patient_each_and_the_earliest_is_first():
    visits = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").sample(frac=1, random_state=0)
    keys = {"id": "id", "event": "status", "event_value": 2, "censored": [0, 1]}
    with pytest.raises(SurvnetsError, match=r"data\.per_patient.*data\.visit.*data\.where"):
        read(visits, **keys)

    table = read(visits, **keys, per_patient="first", visit="visit")
    assert (len(table.y), table.y["event"].sum()) == (312, 140)
    assert (table.cells["visit"] == 0).all()
    assert "visit" not in table.X


@pytest.mark.parametrize(
    "code",
    ["K{}.t{}", "{1}x_{0}", "S{}L{}", "S{1}P{0}", "P{}|{}", "BR{:03}{:02}", "L{1}_{0}_rep{1}"],
)
def test_samples_of_one_stem_are_averaged(code):
    codes = [[code.format(row, sample) for row in ROWS] for sample in (1, 2)]
    frame = twice({"Probe": codes[0]}, {"Probe": codes[1], "marker": PLAIN["marker"] + 2})
    with pytest.raises(SurvnetsError, match=r"'Probe' .* one stem"):
        read(frame)

    table = read(frame, id="Probe", per_patient="mean")
    assert table.X["marker"].to_numpy() == pytest.approx(PLAIN["marker"] + 1)
    assert np.array_equal(table.y, OUTCOME)


@pytest.mark.parametrize("in_years", [False, True])
def test_rows_without_an_identifier_are_known_by_several_columns_together(in_years):
    visits = pd.read_csv(FIXTURES / "data" / "gbsg2.csv").drop(columns="fold", errors="ignore")
    if in_years:
        visits["time"] = np.ceil(visits["time"] / 365)
    visits = pd.concat([visits.assign(line=line) for line in (1, 2)], ignore_index=True)
    visits["weight"] = np.random.default_rng(0).normal(70, 9, len(visits)).round(1)
    with pytest.raises(SurvnetsError, match="seem to be one patient"):
        read(visits)
    y = make_outcome(visits["time"], visits["event"])
    with pytest.raises(SurvnetsError, match="seem to be one patient"):
        compare({"cox": CoxPH()}, visits.drop(columns=["time", "event"]), y)

    assert len(read(visits, where="line == 1").y) == 686
    assert len(read(visits.assign(code=visits.index), id="code").y) == 2 * 686


def test_patients_who_are_merely_alike_are_no_copies():
    rng = np.random.default_rng(0)
    arm, grade = rng.integers(2, size=2000), rng.integers(3, size=2000)
    time = np.ceil(rng.exponential(3 / (1 + arm + grade)))
    assert len(read(pd.DataFrame({"arm": arm, "grade": grade, "time": time, "event": 1})).y) == 2000


@pytest.mark.parametrize("labels", [("Graft failure", "Exitus"), (1, 2)])
def test_endpoints_of_any_name_are_known_by_one_never_following_the_other(labels):
    earlier = PLAIN["time"] * np.random.default_rng(0).uniform(0.3, 1.3, len(PLAIN)).clip(max=1)
    rows = twice(
        {"who": ROWS, "what": labels[0], "time": earlier}, {"who": ROWS, "what": labels[1]}
    )
    with pytest.raises(SurvnetsError, match=r"'what' .* several endpoints"):
        read(rows, id="who")
    assert len(read(rows, id="who", where=f"what == {labels[1]}").y) == len(PLAIN)


def test_codes_that_number_sorted_rows_are_no_samples():
    years = pd.concat([PLAIN] * 10).assign(time=lambda frame: np.ceil(frame["time"] / 12))
    years["marker"] += np.random.default_rng(0).normal(size=1500)
    years["age"] = np.random.default_rng(1).permutation(years["age"])
    years = years.sort_values(["event", "time"]).assign(code=[f"P{n:04}" for n in range(1500)])
    assert len(read(years).y) == 1500


def test_few_events_suffice_to_show_an_unnamed_patient():
    keys = {"Fallnummer": 7 * ROWS + 1000, "event": (ROWS < 4) * 1}
    with pytest.raises(SurvnetsError, match=r"data\.id=Fallnummer.*data\.per_patient"):
        read(twice(keys, keys))


def test_censored_patients_count_once_too():
    once = PLAIN.assign(pid=ROWS)
    frame = pd.concat([once, once[once["event"] == 0].head(8)], ignore_index=True)
    with pytest.raises(SurvnetsError, match="Rows of one patient in 'pid' share their outcome"):
        read(frame, id="pid")


@pytest.mark.parametrize("share_of_time", [0.5, 1])
def test_visits_of_which_only_the_last_has_the_event(share_of_time):
    last = {"Akte": ROWS * 7 % 151, "Besuch": 2, "marker": 0.0}
    first = {"Akte": last["Akte"], "Besuch": 1, "event": 0, "time": PLAIN["time"] * share_of_time}
    frame = twice(last, first)
    with pytest.raises(SurvnetsError, match=r"data\.id=Akte"):
        read(frame)
    with pytest.raises(SurvnetsError, match=r"look like visits.*data\.per_patient=first"):
        read(frame, id="Akte")

    # Where the times differ, they order the visits.
    visit = "Besuch" if share_of_time == 1 else None
    table = read(frame, id="Akte", per_patient="first", visit=visit)
    assert np.array_equal(table.y, OUTCOME)
    assert table.X["marker"].tolist() == PLAIN["marker"].tolist()


@pytest.mark.parametrize("visits", [(6, 0), ("13/02/2020", "20/01/2020")])
def test_the_first_row_is_not_taken_from_visits_out_of_order(visits):
    later = {"pid": ROWS, "Visit date": visits[0], "marker": 0.0}
    frame = twice(later, {"pid": ROWS, "Visit date": visits[1]})
    with pytest.raises(SurvnetsError, match=r"data\.visit=Visit date"):
        read(frame, id="pid", per_patient="first")
    table = read(frame, id="pid", per_patient="first", visit="Visit date")
    assert table.X["marker"].tolist() == PLAIN["marker"].tolist()
    assert len(read(frame, id="pid", per_patient="first", drop=["Visit date"]).y) == 150


def test_eyes_go_on_even_if_most_pairs_are_censored_together():
    fails = ROWS < 12
    left = {"id": ROWS, "event": fails * 1, "time": np.where(fails, 1 + ROWS, 60)}
    eyes = twice(left | {"eye": "OS"}, {"id": ROWS, "event": 0, "time": 60, "eye": "OD"})
    assert len(read(eyes, id="id").y) == 300
    with pytest.raises(SurvnetsError, match="needs one outcome for each patient"):
        read(eyes, id="id", per_patient="first")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("Endpoint", ["Tod", "Rezidiv"]),
        ("etype", [1, 2]),
        ("what", ["Overall Survival", "Disease-free survival (months)"]),
        ("kind", ["dfs", "EFS"]),
        ("Endpunkt", ["A", "B"]),
        ("outcome", ["death", "relapse"]),
        ("measure", ["OS_MONTHS", "PFS (BICR)"]),
    ],
)
def test_several_endpoints_are_named(name, labels):
    frame = twice({name: labels[0]}, {name: labels[1], "time": PLAIN["time"] / 2})
    with pytest.raises(SurvnetsError, match=f"'{name}' says that the rows are of several"):
        read(frame, drop=[name])
    assert np.array_equal(read(frame, where=f"{name} == {labels[0]}").y, OUTCOME)
    assert len(read(frame, keep=[name]).y) == 300


@pytest.mark.parametrize(
    "other",
    [
        {"endpoint": np.where(PLAIN["event"], "death", "censored")},
        {"reason": np.where(PLAIN["event"], np.where(ROWS % 2, "death", "relapse"), "none")},
        {"enrolled_at": np.where(ROWS % 3, "relapse", "progression")},
        {"param1": ROWS % 5},
    ],
)
def test_what_befell_a_patient_is_no_list_of_endpoints(other):
    assert np.array_equal(read(PLAIN.assign(**other), drop=list(other)).y, OUTCOME)


def intervals():
    half = PLAIN["time"] / 2
    frame = twice({"t1": 0.0, "time": half, "event": 0, "pid": ROWS}, {"t1": half, "pid": ROWS})
    return frame.assign(marker=frame["marker"] + frame["t1"])


@pytest.mark.parametrize("with_id", [True, False])
def test_start_stop_rows_are_never_scored_as_patients(with_id):
    frame = intervals().sample(frac=1, random_state=0)
    frame, keys = (frame, {"id": "pid"}) if with_id else (frame.drop(columns="pid"), {})
    with pytest.raises(SurvnetsError, match=r"'t1' looks like the start.*data\.entry=t1"):
        read(frame, **keys, drop=["t1"])
    if with_id:
        assert len(read(frame, **keys, entry="t1").at_outset.y) == len(PLAIN)
    else:
        with pytest.raises(SurvnetsError, match="start-stop rows: 150 begin"):
            read(frame, entry="t1").cohort()


def test_start_stop_rows_give_the_first_features_and_the_last_outcome():
    table = read(intervals()[::-1], id="pid", entry="t1", per_patient="first")
    assert table.X["marker"].tolist() == PLAIN["marker"][::-1].tolist()
    assert table.y[["event", "time"]].tolist() == OUTCOME[::-1].tolist()


def scheduled_intervals():
    """Follow-up in whole days, cut at the same visits for all, in no order."""
    rows = []
    for pid, (days, event) in enumerate(
        zip(np.ceil(PLAIN["time"] * 30), PLAIN["event"], strict=True)
    ):
        cuts = [0, *(day for day in (30, 90, 180) if day < days), days]
        rows += [(pid, start, end, event * (end == days)) for start, end in pairwise(cuts)]
    return pd.DataFrame(rows, columns=["pid", "von", "time", "event"]).sample(
        frac=1, random_state=0
    )


def test_scheduled_intervals_show_without_an_identifier():
    frame = scheduled_intervals().drop(columns="pid")
    with pytest.raises(SurvnetsError, match=r"data\.entry=von"):
        read(frame)
    with pytest.raises(SurvnetsError, match=f"start-stop rows: {len(frame) - 150} begin"):
        read(frame, entry="von").cohort()


def test_intervals_may_begin_a_day_after_the_last_ended():
    frame = scheduled_intervals().assign(von=lambda frame: frame["von"] + 1)
    frame = frame[frame["von"] < frame["time"]]
    with pytest.raises(SurvnetsError, match=r"data\.entry=von"):
        read(frame, id="pid")
    assert len(read(frame, id="pid", entry="von").at_outset.y) == frame["pid"].nunique()


def test_one_empty_interval_does_not_hide_the_starts():
    frame = intervals()
    frame.loc[0, "time"] = 0
    with pytest.raises(SurvnetsError, match=r"data\.entry=t1"):
        read(frame, id="pid")


def test_intervals_between_dates_are_no_patients():
    frame, origin = scheduled_intervals(), pd.Timestamp("2020-01-01")
    dates = {name: origin + pd.to_timedelta(frame[name], "D") for name in ("von", "time")}
    with pytest.raises(SurvnetsError, match=r"start-stop rows.*data\.entry and data\.time"):
        read(frame.assign(**dates), id="pid", start="von", end="time")


@pytest.mark.parametrize("name", ["start_day", "t0", "enter", "Time at entry (yrs)"])
def test_a_column_named_as_a_start_must_be_named_or_dropped(name):
    frame = PLAIN.assign(**{name: PLAIN["time"] * (ROWS % 3) / 4})
    with pytest.raises(SurvnetsError, match="looks like the start"):
        read(frame)
    assert np.array_equal(read(frame, drop=[name]).y, OUTCOME)


def test_an_age_at_entry_is_a_start_only_if_the_time_is_an_age():
    frame = PLAIN.rename(columns={"age": "age_at_entry"})
    assert "age_at_entry" in read(frame.assign(time=100 + 30 * frame["time"])).X
    with pytest.raises(SurvnetsError, match=r"data\.entry=age_at_entry"):
        read(frame.assign(time=frame["age_at_entry"] + frame["time"] / 12))


@pytest.mark.parametrize(
    "other",
    [
        {"Patient status": np.where(PLAIN["event"], "0:LIVING", "1:DECEASED")},
        {"is_dead": 1 - PLAIN["event"]},
        {"alive": np.where(PLAIN["event"], "yes", "no")},
        {"DTHFL": np.where(PLAIN["event"], "N", "Y")},
        {"Vitalstatus": np.where(PLAIN["event"], "lebt", "verstorben")},
        {"Date of death": np.where(PLAIN["event"], None, "2021-03-04")},
    ],
)
def test_another_column_shows_a_reversed_event(other):
    with pytest.raises(SurvnetsError, match="calls the rows with the event alive"):
        read(PLAIN.assign(**other), drop=list(other))
    assert len(read(PLAIN.assign(**other), drop=list(other), keep=list(other)).y) == 150
    assert len(read(PLAIN.assign(**other), event_value=0).y) == 150


def test_a_reversed_event_is_told_the_value_that_marks_a_death():
    frame = PLAIN.assign(
        event=2 - PLAIN["event"], estado=np.where(PLAIN["event"], "Muerto", "Vivo")
    )
    with pytest.raises(SurvnetsError, match=r"data\.event_value=1\."):
        read(frame, event_value=2)


@pytest.mark.parametrize("otherwise", [None, "unknown"])
def test_no_advice_leaves_only_the_dead(otherwise):
    with pytest.raises(SurvnetsError, match="All other rows have 'died'") as refusal:
        read(PLAIN.assign(event=np.where(PLAIN["event"], "died", otherwise)), event_value="died")
    assert "data.where" not in str(refusal.value)


def test_the_survivors_time_is_found_in_another_column():
    is_dead = PLAIN["event"] == 1
    frame = PLAIN.assign(tod=PLAIN["time"].where(is_dead), zuletzt=PLAIN["time"].mask(is_dead))
    frame = frame.drop(columns="time")
    with pytest.raises(SurvnetsError, match=r"data\.time=\[tod,zuletzt\]") as refusal:
        read(frame, time="tod")
    assert "data.where" not in str(refusal.value)
    assert np.array_equal(read(frame, time=["tod", "zuletzt"]).y, OUTCOME)
    with pytest.raises(SurvnetsError, match="with the event comes first"):
        read(frame, time=["zuletzt", "tod"])


@pytest.mark.parametrize(("name", "code"), [("age", 9999), ("age", -9), ("marker", 99)])
def test_a_pile_of_codes_is_no_measurement(name, code):
    frame = PLAIN.assign(**{name: PLAIN[name].mask(ROWS % 25 == 0, code)})
    with pytest.raises(SurvnetsError, match=f"'{name}' has '{code}' in row 1,"):
        read(frame)
    with pytest.raises(SurvnetsError, match=f"'{name}' has '{code}' in row 1,"):
        compare({"cox": CoxPH()}, frame[["age", "marker"]], OUTCOME)
    assert read(frame, missing={name: [code]}).X[name].isna().sum() == 6
    assert (read(frame, keep=[name]).X[name] == code).sum() == 6


@pytest.mark.parametrize(
    ("shift", "codes", "named"),
    [(0, [888, 999], "888,999"), (0, [-9, 990, 998], "-9,998"), (1900, [99], "99")],
)
def test_all_the_codes_of_a_column_are_named(shift, codes, named):
    values = PLAIN["age"] + shift
    values[: 6 * len(codes)] = codes * 6
    with pytest.raises(SurvnetsError, match=rf"data\.missing=\{{age:\[{named}\]\}}"):
        read(PLAIN.assign(age=values))


@pytest.mark.parametrize("name", ["size [mm]", "size, mm", "size:mm"])
def test_the_advice_for_a_code_suits_any_name(name):
    frame = PLAIN.assign(**{name: PLAIN["age"].mask(ROWS < 6, 999)})
    with pytest.raises(SurvnetsError) as refusal:
        read(frame)
    advice = re.search(r"data\.missing=(\{.*\})", str(refusal.value))[1]
    assert read(frame, missing=advice).X[name].isna().sum() == 6


def test_a_code_in_the_time_that_a_row_does_not_use_is_passed_over():
    is_dead = PLAIN["event"] == 1
    times = {"tod": PLAIN["time"].where(is_dead, 9999), "time": PLAIN["time"].mask(is_dead, 9999)}
    assert np.array_equal(read(PLAIN.assign(**times), time=["tod", "time"]).y, OUTCOME)


def test_a_pile_of_codes_is_no_time():
    frame = PLAIN.assign(time=PLAIN["time"].mask(ROWS % 25 == 0, 999))
    with pytest.raises(SurvnetsError, match="'time' has '999' in row 1,"):
        read(frame)
    assert read(frame, keep=["time"]).y["time"].max() == 999


def test_ages_that_reach_99_are_ages():
    ages = np.minimum(np.random.default_rng(0).normal(80, 12, len(PLAIN)).round(), 99)
    assert (read(PLAIN.assign(age=ages)).X["age"] == 99).sum() > 3


def test_a_stray_mark_makes_no_group_but_a_sign_does():
    sites = np.where(ROWS % 2, "Leeds", "York").astype(object)
    sites[4] = "York*"
    with pytest.raises(SurvnetsError, match=r"'York\*' in row 5, which looks like 'York'"):
        read(PLAIN.assign(site=sites))
    sites[4] = "York+"
    assert read(PLAIN.assign(site=sites)).X["site"].nunique() == 3


def test_the_outcome_of_a_table_is_not_paired_with_its_sorted_features():
    table = read(PLAIN)
    with pytest.raises(SurvnetsError, match="index of X in another order"):
        CoxPH().fit(table.X.sort_values("age"), table.y)


def test_patients_in_the_index_of_x_count_once():
    X = pd.concat([PLAIN[["age", "marker"]].rename(index="P{}".format)] * 2)
    with pytest.raises(SurvnetsError, match="Rows with the same index in X share their outcome"):
        compare({"cox": CoxPH()}, X, np.tile(OUTCOME, 2))


def test_barcodes_may_be_numbers():
    frame = twice({"sample_id": 10001 + 100 * ROWS}, {"sample_id": 10002 + 100 * ROWS})
    with pytest.raises(SurvnetsError, match=r"'sample_id' .* one stem"):
        read(frame)
    assert np.array_equal(read(frame, id="sample_id", per_patient="mean").y, OUTCOME)


def test_a_later_table_keeps_the_codes_of_training_beside_its_own():
    source = Source(frame=PLAIN.assign(age=PLAIN["age"].mask(ROWS < 4, 99)), missing={"age": [99]})
    training = TrainingTable.of(source, source.read())
    later = source.frame.assign(marker=PLAIN["marker"].mask(ROWS < 2, 999))
    X = training.read_features({"frame": later, "missing": "{marker:[999]}"})[2]
    assert X[["age", "marker"]].isna().sum().tolist() == [4, 2]


def test_the_audit_allows_for_the_number_of_columns():
    """Twelve events of twelve at a share of 0.44 has a chance of 5 in 100,000."""
    event = ROWS < 66
    y = make_outcome(PLAIN["time"].to_numpy(), event)
    suspect = pd.DataFrame({"suspect": (ROWS < 12) * 1})
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (len(y), 300))).add_prefix("m")

    assert list(audit(suspect, y).findings) == ["suspect"]
    assert list(audit(noise.join(suspect).assign(leak=event), y).findings) == ["leak"]


@pytest.mark.parametrize("side", [0, 1])
def test_the_advice_for_missing_times_never_drops_one_side_of_the_outcome(side):
    is_gap = PLAIN["event"] == side
    table = PLAIN.assign(time=PLAIN["time"].mask(is_gap), last_contact=PLAIN["time"].where(is_gap))
    table.loc[table.index[~is_gap][0], "time"] = np.nan
    order = "last_contact,time" if side else "time,last_contact"
    with pytest.raises(SurvnetsError, match=re.escape(f"data.time=[{order}]")) as refusal:
        read(table)
    assert "data.where" not in str(refusal.value)


def test_a_rare_mutation_after_rows_censored_at_one_year_is_no_start():
    frame = PLAIN.assign(time=np.where(ROWS % 3, 2 + ROWS % 5, 1.0), event=(ROWS % 3 == 2) * 1)
    frame["mutation"] = np.isin(ROWS, [1, 4, 7, 10, 13, 16]) * 1
    assert "mutation" in read(frame).X


def test_a_code_for_a_gap_meets_no_filter_by_its_size():
    coded = PLAIN.assign(age=PLAIN["age"].mask(ROWS < 20, 999))
    is_old = (PLAIN["age"] >= 65) & (ROWS >= 20)
    with pytest.raises(SurvnetsError, match=r"data\.missing=\{age:\[999\]\}"):
        read(coded, where="Age >= 65", drop="age")
    assert len(read(coded, where="age >= 65", missing={"age": 999}).y) == is_old.sum()
    assert len(read(coded, where="age >= 65 and age < 999").y) == is_old.sum()
    assert len(read(coded, where="age >= 65", keep="age").y) == is_old.sum() + 20


def dated(**changes):
    """Starts in 2015 and 2016. Each change is a date for the first 20 rows of its column."""
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(4 * ROWS, "D")
    end = start + pd.to_timedelta(np.ceil(10 * PLAIN["time"].to_numpy()), "D")
    table = PLAIN.drop(columns="time").assign(began=start.astype(str), ended=end.astype(str))
    return table.assign(**{name: table[name].mask(ROWS < 20, changes[name]) for name in changes})


@pytest.mark.parametrize(
    ("column", "date"),
    [
        ("began", "1900-01-01"),
        ("began", "30/12/1899"),
        ("began", "01JAN1960"),
        ("ended", "2099-12-31"),
        ("ended", "2199-09-09"),
    ],
)
def test_a_placeholder_is_no_date(column, date):
    table, keys = dated(**{column: date}), {"start": "began", "end": "ended"}
    with pytest.raises(SurvnetsError, match=f"'{column}' has .* far from its other dates"):
        read(table, **keys)
    assert len(read(table, **keys, keep=column).y) == len(PLAIN)


@pytest.mark.parametrize("change", [{"ended": "2024-12-31"}, {"began": "2000-01-01"}])
def test_the_day_on_which_a_study_opened_or_closed_is_a_true_date(change):
    assert len(read(dated(**change), start="began", end="ended").y) == len(PLAIN)


def test_a_filter_compares_dates():
    table, keys = dated(), {"start": "began", "end": "ended"}
    table["signed"] = pd.to_datetime(table["began"]).dt.strftime("%d/%m/%Y")
    n_later = (4 * ROWS >= 365).sum()
    for name in ("began", "signed"):
        assert len(read(table, **keys, where=f"{name} >= 2016-01-01").y) == n_later
    with pytest.raises(SurvnetsError, match="write '2016' as in 2024-01-31"):
        read(table, **keys, where="began >= 2016")
    unknown_starts = dated(began="1900-01-01")
    assert len(read(unknown_starts, **keys, where="began != 1900-01-01").y) == len(PLAIN) - 20
    assert len(read(dated(began=None), **keys, where="began != missing").y) == len(PLAIN) - 20
