"""Every analysis, on tables that need the keys of ``data``."""

import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError
from survnets.analyses.aft import AftAnalysis
from survnets.analyses.cox import CoxAnalysis
from survnets.analyses.cure import CureAnalysis
from survnets.analyses.distributions import DistributionsAnalysis
from survnets.analyses.doubling_time import DoublingTimeAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.incidence import IncidenceAnalysis
from survnets.analyses.km import KaplanMeierAnalysis
from survnets.analyses.markov import MarkovAnalysis
from survnets.analyses.mixture import MixtureAnalysis
from survnets.analyses.tree import TreeAnalysis
from survnets.data.source import Source
from tests.support import FIXTURES, reference

CLEAN = pd.read_csv(FIXTURES / "real-files" / "clean.csv")
ANALYSES = {
    "km": (KaplanMeierAnalysis, {}),
    "cox": (CoxAnalysis, {"formula": "age + size"}),
    "tree": (TreeAnalysis, {"criterion": "deviance", "max_depth": 1, "prune": "none"}),
    "aft": (AftAnalysis, {"families": "weibull", "formula": "size"}),
    "cure": (CureAnalysis, {"families": "weibull"}),
    "mixture": (MixtureAnalysis, {"mixtures": [], "singles": "weibull"}),
    "distributions": (DistributionsAnalysis, {"families": "weibull", "n_bootstrap": 0}),
    "incidence": (IncidenceAnalysis, {"formula": "size"}),
}
FEATURES = ["age", "size"]


def analyse(name, table, settings=None, **keys):
    kind, usual = ANALYSES.get(name, (name, {}))
    analysis = kind.build(usual | (settings or {}))
    return analysis.findings(analysis.sample(Source.build({"frame": table, **keys})))


def status_keys(name):
    events = ["tumour", "other"]
    return {"event": "status", "causes" if name == "incidence" else "event_value": events}


def with_status(table):
    cause = np.where(table["age"] % 2, "tumour", "other")
    return table.assign(status=np.where(table["event"], cause, "alive")).drop(columns="event")


def start_stop_rows():
    """Two intervals for each of the 240 patients."""
    table, middle = CLEAN.assign(id=[f"P{row}" for row in CLEAN.index]), CLEAN["time"] * 0.37
    halves = [table.assign(start=0.0, time=middle, event=0), table.assign(start=middle)]
    return pd.concat(halves).sort_index(kind="stable").reset_index(drop=True)


@pytest.mark.parametrize("name", ANALYSES)
@pytest.mark.slow
def test_all_the_keys_together_give_the_clean_result_in_each_group(name):
    clean = with_status(CLEAN)
    clean.loc[::30, "size"] = np.nan
    is_alive = clean["status"] == "alive"
    first = clean.assign(
        id=clean.index,
        day=0,
        PARAMCD="OS",
        died=clean["time"].mask(is_alive),
        seen=clean["time"].where(is_alive),
        status=clean["status"].mask(is_alive & (clean.index % 2 == 0), "lost"),
        size=clean["size"].fillna(999),
    ).drop(columns="time")
    parts = [first.assign(day=30, size=1), first, first.assign(PARAMCD="PFS", died=1.0, seen=1.0)]
    keys = {
        "where": "PARAMCD == OS",
        "censored": ["alive", "lost"],
        "id": "id",
        "per_patient": "first",
        "visit": "day",
        "time": ["died", "seen"],
        "missing": {"size": [999]},
        "unit": "months",
    }
    common = status_keys(name) | {"features": FEATURES}
    found = analyse(name, pd.concat(parts, ignore_index=True), {"by": "arm"}, **common, **keys)
    expected = analyse(name, clean, {"by": "arm"}, **common)
    assert found.tables.keys() == expected.tables.keys()
    for title, table in expected.tables.items():
        pd.testing.assert_frame_equal(found.tables[title], table)
    assert "Times are in months." in found.notes
    assert name == "cox" or any("(time in months)" in title for title in found.printed)
    texts = [
        text.get_text()
        for figure in found.figures.values()
        for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))
    ]
    assert "Time (months)" in texts
    assert "Time" not in texts


@pytest.mark.parametrize("identifier", ["id", None])
@pytest.mark.parametrize("name", ANALYSES)
def test_every_count_of_start_stop_rows_has_one_of_patients(name, identifier):
    table = with_status(start_stop_rows())
    table = table if identifier else table.drop(columns="id")
    keys = status_keys(name) | {"entry": "start", "id": identifier, "features": FEATURES}
    found = analyse(name, table, {"by": "arm"}, **keys)
    counted = [table for table in found.tables.values() if "n" in table]
    assert counted
    for table in counted:
        assert (table["n"] == 2 * table["patients"]).all()
    assert counted[0].groupby("group")["patients"].max().to_dict() == dict(
        CLEAN["arm"].value_counts()
    )


def test_patients_are_counted_among_shuffled_rows_and_in_a_group_that_changes():
    table = start_stop_rows().drop(columns="id").sample(frac=1, random_state=0)
    table["phase"] = np.where(table["start"] > 0, "late", "early")
    medians = analyse("km", table, {"by": "phase"}, entry="start").tables["medians"]
    assert medians["patients"].tolist() == [240, 240]
    assert analyse("km", table, entry="start").tables["medians"]["patients"].tolist() == [240]


