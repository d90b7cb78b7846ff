"""The report holds only what a paper could print, with the unit on every time."""

import re

import numpy as np
import pandas as pd
import pytest

from survnets import compare, simulate, write_report
from survnets.models import CoxPH
from survnets.report.redaction import without_folders

pytestmark = [pytest.mark.filterwarnings("error:The report"), pytest.mark.usefixtures("no_figures")]


def test_nothing_stands_for_fewer_than_ten_patients(tmp_path):
    """Each patient has two rows, so a centre of twelve rows is too small."""
    data, patients = simulate(300, 5, nonlinear=False), np.arange(300) // 2
    centres = np.repeat(["Tiny A", "Tiny B", "Big A", "Big B"], [12, 12, 138, 138])
    wards = np.repeat(["Tiny ward", "left", "right"], [16, 142, 142])
    options = {"cv": centres, "by": wards, "explain": True}
    result = compare({"cox": CoxPH()}, data.X, data.y, patients, **options)
    page = write_report(result, tmp_path).read_text()
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("tables/*")}
    assert "Tiny" not in page + "".join(table.to_csv() for table in tables.values())
    assert tables["balance"]["rows"].tolist() == [138, 138, 24]
    assert sorted(tables["centres"]["rows"]) == [24, 138, 138]
    assert tables["risk_groups"]["at_risk"].min() >= 10
    assert tables["risk_groups"]["time"].nunique() <= 10
    for table in tables.values():
        assert not np.isin(table.get("time", []), data.y["time"]).any()


def test_no_figure_has_the_curve_of_a_patient_and_every_time_has_its_unit(tmp_path, no_figures):
    data = simulate(300, 5, nonlinear=False)
    result = compare({"cox": CoxPH()}, data.X, data.y, cv=2, times=[1, 12], by="x0", explain=True)
    command = "survnets train data.path=/home/ada/trial.csv"
    page = write_report(result, tmp_path, unit="weeks", command=command).read_text()
    assert [len(axes.lines) for axes in no_figures["curves"].axes] == [1, 3]
    for name in ("curves", "over_time", "risk_groups"):
        assert {axes.get_xlabel() for axes in no_figures[name].axes} == {"Time (weeks)"}
    for name in ("calibration", "decision_curves"):
        assert [axes.get_title("left") for axes in no_figures[name].axes] == [
            "By 1 week",
            "By 12 weeks",
        ]
    text = re.sub("<style>.*</style>", "", page, flags=re.DOTALL)
    assert not re.findall(r"(?:time|[Bb]y|AUC at|Brier at|O/E at) \d+(?![\d.]| week)", text)
    assert set(pd.read_csv(tmp_path / "tables/calibration.csv")["time_unit"]) == {"weeks"}
    assert "data.path=trial.csv" in page


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("run=/srv/runs/first by=mg/dl/h", "run=first by=mg/dl/h"),
        ("'data.path=/Users/Ada King/My Data/a.csv' x=1", "'data.path=a.csv' x=1"),
        (r"weights=C:\Users\ada\net.pt, rate=1", "weights=net.pt, rate=1"),
        ("of ~/data/a.csv", "of a.csv"),
        ("O/E at 1 / 2 / 3", "O/E at 1 / 2 / 3"),
    ],
)
def test_a_path_keeps_only_its_name(text, shared):
    assert without_folders(text) == shared
