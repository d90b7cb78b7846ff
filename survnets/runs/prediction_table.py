"""The table of ``predictions.csv`` for new patients."""

from collections.abc import Mapping, Sequence

import pandas as pd

from survnets.errors import listing, warn
from survnets.io import limits
from survnets.models.base import Model
from survnets.outcome import Floats
from survnets.runs.folder import RunFolder
from survnets.runs.results import as_in_file
from survnets.study.predictions import prediction_table


def predictions_of(
    run: RunFolder,
    models: Mapping[str, Model],
    X: pd.DataFrame,
    times: Sequence[float],
    ids: pd.Series | None,
    since: Floats | None = None,
) -> pd.DataFrame:
    """A row for each model and each row of ``X``, which is free of events until ``since``."""
    _require_room(len(X) * len(models) * len(times) * (1 + len(run.table.causes)))
    tables = []
    for name, model in models.items():
        curves = model.unchecked_curves(X)  # the rows were checked as they were read
        curves = curves if since is None else curves.given(since)
        table = prediction_table(curves, run.grid, times, model, run.table.causes)
        tables.append(pd.DataFrame({"model": name, "row": table.index + 1}).join(table))
        _tell_of_late_times(name, model, times)
    return as_in_file(pd.concat(tables, ignore_index=True), X.index, ids)


def _require_room(n_cells: int) -> None:
    remedy = "Give fewer times, or predict for a part of the rows at a time."
    limits.require_within(limits.PREDICTIONS, n_cells, "The output", "probabilities", remedy)


def _tell_of_late_times(name: str, model: Model, times: Sequence[float]) -> None:
    if late := [f"{time:g}" for time in times if time > model.follow_up_]:
        if model.extrapolates:
            consequence = f"There {name} extrapolates, as beyond_follow_up marks."
        else:
            consequence = f"It is left empty for {name}; only parametric models extrapolate."
        warn(
            f"Nobody in training was followed beyond {model.follow_up_:g}, so the data do not "
            f"support survival at {listing(late)}. {consequence}"
        )
