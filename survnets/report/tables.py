"""Results as text for people, in the terminal and the report alike."""

from collections.abc import Collection

import pandas as pd

from survnets.metrics import SCORES, TimeGrid
from survnets.outcome import Outcome

MARK = "(!)"


def readable_summary(
    summary: pd.DataFrame, keys: list[str] | None = None, marked: Collection[str] = ()
) -> pd.DataFrame:
    """``mean ± SD`` under each metric's label; by default for the metrics without a time."""
    summary = summary.rename(index={name: f"{name} {MARK}" for name in marked})
    columns = {
        _label(key): [
            "n/a" if pd.isna(mean) else f"{mean:.3f}" + ("" if pd.isna(sd) else f" ± {sd:.3f}")
            for mean, sd in zip(summary[key], summary[f"{key}_sd"], strict=True)
        ]
        for key in keys or SCORES
    }
    return pd.DataFrame(columns, index=summary.index).reset_index()


def _label(key: str) -> str:
    if key in SCORES:
        return SCORES[key].label
    return key.replace("auc_", "AUC at ").replace("brier_", "Brier at ")


def describe_outcome(y: Outcome) -> str:
    n_events, time = int(y["event"].sum()), y["time"]
    return (
        f"{len(y):,} rows, {n_events:,} events ({n_events / len(y):.0%}), "
        f"follow-up from {time.min():g} to {time.max():g}"
    )


def describe_grid(grid: TimeGrid) -> str:
    return f"{len(grid.times)} times from {grid.start:.5g} to the horizon of {grid.horizon:.5g}"
