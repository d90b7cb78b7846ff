"""Means of a study's scores over its folds."""

import pandas as pd

from survnets.errors import SurvnetsError, unknown
from survnets.metrics import SCORES
from survnets.study.plan import Study, weights_of
from survnets.study.scoring import metric_keys


def fold_means(
    study: Study, table: pd.DataFrame, keys: list[str], columns: list[str]
) -> pd.DataFrame:
    """For each of the ``keys``, by the study's ``fold_weights``. Empty cells do not count."""
    values = table[columns].astype(float)
    by_fold = table["fold"].map(study.fold_weights).astype(float)
    if study.gapped_baseline:
        of_baseline = table["fold"].map(weights_of(study.baseline_splits)).astype(float)
        by_fold = by_fold.mask(table["model"] == study.gapped_baseline, of_baseline)
    weights = values.notna().mul(by_fold, axis=0)
    groups = [table[key] for key in keys]
    totals = (values * weights).groupby(groups, sort=False, dropna=False).sum()
    return totals / weights.groupby(groups, sort=False, dropna=False).sum()


def summary_table(study: Study, metrics: pd.DataFrame, cause: str | None) -> pd.DataFrame:
    """The table of ``Comparison.summary``, from every model's ``metrics`` in each fold."""
    n_finished = metrics.groupby("model")["fold"].transform("nunique")
    metrics = metrics[n_finished == len(study.splits)]
    if cause is not None:
        metrics = _of_cause(study, metrics, str(cause))
    metrics = metrics.assign(key=metric_keys(metrics))
    means = fold_means(study, metrics, ["model", "key"], ["value"])["value"].to_dict()
    rows: dict[str, dict[str, float]] = {}
    for (model, key), values in metrics.groupby(["model", "key"], sort=False)["value"]:
        row = rows.setdefault(model, {})
        row[key], row[f"{key}_sd"] = means[model, key], values.std()
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="model", dtype=object))
    first = [f"{name}{part}" for name in SCORES for part in ("", "_sd")]
    return table.reindex(columns=list(dict.fromkeys([*first, *table])))


def _of_cause(study: Study, metrics: pd.DataFrame, cause: str) -> pd.DataFrame:
    if not study.cohort.causes:
        raise SurvnetsError("There are no competing causes. Call summary() without one.")
    if cause not in study.cohort.causes:
        raise unknown("cause", cause, study.cohort.causes)
    return metrics[metrics["cause"] == cause].assign(cause=None)
