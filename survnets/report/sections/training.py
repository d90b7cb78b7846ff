"""Learning curves, a blend's weights, and what each search tried and chose."""

import json
import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survnets.metrics import SCORES
from survnets.report.page import Blocks, Data, Picture, Subject, Table, Text
from survnets.report.panels import panels
from survnets.report.style import GREY
from survnets.report.wrapping import text_width, wrapped
from survnets.study.units import ALL_ROWS

_MOST_FOLDS_DRAWN, _MOST_LETTERS = 10, 15
_PANEL_WIDTH = 1.7  # in inches, with three abreast


def blocks(subject: Subject) -> Blocks:
    """Show the learning curves, each blend's weights, and each search's trials."""
    comparison = subject.comparison
    if subject.study.is_given:
        yield Text("Only predictions were given, so nothing is known of the training.", "note")
        return
    if subject.study.is_external or subject.study.recalibrated_from:
        reason = "The models kept their saved weights. Their run's report shows their training."
        yield Text(reason, "note")
        return
    # These fits are of the other folds' rows, so only a small fold's name could point to a patient.
    small = subject.small_folds if subject.has_given_folds else []
    anonymous = {name: f"(small {number})" for number, name in enumerate(small, start=1)}
    history, weights, trials = (
        subject.scored(table).replace({"fold": anonymous})
        for table in (comparison.history, comparison.weights, comparison.trials)
    )
    if len(history):
        yield _learning_curves(subject, history[history["fold"] != ALL_ROWS])
    for name, rows in weights.groupby("model", sort=False):
        cells = rows.pivot_table("weight", "fold", "member", sort=False).map("{:.2f}".format)
        yield Table(f"The weight of each member of {name}.", _by_fit(cells))
    if trials.empty:
        text = "No search was asked for, so every fold had the settings listed under Methods."
        yield Text(text, "note")
        return
    trials = trials.astype({"chosen": bool})
    yield Data(
        "chosen_settings", trials[trials["chosen"]].drop(columns=["chosen", "pruned", "error"])
    )
    for number, (name, rows) in enumerate(trials.groupby("model", sort=False), start=1):
        yield from _search(subject, name, rows, number)


def _search(subject: Subject, name: str, trials: pd.DataFrame, number: int) -> Blocks:
    settings = pd.DataFrame([json.loads(text) for text in trials["setting"]], trials.index)
    chosen, label = trials["chosen"], f"Inner {SCORES[trials['metric'].iloc[0]].label}"
    cells = settings[chosen].map(_text).set_axis(trials["fold"][chosen])
    cells[label] = [f"{score:.4f}" for score in trials["score"][chosen]]
    yield Table(f"The settings that {name} chose, from its training rows alone.", _by_fit(cells))
    if varied := [key for key in settings if settings[key].map(_text).nunique() > 1]:
        figure, all_axes = panels(len(varied), 1.6)
        for axes, key in zip(all_axes, varied, strict=True):
            _draw_trials(axes, settings[key], trials, subject.colours[name])
        all_axes[0].set_ylabel(label)
        caption = (
            f"The inner score of {name} against each searched setting: a dot for each trial in "
            "each fit, in colour if it was chosen."
        )
        yield Picture(f"search_{number}", figure, caption)


def _by_fit(cells: pd.DataFrame) -> pd.DataFrame:
    fits = ["all rows" if fold == ALL_ROWS else f"fold {fold}" for fold in cells.index]
    return cells.set_axis(pd.Index(fits, name="Fitted for")).reset_index()


def _text(value: object) -> str:
    if isinstance(value, str) and ("\n" in value or " at 0x" in value):  # code, as it printed
        return re.sub(r"^<(function )?", "", value).split()[0].partition("(")[0]
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")


def _learning_curves(subject: Subject, history: pd.DataFrame) -> Picture:
    members = history.get("member", pd.Series(np.nan, history.index))
    models = history.groupby([history["model"], members], sort=False, dropna=False)
    figure, all_axes = panels(len(models), 1.8, across=2 if len(models) == 4 else 3)
    for axes, ((name, member), epochs) in zip(all_axes, models, strict=True):
        for _, fold in list(epochs.groupby("fold", sort=False))[:_MOST_FOLDS_DRAWN]:
            axes.plot(fold["epoch"], fold["training_loss"], color=GREY, linewidth=0.6)
            axes.plot(fold["epoch"], fold["validation_loss"], color=subject.colours[name], lw=1.1)
        axes.set(title=name if pd.isna(member) else f"{name}: {member}", xlabel="Epoch")
        axes.locator_params("x", integer=True)
    all_axes[0].set_ylabel("Loss")
    caption = (
        "Learning curves, a pair for each fold: grey on the training batches, and in colour on "
        "rows held out within the training rows. Each network keeps its weights from the lowest "
        "point of the coloured line. Compare the lines' shapes, not their levels: dropout and the "
        "size of a batch can shift a loss."
    )
    return Picture("learning", figure, caption)


def _draw_trials(axes: Axes, values: pd.Series, trials: pd.DataFrame, colour: str) -> None:
    texts, scores, chosen = values.map(_text), trials["score"], trials["chosen"]
    if values.dtype.kind in "if":
        x, ticks = values.astype(float), np.unique(values)
        if is_wide := 0 < 10 * x.min() <= x.max():
            axes.set_xscale("log")
            axes.minorticks_off()
        if texts.nunique() * texts.str.len().max() > _MOST_LETTERS:
            spaced = (np.geomspace if is_wide else np.linspace)(x.min(), x.max(), 3)
            ticks = np.array([float(f"{tick:.2g}") for tick in spaced])
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.margins(x=0.1)
    else:
        levels = list(texts.unique())
        x = texts.map(levels.index)
        is_crowded = len(levels) * max(text_width(level, 8) for level in levels) > _PANEL_WIDTH
        labels = [wrapped(level, 1.5, 8) for level in levels]
        axes.set_xticks(range(len(levels)), labels, rotation=90 if is_crowded else 0)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.scatter(x[~chosen], scores[~chosen], s=8, color=GREY, alpha=0.45, linewidths=0)
    axes.scatter(x[chosen], scores[chosen], s=18, color=colour)
    axes.set_xlabel(str(values.name))
