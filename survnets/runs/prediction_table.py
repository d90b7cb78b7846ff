"""The table of ``predictions.csv`` for new patients."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survnets.errors import listing, warn
from survnets.io import limits
from survnets.models.base import Model
from survnets.models.intervals import with_intervals
from survnets.outcome import Floats
from survnets.runs.folder import RunFolder
from survnets.runs.refit_ranges import refit_ranges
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
    """A row for each model and each row of ``X``, which is free of events until ``since``.

    A model that has intervals adds ``lower_TIME`` and ``upper_TIME``: the 95% limits of survival.
    One with bootstrap refits adds ``refit_lower_TIME`` and ``refit_upper_TIME``.
    """
    n_limits = 2 if any(map(with_intervals, models.values())) else 0
    _require_room(len(X) * len(models) * len(times) * (1 + n_limits + len(run.table.causes)))
    tables = []
    for name, model in models.items():
        curves = model.unchecked_curves(X)  # the rows were checked as they were read
        curves = curves if since is None else curves.given(since)
        table = prediction_table(curves, run.grid, times, model, run.table.causes)
        table = table.assign(**_limits(model, X, times, since))
        _empty_beyond_strata(table, name, model, X, times, run.table.causes)
        table = table.assign(**refit_ranges(run, name, X, times, since, table))
        tables.append(pd.DataFrame({"model": name, "row": table.index + 1}).join(table))
        _tell_of_late_times(name, model, times)
    return as_in_file(pd.concat(tables, ignore_index=True), X.index, ids)


def _limits(
    model: Model, X: pd.DataFrame, times: Sequence[float], since: Floats | None
) -> dict[str, Floats | float]:
    if (fit := with_intervals(model)) is None:
        return {}
    limits_by_time = fit.unchecked_interval(X, times, since=0.0 if since is None else since)
    # The last bits of a matrix product depend on the number of rows that it is taken for.
    lower, upper = np.round(limits_by_time, 8)
    columns: dict[str, Floats | float] = {}
    for index, time in enumerate(times):
        is_known = model.extrapolates or time <= model.follow_up_
        columns[f"lower_{time:.12g}"] = lower[:, index] if is_known else np.nan
        columns[f"upper_{time:.12g}"] = upper[:, index] if is_known else np.nan
    return columns


def _empty_beyond_strata(
    table: pd.DataFrame,
    name: str,
    model: Model,
    X: pd.DataFrame,
    times: Sequence[float],
    causes: Sequence[str],
) -> None:
    """Treat a time after the follow-up of a row's stratum as one after all follow-up."""
    is_late = np.less.outer(model.follow_up_of(X), times)
    if not (is_late & np.less_equal(times, model.follow_up_)).any():
        return
    labels = np.array([f"{time:.12g}" for time in times])
    stems = ["survival", "lower", "upper", *(f"incidence_{cause}" for cause in causes)]
    for label, rows in zip(labels, is_late.T, strict=True):
        table.loc[rows, table.columns.intersection([f"{stem}_{label}" for stem in stems])] = np.nan
    table["beyond_follow_up"] = [" ".join(labels[row]) for row in is_late]
    warn(
        f"Some strata of {name} were not followed up to every time. Their rows are left empty "
        "there, as beyond_follow_up marks."
    )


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
