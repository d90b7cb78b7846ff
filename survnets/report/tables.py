"""Results as text for people, in the terminal and the report alike."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import pandas as pd

from survnets.data.folds import KFold
from survnets.errors import listing
from survnets.metrics import SCORES, TimeGrid
from survnets.outcome import Outcome

if TYPE_CHECKING:
    from survnets.study.leakage import Audit
    from survnets.study.plan import Study
    from survnets.study.results import Comparison

MARK = "(!)"


def readable_summary(
    summary: pd.DataFrame, keys: list[str] | None = None, marked: Collection[str] = ()
) -> pd.DataFrame:
    """``mean ± SD`` under each metric's label; by default for the metrics without a time."""
    summary = summary.rename(index={name: f"{name} {MARK}" for name in marked})
    columns = {
        metric_label(key): [
            "n/a" if pd.isna(mean) else f"{mean:.3f}" + ("" if pd.isna(sd) else f" ± {sd:.3f}")
            for mean, sd in zip(summary[key], summary[f"{key}_sd"], strict=True)
        ]
        for key in keys or SCORES
    }
    return pd.DataFrame(columns, index=summary.index).reset_index()


def metric_label(key: str) -> str:
    if key in SCORES:
        return SCORES[key].label
    return key.replace("auc_", "AUC at ").replace("brier_", "Brier at ")


def describe_outcome(y: Outcome) -> str:
    n_events, time = int(y["event"].sum()), y["time"]
    return (
        f"{len(y):,} rows, {n_events:,} events ({n_events / len(y):.0%}), "
        f"follow-up from {time.min():g} to {time.max():g}"
    )


def describe_gaps(X: pd.DataFrame) -> list[str]:
    return [f"{name} ({count:,})" for name, count in X.isna().sum().items() if count]


def describe_audit(audit: "Audit") -> str:
    if kept := [f"{name} ({why})" for name, why in audit.findings.items()]:
        return f"kept on request, and may flatter the scores: {listing(kept)}"
    return "no single column restates the outcome"


def describe_grid(grid: TimeGrid) -> str:
    return f"{len(grid.times)} times from {grid.start:.5g} to the horizon of {grid.horizon:.5g}"


def describe_counts(comparison: "Comparison") -> str:
    y, n_models = comparison.study.cohort.y, len(comparison.summary())
    counts = f"{len(y):,} rows, {y['event'].sum():,} events, {n_models} model{'s' * (n_models > 1)}"
    return f"{counts}; {describe_design(comparison.study)}"


def describe_design(study: "Study") -> str:
    if study.is_external:
        return "external validation"
    if isinstance(scheme := study.scheme, KFold):
        repeats = f", repeated {scheme.repeats} times" * (scheme.repeats > 1)
        return f"{scheme.folds}-fold cross-validation{repeats}"
    if scheme is None:
        return f"cross-validation on {len(study.splits)} given folds"
    return "one held-out test set"


def number(value: float, form: str = ".3f") -> str:
    return f"{value:{form}}" if pd.notna(value) else "n/a"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)


def with_interval(values: Iterable[float], form: str = ".3f") -> str:
    """A cell of two lines, from a value and the two ends of its interval."""
    value, lower, upper = (number(own, form) for own in values)
    return (
        value
        if "n/a" in (value, lower, upper) or lower == upper
        else f"{value}\n{lower} to {upper}"
    )


def in_words(values: Iterable[float], form: str = ".3f") -> str:
    value, _, interval = with_interval(values, form).partition("\n")
    return f"{value} ({interval})" if interval else value


def interval_column(table: pd.DataFrame, name: str, form: str = ".3f") -> list[str]:
    """From the columns NAME, NAME_lower and NAME_upper."""
    return [
        with_interval(own, form) for own in table[[name, f"{name}_lower", f"{name}_upper"]].values
    ]


def moment(time: float) -> str:
    return f"{time:.6g}"
