"""Simulated patients with an image or a bag of patches, made of scikit-learn's digits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.common import sized
from benchmarks.protocol import N_FOLDS
from survnets.outcome import Floats, Ints

N_SCANS, N_SLIDES = sized((1797, 800), tiny=(150, 150))


@dataclass(frozen=True)
class Patients:
    """A table on disk, whose column ``file`` names each patient's image or bag."""

    path: Path
    true_log_risk: Floats
    folds: Ints


def write_scans(folder: Path) -> Patients:
    """Give each patient a 32 x 32 PNG of a digit, whose value sets the risk."""
    digits, rng = load_digits(), np.random.default_rng(0)
    # The names are shuffled, since the digits come in a cycle that a number would give away.
    files = [f"{number}.png" for number in rng.permutation(N_SCANS)]
    for file, pixels in zip(files, digits.images[:N_SCANS], strict=True):
        image = Image.fromarray(np.uint8(15 * pixels))
        image.resize((32, 32), Image.Resampling.BILINEAR).save(folder / file)
    return _write_table(folder, files, 0.35 * (digits.target[:N_SCANS] - 4.5), rng)


def write_slides(folder: Path) -> Patients:
    """Give each patient 30 to 150 digits below 5, and three of a higher one that sets the risk."""
    digits, rng = load_digits(), np.random.default_rng(0)
    grades = rng.integers(5, 10, N_SLIDES)
    files = [f"{number}.npy" for number in range(N_SLIDES)]
    for file, grade in zip(files, grades, strict=True):
        n_healthy = rng.integers(30, 151)
        healthy = rng.choice(np.flatnonzero(digits.target < 5), n_healthy)
        diseased = rng.choice(np.flatnonzero(digits.target == grade), 3)
        patches = digits.data[rng.permutation(np.concatenate([healthy, diseased]))]
        np.save(folder / file, np.float32(patches / 16))
    return _write_table(folder, files, 0.7 * (grades - 7), rng)


def _write_table(
    folder: Path, files: list[str], file_effect: Floats, rng: np.random.Generator
) -> Patients:
    """Weibull times, whose risk also rises with age."""
    n_rows = len(files)
    age = rng.normal(60, 10, n_rows).round()
    log_risk = file_effect + 0.03 * (age - 60)
    dies = 40 * (rng.exponential(size=n_rows) / np.exp(log_risk)) ** 0.7
    leaves = rng.uniform(5, 150, n_rows)
    table = {
        "file": files,
        "age": age,
        "time": np.minimum(dies, leaves) + 0.01,  # so that none is rounded to 0
        "event": (dies <= leaves).astype(int),
    }
    pd.DataFrame(table).round(2).to_csv(folder / "patients.csv", index=False)
    return Patients(folder / "patients.csv", log_risk, folds=rng.permutation(n_rows) % N_FOLDS)
