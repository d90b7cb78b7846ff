"""Tables shaped like real exports, through the commands. The figures are scikit-survival's."""

import json
from pathlib import Path

import pandas as pd
import pytest

from survnets.data import Source
from tests.support import FIXTURES

FILES = FIXTURES / "real-files"
RIGHT = json.loads((FILES / "right.json").read_text())
CLEAN = RIGHT["clean"]
QUICK = ["cv.folds=5", "n_jobs=1", "report=false", "tracking=none"]
ADTTE = ["data.time=AVAL", "data.event=CNSR", "data.event_value=0"]
ONE_MEANS_ALIVE = ["data.event=overall_survival", "data.drop=[vital]"]


@pytest.fixture
def analyze(survnets):
    """Run an analysis of one file, and return the tables that it wrote."""

    def run(name, *keys):
        run.printed = survnets(
            "analyze", f"data.path={FILES / name}.csv", "tracking=none", "output=out", *keys
        )
        return {path.stem: pd.read_csv(path) for path in Path("out").glob("**/*.csv")}

    return run


STOPS = [
    ("repeated_rows", [], "data.id=case_submitter_id.*data.per_patient=first"),
    ("repeated_rows", ["data.id=case_submitter_id"], "data.per_patient.*data.visit.*data.where"),
    ("two_endpoints", ADTTE, "'PARAMCD' says .* several endpoints"),
    ("two_endpoints", [*ADTTE, "data.id=USUBJID"], "data.where=PARAMCD == OS"),
    ("sample_barcodes", [], "rows of one stem share their outcome"),
    ("sample_barcodes", ["data.id=sample"], "Rows of one stem in 'sample' share their outcome"),
    ("unknown_status", ["data.event_value=Dead"], "Not Reported.*data.censored"),
    ("other_deaths", ["data.event_value=Died of disease"], "data.causes"),
    ("one_means_alive", ONE_MEANS_ALIVE, "'vital' calls the rows with the event alive"),
    ("nines", [], r"'999' in row.*data.missing=\{size:\[999\]\}"),
    ("stray_mark", [], "'female.' in row 2"),
    ("time_in_two_columns", ["data.time=days_to_death"], "days_to_death,days_to_last_follow_up"),
    ("rows_without_outcome", [], "data.where="),
]


@pytest.mark.parametrize("command", [["train", "model=cox"], ["analyze", "analysis=cox"]])
@pytest.mark.parametrize(("name", "keys", "message"), STOPS)
def test_every_command_stops(survnets, command, name, keys, message):
    with pytest.raises(SystemExit, match=message):
        survnets(*command, f"data.path={FILES / name}.csv", "tracking=none", *keys)


@pytest.mark.parametrize(
    ("name", "keys", "median"),
    [
        ("two_endpoints", [*ADTTE, "data.where=PARAMCD == OS"], CLEAN["median"]),
        ("one_means_alive", [*ONE_MEANS_ALIVE, "data.event_value=0"], CLEAN["median"]),
        ("rows_without_outcome", ["data.where=time != missing"], CLEAN["median"]),
        ("sample_barcodes", ["data.id=sample", "data.per_patient=mean"], None),
        (
            "time_in_two_columns",
            ["data.time=[days_to_death,days_to_last_follow_up]"],
            CLEAN["median"],
        ),
        (
            "unknown_status",
            ["data.event_value=Dead", "data.where=event != Not Reported"],
            RIGHT["unknown_status"]["median_of_known_rows"],
        ),
    ],
)
def test_the_key_settles_it(analyze, name, keys, median):
    summary = analyze(name, *keys)["medians"].iloc[0]
    if median is None:
        assert summary["n"] == len(pd.read_csv(FILES / f"{name}.csv")) / 3
    else:
        assert summary["median"] == pytest.approx(median)


def test_repeated_rows_count_once(analyze):
    keys = ["data.id=case_submitter_id", "data.per_patient=first", "by=arm"]
    tests = analyze("repeated_rows", *keys)["tests"]
    assert tests["chi_square"][0] == pytest.approx(CLEAN["logrank_arm"])
    assert "240 repeat a patient" in analyze.printed


def test_deaths_of_other_causes_compete(analyze):
    causes = "data.causes=[Died of disease,Died of other causes]"
    tables = analyze("other_deaths", "analysis=incidence", causes, "analysis.times=[60]")
    assert tables["incidence"]["incidence"][0] == pytest.approx(
        RIGHT["other_deaths"]["incidence_at_60"], abs=1e-6
    )


@pytest.mark.parametrize(
    "name",
    [
        "padded_numbers.csv",
        "unit_in_cells.csv",
        "write_table.txt",
        "clean.csv.gz",
        "clean.zip",
        "clean.dta",
        "clean.xpt",
        "clean.sav",
    ],
)
def test_an_ordinary_file_is_the_clean_one(name):
    clean, table = pd.read_csv(FILES / "clean.csv"), Source(path=FILES / name).read()
    assert table.X.to_dict("list") == clean.drop(columns=["time", "event"]).to_dict("list")
    assert table.y["time"] == pytest.approx(clean["time"])
    assert table.y["event"].tolist() == clean["event"].tolist()


@pytest.mark.parametrize(
    ("name", "keys"), [("nines", ["data.missing={size:[999]}"]), ("placeholders", [])]
)
def test_a_declared_code_or_a_placeholder_is_a_gap(analyze, name, keys):
    table = analyze(name, "analysis=cox", "analysis.formula=size", *keys)["hazard_ratios"]
    ratio = table.set_index("term").loc["size", "hazard_ratio"]
    assert ratio == pytest.approx(RIGHT["nines"]["hazard_ratio_size"], abs=1e-6)


def test_a_new_label_stops_predict_until_it_is_kept(survnets):
    survnets("train", f"data.path={FILES / 'clean.csv'}", "model=cox", "output=run", *QUICK)
    predict = ["predict", "run=run", f"data.path={FILES / 'new_label.csv'}"]
    with pytest.raises(SystemExit, match=r"'I' in row 2.*data.keep=\[grade\]"):
        survnets(*predict)
    assert "average over the others: I" in survnets(*predict, "data.keep=[grade]")


def test_a_gap_informs_cox(survnets):
    survnets("train", f"data.path={FILES}/informative_gaps.csv", "model=cox", "output=run", *QUICK)
    assert pd.read_csv("run/summary.csv")["harrell_c"][0] == pytest.approx(0.63, abs=0.02)


def test_given_folds_go_with_a_filter(survnets):
    keys = ["data.where=age >= 50", "cv.column=arm", "n_jobs=1", "report=false", "tracking=none"]
    survnets("train", f"data.path={FILES / 'clean.csv'}", "model=cox", "output=run", *keys)
    rows, table = pd.read_csv("run/predictions.csv"), pd.read_csv(FILES / "clean.csv")
    assert rows["fold"].tolist() == table["arm"][table["age"] >= 50].tolist()
