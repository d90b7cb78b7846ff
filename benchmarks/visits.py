"""Dynamic prediction from visits: on pbcseq, against known truths, and at scale."""

import tempfile
import warnings
from collections.abc import Iterator
from time import process_time

import numpy as np
import pandas as pd
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.common import Row, in_new_process, peak_gigabytes, run_parts, sized
from benchmarks.data_sets import pbcseq_visits
from benchmarks.protocol import N_FOLDS, score
from survnets import make_outcome, train
from survnets.data import Source, simulate_visits
from survnets.data.derived import LANDMARK, summary_in
from survnets.data.landmarks import first_visit_features
from survnets.data.table import Table
from survnets.data.visit_simulation import VisitSimulation
from survnets.models import Blend, DeepHit
from survnets.outcome import Floats

SIMULATED = {"id": "patient", "visit": "month", "landmark": [12, 24, 36, 48, 60], "window": 24}
BY_SLOPE = {"level_effect": 0, "slope_effect": 1}
DESIGNS = {
    "slope; a visit each quarter": BY_SLOPE | {"n_visits": 32},
    "slope; every 8 months, precise": BY_SLOPE | {"noise": 0.1},
    "slope; every 8 months, noisy": BY_SLOPE,
    "later visits are noise": {"level_effect": 0, "slope_effect": 0, "first_effect": 0.8},
}
N_TRAINED, N_TESTED, N_AT_SCALE = sized((2000, 5000, 10_000), tiny=(100, 500, 100))
QUICKLY = sized({}, tiny={"max_epochs": 2, "n_estimators": 5})


def latest_values(X: pd.DataFrame) -> pd.DataFrame:
    return X[[name for name in X if not summary_in(name)]]


def landmark_cox(trained: Table, tested: pd.DataFrame, landmark: float, grid: Floats) -> Floats:
    """The usual way: a ridge Cox model of the latest values, for each landmark."""
    rows = (trained.X[LANDMARK] == landmark).to_numpy()
    both = latest_values(pd.concat([trained.X[rows], tested], ignore_index=True))
    x = pd.get_dummies(both, drop_first=True).astype(float)
    seen = x[: rows.sum()]
    x = ((x.fillna(seen.median()) - seen.mean()) / seen.std()).fillna(0).to_numpy()
    model = CoxPHSurvivalAnalysis(alpha=5, ties="efron").fit(x[: len(seen)], trained.y[rows])
    survival = model.predict_survival_function(x[len(seen) :], return_array=True)
    steps = np.searchsorted(model.unique_times_, grid, side="right")
    return np.insert(survival, 0, 1, axis=1)[:, steps]


def pbcseq() -> list[Row]:
    """Means over five folds of patients and five landmarks, by scikit-survival's metrics."""
    visits, grid = pbcseq_visits(), np.linspace(109.5, 1095, 30)
    keys = {"id": "id", "visit": "visit", "event": "status", "event_value": 2, "censored": [0, 1]}
    keys |= {"landmark": [365, 730, 1095, 1460, 1825], "window": 1095, "drop": ["fold"]}
    table = Source.build({"frame": visits, "sequence": True, **keys}).read()
    plain, scores = table.X.drop(columns="visit_history"), []
    fits = {
        "blend": (Blend().with_shared(QUICKLY), plain),
        "blend, latest values alone": (Blend().with_shared(QUICKLY), latest_values(plain)),
        "blend, first visit alone": (Blend().with_shared(QUICKLY), first_visit_features(plain)),
        "deephit, reading the sequence": (DeepHit().with_shared(QUICKLY), table.X),
    }
    for fold in range(sized(N_FOLDS, tiny=1)):
        is_test = (table.cells["fold"] == fold).to_numpy()
        trained = Table(plain[~is_test], table.y[~is_test], None, {}, table.cells[~is_test])
        for model, X in fits.values():
            model.fit(X[~is_test], trained.y, table.groups[~is_test])
        for landmark in table.landmarks.times:
            rows = is_test & (plain[LANDMARK] == landmark).to_numpy()
            cells = table.cells[rows]
            y = make_outcome(cells["time"] - landmark, cells["status"] == 2)
            found = {
                name: model.unchecked_curves(X[rows]).survival(grid)
                for name, (model, X) in fits.items()
            }
            found["a Cox model at each landmark"] = landmark_cox(
                trained, plain[rows], landmark, grid
            )
            scores += [(name, *score(y, grid, survival)) for name, survival in found.items()]
    means = pd.DataFrame(scores, columns=["model", "c", "ibs"]).groupby("model", sort=False).mean()
    return [
        {"model": name, "C": f"{c:.3f}", "IBS": f"{ibs:.4f}"} for name, c, ibs in means.itertuples()
    ]


