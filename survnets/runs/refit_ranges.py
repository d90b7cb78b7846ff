"""The columns of ``predictions.csv`` that give the range of a model's bootstrap refits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survnets.outcome import Floats
from survnets.runs.folder import RunFolder
from survnets.study.stability import central_range, refitted_curves


def refit_ranges(
    run: RunFolder,
    name: str,
    X: pd.DataFrame,
    times: Sequence[float],
    since: Floats | None,
    predicted: pd.DataFrame,
) -> dict[str, Floats]:
    """The ends for each survival and incidence that was ``predicted``; empty where that is.

    A model without refits gets no column.
    """
    values: dict[str, list[Floats]] = {}
    for curves in refitted_curves(run.load_refits(name), X):
        curves = curves if since is None else curves.given(since)
        by_stem = {}
        if len(curves.causes) >= len(run.table.causes):
            by_stem["survival"] = curves.survival(times)
        for cause, label in enumerate(run.table.causes, start=1):
            if cause in curves.causes:
                by_stem[f"incidence_{label}"] = 1 - curves.of_cause(cause).survival(times)
        for stem, probabilities in by_stem.items():
            values.setdefault(stem, []).append(probabilities.astype(np.float32))
    columns = {}
    for stem, of_refits in values.items():
        low, high = central_range(np.array(of_refits)).astype(float).round(6)
        for index, time in enumerate(times):
            is_empty = predicted[f"{stem}_{time:.12g}"].isna()
            ending = f"{time:.12g}" if stem == "survival" else f"{stem}_{time:.12g}"
            columns[f"refit_lower_{ending}"] = np.where(is_empty, np.nan, low[:, index])
            columns[f"refit_upper_{ending}"] = np.where(is_empty, np.nan, high[:, index])
    return columns
