import numpy as np
import pandas as pd
import pytest

from survnets import SurvnetsError, SurvnetsWarning, compare, make_outcome, read_table
from survnets.data import Cohort, Holdout, KFold
from survnets.data.folds import inner_folds
from survnets.models import KaplanMeier
from tests.support import HARD_INPUTS

PLAIN = pd.read_csv(HARD_INPUTS / "plain.csv")
ROWS = np.arange(len(PLAIN))
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


def with_column(name, cells):
    return PLAIN.assign(**{name: cells}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("PatientID", SHUFFLED * 977, "identifier"),
        ("sample_id", SHUFFLED * 977, "identifier"),
        ("label", [f"TCGA-{row:04}" for row in SHUFFLED], "identifier"),
        ("chart", [f"{row * 31:07}" for row in SHUFFLED], "identifier"),
        ("n", SHUFFLED + 1001, "row number"),
        ("n", ROWS + ROWS // 3, "row number"),
        ("", ROWS, "row number"),
        ("remark", [f"seen by {row} today" for row in ROWS], "free text or names"),
        ("seen", pd.date_range("2020-01-01", periods=150), "dates"),
        ("seen", 43000 + ROWS * 7, "dates"),
        ("note", None, "empty"),
        ("", "x", "no name"),
    ],
)
def test_columns_that_are_no_features_are_left_out_and_listed(read, name, cells, reason):
    table = read(with_column(name, cells))
    assert list(table.X) == ["age", "marker", "treated"]
    assert [table.left_out[column] for column in table.unasked] == [reason]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("platelets", SHUFFLED * 977),
        ("year", 1990 + ROWS // 5),
        ("centre_id", ROWS % 4),
        ("lipid", SHUFFLED * 3),
        ("patient_age", ROWS // 2),
        ("case", ROWS % 2),
    ],
)
def test_features_that_look_a_little_like_them_stay(read, name, cells):
    assert name in read(with_column(name, cells)).X


def test_read_table_lists_them_and_keep_brings_one_back(tmp_path):
    (path := tmp_path / "a.csv").write_text(with_column("n", SHUFFLED))
    with pytest.warns(SurvnetsWarning, match=r"n \(row number\)"):
        read_table(path)
    assert "n" in read_table(path, keep=["n"])[0]


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("id", ROWS // 2, {}),
        ("id", ROWS // 2, {"drop": ["id"]}),
        ("Subject No", ROWS // 2, {"features": ["age"]}),
        ("code", [f"P{row // 2}" for row in ROWS], {}),
    ],
)
def test_a_repeated_identifier_stops_the_run(read, name, cells, options):
    with pytest.raises(SurvnetsError, match=f"is in row 1, 2\\..*data.id={name}"):
        read(with_column(name, cells), **options)


def test_a_patient_is_never_on_both_sides_of_a_split(read):
    patients = SHUFFLED // 3
    table = read(with_column("id", [f"{'pP'[row % 2]}{patients[row]}" for row in ROWS]), id="id")
    cohort = Cohort.of(table.X, table.y, table.groups)
    for split in [*KFold(repeats=2).split(cohort, 0), *Holdout().split(cohort, 0)]:
        assert not set(patients[split.train]) & set(patients[split.test])
        train = split.train
        inner = Cohort.of(
            table.X.iloc[train], table.y[train], cohort.groups[train], split.validation
        )
        for held_out in inner_folds(inner, 5, 0):
            assert not set(patients[train][held_out]) & set(patients[train][~held_out])


def test_a_missing_identifier_is_refused(read):
    with pytest.raises(SurvnetsError, match="'id' is missing in row 2"):
        read(with_column("id", np.where(ROWS == 1, np.nan, ROWS)), id="id")


LESIONS = PLAIN.loc[SHUFFLED // 3].reset_index(drop=True)


@pytest.mark.parametrize("codes", [SHUFFLED // 3, [f"case no. {n // 3}" for n in SHUFFLED]])
@pytest.mark.parametrize("drop", [[], ["Studienummer"]])
def test_patients_are_known_by_their_shared_outcome_under_any_name(read, codes, drop):
    text = LESIONS.assign(Studienummer=codes).to_csv(index=False)
    with pytest.raises(SurvnetsError, match=r"data\.id=Studienummer"):
        read(text, drop=drop)
    assert len(read(text, id="Studienummer", per_patient="first").y) == 50


@pytest.mark.parametrize(
    "spelt", [int, "{:.0f} months".format, lambda m: f"{m % 12:.0f}m {m // 12:.0f}y"]
)
def test_a_copy_of_the_time_names_no_patient(read, spelt):
    table = PLAIN.assign(time=np.ceil(PLAIN["time"] * 2))
    table = table.assign(copy=table["time"].map(spelt))
    assert len(read(table.to_csv(index=False), drop=["copy"]).y) == 150


def test_compare_refuses_repeated_patients_without_groups():
    X = LESIONS[["marker"]].assign(pt=SHUFFLED // 3)
    y, models = make_outcome(LESIONS["time"], LESIONS["event"]), {"km": KaplanMeier()}
    with pytest.raises(SurvnetsError, match=r"'pt' seems to name patients.*as groups"):
        compare(models, X, y)
    own_outcomes = make_outcome(PLAIN["time"], PLAIN["event"])
    with pytest.warns(SurvnetsWarning, match="look like identifiers: mrn"):
        compare(models, X.assign(mrn=ROWS), own_outcomes, groups=X["pt"])
    with pytest.raises(SurvnetsError, match="share their outcome"):
        compare(models, X, y, groups=X["pt"])
