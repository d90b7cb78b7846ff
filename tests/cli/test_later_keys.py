"""Units, late times and the keys of the gate, in train, evaluate and predict."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survnets import Run, SurvnetsError, load_model, train
from survnets.data import Source
from survnets.models import Blend, CoxPH, KaplanMeier, Parametric, ParametricNet, Search
from tests.support import FIXTURES, HARD_INPUTS

pytestmark = pytest.mark.filterwarnings("ignore::survnets.SurvnetsWarning")

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
FORMAT_1 = FIXTURES / "saved" / "format-1"
QUIET = {"report": False, "tracking": False}
QUICK = {"n_jobs": 1, "cv": 2, "output": "run", **QUIET}
KEYS = ["report=false", "tracking=none"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_only_a_model_that_extrapolates_answers_beyond_follow_up():
    ridge = {"alpha": [1]}
    extrapolating = {
        "weibull": Parametric(),
        "searched": Search(Parametric(), ridge, strategy="grid"),
        "smooth": Blend({"a": Parametric(), "b": Parametric(family="lognormal")}),
    }
    level = {"km": KaplanMeier(), "mixed": Blend({"a": Parametric(), "b": CoxPH()})}
    level["parametric"] = Search(CoxPH(), ridge, strategy="grid")
    run = train(extrapolating | level, Source(frame=PLAIN), **QUICK)
    last = PLAIN["time"].max()

    found = run.predict(PLAIN[:2], [last, 900], model=[*extrapolating, *level]).set_index("model")

    assert found[f"survival_{last:.12g}"].notna().all()
    assert found.loc[list(extrapolating), "survival_900"].notna().all()
    assert found.loc[list(level), "survival_900"].isna().all()
    assert found["beyond_follow_up"].eq("900").all()
    assert ParametricNet().extrapolates


def test_incidence_is_empty_beyond_follow_up():
    table = PLAIN.assign(event=PLAIN["event"] * (1 + PLAIN.index % 2))
    run = train({"cox": CoxPH()}, Source(frame=table, causes=["1", "2"]), **QUICK)
    found = run.predict(table, [12, 900])
    assert found[["incidence_1_12", "incidence_2_12"]].notna().all(axis=None)
    assert found[["incidence_1_900", "incidence_2_900", "survival_900"]].isna().all(axis=None)


def with_units(table, **units):
    return table.assign(**{name: table[name].astype(str) + unit for name, unit in units.items()})


@pytest.mark.parametrize("n_rows", [1, 3, 150])
def test_a_later_table_may_bear_the_units_of_training_and_no_other(survnets, n_rows):
    with_units(PLAIN, age=" years", marker="mm", time=" months").to_csv("a.csv", index=False)
    run = train({"cox": CoxPH()}, Source(path="a.csv"), **QUICK)
    rows = PLAIN[:n_rows]
    with_units(rows, age=" Years", marker=" mm", time=" days").to_csv("same.csv", index=False)
    other = with_units(rows, marker=" cm")

    survnets("predict", "run=run", "data.path=same.csv", "times=12", "output=out")

    expected = load_model("run/models/cox").predict_curves(rows).survival([12])[:, 0]
    assert pd.read_csv("out/predictions.csv")["survival_12"].tolist() == pytest.approx(expected)
    with pytest.raises(SurvnetsError, match="'marker' is in 'cm', and in training it was in 'mm'"):
        run.predict(other)
    assert run.predict(other, [12], keep="marker")["survival_12"].tolist() == pytest.approx(
        expected
    )
    assert len(run.predict(other, drop="marker")) == n_rows
    renamed = with_units(rows, time=" days").rename(columns={"time": "span"})
    with pytest.raises(
        SurvnetsError, match="'span' is in 'day', and in training it was in 'month'"
    ):
        run.evaluate(renamed, time="span", **QUIET)


GATE = [
    "data.time=[died_at,seen_at]",
    "data.event=status",
    "data.event_value=Dead",
    "data.censored=[Alive,Lost]",
    "data.id=patient",
    "data.per_patient=first",
    "data.visit=day",
    "data.unit=months",
]
WHERE = "data.where=PARAMCD == OS"


def export(table, gaps_in):
    """As a trial gives it: two endpoints, two visits, two times, and a code for a gap."""
    has_event = table["event"] == 1
    first = table.drop(columns=["time", "event"]).assign(
        patient=[f"P{row:03}" for row in table.index],
        died_at=table["time"].where(has_event),
        seen_at=table["time"].mask(has_event),
        status=np.where(has_event, "Dead", np.resize(["Alive", "Lost"], len(table))),
        day=0,
        PARAMCD="OS",
    )
    later = first.assign(day=30, **{gaps_in: first[gaps_in] + 1})
    rows = pd.concat([later, first, first.assign(PARAMCD="PFS", died_at=first["died_at"] / 2)])
    return rows.fillna({gaps_in: 999})


def require_same_predictions(folder, clean_folder):
    found, expected = (
        pd.read_csv(Path(name, "predictions.csv")) for name in (folder, clean_folder)
    )
    columns = expected.columns.drop("row")
    pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False)


@pytest.mark.slow
def test_an_export_gives_the_clean_tables_results_in_every_command(survnets):
    clean = PLAIN.assign(age=PLAIN["age"].mask(PLAIN.index % 10 == 0))
    for name, part in {"ours": clean[:100], "theirs": clean[100:]}.items():
        part.to_csv(f"{name}.csv", index=False)
        export(part, "age").to_csv(f"{name}_export.csv", index=False)
    training = ["train", "model=cox", "n_jobs=1", *KEYS]
    survnets(*training, "data.path=ours.csv", "output=clean")
    keys = [*GATE, WHERE, "data.missing={age:[999]}"]
    survnets(*training, "data.path=ours_export.csv", *keys, "output=run")
    require_same_predictions("run", "clean")

    first_visit = ["data.per_patient=first", "data.visit=day"]
    for command, extra in {"evaluate": KEYS, "predict": []}.items():
        survnets(command, "run=clean", "data.path=theirs.csv", *extra, f"output=clean_{command}")
        inherited = ["run=run", WHERE, *(first_visit if command == "predict" else [])]
        for name, given in {"inherited": inherited, "given": ["run=clean", *keys]}.items():
            output = f"{name}_{command}"
            survnets(command, *given, "data.path=theirs_export.csv", *extra, f"output={output}")
            require_same_predictions(output, f"clean_{command}")


@pytest.mark.parametrize("command", ["evaluate", "predict"])
def test_a_run_of_format_1_takes_the_keys_too(survnets, command):
    table = pd.read_csv(FORMAT_1 / "cohort.csv").eval("x1 = x1 + 0.005").fillna({"x1": 0.001})
    table.to_csv("clean.csv", index=False)
    export(table, "x0").to_csv("export.csv", index=False)
    words = [command, f"run={FORMAT_1 / 'run'}", "model=cox", *KEYS * (command == "evaluate")]
    survnets(*words, "data.path=clean.csv", "output=clean")
    survnets(*words, "data.path=export.csv", *GATE, WHERE, "data.missing={x0:[999]}", "output=out")
    require_same_predictions("out", "clean")


def test_a_run_of_format_1_takes_its_censoring_values_from_the_labels_that_it_saw():
    run = Run.open(FORMAT_1 / "run")
    run.table.settings["event_value"] = "Dead"
    run.table.event_labels[:] = ["Alive", "Dead", "Lost"]
    table = pd.read_csv(FORMAT_1 / "cohort.csv").eval("time = time + 0.5")
    labels = np.where(table["event"], "Dead", np.resize(["Alive", "Lost"], 50))

    y = run.evaluate(table.assign(event=labels), **QUIET).study.cohort.y

    assert y["event"].tolist() == (table["event"] == 1).tolist()
    unseen = table.assign(event=np.where(table.index == 4, "Moved", labels))
    with pytest.raises(SurvnetsError, match="Moved"):
        run.evaluate(unseen, **QUIET)
    y = run.evaluate(unseen, censored=["Alive", "Lost", "Moved"], **QUIET).study.cohort.y
    assert y["event"].tolist() == (unseen["event"] == "Dead").tolist()


@pytest.mark.parametrize("command", ["train", "evaluate", "predict", "analyze"])
def test_help_names_the_keys(survnets, command):
    printed = survnets(command, "--help")
    for key in (".where", ".censored", ".per_patient", ".visit", ".time=[", ".missing={", ".unit"):
        assert key in printed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"unit": "years"}, "counts time in months, and this table in years"),
        ({"landmark": 24}, "predicts from time 2"),
        ({"landmark": None}, "predicts from time 2"),
        ({"drop": ["markerr"]}, "data.drop called 'markerr'. Did you mean 'marker'"),
        ({"inputs": {"scan": "image"}}, "data.inputs called 'scan'"),
    ],
)
def test_predict_refuses_a_key_that_it_cannot_honour(keys, message):
    run = train({"cox": CoxPH()}, Source(frame=PLAIN, unit="months", landmark=2), **QUICK)
    with pytest.raises(SurvnetsError, match=message):
        run.predict(PLAIN, **keys)
    repeated = run.predict(PLAIN, unit="months", landmark=2)
    pd.testing.assert_frame_equal(repeated, run.predict(PLAIN))


def test_drop_may_name_a_feature_that_the_table_lacks_but_no_unknown_column():
    run = train({"cox": CoxPH()}, Source(frame=PLAIN), **QUICK)
    lacking = run.predict(PLAIN.drop(columns="marker"), drop="Marker")
    pd.testing.assert_frame_equal(lacking, run.predict(PLAIN, drop="marker"))
    with pytest.raises(SurvnetsError, match="Did you mean 'marker'"):
        run.evaluate(PLAIN, drop="markerr", **QUIET)


@pytest.mark.parametrize(
    ("in_training", "later"),
    [
        ("[88,NA]", "{age:[999]}"),
        ("{marker:[88]}", "[999,NA]"),
        ("{marker:[88],age:[-9]}", "{marker:[77],age:[999]}"),
        ("{(all):[88,NA],age:[-9]}", "{age:[999]}"),
    ],
)
def test_a_later_tables_codes_for_a_gap_join_those_of_the_run(survnets, in_training, later):
    PLAIN.to_csv("ours.csv", index=False)
    PLAIN[:1].assign(marker=88, age=999).to_csv("coded.csv", index=False)
    PLAIN[:1].assign(marker=np.nan, age=np.nan).to_csv("empty.csv", index=False)
    quick = ["model=cox", "cv.folds=2", "n_jobs=1", "output=run", *KEYS]
    survnets("train", "data.path=ours.csv", f"data.missing={in_training}", *quick)

    survnets("predict", "run=run", "data.path=coded.csv", f"data.missing={later}", "output=coded")

    survnets("predict", "run=run", "data.path=empty.csv", "output=empty")
    require_same_predictions("coded", "empty")


def test_an_array_a_range_an_index_or_a_series_stands_for_a_list():
    source = Source(frame=PLAIN, features=PLAIN.columns[2:4])
    models = {"cox": CoxPH(columns=pd.Series(["age"]))}
    run = train(models, source, times=np.array([6, 12]), **QUICK)

    assert (run.table.schema.columns, list(run.grid.quoted)) == (["age", "marker"], [6, 12])
    expected = run.predict(PLAIN, [6, 12], drop=["marker"])
    for times in (np.array([6.0, 12]), range(6, 13, 6), pd.Series([6, 12])):
        found = run.predict(PLAIN, times, drop=np.array(["marker"]))
        pd.testing.assert_frame_equal(found, expected)
