"""Images and bags: survnets beside a loop that is written by hand around torchsurv."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.by_hand import AttentionPooling, Tensors, small_cnn, train_by_hand
from benchmarks.common import Row, in_new_process, peak_gigabytes, run_parts, sized, timed
from benchmarks.digits import Patients, write_scans, write_slides
from benchmarks.protocol import DataSet, c_and_ibs, cross_validate, method_of, score
from benchmarks.tuned_peers import breslow_survival
from survnets import read_table
from survnets.models import DeepSurv
from survnets.outcome import Bools, Floats


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    write: Callable[[Path], Patients]
    make_backbone: Callable[[], torch.nn.Module]


TASKS = [
    Task("scans", "image", write_scans, small_cnn),
    Task("slides", "bag", write_slides, AttentionPooling),
]
MAX_EPOCHS_BY_HAND, PATIENCE_BY_HAND = sized(150, tiny=1), 15
N_TIMED_EPOCHS, N_TURNS = sized((30, 3), tiny=(1, 1))
BAG_SHAPE = sized((6104, 1024), tiny=(20, 8))  # 25 MB
N_BAGS = sized((80, 800), tiny=(80,))


def accuracy() -> Iterator[Row]:
    """DeepSurv at its defaults, with the built-in backbones."""
    return _for_each_task(_accuracy)


def speed() -> Iterator[Row]:
    """The loop's network on both sides, for the same epochs, with the files in memory."""
    return _for_each_task(_speed)


def scaling() -> Iterator[Row]:
    """One epoch on more bags than memory holds. All are links to one file, to spare the disk."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, n_rows = Path(name), max(N_BAGS)
        np.save(folder / "bag.npy", rng.standard_normal(BAG_SHAPE, np.float32))
        table = pd.DataFrame({"file": [f"bag{row}.npy" for row in range(n_rows)]})
        table = table.assign(time=rng.exponential(size=n_rows), event=rng.integers(2, size=n_rows))
        for file in table["file"]:
            os.link(folder / "bag.npy", folder / file)
        for n_bags in N_BAGS:
            table[:n_bags].to_csv(folder / "patients.csv", index=False)
            row = {"patients": n_bags, "bags, GB": f"{n_bags * 4 * np.prod(BAG_SHAPE) / 1e9:.0f}"}
            yield row | in_new_process(_one_epoch_of_bags, folder / "patients.csv")


def _for_each_task(measure: Callable[[Task, Patients], Row]) -> Iterator[Row]:
    for task in TASKS:
        with tempfile.TemporaryDirectory() as folder:
            yield {"table": task.name} | measure(task, task.write(Path(folder)))


def _accuracy(task: Task, patients: Patients) -> Row:
    data = DataSet(*read_table(patients.path, inputs={"file": task.kind}), patients.folds)
    tensors = Tensors.read(patients.path)

    def by_hand(is_training: Bools) -> Floats:
        backbone = task.make_backbone()
        return train_by_hand(backbone, tensors, is_training, MAX_EPOCHS_BY_HAND, PATIENCE_BY_HAND)

    ours = cross_validate(method_of(DeepSurv(**sized({}, tiny={"max_epochs": 1}))), data)
    torch.manual_seed(0)
    return {
        "survnets, C / IBS": c_and_ibs(ours),
        "by hand": c_and_ibs(_scores_of_log_risk(by_hand, data)),
        "the true risk": c_and_ibs(_scores_of_log_risk(lambda _: patients.true_log_risk, data)),
    }


def _scores_of_log_risk(of_all_rows: Callable[[Bools], Floats], data: DataSet) -> pd.DataFrame:
    """``of_all_rows`` is told which are the training rows."""
    scores = []
    for test in data.test_rows():
        log_risk = of_all_rows(~test)
        survival = breslow_survival(data.y[~test], log_risk[~test], log_risk[test], data.grid)
        scores.append(score(data.y[test], data.grid, survival))
    return pd.DataFrame(scores, columns=["c", "ibs"])


def _speed(task: Task, patients: Patients) -> Row:
    X, y = read_table(patients.path, inputs={"file": task.kind})
    tensors, all_rows = Tensors.read(patients.path), np.ones(len(y), bool)
    epochs = {"max_epochs": N_TIMED_EPOCHS, "patience": N_TIMED_EPOCHS + 1}

    def our_fit() -> None:
        DeepSurv(backbone=task.make_backbone(), **epochs).fit(X, y)

    def their_fit() -> None:
        train_by_hand(task.make_backbone(), tensors, all_rows, **epochs)

    turns = [(timed(our_fit).seconds, timed(their_fit).seconds) for _ in range(N_TURNS)]
    ours, theirs = np.min(turns, axis=0)
    return {
        "survnets, s": f"{ours:.2f}",
        "by hand, s": f"{theirs:.2f}",
        "survnets takes": f"{ours / theirs:.2f}x",
    }


def _one_epoch_of_bags(path: Path) -> Row:
    """The time includes the check of the files."""
    import_module("survnets.models.module_engine")
    fit = timed(lambda: DeepSurv(max_epochs=1).fit(*read_table(path, inputs={"file": "bag"})))
    return {"CPU seconds": f"{fit.seconds:.0f}", "peak memory, GB": f"{peak_gigabytes():.1f}"}


if __name__ == "__main__":
    run_parts(__doc__, accuracy, speed, scaling)
