"""Discrimination and error, by fold and over time."""

from survnets.metrics import SCORES
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import draw_intervals, panels
from survnets.report.sections.opening import ENDS, score_cells


def blocks(subject: Subject) -> Blocks:
    yield Text(
        "Discrimination is how well a model ranks patients. The AUC at a time is the chance that "
        "someone who has had the event by then was given a higher risk than someone who has not. "
        "The Brier score is the mean squared error of the predicted probability at that time."
    )
    table = subject.comparison.over_time
    table = table[table["model"].isin(list(subject.colours))]
    means = subject.comparison.fold_means(table, ["model", "cause", "time"], ["auc", "brier"])
    yield Data("over_time", over_time := means.reset_index())
    for cause in subject.causes:
        rows = cause.rows(subject.intervals)
        yield _by_fold(subject, cause)
        caption = cause.titled("AUC and Brier score at the chosen times, with 95% intervals.")
        yield Table(
            caption, score_cells(subject, rows[rows["time"].notna()]), stressed=subject.focus(cause)
        )

        curves = cause.rows(over_time)
        colours = {name: subject.colours[name] for name in curves["model"].unique()}
        figure, all_axes = panels(2, 2.2, legend=colours)
        titles = {"auc": "AUC (higher is better)", "brier": "Brier score (lower is better)"}
        for axes, (metric, title) in zip(all_axes, titles.items(), strict=True):
            for name, own in curves.groupby("model", sort=False):
                axes.plot(own["time"], own[metric], color=colours[name], linewidth=1.3)
            axes.set(title=title, xlabel=subject.time_label)
        caption = "Scores over time" + ", as the folds' mean" * (subject.comparison.n_folds > 1)
        yield Picture(cause.file("over_time"), figure, cause.titled(f"{caption}."))


def _by_fold(subject: Subject, cause: Cause) -> Picture:
    means, folds = cause.rows(subject.intervals), cause.rows(subject.comparison.metrics)
    names, has_folds = list(means["model"].unique()), subject.comparison.n_folds > 1
    figure, all_axes = panels(2, 0.1 + 0.32 * len(names), rows=names)
    for axes, metric in zip(all_axes, ("harrell_c", "ibs"), strict=True):
        colours = [subject.colours[name] for name in names]
        positions = [row - 0.14 * has_folds for row in range(len(names))]
        draw_intervals(axes, positions, means[means["metric"] == metric][ENDS], colours)
        if has_folds:
            own = folds[(folds["metric"] == metric) & folds["model"].isin(names)]
            own = own[~own["fold"].isin(subject.small_folds)]
            rows, colours = own["model"].map(names.index) + 0.2, own["model"].map(subject.colours)
            axes.scatter(own["value"], rows, s=30, marker="|", color=list(colours), linewidths=1)
        better = "higher" if SCORES[metric].higher_is_better else "lower"
        axes.set_title(f"{SCORES[metric].label} ({better} is better)")
    caption = "Each score with its 95% interval" + ", above a tick for each fold" * has_folds
    return Picture(cause.file("scores"), figure, cause.titled(f"{caption}."))
