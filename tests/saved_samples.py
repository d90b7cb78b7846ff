"""Samples of all that can be saved, with what each predicts.

`python -m tests.saved_samples` writes those of a new format. Never change those of an older one.
"""

import contextlib
import os
from pathlib import Path

import numpy as np
import pandas as pd

from survnets import Run, load_model, make_outcome, simulate, train
from survnets.data import Encoder, Source, simulate_visits
from survnets.migrations import FORMAT
from survnets.models import (
    CoxNet,
    CoxPH,
    DeepHit,
    DeepSurv,
    Parametric,
    ProportionalOdds,
    Range,
    Recalibrated,
    Search,
)
from survnets.shipped import choices
from tests.networks import write_patients
from tests.support import FIXTURES, mixed_table, shipped

SAVED = FIXTURES / "saved"
SHIPPED = [name for name in choices("model") if not name.startswith(("sksurv_", "pycox_"))]
TINY = {"hidden_layer_sizes": [3], "inner_folds": 2, "max_epochs": 5, "n_estimators": 3}
TINY |= {"learning_rate": 0.03, "n_bins": 4, "embedding_pieces": 2, "batch_norm": True}
QUICK = {"cv": 2, "report": False, "tracking": False, "n_jobs": 1}
N_FILES = 4  # patients whose images, arrays and bags are kept, to predict for

# Each run's folder, the table that it predicts for, and the file of what it predicted.
RUNS = {
    "run": ("cohort.csv", "predictions.csv"),
    "run-refits": ("cohort.csv", "run-refits.csv"),
    "run-recalibrated": ("cohort.csv", "run-recalibrated.csv"),
    "run-wide": ("wide.csv", "run-wide.csv"),
    "run-inputs": ("inputs/cohort.csv", "run-inputs.csv"),
    "run-visits": ("visits.csv", "run-visits.csv"),
}


def model_predictions(folder):
    model, X = load_model(folder), pd.read_csv(folder.parents[1] / "cohort.csv").head(6)
    return [*model.predict_curves(X).incidence([3, 15, 40]).ravel(), *model.predict(X)]


def run_predictions(folder):
    run = Run.open(folder)
    return run.predict(folder.parent / RUNS[folder.name][0], model=sorted(run.model_names()))


def write_models(X, y):
    causes = make_outcome(y["time"], y["event"], cause=y["event"] * (1 + (X["x4"] > 0)))
    encoder = Encoder(numbers="mean", categories="hot_deck", group_by="site")
    models = {name: shipped(name, TINY) for name in SHIPPED}
    models["search"] = Search(CoxPH(encoder=encoder), {"alpha": Range(1, 9)}, n_trials=2)
    models["formula"] = CoxPH(formula="rcs(x0, 3) + x1 * x2 + strata(site)")
    for name, model in models.items():
        _write_model(name, model.fit(X, y))
        if "cause" in model.outcome_fields:
            _write_model(f"{name}-causes", model.fit(X, causes))
    coarse = make_outcome(y["time"] // 12 * 12, y["event"])
    _write_model("blend-coarse", models["blend"].fit(X, coarse))
    linear = {"_target_": "torch.nn.LazyLinear", "out_features": 3}
    _write_model("backbone", DeepSurv(backbone=linear, max_epochs=3).fit(X, y))
    _write_model("recalibrated", Recalibrated(models["odds"].fit(X, y)).fit(*mixed_table(50, 1)))
    for family in ("exponential", "rayleigh", "gompertz", "gengamma", "genf", "genloglogistic"):
        _write_model(f"parametric-{family}", Parametric(family=family, formula="x0").fit(X, y))


def _write_model(name, model):
    model.save(folder := Path("models", name).absolute())
    np.savetxt(f"predicted/{name}.txt", model_predictions(folder), "%.9f")


def write_runs():
    cohort = Source(path="cohort.csv")
    run = train(["km", "cox"], cohort, output="run", **QUICK)
    train({"cox": CoxPH(alpha=5)}, cohort, stability=3, output="run-refits", **QUICK)
    X, y = mixed_table(60, seed=1)
    other = X.assign(time=y["time"], event=y["event"] * 1)
    keys = {"model": "cox", "report": False, "tracking": False}
    run.evaluate(other, recalibrate=True, output="run-recalibrated", **keys)

    data = simulate(40, 100)
    wide = data.X.round(1).assign(time=data.y["time"].round(2), event=data.y["event"] * 1)
    wide.to_csv("wide.csv", index=False)
    models = {"odds": ProportionalOdds(), "coxnet": CoxNet()}
    train(models, Source(path="wide.csv"), output="run-wide", **QUICK)
    wide.head(6).to_csv("wide.csv", index=False)

    path, _ = write_patients(Path("inputs"), 40)
    inputs = {"scan": "image", "ecg": "array", "slide": "bag"}
    source = Source(path=path, inputs=inputs, image_size=12, drop=["note"])
    train({"deepsurv": DeepSurv(max_epochs=3)}, source, output="run-inputs", **QUICK)
    _keep_few_files(path)

    simulate_visits(60, 4).table.round(2).to_csv("visits.csv", index=False)
    keys = {"id": "patient", "visit": "month", "landmark": [12, 24], "window": 36}
    source = Source(path="visits.csv", sequence=True, **keys)
    models = {"cox": CoxPH(), "deephit": DeepHit(max_epochs=3, n_bins=4, hidden_layer_sizes=[3])}
    train(models, source, output="run-visits", **QUICK)

    for name, (_, predicted) in RUNS.items():
        run_predictions(Path(name)).to_csv(f"predicted/{predicted}", index=False)
        Path(name, ".lock").unlink()
        for file in (Path(name, "run.json"), Path(name, "config.yaml")):
            file.write_text(file.read_text().replace(f"{Path.cwd()}{os.sep}", ""))


def _keep_few_files(path):
    kept = pd.read_csv(path).head(N_FILES).drop(columns="note")
    for file in path.parent.iterdir():
        if not kept.isin([file.name]).any(axis=None):
            file.unlink()
    kept.to_csv(path, index=False)


def write_samples(folder):
    (folder / "predicted").mkdir(parents=True)
    with contextlib.chdir(folder):
        X, y = mixed_table(50)
        X = X.round(2)
        X.assign(time=y["time"], event=y["event"] * 1).to_csv("cohort.csv", index=False)
        write_models(X, y)
        write_runs()


if __name__ == "__main__":
    write_samples(SAVED / f"format-{FORMAT}")
