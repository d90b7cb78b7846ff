"""The verdict against the checks that stand on the same page."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, qmc

from survnets import compare, make_outcome, read_table, stats, study, write_report
from survnets.models import CoxPH, KaplanMeier
from survnets.report import describe_verdict
from tests.support import FIXTURES, data_path

pytestmark = [pytest.mark.filterwarnings("error:The report"), pytest.mark.usefixtures("no_figures")]


def patients(n_rows, distort=lambda time, X: time):
    """Spread evenly and not drawn at random, so that no check fails by chance."""
    x, ward, survival = qmc.Halton(3, scramble=False).random(n_rows + 1)[1:].T
    X = pd.DataFrame({"x": norm.ppf(x), "ward": np.where(ward < 0.5, "east", "west")})
    time = distort(-10 * np.log(survival) * np.exp(-0.7 * X["x"]), X)
    return X, make_outcome(np.minimum(time, 25), time < 25)


DISTORTIONS = {
    "none": (lambda time, X: time, "No miscalibration of cox"),
    "late only": (
        lambda time, X: np.where(time < 6, time, 6 + (time - 6) / 3),
        "too low on average at time 15[;.]",
    ),
    "after the last time": (
        lambda time, X: np.where(time < 16, time, 16 + (time - 16) / 30),
        "calibration: its whole curves fail D-calibration",
    ),
    "opposite wards": (
        lambda time, X: time * np.where(X["ward"] == "east", 0.7, 1.4),
        "too low for ward east; its risks are too high for ward west",
    ),
}


@pytest.mark.parametrize(("distort", "sentence"), DISTORTIONS.values(), ids=DISTORTIONS)
def test_a_model_is_called_calibrated_just_when_every_check_passes(tmp_path, distort, sentence):
    model = CoxPH().fit(*patients(10_000))
    result = study.evaluate({"cox": model}, *patients(1500, distort), times=[2, 5, 15], by="ward")
    page = write_report(result, tmp_path).read_text()
    assert re.search(sentence, page)
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("tables/*")}
    fails = [
        len(tables["calibration"].query("not (slope_lower <= 1 <= slope_upper)")),
        len(tables["calibration"].query("not (ratio_lower <= 1 <= ratio_upper)")),
        len(tables["calibration_curves"].query("not (lower <= predicted <= upper)")),
        len(tables["subgroups"].query("not (ratio_lower <= 1 <= ratio_upper)")),
        len(tables["d_calibration"].query("p_value < 0.05")),
    ]
    assert ("No miscalibration" in page) == (not any(fails))


def test_it_says_when_the_hazards_of_the_veterans_are_not_proportional():
    """Karnofsky's score is the textbook case of an effect that fades."""
    X, y = read_table(data_path("veteran.csv"), drop=["fold"])
    result = compare({"cox": CoxPH()}, X, y)
    tests = stats.cox(X, y).proportional_hazards().tests
    assert result.cox_assumption.p_value == pytest.approx(tests["GLOBAL"].p_value)
    assert re.search("proportional hazards, which fail.*effect of karno", describe_verdict(result))
    assert "proportional" not in describe_verdict(compare({"km": KaplanMeier()}, X, y))


def test_it_names_the_cause_whose_hazards_cross_and_is_silent_for_a_true_cox_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=800), "Arm": rng.choice(["knife", "pills"], 800)})
    times = [rng.exponential(2, 800), rng.weibull(np.where(X["Arm"] == "knife", 0.6, 2))]
    y = make_outcome(np.min(times, axis=0), np.ones(800), cause=np.argmin(times, axis=0) + 1)
    result = compare({"cox": CoxPH()}, X, y, cv=2, causes=["relapse", "death"])
    assert re.search("fail here for cause death.*effect of Arm", describe_verdict(result))
    result = compare({"cox": CoxPH()}, *read_table(FIXTURES / "real-files" / "era.csv"), cv=2)
    assert "proportional" not in describe_verdict(result)
