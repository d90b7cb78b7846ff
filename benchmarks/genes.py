"""Simulated tables of a few clinical columns beside thousands of genes."""

import numpy as np
import pandas as pd

from survnets import make_outcome
from survnets.outcome import Outcome

CLINICAL = ["age", "stage", "sex", "marker"]
_BLOCK = 50  # genes that share a factor


def gene_table(
    n_rows: int, n_genes: int, n_effects: int, correlation: float, seed: int
) -> pd.DataFrame:
    """Columns ``time`` and ``event``, four clinical ones, and the genes, of which some matter.

    Together the effects add a variance of about 0.6 to the log hazard, and the clinical columns
    0.5. Which genes matter follows from their numbers alone, so any seed gives the same truth.
    """
    truth, rng = np.random.default_rng([n_genes, n_effects]), np.random.default_rng(seed)
    effects = np.zeros(n_genes, np.float32)
    signs = truth.choice([-1, 1], n_effects)
    effects[truth.permutation(n_genes)[:n_effects]] = signs * np.sqrt(0.6 / max(n_effects, 1))
    factors = rng.standard_normal((n_rows, n_genes // _BLOCK), np.float32).repeat(_BLOCK, axis=1)
    genes = rng.standard_normal((n_rows, n_genes), np.float32) * (1 - correlation) ** 0.5
    genes += correlation**0.5 * factors
    age, stage = rng.normal(62, 10, n_rows), rng.integers(1, 4, n_rows)
    is_male, marker = rng.random(n_rows) < 0.5, rng.standard_normal(n_rows)
    log_risk = 0.045 * (age - 62) + 0.55 * (stage - 2) + 0.3 * is_male + 0.25 * marker
    latent = 30 * (rng.standard_exponential(n_rows) / np.exp(log_risk + genes @ effects)) ** 0.8
    leaves = rng.uniform(0, 100, n_rows)
    clinical = {
        "time": np.minimum(latent, leaves),
        "event": (latent <= leaves).astype(int),
        "age": age.round(),
        "stage": np.array(["I", "II", "III"])[stage - 1],
        "sex": np.where(is_male, "male", "female"),
        "marker": marker,
    }
    return pd.DataFrame(clinical).join(pd.DataFrame(genes.astype(float)).add_prefix("gene"))


def features_and_outcome(table: pd.DataFrame) -> tuple[pd.DataFrame, Outcome]:
    """Split a table whose outcome is in the columns ``time`` and ``event``."""
    y = make_outcome(table["time"].to_numpy(), table["event"].to_numpy())
    return table.drop(columns=["time", "event"]), y
