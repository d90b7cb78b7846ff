"""Each model at its defaults beside its namesake in pycox or scikit-survival, on fixed folds."""

import argparse
import warnings

import numpy as np
import pandas as pd

from benchmarks import protocol
from benchmarks.common import print_table
from survnets import SurvnetsWarning
from survnets.models import CoxPH, DeepHit, DeepSurv, RandomSurvivalForest

MODELS = {"cox": CoxPH, "rsf": RandomSurvivalForest, "deepsurv": DeepSurv, "deephit": DeepHit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    if not protocol.has_data():
        return
    warnings.simplefilter("ignore", SurvnetsWarning)
    peers, table = protocol.peer_scores()[["c_mean", "ibs_mean"]], {}
    for name in options.models:
        cls = MODELS[name]
        is_seeded = "random_state" in cls.defaults()
        models = [cls(random_state=seed) for seed in range(options.seeds)] if is_seeded else [cls()]
        rows = {}
        for data_set in protocol.DATA_SETS:
            data = protocol.load(data_set)
            ours = np.mean([protocol.cross_validate(model, data) for model in models], axis=(0, 1))
            rows[data_set] = [*ours, *peers.loc[data_set, name]]
        rows["mean"] = np.mean(list(rows.values()), axis=0)
        table[name] = {key: "{:.4f} / {:.4f}".format(*row[:2]) for key, row in rows.items()}
        table[f"peer {name}"] = {
            key: "{:.4f} / {:.4f}".format(*row[2:]) for key, row in rows.items()
        }
    print_table(pd.DataFrame(table).rename_axis("C / IBS").reset_index())


if __name__ == "__main__":
    main()