@pytest.mark.slow
def test_splitting_weighted_rows_changes_no_robust_result():
    whole, split = (
        table.eval("w = 1 + age % 3 \n ward = size % 3") for table in (CLEAN, start_stop_rows())
    )
    settings = {"by": "ward", "weights": "w", "times": [12, 24]}
    found = analyse("km", split, settings, entry="start", id="id").tables
    for name in ("survival", "tests", "restricted_mean_differences", "pairwise_logrank"):
        pd.testing.assert_frame_equal(found[name], analyse("km", whole, settings).tables[name])
    for name in ("km", "cox", "aft"):
        with pytest.raises(SurvnetsError, match=r"data\.id"):
            analyse(name, split.drop(columns="id"), {"weights": "w"}, entry="start")


def test_weights_reach_the_tests_and_rule_out_wilcoxon():
    table = pd.read_csv(FIXTURES / "real-files" / "weights.csv").rename(columns={"weight": "ipw"})
    settings, expected = {"by": "arm", "weights": "ipw"}, reference("weights")["sampled"]["values"]
    tests = analyse("km", table, settings | {"strata": "sex"}).tables["tests"]
    assert tests["chi_square"][0] == pytest.approx(expected["stratified_logrank"])
    ratios = analyse("cox", table, {"weights": "ipw", "formula": "age + arm"}).tables
    assert ratios["hazard_ratios"]["se"].tolist() == pytest.approx(expected["cox_se"])
    with pytest.raises(SurvnetsError, match="Leave wilcoxon out"):
        analyse("km", table, settings | {"wilcoxon": "age"})


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("km", {"by": "centre_id"}),
        ("km", {"by": "arm", "strata": "centre_id"}),
        ("cox", {"formula": "age + strata(centre_id)"}),
        ("incidence", {"by": "centre_id"}),
    ],
)
def test_a_column_of_centres_is_a_grouping(name, settings):
    table = with_status(CLEAN).assign(centre_id=100 + CLEAN.index % 30)
    found = analyse(name, table, settings, **status_keys(name))
    counts = next(iter(found.tables.values())).drop_duplicates("group" if name != "cox" else "n")
    assert counts["n"].sum() == 240


def test_grouping_by_patients_does_not_hide_that_they_repeat():
    table = pd.concat([CLEAN.head(25).assign(code=lambda rows: 500 + 7 * rows.index)] * 2)
    with pytest.raises(SurvnetsError, match="share their outcome"):
        analyse("km", table, {"by": "code"})


@pytest.mark.parametrize("transitions", [None, "ill -> gone, well <-> ill, ill -> lost"])
def test_the_states_of_a_markov_model_follow_a_categorical(transitions):
    order = ["gone", "well", "ill"]
    states = pd.Categorical(["ill", "well", "ill", "gone"] * 2, order)
    table = pd.DataFrame({"id": np.repeat([1, 2], 4), "time": range(8), "state": states})
    settings = {"state": "state", "exact": True, "transitions": transitions}
    found = analyse(MarkovAnalysis, table, settings, id="id", unit="years")
    columns = found.tables["transition_matrices"].filter(like="to ").columns
    assert list(columns[:3]) == [f"to {state}" for state in order]
    assert found.figures["survival"].axes[0].get_xlabel() == "time (years)"


def test_the_wide_form_of_markov_passes_the_gate():
    settings = {"events": {"event": "time"}, "by": "arm"}
    twice = pd.concat([CLEAN.assign(patient_id=CLEAN.index)] * 2, ignore_index=True)
    with pytest.raises(SurvnetsError, match=r"data\.per_patient"):
        analyse(MarkovAnalysis, twice, settings)
    found = analyse(MarkovAnalysis, twice, settings, id="patient_id", per_patient="first")
    rates = CLEAN.groupby("arm")[["event", "time"]].sum().eval("event / time")
    assert found.tables["intensities"]["intensity"].tolist() == pytest.approx(rates.tolist())


def test_doubling_times_take_filters_codes_and_a_unit():
    table = pd.DataFrame({"id": [1, 1, 2, 3], "gap": [9, 9, 999, 6], "site": [*"aaab"]})
    table = table.assign(first_major=4, first_minor=2, second_major=8, second_minor=2)
    keys = {"id": "id", "where": "site == a", "missing": {"gap": [999]}, "unit": "months"}
    found = analyse(DoublingTimeAnalysis, table, {"interval": "gap", "families": []}, **keys)
    assert found.tables["tumours"].loc[0, ["grew", "missing", "patients"]].tolist() == [2, 1, 2]
    assert found.printed["Assumptions (time in months)"]["median"][0] == pytest.approx(3)


@pytest.mark.parametrize("unit", ["months", None])
def test_files_of_times_say_their_unit_if_it_is_known(unit, tmp_path):
    found = analyse("km", CLEAN, {"by": "arm"}, unit=unit)
    Findings(found.tables, time_unit=found.time_unit).write(tmp_path)
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    units = {
        name: set(table["time_unit"]) for name, table in tables.items() if "time_unit" in table
    }
    timed = ["medians", "survival", "curves", "restricted_means", "restricted_mean_differences"]
    assert units == ({name: {unit} for name in timed} if unit else {})


def test_a_code_for_a_gap_is_no_weight():
    table = pd.DataFrame({"time": range(1, 41), "event": 1, "w": [999] * 4 + [1, 2, 3] * 12})
    analysis = KaplanMeierAnalysis(weights="w")
    with pytest.raises(SurvnetsError, match="'w' has '999' in row 1"):
        analysis.sample(Source(frame=table)).weights("w")
    assert analysis.sample(Source(frame=table, keep="w")).weights("w").max() == 999
