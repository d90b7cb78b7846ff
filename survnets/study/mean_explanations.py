"""Importance, partial dependence and mean curves, gathered from the folds of a comparison.

In each table ``cause`` is the cause's number, and empty without competing risks.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from survnets.errors import SurvnetsError
from survnets.metrics.uncertainty import critical_value
from survnets.study.counting import recorded_columns
from survnets.study.fold_explanations import EVERYONE, Explanations
from survnets.study.fold_means import fold_means
from survnets.study.intervals import refit_inflation
from survnets.study.results import Comparison
from survnets.study.subgroups import FEWEST_SHOWN

ALL_PATIENTS = "(all)"


def mean_importance(comparison: Comparison) -> pd.DataFrame:
    """``model, cause, column, importance, lower, upper, sd, is_clear``, largest first.

    It is the mean over the folds, and ``sd`` is over them too. A column that a fold did not shuffle
    counts as 0 there. ``is_clear`` marks one above 0 after allowing for the number of columns.
    """
    folds, study = _explained(comparison, lambda found: found.importance), comparison.study
    tested = np.concatenate([split.test for split in study.splits])
    n_patients = len(np.unique(study.cohort.groups[tested]))
    # Repeats test the same patients again, so their errors do not average out.
    factor = refit_inflation(study.splits) * len(tested) / len(np.unique(tested))
    wide = folds.set_index(["model", "cause", "column", "fold"]).unstack("fold", fill_value=0)
    weights = study.fold_weights[wide["se"].columns]
    shares = weights / weights.sum()
    mean, error = wide["importance"] @ shares, np.sqrt(factor * (wide["se"] ** 2 @ shares**2))
    margin = critical_value(n_patients) * error
    table = pd.DataFrame({"importance": mean, "lower": mean - margin, "upper": mean + margin})
    table["sd"] = wide["importance"].std(axis=1)
    n_columns = len(recorded_columns(study.cohort.X))
    table["is_clear"] = mean > critical_value(n_patients, n_columns) * error
    return table.sort_values("importance", ascending=False, kind="stable").reset_index()


def mean_dependence(comparison: Comparison) -> pd.DataFrame:
    """``model, cause, column, value, risk``: the mean over the folds, at the middle quoted time."""
    keys = ["model", "cause", "column", "value"]
    table = _explained(comparison, lambda found: found.dependence)
    return fold_means(comparison.study, table, keys, ["risk"]).reset_index()


def mean_curves(comparison: Comparison) -> pd.DataFrame:
    """``model, cause, subgroup, time, rows, incidence, sd``, over the held-out predicted curves."""
    study, keys = comparison.study, ["model", "cause", "subgroup", "time"]
    moments = _explained(comparison, lambda found: found.moments)
    sums = moments.groupby(keys, sort=False, dropna=False)[["rows", "sum", "squares"]]
    table = sums.sum().reset_index()
    tested = np.concatenate([split.test for split in study.splits])
    rows, mean = table["rows"] * len(np.unique(tested)) / len(tested), table["sum"] / table["rows"]
    variance = (table["squares"] / table["rows"] - mean**2).clip(0) * rows / (rows - 1)
    names = dict(enumerate(getattr(study.scoring.subgroups, "categories", ())))
    table["subgroup"] = table["subgroup"].astype(int).map(names | {EVERYONE: ALL_PATIENTS})
    table = table[keys].assign(rows=rows.round().astype(int), incidence=mean, sd=np.sqrt(variance))
    return table[table["rows"] >= FEWEST_SHOWN].reset_index(drop=True)


def curve_spreads(comparison: Comparison) -> pd.DataFrame:
    """``model, cause, subgroup, rows, spread``: the curves' SD, averaged up to the horizon."""
    curves = mean_curves(comparison).groupby(
        ["model", "cause", "subgroup", "rows"], sort=False, dropna=False
    )
    spreads = curves["sd"].agg(lambda sd: np.trapezoid(sd) / (len(sd) - 1))
    return spreads.rename("spread").reset_index()


def _explained(
    comparison: Comparison, table_of: Callable[[Explanations], pd.DataFrame]
) -> pd.DataFrame:
    if not comparison.study.scoring.explain:
        raise SurvnetsError("This is measured while the folds are fitted. Pass explain=True.")
    table = comparison.stacked(lambda unit: unit.explanations and table_of(unit.explanations))
    table = table[table["model"].isin(comparison.summary().index)]
    if "cause" not in table:
        raise SurvnetsError("No model of this comparison has features to explain.")
    return table
