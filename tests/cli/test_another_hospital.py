"""``evaluate recalibrate=true``."""

import numpy as np
import pandas as pd
import pytest

from survnets import Run, SurvnetsError, simulate, train
from survnets.data import Source
from tests.support import FIXTURES


def hospital(n_rows, seed, site, pace=1.0):
    data = simulate(n_rows, 5, nonlinear=False, proportional=True, random_state=seed)
    sites = np.random.default_rng(seed).choice(site, n_rows)
    return data.X.assign(site=sites, time=data.y["time"] / pace, event=data.y["event"])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    frame, folder = hospital(800, 0, ["north", "south"]), tmp_path_factory.mktemp("first") / "run"
    quick = {"cv": 2, "n_jobs": 1, "report": False, "tracking": False}
    return train(["cox", "km"], Source(frame=frame), output=folder, **quick)


def test_on_a_sicker_population_observed_over_expected_covers_one(survnets, first):
    hospital(900, 1, ["east"], pace=1.6).to_csv("sicker.csv", index=False)
    keys = ["data.path=sicker.csv", "data.keep=[site]", "tracking=none", "output=local"]

    printed = survnets("evaluate", f"run={first.folder}", "recalibrate=true", *keys)

    assert "It beats cox as it was saved" in " ".join(printed.split())
    ratios = pd.read_csv("local/tables/calibration.csv").set_index("model")
    assert (ratios.loc["cox", "ratio_lower"] > 1.05).all()
    assert (ratios.loc["cox_recalibrated", "ratio_lower"] < 1).all()
    assert (ratios.loc["cox_recalibrated", "ratio_upper"] > 1).all()

    later = simulate(1000, 5, nonlinear=False, proportional=True, random_state=2)
    later.X.assign(site="east").to_csv("later.csv", index=False)
    survnets("predict", "run=local", "data.path=later.csv", "times=[10]", "output=predicted")
    predicted = pd.read_csv("predicted/predictions.csv")["survival_10"]
    assert np.abs(predicted - later.curves.survival([16])[:, 0]).mean() < 0.04


def test_the_new_run_knows_the_patients_of_both_tables(first, tmp_path):
    quiet = {"report": False, "tracking": False}
    here = hospital(300, 3, ["north", "south"])
    first.evaluate(here, recalibrate=True, output=tmp_path / "local", **quiet)
    local = Run.open(tmp_path / "local")

    for number, known in enumerate([here, hospital(800, 0, ["north", "south"])]):
        with pytest.warns(UserWarning, match="scores are apparent"):
            local.evaluate(known, output=tmp_path / str(number), **quiet)


def test_the_training_rows_and_several_models_are_refused(first, tmp_path):
    trained_on, output = hospital(800, 0, ["north", "south"]), tmp_path / "local"
    with pytest.raises(SurvnetsError, match="other patients"):
        first.evaluate(trained_on, recalibrate=True, output=output)
    with pytest.raises(SurvnetsError, match="one model at a time"):
        first.evaluate(trained_on, recalibrate=True, model=["cox", "km"], output=output)
    assert not output.exists()


def test_a_run_on_visits_is_recalibrated(tmp_path):
    visits = pd.read_csv(FIXTURES / "data" / "pbcseq.csv").drop(columns="fold", errors="ignore")
    is_first = visits["id"] % 2 == 0
    source = Source(
        frame=visits[is_first],
        id="id",
        visit="visit",
        event="status",
        event_value=2,
        censored=[0, 1],
        landmark=[365, 730],
        window=1095,
    )
    quick = {"report": False, "tracking": False}
    run = train(["cox"], source, cv=2, n_jobs=1, output=tmp_path / "run", **quick)

    scores = run.evaluate(visits[~is_first], recalibrate=True, output=tmp_path / "local", **quick)

    assert scores.summary().loc["cox_recalibrated", "harrell_c"] > 0.7
    predicted = Run.open(tmp_path / "local").predict(visits[~is_first], times=[1095])
    assert len(predicted) == visits["id"][~is_first].nunique()
    assert predicted["survival_1095"].between(0, 1).all()
