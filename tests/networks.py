"""Small backbones and tables of files, for the tests of networks of one's own."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torch import nn


class Wide(nn.Sequential):
    def __init__(self, width=8, dropout=0.0):
        super().__init__(nn.LazyLinear(width), nn.Tanh(), nn.Dropout(dropout))


class Tiny(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(1, 3, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


class MeanPool(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.LazyLinear(3)

    def forward(self, instances, mask):
        return self.layer(instances.sum(1) / mask.sum(1, keepdim=True))


class Scaled(nn.Module):
    """Its argument shows neither in its weights nor in how it prints."""

    def __init__(self, factor=1.0):
        super().__init__()
        self.factor, self.layer = factor, nn.LazyLinear(3)

    def forward(self, rows):
        return self.factor * self.layer(rows)


def pretrained_folder(name):
    """Download a model of the hub, or skip the test where the hub cannot be reached."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except LocalEntryNotFoundError:
        return pytest.skip(f"{name} cannot be downloaded here")


def write_patients(folder, n_rows=120, seed=0):
    """A table in which one severity shows in a scan, a signal, a bag and a note, and not in age."""
    rng = np.random.default_rng(seed)
    severity, rows = rng.random(n_rows), []
    folder.mkdir(parents=True, exist_ok=True)
    for row, level in enumerate(severity):
        pixels = rng.uniform(0, 60, (12, 12)) + 190 * level
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"Scan {row}.png")
        wave = np.sin(np.arange(64) / 2) * 500 * level + rng.normal(1000, 30, (2, 64))
        np.save(folder / f"ecg{row}.npy", wave)
        bag = rng.normal(0, 0.3, (rng.integers(4, 9), 5))
        bag[0, :2] = 3, 4 * level
        np.save(folder / f"bag{row}.npy", bag)
        note = "The disease has spread widely." if level > 0.5 else "Feels well, and works."
        rows.append((f"Scan {row}.png", f"ecg{row}.npy", f"bag{row}.npy", note))
    table = pd.DataFrame(rows, columns=["scan", "ecg", "slide", "note"])
    table["age"] = rng.normal(60, 10, n_rows).round()
    table["time"] = rng.exponential(50 * np.exp(-4 * severity)).round(3) + 0.001
    table["event"] = (rng.random(n_rows) < 0.8).astype(int)
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv", severity
