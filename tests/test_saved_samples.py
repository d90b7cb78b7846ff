"""What a release saved opens in every later one, and predicts what it did then."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from survnets import Run, SurvnetsError, load_model
from survnets.cli.main import main
from survnets.migrations import FORMAT
from tests.saved_samples import RUNS, SAVED, SHIPPED, model_predictions, run_predictions
from tests.support import rewrite_saved_model

SAMPLES = sorted(SAVED.glob("*/models/*"))
SAMPLE_RUNS = sorted(SAVED.glob("*/run*"))


def sample_name(path):
    return "-".join(path.relative_to(SAVED).parts)


@pytest.mark.parametrize("folder", SAMPLES, ids=sample_name)
def test_a_saved_model_predicts_the_same(folder):
    expected = np.loadtxt(folder.parents[1] / "predicted" / f"{folder.name}.txt")
    assert model_predictions(folder) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("folder", SAMPLE_RUNS, ids=sample_name)
def test_a_saved_run_predicts_the_same(folder, tmp_path):
    run_predictions(folder).to_csv(tmp_path / "now.csv", index=False)
    now, then = (
        pd.read_csv(path).sort_values("model", kind="stable", ignore_index=True)
        for path in (tmp_path / "now.csv", folder.parent / "predicted" / RUNS[folder.name][1])
    )
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)


def test_the_newest_format_has_a_sample_of_every_model_and_kind_of_run():
    newest = SAVED / f"format-{FORMAT}"
    assert set(SHIPPED) <= {path.name for path in newest.glob("models/*")}
    assert set(RUNS) == {path.name for path in newest.glob("run*")}


def test_a_saved_background_still_explains():
    folder = SAVED / "format-2"
    run, patient = Run.open(folder / "run"), pd.read_csv(folder / "cohort.csv").head(1)
    total = run.explain(patient, [15], model="cox")["contribution"].sum()
    assert total == pytest.approx(1 - run.predict(patient, [15], model="cox")["survival_15"].item())


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format-*")), ids=lambda path: path.name)
def test_a_saved_run_is_evaluated(folder, tmp_path):
    expected = pd.read_csv(folder / "predicted" / "predictions.csv")
    arguments = [f"run={folder / 'run'}", f"data.path={folder / 'cohort.csv'}", "report=false"]
    main(["evaluate", *arguments, "tracking=none", f"output={tmp_path / 'e'}"])
    scores, table = pd.read_csv(tmp_path / "e/summary.csv"), pd.read_csv(folder / "cohort.csv")
    risk = expected.query("model == 'cox'")["risk"]
    c = concordance_index_censored(table["event"] == 1, table["time"], risk)[0]
    assert scores.set_index("model").loc["cox", "harrell_c"] == pytest.approx(c)


@pytest.mark.parametrize("folder", SAMPLES, ids=sample_name)
def test_it_is_saved_again_under_declared_names_and_predicts_the_same(folder, tmp_path):
    load_model(folder).save(again := tmp_path / "models" / "again")
    shutil.copy(folder.parents[1] / "cohort.csv", tmp_path)
    assert "users_class" not in (again / "model.json").read_text()
    assert model_predictions(again) == model_predictions(folder)


def test_a_model_of_format_1_refuses_a_measurement_in_another_unit(tmp_path):
    """Its x0 is moved to a mean of 60 and an SD of 9, as an age has."""
    folder = shutil.copytree(SAVED / "format-1" / "models" / "cox", tmp_path / "cox")

    def make_it_an_age(saved):
        columns = saved["model"]["learnt"]["encoding_"]["fields"]["columns"]
        columns[0]["fields"] |= {"mean": 60.0, "scale": 9.0}

    rewrite_saved_model(folder, make_it_an_age)
    row = pd.read_csv(SAVED / "format-1" / "cohort.csv").head(1)
    assert np.isfinite(load_model(folder).predict(row.assign(x0=99))).all()
    with pytest.raises(SurvnetsError, match="same unit"):
        load_model(folder).predict(row.assign(x0=60 * 365))
