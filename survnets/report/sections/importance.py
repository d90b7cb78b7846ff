"""Importance and partial dependence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survnets.data.sequences import SEQUENCE
from survnets.errors import listing
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Text
from survnets.report.panels import draw_intervals, draw_zero_line, in_percent, panels
from survnets.report.wrapping import text_width
from survnets.study.counting import each_patient_once, recorded_columns
from survnets.study.fold_explanations import permuted_columns, permuted_rows
from survnets.study.mean_explanations import mean_dependence, mean_importance
from survnets.study.subgroups import has_levels

_MOST_SHOWN, _MOST_PROFILED = 12, 3
_PANEL_WIDTH = 1.8  # in inches, with three abreast
_NO_COLUMN = "relies detectably on no single column"


def blocks(subject: Subject) -> Blocks:
    """Show each cause's most important columns, and how its risk depends on the leading ones."""
    comparison = subject.comparison
    if reason := subject.why_unexplained():
        yield Text(reason, "note")
        return
    yield Text(
        "A column's importance is how much the prediction error rises on held-out patients when "
        "its values are shuffled among them. It shows what a model relies on, not what causes the "
        "outcome. Columns that carry the same information share their importance."
    )
    if comparison.study.landmarks:
        yield Text(_with_visits(subject), "note")
    n_columns = len(recorded_columns(comparison.study.cohort.X))
    if comparison.study.scoring.n_tested > (n_rows := permuted_rows(n_columns)):
        rows = "stacked rows" if subject.is_stacked else "rows"
        yield Text(f"It was measured on a random sample of about {n_rows:,} {rows}.", "note")
    if n_columns > (n_shuffled := permuted_columns(n_columns)):
        yield Text(
            f"Of the {n_columns:,} columns, each fit shuffled the {n_shuffled} that go "
            "most closely with its predictions. The others count as 0.",
            "note",
        )
    importance, dependence = mean_importance(comparison), mean_dependence(comparison)
    yield Data("importance", subject.with_cause_names(importance))
    yield Data("partial_dependence", subject.with_cause_names(dependence))
    for cause in subject.causes:
        if (table := cause.rows(importance)).empty:
            continue
        focus = subject.focus(cause)
        if (ranked := table[table["model"] == focus]).empty:
            ranked = table
        else:
            clear = listing(ranked["column"][ranked["is_clear"]].unique(), _MOST_SHOWN)
            found = f"detectably relies on {clear}" if clear else _NO_COLUMN
            yield Text(f"{cause.prefix}Allowing for the number of columns, {focus} {found}.")
        columns = list(ranked["column"].unique()[:_MOST_SHOWN])
        yield _importance(subject, cause, table, columns)
        yield from _dependence(subject, cause, cause.rows(dependence), columns)


def _with_visits(subject: Subject) -> str:
    text = (
        "A column is shuffled together with the summaries of its past, among the patients at risk "
        "at the same landmark."
    )
    if SEQUENCE in subject.study.cohort.X:
        text += (
            f" The sequence of visits, {SEQUENCE}, is shuffled as a column of its own. For a model "
            "that reads it, a column that changes shows only what it adds to the sequence, and has "
            "no partial dependence."
        )
    return text


def _importance(subject: Subject, cause: Cause, table: pd.DataFrame, columns: list[str]) -> Picture:
    colours = subject.colours_in(table)
    height = len(columns) * (0.14 + 0.055 * len(colours)) + 0.1
    figure, (axes,) = panels(1, height, rows=columns, legend=colours)
    for position, (name, colour) in enumerate(colours.items()):
        values = table[table["model"] == name].set_index("column").reindex(columns)
        rows = np.arange(len(columns)) + _offset(position, len(colours))
        draw_intervals(axes, rows, values[["importance", "lower", "upper"]], colour, size=0.65)
    draw_zero_line(axes)
    axes.set_xlabel("Rise in the integrated Brier score")
    which = "leading columns" if table["column"].nunique() > len(columns) else "columns"
    focus = subject.focus(cause)
    caption = f"Importance of the {which}, with 95% intervals, sorted by importance to {focus}."
    return cause.picture("importance", figure, caption)


