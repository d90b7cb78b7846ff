"""Results as text for people, in the terminal and the report alike."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from survnets.data.derived import source_column
from survnets.data.folds import KFold
from survnets.data.inputs import input_forms
from survnets.errors import listing
from survnets.metrics import SCORES, TimeGrid
from survnets.outcome import Outcome

if TYPE_CHECKING:
    from survnets.study.leakage import Audit
    from survnets.study.plan import Study

MARK = "(!)"


def readable_summary(
    summary: pd.DataFrame, keys: list[str] | None = None, marked: Collection[str] = ()
) -> pd.DataFrame:
    """Turn a comparison's summary into cells of ``mean ± SD``, under each metric's label.

    Args:
        summary: What ``Comparison.summary`` gives.
        keys: The metrics to show; by default those without a time.
        marked: The models whose names get a warning sign.
    """
    summary = summary.rename(index={name: f"{name} {MARK}" for name in marked})
    columns = {
        metric_label(key): [
            "n/a" if pd.isna(mean) else f"{mean:.3f}" + ("" if pd.isna(sd) else f" ± {sd:.3f}")
            for mean, sd in zip(summary[key], summary[f"{key}_sd"], strict=True)
        ]
        for key in keys or SCORES
    }
    return pd.DataFrame(columns, index=summary.index).reset_index()


def readable_intervals(intervals: pd.DataFrame) -> pd.DataFrame:
    """Turn a comparison's intervals into a row for each model and any cause, with IBS and C."""
    rows = intervals[intervals["metric"].isin(["harrell_c", "ibs"])]
    cells: dict[str, dict[str, str]] = {}
    for row in rows.itertuples():
        name = row.model if pd.isna(row.cause) else f"{row.model}, cause {row.cause}"
        text = in_words([row.value, row.lower, row.upper])
        cells.setdefault(name, {"model": name})[f"{metric_label(row.metric)} (95%)"] = text
    return pd.DataFrame(cells.values())