def simulated_table(design: str, n_patients: int, seed: int) -> tuple[VisitSimulation, Table]:
    simulation = simulate_visits(n_patients, random_state=seed, **DESIGNS[design])
    frame, rng = simulation.table.copy(), np.random.default_rng(seed)
    if "first_effect" in DESIGNS[design]:
        is_later = frame["month"] > 0
        frame.loc[is_later, "marker"] = rng.normal(5, 1, is_later.sum())
    return simulation, Source.build({"frame": frame, **SIMULATED}).read()


def simulation_row(design: str) -> Row:
    """The truth knows each patient's slope, which no visits can show exactly."""
    _, trained = simulated_table(design, N_TRAINED, seed=1)
    simulation, tested = simulated_table(design, N_TESTED, seed=2)
    views = {"default": pd.DataFrame, "latest": latest_values, "first visit": first_visit_features}
    grid, scores, ratios = np.linspace(2.4, 24, 30), [], []
    models = {
        name: Blend().with_shared(QUICKLY).fit(view(trained.X), trained.y, trained.groups)
        for name, view in views.items()
    }
    for landmark in SIMULATED["landmark"]:
        rows = (tested.X[LANDMARK] == landmark).to_numpy()
        found = {
            name: models[name].unchecked_curves(view(tested.X)[rows]).survival(grid)
            for name, view in views.items()
        }
        found["truth"] = simulation.survival(tested.ids[rows].astype(int), landmark, grid)
        scores.append({name: score(tested.y[rows], grid, found[name])[1] for name in found})
        ratios.append((1 - found["truth"][:, -1]).mean() / (1 - found["default"][:, -1]).mean())
    ibs = pd.DataFrame(scores).mean()
    closed = (ibs["latest"] - ibs["default"]) / (ibs["latest"] - ibs["truth"])
    return {
        "the risk follows": design,
        **ibs.map("{:.4f}".format),
        "gap closed": f"{closed:.0%}",
        "true over predicted risk": f"{min(ratios):.2f} to {max(ratios):.2f}",
    }


def simulations() -> list[Row]:
    return [simulation_row(design) for design in sized(DESIGNS, tiny=list(DESIGNS)[-1:])]


def one_run(n_visits: int) -> Row:
    """The default models, in a process of its own, whose peak memory is this work's."""
    warnings.simplefilter("ignore")
    frame = simulate_visits(N_AT_SCALE, n_visits).table
    source, start = Source.build({"frame": frame, **SIMULATED}), process_time()
    source.read()
    read = process_time()
    with tempfile.TemporaryDirectory() as folder:
        models = sized(["km", "cox", "rsf", "deepsurv", "deephit", "blend"], tiny=["km", "cox"])
        train(models, source, cv=2, output=f"{folder}/run", tracking=False, n_jobs=1)
    return {
        f"visits of {N_AT_SCALE:,} patients": f"{len(frame):,}",
        "reading, CPU s": f"{read - start:.1f}",
        "whole run, CPU s": f"{process_time() - read:.0f}",
        "peak memory, GB": f"{peak_gigabytes():.1f}",
    }


def scaling() -> Iterator[Row]:
    for n_visits in sized((7, 28), tiny=(7,)):
        yield in_new_process(one_run, n_visits)


if __name__ == "__main__":
    run_parts(__doc__, pbcseq, simulations, scaling)
