"""What a release saved opens in every later one, and predicts what it did then.

`python -m tests.test_saved_samples` writes the samples of a new format. Never change older ones.
"""

import shutil

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from survnets import SurvnetsError, load_model, make_outcome
from survnets.cli.main import main
from survnets.data import Encoder
from survnets.models import CoxPH, Range, Search, saving
from survnets.shipped import choices
from tests.support import FIXTURES, mixed_table, rewrite_saved_model, shipped

SAVED = FIXTURES / "saved"
SAMPLES = sorted(SAVED.glob("*/models/*"))
NEWEST = SAVED / f"format-{saving.FORMAT}"
OURS = [name for name in choices("model") if not name.startswith(("sksurv_", "pycox_"))]
TINY = {"hidden_layer_sizes": [3], "inner_folds": 2, "max_epochs": 5, "n_estimators": 3}
TINY |= {"learning_rate": 0.03, "n_bins": 4, "embedding_pieces": 2, "batch_norm": True}


def sample_name(path):
    return f"{path.parts[-3]}-{path.name}"


def predictions(folder):
    model, X = load_model(folder), pd.read_csv(folder.parents[1] / "cohort.csv").head(6)
    return [*model.predict_curves(X).incidence([3, 15, 40]).ravel(), *model.predict(X)]


def run_predictions(folder, output):
    table = f"data.path={folder / 'cohort.csv'}"
    main(["predict", f"run={folder / 'run'}", table, "model=[km,cox]", f"output={output}"])
    return pd.read_csv(output / "predictions.csv")


@pytest.mark.parametrize("folder", SAMPLES, ids=sample_name)
def test_a_saved_model_predicts_the_same(folder):
    expected = np.loadtxt(folder.parents[1] / "predicted" / f"{folder.name}.txt")
    assert predictions(folder) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format-*")), ids=lambda path: path.name)
def test_a_saved_run_predicts_and_is_evaluated(folder, tmp_path):
    expected = pd.read_csv(folder / "predicted" / "predictions.csv")
    pd.testing.assert_frame_equal(run_predictions(folder, tmp_path / "p"), expected, atol=1e-6)
    arguments = [f"run={folder / 'run'}", f"data.path={folder / 'cohort.csv'}", "report=false"]
    main(["evaluate", *arguments, "tracking=none", f"output={tmp_path / 'e'}"])
    scores, table = (
        pd.read_csv(own) for own in (tmp_path / "e/summary.csv", folder / "cohort.csv")
    )
    risk = expected.query("model == 'cox'")["risk"]
    c = concordance_index_censored(table["event"] == 1, table["time"], risk)[0]
    assert scores.set_index("model").loc["cox", "harrell_c"] == pytest.approx(c)


@pytest.mark.parametrize("folder", SAMPLES, ids=sample_name)
def test_it_is_saved_again_under_declared_names_and_predicts_the_same(folder, tmp_path):
    load_model(folder).save(again := tmp_path / "models" / "again")
    shutil.copy(folder.parents[1] / "cohort.csv", tmp_path)
    assert "users_class" not in (again / "model.json").read_text()
    assert predictions(again) == predictions(folder)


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


def write_samples():
    (NEWEST / "predicted").mkdir(parents=True)
    X, y = mixed_table(50)
    X = X.round(2)
    X.assign(time=y["time"], event=y["event"] * 1).to_csv(NEWEST / "cohort.csv", index=False)
    causes = make_outcome(y["time"], y["event"], cause=y["event"] * (1 + (X["x4"] > 0)))
    encoder = Encoder(numbers="mean", categories="hot_deck", group_by="site")
    models = {"search": Search(CoxPH(encoder=encoder), {"alpha": Range(1, 9)}, n_trials=2)}
    for name in OURS:
        models[name] = shipped(name, TINY)
    for name, model in models.items():
        outcomes = {name: y}
        if "cause" in model.outcome_fields:
            outcomes[f"{name}-causes"] = causes
        if name == "blend":
            outcomes["blend-coarse"] = make_outcome(y["time"] // 12 * 12, y["event"])
        for label, outcome in outcomes.items():
            model.fit(X, outcome).save(folder := NEWEST / "models" / label)
            np.savetxt(NEWEST / "predicted" / f"{label}.txt", predictions(folder), "%.9f")

    options = ["model=[km,cox]", "cv.folds=2", "report=false", "tracking=none", "n_jobs=1"]
    main(["train", f"data.path={NEWEST / 'cohort.csv'}", *options, f"output={NEWEST / 'run'}"])
    config = NEWEST / "run" / "config.yaml"
    config.write_text(config.read_text().replace(f"{NEWEST}/", ""))
    run_predictions(NEWEST, NEWEST / "draft")
    shutil.move(NEWEST / "draft" / "predictions.csv", NEWEST / "predicted")
    shutil.rmtree(NEWEST / "draft")


if __name__ == "__main__":
    write_samples()
