"""Figures of a comparison."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survnets.metrics import SCORES
from survnets.report.style import GREY, model_colours, styled
from survnets.study.results import Comparison
from survnets.study.units import ALL_ROWS


@styled()
def scores_by_fold(comparison: Comparison) -> Figure:
    colours, metrics = model_colours(list(comparison.summary().index)), comparison.metrics
    figure = Figure((8, 0.9 + 0.36 * len(colours)))
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("harrell_c", "ibs"), strict=True):
        for row, (name, colour) in enumerate(colours.items()):
            values = metrics["value"][(metrics["model"] == name) & (metrics["metric"] == metric)]
            axes.plot(values, [row] * len(values), "o", color=colour, alpha=0.5, markersize=5)
            axes.plot(values.mean(), row, "|", color=colour, markersize=16, markeredgewidth=2)
        better = "higher" if SCORES[metric].higher_is_better else "lower"
        axes.set_xlabel(f"{SCORES[metric].label} ({better} is better)")
        axes.set_yticks(range(len(colours)), list(colours))
        axes.set_ylim(len(colours) - 0.5, -0.5)
    return figure


@styled()
def scores_over_time(comparison: Comparison) -> Figure:
    colours = model_colours(list(comparison.summary().index))
    means = comparison.table("over_time").groupby(["model", "time"])[["auc", "brier"]].mean()
    figure = Figure((8, 3.1))
    labels = {"auc": "AUC (higher is better)", "brier": "Brier score (lower is better)"}
    for axes, (metric, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        lines = [axes.plot(means.loc[name, metric], color=own)[0] for name, own in colours.items()]
        axes.set(xlabel="Time", ylabel=label)
    figure.legend(lines, list(colours), loc="outside upper center", ncols=min(len(colours), 6))
    return figure


@styled()
def learning_curves(comparison: Comparison) -> Figure:
    history = comparison.table("history")
    models = history[history["fold"] != ALL_ROWS].groupby("model", sort=False)
    colours = model_colours(list(comparison.summary().index))
    n_rows = (len(models) + 1) // 2
    figure = Figure((8, 2.8 * n_rows))
    for position, (name, own) in enumerate(models, start=1):
        axes, colour = figure.add_subplot(n_rows, 2, position), colours.get(name, "black")
        for _, fold in own.groupby("fold"):
            lines = [
                *axes.plot(fold["epoch"], fold["training_loss"], color=GREY, linewidth=0.8),
                *axes.plot(fold["epoch"], fold["validation_loss"], color=colour, linewidth=1.2),
            ]
        axes.set(title=name, xlabel="Epoch", ylabel="Loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(lines, ["training batches", "held-out inner folds"])
    return figure
