"""Importance, partial dependence and mean curves of one fitted model, on one fold's test rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survnets.curves import Curves
from survnets.data.cohort import Cohort
from survnets.models.base import Model
from survnets.outcome import Floats, Ints
from survnets.study.counting import each_patient_once, recorded_columns
from survnets.study.importance import (
    influential_columns,
    partial_dependence,
    permutation_importance,
)
from survnets.study.scoring import Scoring
from survnets.study.subgroups import FEWEST_SHOWN

EVERYONE = -1
MOST_PERMUTED_ROWS = 5000
_PERMUTED_ROWS_WANTED, _PROFILED_ROWS = 1500, 100
_MANY_COLUMNS = 1000  # each shuffle then costs a pass over all of them
_CURVE_TIMES = 41
_MOST_CELLS, _ROWS_AT_A_TIME = 500_000, 2**14


@dataclass(frozen=True)
class Explanations:
    """Why a model predicts as it does. ``cause`` is a number, and empty where nothing competes.

    Attributes:
        importance: As ``permutation_importance`` gives it.
        dependence: As ``partial_dependence`` gives it.
        moments: ``subgroup, cause, time``, and the ``rows``, ``sum`` and ``squares`` of the
            predicted incidence. The subgroup is a code, or ``EVERYONE``.
    """

    importance: pd.DataFrame
    dependence: pd.DataFrame
    moments: pd.DataFrame


def explain(
    model: Model, curves: Curves, cohort: Cohort, rows: Ints, scoring: Scoring
) -> Explanations:
    """Explain the model whose ``curves`` are those of the cohort's ``rows``."""
    test, seed = cohort.take(rows), scoring.seed

    def share_of(total: int) -> int:
        """This fold's part of a sample of so many rows."""
        return int(np.ceil(total * len(rows) / scoring.n_tested))

    n_columns = len(recorded_columns(cohort.X))
    most = permuted_rows(n_columns)
    n_repeats = round(min(_PERMUTED_ROWS_WANTED, most) / scoring.n_tested)
    importance = permutation_importance(
        model,
        test.X,
        test.y,
        times=scoring.grid.times[5::10],
        columns=influential_columns(model, cohort.X, permuted_columns(n_columns), seed),
        groups=test.groups,
        censoring_from=scoring.censoring_of(rows),
        n_repeats=int(np.clip(n_repeats, 1, 10)),
        max_rows=max(share_of(most), 2 * FEWEST_SHOWN),
        random_state=seed,
    )
    order = np.random.default_rng(seed).permutation(len(rows))
    leading = importance.groupby("column", sort=False)["importance"].max()
    profiled = leading.nlargest(24 if n_columns < _MANY_COLUMNS else 6).index
    dependence = partial_dependence(
        model,
        test.X.iloc[order[: share_of(_PROFILED_ROWS)]],
        time=scoring.main_time,
        columns=profiled,
        values_from=each_patient_once(cohort).X,
    )

    times, members = np.linspace(0, scoring.grid.horizon, _CURVE_TIMES), np.ones((1, len(rows)))
    if scoring.subgroups is not None:
        codes = np.arange(len(scoring.subgroups.categories))[:, None]
        members = np.vstack([members, scoring.subgroups.codes[rows] == codes])
    sums = np.zeros((3, len(members), len(curves.causes), len(times)))
    for block in np.array_split(order, len(order) // _ROWS_AT_A_TIME + 1):
        incidence = curves[block].incidence(times)
        sums += [np.tensordot(members[:, block], incidence**power, 1) for power in range(3)]
    axes = {"cause": pd.array(curves.causes, "Int64"), "time": times}
    subgroups = {"subgroup": range(EVERYONE, len(members) - 1)}
    return Explanations(
        importance=importance,
        dependence=dependence,
        moments=_long(subgroups | axes, rows=sums[0], sum=sums[1], squares=sums[2]),
    )


def permuted_columns(n_columns: int) -> int:
    """The most columns whose importance is measured in a fold."""
    return 40 if n_columns < _MANY_COLUMNS else 12


def permuted_rows(n_columns: int) -> int:
    """The most rows, over all folds, on which importance is measured."""
    return int(np.clip(_MOST_CELLS // n_columns, 500, MOST_PERMUTED_ROWS))


def _long(axes: dict, **arrays: Floats) -> pd.DataFrame:
    """Arrays that have those axes, as a table with a row for each cell."""
    cells = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    return cells.assign(**{name: array.ravel() for name, array in arrays.items()})