def stacked(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    """Put tables one below the other, with their keys in front as the columns ``names``."""
    return pd.concat(tables, names=names).droplevel(-1).reset_index()


def metric_label(key: str, unit: str | None = None) -> str:
    """Give the column heading for a key such as ``ibs`` or ``auc_24``."""
    if key in SCORES:
        return SCORES[key].label
    label = key.replace("auc_", "AUC at ").replace("brier_", "Brier at ")
    return _with_unit(label, unit)


def describe_outcome(y: Outcome, unit: str | None = None, noun: str = "row") -> str:
    """Count the rows and events, and give the range of follow-up."""
    n_events, time = int(y["event"].sum()), y["time"]
    return (
        f"{len(y):,} {noun}s, {n_events:,} events ({n_events / len(y):.0%}), "
        f"follow-up from {time.min():g} to {time_text(time.max(), unit)}"
    )


def describe_gaps(X: pd.DataFrame) -> list[str]:
    """Name each column that has missing values, with their number. An embedding is one column."""
    counts = X.isna().sum().groupby(source_column, sort=False).max()
    return [f"{name} ({count:,})" for name, count in counts.items() if count]


def describe_inputs(X: pd.DataFrame) -> list[str]:
    """Name each input column, with its kind and size."""
    described = []
    for name, form in input_forms(X).items():
        shape = " x ".join(map(str, form.shape))
        sizes = {"text": "", "sequence": "", "bag": f" of instances {shape} wide"}
        size = sizes.get(form.kind, f" of {shape}")
        described.append(f"{name} ({form.kind}{size})")
    return described


def describe_audit(audit: "Audit") -> str:
    """Say which columns failed the leakage audit and were kept, if any."""
    if kept := [f"{name} ({why})" for name, why in audit.findings.items()]:
        return f"kept on request, and may flatter the scores: {listing(kept)}"
    return "no single column restates the outcome"


def describe_grid(grid: TimeGrid, unit: str | None = None) -> str:
    """Say at which times the models are scored."""
    horizon = _with_unit(f"{grid.horizon:.5g}", unit)
    if listed := getattr(grid, "listed", None):
        if len(listed) == 1:
            return f"{horizon}, the one time of the predictions, so IBS is the Brier score there"
        return (
            f"{len(listed)} of the predictions' own times, from {grid.start:.5g} to {horizon}; C "
            "and IBS rest on those alone, and so differ from those of whole curves"
        )
    return f"{len(grid.times)} times from {grid.start:.5g} to the horizon of {horizon}"


def describe_risk(grid: TimeGrid, unit: str | None = None, has_causes: bool = False) -> str:
    """Say what the column ``risk`` of predictions holds, which is no risk by one time."""
    event = "any event" if has_causes else "the event"
    text = (
        f"“risk” is the probability of having had {event}, averaged over the times from "
        f"{grid.start:.4g} to {_with_unit(f'{grid.horizon:.5g}', unit)}. It serves to rank patients"
    )
    if has_causes:
        return (
            f"{text}, as risk_CAUSE does for one cause. A cause's probability by a time T is "
            "incidence_CAUSE_T."
        )
    return f"{text}. The probability by a time T is 1 minus survival_T."


def describe_design(study: "Study") -> str:
    """Name the kind of validation, as in ``5-fold cross-validation``."""
    if study.is_given:
        folds = f" in {len(study.splits)} folds" if len(study.splits) > 1 else ""
        return f"given predictions{folds}"
    if study.is_external:
        return "apparent performance" if study.is_apparent else "external validation"
    if isinstance(scheme := study.scheme, KFold):
        repeats = f", repeated {scheme.repeats} times" if scheme.repeats > 1 else ""
        return f"{scheme.folds}-fold cross-validation{repeats}"
    if scheme is None:
        return f"cross-validation on {len(study.splits)} given folds"
    return "one held-out test set"


def number(value: float, form: str = ".3f") -> str:
    """Format a number, or give ``n/a`` for a missing one."""
    return f"{value:{form}}" if pd.notna(value) else "n/a"


def p_value(value: float) -> str:
    """Format a p-value for a table."""
    return "<0.001" if value < 0.001 else number(value)


def p_text(value: float) -> str:
    """Format a p-value for a sentence, as in ``p = 0.012``."""
    return "p below 0.001" if value < 0.001 else f"p = {number(value)}"


def with_interval(values: Iterable[float], form: str = ".3f") -> str:
    """Make a cell of two lines, from a value and the two ends of its interval."""
    value, lower, upper = (number(value, form) for value in values)
    if "n/a" in (value, lower, upper) or lower == upper:
        return value
    return f"{value}\n{lower} to {upper}"


def in_words(values: Iterable[float], form: str = ".3f") -> str:
    """Write a value and the two ends of its interval as ``0.7 (0.6 to 0.8)``."""
    value, _, interval = with_interval(values, form).partition("\n")
    return f"{value} ({interval})" if interval else value


def interval_column(table: pd.DataFrame, name: str, form: str = ".3f") -> list[str]:
    """Make a cell with an interval for each row, from NAME, NAME_lower and NAME_upper."""
    rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
    return [with_interval(row, form) for row in rows]


def event_text(name: str | None) -> str:
    """The event within a sentence, by its name if it has one."""
    return "the event" if name is None else f"the event “{name}”"


def time_text(time: float, unit: str | None = None) -> str:
    """Format a time for a cell or a heading: ``24 months``, or ``24`` without a unit."""
    return _with_unit(f"{time:.6g}", unit)


def axis_label(quantity: str, unit: str | None) -> str:
    """Label an axis of times: ``Time (months)``, or ``Time`` without a unit."""
    return quantity if unit is None else f"{quantity} ({unit})"


def moment(time: float, unit: str | None) -> str:
    """Format a time for a sentence: ``24 months``, or ``time 24`` without a unit."""
    return f"time {time_text(time)}" if unit is None else time_text(time, unit)


def _with_unit(text: str, unit: str | None) -> str:
    if unit is None:
        return text
    is_one = text.split()[-1] == "1"
    return f"{text} {unit.removesuffix('s') if is_one else unit}"
