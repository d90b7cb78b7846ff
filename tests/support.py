"""Fixture files, and small tables that many tests use."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survnets import make_outcome, read_table, simulate
from survnets.config import build, shipped_section
from survnets.models import Model, saving

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
HARD_INPUTS = FIXTURES / "hard-inputs"
SHARED = Path(os.environ.get("SURVNETS_SHARED", ROOT.parent / "shared"))


def data_path(name):
    for folder in (FIXTURES / "data", SHARED / "data"):
        if (folder / name).exists():
            return folder / name
    return pytest.skip(f"{name} may not be redistributed, and is not in {SHARED / 'data'}")


def reference(topic):
    """The entries of one file of reference values, by id."""
    entries = json.loads((FIXTURES / "reference" / f"{topic}.json").read_text())
    return {entry["id"]: entry for entry in entries}


def hard_input(name, **options):
    return read_table(HARD_INPUTS / f"{name}.csv", **options)


def mixed_table(n_rows=160, seed=0):
    """Numbers, text, gaps and tied times."""
    simulation, rng = simulate(n_rows, 5, random_state=seed), np.random.default_rng(seed)
    X = simulation.X.assign(site=rng.choice(["north", "south", "west"], n_rows).astype(object))
    X = X.mask(pd.DataFrame(rng.random(X.shape) < 0.04, columns=X.columns))
    return X, make_outcome(np.ceil(simulation.y["time"]), simulation.y["event"])


def tied_outcome(n_rows, seed, n_times=8):
    rng = np.random.default_rng(seed)
    return make_outcome(rng.integers(1, n_times + 1, n_rows), rng.random(n_rows) < 0.65)


def shipped(name, settings):
    """The model of a config, with those of the settings that it or its members take."""
    return build(shipped_section("model", name), settings, Model).among({}, settings)


def rewrite_saved_model(folder, change):
    """Change the description, and keep its checksum right."""
    saved = json.loads((folder / "model.json").read_text())
    change(saved)
    arrays = (folder / "arrays.safetensors").read_bytes()
    saved["sha256"] = saving._checksum(saved["model"], arrays)
    (folder / "model.json").write_text(json.dumps(saved))


def formula_reference():
    """R's values for splines and intervals, and the table ``gbsg2`` that most are of."""
    values = json.loads((FIXTURES / "reference" / "cox_formula.json").read_text())
    return values, pd.read_csv(FIXTURES / "data" / "gbsg2.csv")
