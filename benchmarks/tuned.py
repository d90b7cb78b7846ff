"""The default blend beside an elastic net and XGBoost that are tuned inside the training rows.

python -m benchmarks.tuned [--only tuning_sets genes_or_not fixed_sets simulations command]

The peers are those of ``peers/tuned.py`` in the shared folder.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from importlib import import_module
from time import process_time

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import protocol
from benchmarks.common import print_table
from benchmarks.genes import gene_table
from benchmarks.peers import peer_models
from survnets import make_outcome
from survnets.models import Blend, CoxPH, DeepHit, DeepSurv
from survnets.outcome import Floats, Ints, Outcome

SURVSET = (
    "Aids2 Dialysis Framingham Melanoma UnempDur burn dataDIVAT1 dataDIVAT2 dataDIVAT3 divorce "
    "grace hepatoCellular nki70 ova pharmacoSmoking prostate rdata rhc stagec uis wpbc zinc DBCD "
    "vdv"
)
TCGA, TCGA_CLINICAL = ("tcga_blca", "tcga_stad"), ["age", "sex", "stage", "grade"]
SIMULATED_CLINICAL = ["age", "stage", "sex", "marker"]
N_GENES, N_EFFECTS, CORRELATION = (5000, 20_000), (0, 6, 300), 0.3

Row = dict[str, str]


def peer(name: str) -> Callable[..., Floats]:
    """It takes the features, times and events, the test rows' features, and the times to give."""
    sys.path.append(str(protocol.SHARED / "peers"))
    return getattr(import_module("tuned"), name)


def outcome(frame: pd.DataFrame) -> Outcome:
    return make_outcome(frame["time"].to_numpy(), frame["event"].to_numpy())


def data_set(frame: pd.DataFrame, folds: Ints) -> protocol.DataSet:
    X = frame.drop(columns=["time", "event", "fold", "pid"], errors="ignore")
    return protocol.DataSet(X, outcome(frame), folds)


def tuning_set(name: str) -> protocol.DataSet:
    if name in TCGA:
        frame = pd.read_csv(protocol.SHARED / "data" / f"{name}.csv")
        return data_set(frame, frame["fold"].to_numpy())
    frame = import_module("SurvSet.data").SurvLoader().load_dataset(ds_name=name)["df"]
    factors = [column for column in frame if column.startswith("fac_")]
    frame[factors] = frame[factors].astype(object).map(str, na_action="ignore").astype("category")
    folds, splitter = np.empty(len(frame), int), StratifiedKFold(shuffle=True, random_state=0)
    for fold, (_, rows) in enumerate(splitter.split(frame, frame["event"])):
        folds[rows] = fold
    return data_set(frame, folds)


def tuned_peers(data: protocol.DataSet) -> dict[str, float]:
    """Each one's mean IBS over the folds."""
    scores = []
    for test in data.folds == np.unique(data.folds)[:, None]:
        y = data.y[~test]
        arguments = data.X[~test], y["time"], y["event"], data.X[test], data.grid
        found = {name: peer(name)(*arguments) for name in ("coxnet", "xgboost")}
        scores.append({k: protocol.score(data.y[test], data.grid, found[k])[1] for k in found})
    return pd.DataFrame(scores).mean().to_dict()


def against_the_best(ibs: dict[str, tuple[float, dict[str, float]]]) -> list[Row]:
    """From each set's IBS of the blend, and of the peers by name."""
    rows, gains = [], []
    for name, (ours, peers) in ibs.items():
        best = min(peers, key=peers.__getitem__)
        gains.append(ours / peers[best] - 1)
        row = {"data": name, "blend": f"{ours:.4f}", "best peer": f"{peers[best]:.4f}, {best}"}
        rows.append(row | {"difference": f"{gains[-1]:+.1%}"})
    wins = f"lower on {np.less(gains, 0).sum()} of {len(gains)}"
    return [*rows, {"data": "mean", "blend": wins, "difference": f"{np.mean(gains):+.2%}"}]


