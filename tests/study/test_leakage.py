import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, compare, make_outcome, read_table
from survnets.data import load_example
from survnets.models import CoxPH, KaplanMeier
from survnets.study.external import evaluate
from survnets.study.leakage import audit
from tests.support import data_path, hard_input

X, Y = hard_input("plain")
RNG = np.random.default_rng(0)


def benchmark(name, **options):
    keys = {"event": "status", "event_value": 2, "censored": [0, 1]} if name == "pbc" else {}
    return read_table(data_path(f"{name}.csv"), drop=["fold"], **keys, **options)


@pytest.mark.parametrize(
    "name",
    ["metabric", "support", "rotterdam_gbsg", "gbsg2", "veteran", "whas500", "flchain", "pbc"],
)
def test_the_benchmarks_pass(name):
    assert audit(*benchmark(name)).findings == {}


@pytest.mark.parametrize("name", ["gbsg2", "veteran", "whas500", "flchain", "simulated"])
def test_the_examples_pass(name):
    assert audit(*load_example(name)).findings == {}


def test_another_endpoint_is_caught():
    assert list(audit(*benchmark("myeloma_uams")).findings) == ["efs_time", "efs_event"]


@pytest.mark.parametrize(("name", "year"), [("myeloma_uams", 12), ("whas500", 365)])
def test_a_treatment_that_only_survivors_get_is_caught_until_a_landmark(tmp_path, name, year):
    table = pd.read_csv(data_path(f"{name}.csv"))[["age", "time", "event"]]
    early = np.where(table["event"] == 1, "death", "inducing")
    toss = np.random.default_rng(0).choice(["yes", "no"], len(table))
    table["maintenance"] = np.where(table["time"] < year, early, toss)
    table.to_csv(path := tmp_path / "sham.csv", index=False)
    assert list(audit(*read_table(path)).findings) == ["maintenance"]
    assert audit(*read_table(path, landmark=year)).findings == {}


@pytest.mark.parametrize(
    ("column", "finding"),
    [
        (Y["time"] * 30 + RNG.normal(size=150), "ranks the times"),
        (pd.qcut(Y["time"], 30).astype(str), "ranks the times"),
        (np.where(Y["event"], RNG.choice(list("abcdefghijklmnop"), 150), None), "it is empty"),
        (np.where(Y["event"], RNG.normal(size=150), np.nan), "none of the 64 rows"),
        (Y["event"] ^ np.isin(np.arange(150), [0, 1]), "tells events from censorings"),
    ],
)
def test_disguises(column, finding):
    assert finding in audit(X.assign(leak=column), Y).findings["leak"]


@pytest.mark.parametrize(("n_rows", "is_caught"), [(13, False), (14, True)])
def test_the_threshold_of_a_level_on_paper(n_rows, is_caught):
    """Half of all rows have the event, and 2^-13 is above 1e-4 where 2^-14 is below."""
    y = make_outcome(np.random.default_rng(1).random(200), np.arange(200) < 100)
    assert bool(audit(pd.DataFrame({"x": np.arange(200) < n_rows}), y).findings) == is_caught


def test_chance_in_a_sparse_or_many_levelled_column_is_no_leak():
    sparse = np.where(np.arange(150) < 4, -Y["time"], np.nan)
    many = pd.Categorical(RNG.integers(70, size=150))
    assert audit(X.assign(sparse=sparse, many=many, empty=np.nan), Y).findings == {}


def test_the_summary_gives_each_columns_concordance():
    summary = audit(*hard_input("tied_scores")).summary().set_index("column")["c"]
    assert summary[["risk", "risk_flipped"]].tolist() == pytest.approx([0.636272] * 2, rel=1e-5)


def test_compare_refuses_a_leak_until_it_is_kept():
    leaky = X.assign(days=Y["time"] * 30)
    with pytest.raises(SurvnetsError, match="days: alone it ranks"):
        compare({"km": KaplanMeier()}, leaky, Y)
    assert compare({"km": KaplanMeier()}, leaky, Y, keep=["days"]).ranking() == ["km"]


def test_a_model_worse_than_kaplan_meier_is_marked_without_it_in_the_run():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 30))).add_prefix("x")
    with pytest.warns(SurvnetsWarning, match="cox scores worse than Kaplan-Meier"):
        marks = compare({"cox": CoxPH()}, noise, Y).marks
    km_ibs = compare({"km": KaplanMeier()}, noise, Y).summary()["ibs"]["km"]
    assert f"> {km_ibs:.4f}" in marks["cox"]
    assert compare({"cox": CoxPH()}, X, Y).marks == {}


def test_other_rows_in_another_unit_draw_a_warning():
    comparison = compare({"cox": CoxPH()}, X, Y)
    with pytest.warns(SurvnetsWarning, match="same unit"):
        evaluate(
            comparison.models, X, make_outcome(Y["time"] * 30, Y["event"]), grid=comparison.grid
        )
