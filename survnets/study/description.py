"""The cohort in numbers, none of which is one patient's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from survnets.curves import StepCurves
from survnets.data.cohort import Cohort
from survnets.data.folds import Split
from survnets.io.columns import is_categorical, labels
from survnets.outcome import Floats, Ints, Outcome, censoring_product_limit, entries, make_outcome
from survnets.study.counting import each_patient_once, splits_of_patients
from survnets.study.subgroups import (
    FEWEST_SHOWN,
    OTHER,
    common_levels,
    has_levels,
    may_be_shown,
    rounded_quantiles,
)

_MOST_COMPARED_COLUMNS = 200


def follow_up_quartiles(y: Outcome) -> Floats:
    """By reverse Kaplan-Meier: the three times; infinite where the curve does not reach one.

    Follow-up counts from each row's entry.
    """
    followed = make_outcome(y["time"] - np.maximum(entries(y), 0), y["event"])
    curve = StepCurves(*censoring_product_limit(followed))
    return np.concatenate([curve.quantile(share) for share in (0.25, 0.5, 0.75)])


def n_parameters(X: pd.DataFrame) -> int:
    """The coefficients of a Cox model: one for a number, and one less than its levels for text."""
    counts = ((column.nunique() - 1, is_categorical(column)) for _, column in X.items())
    return sum(max(count if is_text else min(count, 1), 0) for count, is_text in counts)


def characteristics(X: pd.DataFrame) -> pd.DataFrame:
    """``column, level, rows, missing, q1, median, q3``: by measurement or common level."""
    table: list[dict[str, object]] = []
    for name, column in X.items():
        shared = {"column": name, "missing": int(column.isna().sum())}
        if has_levels(column):
            counts = common_levels(column)
            if (rest := column.count() - sum(counts.values())) or not counts:
                counts[OTHER] = rest
            table += [shared | {"level": level, "rows": n} for level, n in counts.items()]
        else:
            q1, median, q3 = rounded_quantiles(column, [0.25, 0.5, 0.75])
            table.append(shared | {"rows": column.count(), "q1": q1, "median": median, "q3": q3})
    return pd.DataFrame(table, columns=["column", "level", "rows", "missing", "q1", "median", "q3"])


def balance(cohort: Cohort, splits: Sequence[Split]) -> pd.DataFrame:
    """Each fold's test rows, or each part of a holdout, against all other rows.

    ``time_p`` is from a Mann-Whitney test of the observed times. ``column`` is the feature, among
    the first 200, with the largest standardised ``difference`` in its mean or in a common level.
    Parts of fewer than ten patients are joined as ``(other)``, or left out if that is small too.

    Of stacked landmarks, each patient is one row, with the values of their first landmark.
    """
    cohort, splits = each_patient_once(cohort), splits_of_patients(cohort, splits)
    parts: dict[str, Ints] = {split.name: split.test for split in splits}
    if (marked := splits[0].validation) is not None:
        parts = {
            "training": splits[0].train[~marked],
            "validation": splits[0].train[marked],
        } | parts
    parts = _shown_parts(parts, cohort.groups)
    names, x = _indicators(cohort.features.iloc[:, :_MOST_COMPARED_COLUMNS])
    time, is_known, table = cohort.y["time"], ~np.isnan(x), []
    x = np.nan_to_num(x, copy=False)
    totals, n_known = x.sum(axis=1), is_known.sum(axis=1)
    for name, rows in parts.items():
        sums, counts = x[:, rows].sum(axis=1), is_known[:, rows].sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = np.nan_to_num(
                np.abs(sums / counts - (totals - sums) / (n_known - counts)), posinf=0
            )
        row = {"part": name, "rows": len(rows), "events": cohort.y["event"][rows].sum()}
        if min(len(rows), len(time) - len(rows)) >= FEWEST_SHOWN:
            test = mannwhitneyu(time[rows], np.delete(time, rows), method="asymptotic")
            row["time_p"] = test.pvalue
            if names:
                row |= {"column": names[gaps.argmax()], "difference": gaps.max()}
        table.append(row)
    return pd.DataFrame(table, columns=["part", "rows", "events", "time_p", "column", "difference"])


def _shown_parts(parts: dict[str, Ints], patients: Ints) -> dict[str, Ints]:
    shown = {name: rows for name, rows in parts.items() if may_be_shown(patients[rows])}
    small = [rows for name, rows in parts.items() if name not in shown]
    if small and may_be_shown(patients[joined := np.unique(np.concatenate(small))]):
        shown[OTHER] = joined
    return shown


def _indicators(X: pd.DataFrame) -> tuple[list[str], Floats]:
    """The features (features, rows) in standard units, each with the name of its column."""
    names, features = [], []
    for name, column in X.items():
        parts = [column]
        if is_categorical(column):
            text = labels(column)
            parts = [
                (text == level).astype(float).mask(text.isna()) for level in common_levels(column)
            ]
        for feature in parts:
            if feature.nunique() > 1:
                names.append(str(name))
                standard = (feature - feature.mean()) / feature.std()
                features.append(standard.to_numpy(np.float32, na_value=np.nan))
    return names, np.reshape(features, (len(names), len(X)))
