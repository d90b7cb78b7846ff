"""Images and bags: survnets beside a loop that is written by hand around torchsurv.

python -m benchmarks.own_network [--only accuracy speed scaling]

The tables, the loop and its networks are those of ``peers/own_network.py`` in the shared folder.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from time import process_time
from types import ModuleType

import numpy as np
import pandas as pd
import torch

from benchmarks.common import print_table, timed
from benchmarks.protocol import SHARED, has_data
from survnets import read_table
from survnets.models import DeepSurv

TABLES = {
    "scans": ("scan", "image", "make_scans", "SmallCNN"),
    "slides": ("slide", "bag", "make_slides", "AttentionPool"),
}
N_TIMED_EPOCHS = 30
BAG_SHAPE, N_BAGS = (6104, 1024), 800  # 25 MB each, and 20 GB in all


def write_tables(peer: ModuleType, folder: Path) -> None:
    for name, (_, _, make, _) in TABLES.items():
        table, _ = getattr(peer, make)(folder, np.random.default_rng(0))
        table.round(2).to_csv(folder / f"{name}.csv", index=False)


def by_hand_inputs(peer: ModuleType, path: Path) -> tuple:
    table = pd.read_csv(path)
    age = torch.tensor((table["age"].to_numpy() - 60) / 10).float()
    outcome = table["time"].to_numpy(), table["event"].to_numpy() == 1
    return peer.read(path.parent, table.iloc[:, 0]), age, *outcome


def accuracy(peer: ModuleType, folder: Path, name: str) -> dict[str, str]:
    """DeepSurv as ``survnets train model=deepsurv`` fits it, by the peers' scoring."""
    column, kind, _, backbone = TABLES[name]
    table = pd.read_csv(path := folder / f"{name}.csv")
    time, event = table["time"].to_numpy(), table["event"].to_numpy() == 1
    X, y = read_table(path, inputs={column: kind}, drop=["fold"])
    grid, scores = peer.make_grid(time), []
    for fold in range(5):
        test = (table["fold"] == fold).to_numpy()
        curves = DeepSurv().fit(X[~test], y[~test]).predict_curves(X[test])
        scores.append(peer.score(time[test], event[test], grid, curves.survival(grid)))

    inputs = by_hand_inputs(peer, path)
    torch.manual_seed(0)
    theirs = peer.cross_validate(
        table, lambda rows: peer.by_hand(getattr(peer, backbone)(), *inputs, rows)
    )
    return {
        "table": name,
        "survnets, C / IBS": "{:.4f} / {:.4f}".format(*np.mean(scores, axis=0)),
        "by hand, C / IBS": "{:.4f} / {:.4f}".format(*theirs),
    }


def speed(peer: ModuleType, folder: Path, name: str) -> dict[str, str]:
    """The loop's own network for the same epochs, with the files of both sides in memory."""
    column, kind, _, backbone = TABLES[name]
    path, epochs = folder / f"{name}.csv", {"max_epochs": N_TIMED_EPOCHS, "patience": 999}
    X, y = read_table(path, inputs={column: kind}, drop=["fold"])
    inputs, rows, make = by_hand_inputs(peer, path), np.ones(len(y), bool), getattr(peer, backbone)
    ours, theirs = [], []
    for _ in range(3):  # in turns, and the quickest of each
        ours.append(timed(lambda: DeepSurv(backbone=make(), **epochs).fit(X, y)).seconds)
        theirs.append(timed(lambda: peer.by_hand(make(), *inputs, rows, **epochs)).seconds)
    return {
        "table": name,
        "survnets, s": f"{min(ours):.2f}",
        "by hand, s": f"{min(theirs):.2f}",
        "survnets takes": f"{min(ours) / min(theirs):.2f}x",
    }


def write_bags(folder: Path) -> None:
    """Each patient has a file of its own. All are links to one, which spares the disk."""
    rng = np.random.default_rng(0)
    np.save(folder / "bag.npy", rng.standard_normal(BAG_SHAPE, np.float32))
    for row in range(N_BAGS):
        os.link(folder / "bag.npy", folder / f"bag{row}.npy")
    table = pd.DataFrame({"slide": [f"bag{row}.npy" for row in range(N_BAGS)]})
    table = table.assign(time=rng.exponential(size=N_BAGS), event=rng.integers(2, size=N_BAGS))
    for n_rows in (N_BAGS // 10, N_BAGS):
        table[:n_rows].to_csv(folder / f"bags{n_rows}.csv", index=False)


def one_epoch_of_bags(folder: Path, n_rows: int) -> dict[str, str]:
    """Check the files and train, in a process of its own, whose peak memory is this work's."""
    import_module("survnets.models.module_engine")
    torch.set_num_threads(1)
    start = process_time()
    DeepSurv(max_epochs=1).fit(*read_table(folder / f"bags{n_rows}.csv", inputs={"slide": "bag"}))
    return {
        "patients": str(n_rows),
        "bags, GB": f"{n_rows * 4 * np.prod(BAG_SHAPE) / 1e9:.0f}",
        "CPU seconds": f"{process_time() - start:.0f}",
        "peak memory, GB": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f}",
    }


def scaling(folder: Path) -> list[dict[str, str]]:
    write_bags(folder)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        return list(pool.map(one_epoch_of_bags, [folder] * 2, [N_BAGS // 10, N_BAGS]))


def main() -> None:
    parts = ["accuracy", "speed", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if set(chosen) - {"scaling"} and has_data():
            sys.path.append(str(SHARED / "peers"))
            write_tables(peer := import_module("own_network"), folder)
            for part in (accuracy, speed):
                if part.__name__ in chosen:
                    print_table(pd.DataFrame([part(peer, folder, table) for table in TABLES]))
        if "scaling" in chosen:
            print_table(pd.DataFrame(scaling(folder)))


if __name__ == "__main__":
    main()
