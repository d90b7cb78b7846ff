"""Discrimination and error, by fold and over time."""

import pandas as pd

from survnets.metrics import SCORES
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import draw_intervals, panels
from survnets.report.sections.opening import ENDS, score_cells
from survnets.study.fold_means import fold_means

_FEW_TIMES = 20  # as given predictions may have


def blocks(subject: Subject) -> Blocks:
    """Show each cause's scores by fold, at the quoted times, and over time."""
    yield Text(
        "Discrimination is how well a model ranks patients. The AUC at a time is the chance that "
        "someone who has had the event by then was given a higher risk than someone who has not. "
        "The Brier score is the mean squared error of the predicted probability at that time."
    )
    table = subject.scored(subject.comparison.over_time)
    means = fold_means(subject.study, table, ["model", "cause", "time"], ["auc", "brier"])
    yield Data("over_time", over_time := means.reset_index())
    for cause in subject.causes:
        yield _by_fold(subject, cause)
        cells = score_cells(subject, cause.rows(subject.intervals).dropna(subset="time"))
        caption = "AUC and Brier score at the chosen times, with 95% intervals."
        yield Table(cause.prefix + caption, cells, stressed=subject.focus(cause))
        yield _over_time(subject, cause, cause.rows(over_time))


def _over_time(subject: Subject, cause: Cause, curves: pd.DataFrame) -> Picture:
    figure, all_axes = panels(2, 2.2, legend=subject.colours_in(curves))
    titles = {"auc": "AUC (higher is better)", "brier": "Brier score (lower is better)"}
    for axes, (metric, title) in zip(all_axes, titles.items(), strict=True):
        for name, curve in curves.groupby("model", sort=False):
            form, colour = "o-" if len(curve) < _FEW_TIMES else "-", subject.colours[name]
            axes.plot(curve["time"], curve[metric], form, color=colour, lw=1.3, markersize=3)
        axes.set(title=title, xlabel=subject.time_label)
    averaged = ", as the folds' mean" if subject.comparison.n_folds > 1 else ""
    if subject.is_stacked:
        averaged += ", averaged over the landmarks"
    return cause.picture("over_time", figure, f"Scores over time{averaged}.")


def _by_fold(subject: Subject, cause: Cause) -> Picture:
    means, folds = cause.rows(subject.intervals), cause.rows(subject.comparison.fold_metrics)
    names, has_folds = list(means["model"].unique()), subject.comparison.n_folds > 1
    folds = folds[folds["model"].isin(names) & ~folds["fold"].isin(subject.small_folds)]
    figure, all_axes = panels(2, 0.1 + 0.32 * len(names), rows=names)
    for axes, metric in zip(all_axes, ("harrell_c", "ibs"), strict=True):
        colours = [subject.colours[name] for name in names]
        positions = [row - 0.14 if has_folds else row for row in range(len(names))]
        draw_intervals(axes, positions, means[means["metric"] == metric][ENDS], colours)
        if has_folds:
            ticks = folds[folds["metric"] == metric]
            rows = ticks["model"].map(names.index) + 0.2
            colours = [subject.colours[name] for name in ticks["model"]]
            axes.scatter(ticks["value"], rows, s=30, marker="|", color=colours, linewidths=1)
        better = "higher" if SCORES[metric].higher_is_better else "lower"
        axes.set_title(f"{SCORES[metric].label} ({better} is better)")
    where = ", above a tick for each fold" if has_folds else ""
    if has_folds and subject.small_folds:
        where += " of ten or more patients"
    return cause.picture("scores", figure, f"Each score with its 95% interval{where}.")