def _dependence(subject: Subject, cause: Cause, table: pd.DataFrame, leading: list[str]) -> Blocks:
    counts = table.groupby("column")["value"].nunique()
    X = each_patient_once(subject.study.cohort).X
    columns = [name for name in leading if counts.get(name, 0) > 1][:_MOST_PROFILED]
    if not columns:
        return
    table = table[table["column"].isin(columns)]
    margin = 0.08 * np.ptp(table["risk"]) + 0.002
    limits = table["risk"].min() - margin, table["risk"].max() + margin
    curves = {column: table[table["column"] == column] for column in columns}
    levelled = [column for column in columns if has_levels(X[column])]
    # Levels whose names would not fit below a panel get a figure of their own, with a row each.
    listed = [column for column in levelled if _is_crowded(curves[column]["value"].unique())]
    figures = [_by_level(subject, curves[column], limits) for column in listed]
    if abreast := [column for column in columns if column not in listed]:
        figure, all_axes = panels(len(abreast), 1.8, legend=subject.colours_in(table))
        for axes, column in zip(all_axes, abreast, strict=True):
            _draw_dependence(subject, cause, axes, curves[column], column in levelled)
            axes.set(xlabel=column, ylim=limits)
        all_axes[0].set_ylabel(_risk_label(subject))
        figures.insert(0, figure)
    for number, figure in enumerate(figures, start=1):
        stem = "partial_dependence" if number == 1 else f"partial_dependence_{number}"
        caption = _dependence_caption(subject, cause)
        if number > 1:
            caption = f"{cause.prefix}Partial dependence, continued."
        yield Picture(cause.file(stem), figure, caption)


def _is_crowded(levels: Sequence[str]) -> bool:
    return len(levels) * max(text_width(level, 8) + 0.05 for level in levels) > _PANEL_WIDTH


def _risk_label(subject: Subject) -> str:
    return f"Mean risk {subject.deadline(subject.main_time)}"


def _draw_dependence(
    subject: Subject, cause: Cause, axes: Axes, curves: pd.DataFrame, is_levelled: bool
) -> None:
    levels = list(curves["value"].unique())
    for name, curve in curves.groupby("model", sort=False):
        x = curve["value"].map(levels.index) if is_levelled else curve["value"].astype(float)
        form = "o:" if is_levelled else "-"
        width = 2 if name == subject.focus(cause) else 0.9
        axes.plot(x, curve["risk"], form, color=subject.colours[name], lw=width, markersize=4)
    if is_levelled:
        axes.set_xticks(range(len(levels)), levels)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    in_percent(axes.yaxis)


def _by_level(subject: Subject, curves: pd.DataFrame, limits: tuple[float, float]) -> Figure:
    levels, colours = list(curves["value"].unique()), subject.colours_in(curves)
    figure, (axes,) = panels(1, 0.1 + 0.3 * len(levels), rows=levels, legend=colours)
    for position, (name, colour) in enumerate(colours.items()):
        curve = curves[curves["model"] == name]
        rows = curve["value"].map(levels.index) + _offset(position, len(colours))
        axes.scatter(curve["risk"], rows, s=18, color=colour)
    axes.set(title=curves["column"].iloc[0], xlabel=_risk_label(subject), xlim=limits)
    in_percent(axes.xaxis)
    return figure


def _offset(position: int, n_models: int) -> float:
    """Where a model's mark stands within a row, so that none covers another."""
    return 0.8 * ((position + 0.5) / n_models - 0.5)


def _dependence_caption(subject: Subject, cause: Cause) -> str:
    time = subject.moment(subject.main_time)
    if subject.study.landmarks:
        return (
            f"Partial dependence: the mean risk of {cause.event} by {time} from the landmark, had "
            "all patients had one value at every visit. It does not show what a rise or a fall "
            "means. It is taken on a sample of up to about 100 held-out stacked rows. Measurements "
            "run from their 10th to their 90th percentile at the patients' first landmark."
        )
    return (
        f"Partial dependence: the mean risk of {cause.event} by {time}, were all patients to "
        "have one value. It is taken on a sample of up to about 100 held-out patients. "
        "Measurements run from their 10th to their 90th percentile."
    )