def blend_ibs(data: protocol.DataSet, **settings: list[str]) -> float:
    return protocol.cross_validate(Blend(**settings), data)[:, 1].mean()


def tuning_sets() -> list[Row]:
    sets = {name: tuning_set(name) for name in (*SURVSET.split(), *TCGA)}
    return against_the_best(
        {name: (blend_ibs(sets[name]), tuned_peers(sets[name])) for name in sets}
    )


def genes_or_not() -> list[Row]:
    rows = []
    for name in TCGA:
        data = tuning_set(name)
        with_genes, without = blend_ibs(data), blend_ibs(data, columns=TCGA_CLINICAL)
        row = {"data": name, "with genes": f"{with_genes:.4f}", "without": f"{without:.4f}"}
        rows.append(row | {"difference": f"{with_genes / without - 1:+.1%}"})
    return rows


def fixed_sets() -> list[Row]:
    """Beside the stored scores of the five untuned peers too."""
    stored, ibs = protocol.peer_scores()["ibs_mean"], {}
    for name in protocol.DATA_SETS:
        data = protocol.load(name)
        untuned = stored[name][list(peer_models(0))].to_dict()
        ibs[name] = blend_ibs(data), untuned | tuned_peers(data)
    return against_the_best(ibs)


def simulation(n_genes: int, n_effects: int) -> Row:
    """One sample of 500 rows, scored on 1,000 fresh ones."""
    train = gene_table(500, n_genes, n_effects, CORRELATION, seed=11)
    test = gene_table(1000, n_genes, n_effects, CORRELATION, seed=12)
    X, new = (frame.drop(columns=["time", "event"]) for frame in (train, test))
    y, grid = outcome(train), np.linspace(*np.percentile(test["time"], [5, 90]), 50)
    start = process_time()
    models = {"blend": Blend().fit(X, y)}
    middle = process_time()
    found = {"elastic net": peer("coxnet")(X, y["time"], y["event"], new, grid)}
    seconds = f"{middle - start:.0f} / {process_time() - middle:.0f}"
    models |= {
        "clinical blend": Blend(columns=SIMULATED_CLINICAL).fit(X, y),
        "clinical cox": CoxPH(columns=SIMULATED_CLINICAL).fit(X, y),
        "rsf": models["blend"].members_["rsf"],
        "deepsurv": DeepSurv().fit(X, y),
        "deephit": DeepHit().fit(X, y),
    }
    found |= {name: model.unchecked_curves(new).survival(grid) for name, model in models.items()}
    scores = {name: protocol.score(outcome(test), grid, found[name]) for name in found}
    return {
        "genes": f"{n_genes:,}, of which {n_effects} matter",
        **{f"IBS, {k}": f"{scores[k][1]:.4f}" for k in ("blend", "elastic net", "clinical blend")},
        **{
            f"C, {k}": f"{scores[k][0]:.3f}" for k in ("clinical cox", "rsf", "deepsurv", "deephit")
        },
        "CPU s: blend / net": seconds,
    }


def simulations() -> list[Row]:
    return [simulation(n_genes, n_effects) for n_genes in N_GENES for n_effects in N_EFFECTS]


def command() -> list[Row]:
    """The whole default command in one process, with its report and its tracking."""
    with tempfile.TemporaryDirectory() as folder:
        table = gene_table(500, N_GENES[-1], 6, CORRELATION, seed=0)
        table.round(3).to_csv(f"{folder}/genes.csv", index=False)
        arguments = [sys.executable, "-m", "survnets", "train", "data.path=genes.csv", "n_jobs=1"]
        subprocess.run(arguments, cwd=folder, stdout=sys.stderr, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, memory = used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6
    return [
        {"rows x genes": f"500 x {N_GENES[-1]:,}", "CPU s": f"{seconds:.0f}", "GB": f"{memory:.1f}"}
    ]


def main() -> None:
    parts = {p.__name__: p for p in (tuning_sets, genes_or_not, fixed_sets, simulations, command)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in chosen:
            if name == "command" or protocol.has_data():
                print_table(pd.DataFrame(parts[name]()).fillna(""))


if __name__ == "__main__":
    main()
