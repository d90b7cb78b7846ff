"""A drawn survival tree, and its pruning."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import PlaceHolderLayoutEngine
from matplotlib.ticker import MaxNLocator

from survnets.report.style import COLOURS, GREY
from survnets.report.survival_figures import round_times
from survnets.report.wrapping import text_height, wrapped
from survnets.stats.tree_fit import SurvivalTree

_LEAF_WIDTH, _CURVE_HEIGHT = 1.3, 1.0
_SMALL = 8


def tree_figure(
    tree: SurvivalTree, groups: list[list[int]], time_label: str, title: str = ""
) -> Figure:
    """Draw the rules from the top down, to each leaf's Kaplan-Meier curve.

    Args:
        tree: The fitted tree.
        groups: The leaves of each risk group, which share a colour.
        time_label: Below the curves.
        title: Above the figure.
    """
    nodes, curves = tree.summary(), tree.curves()
    depth = int(nodes.index.max()).bit_length() - 1
    leaf_width = max(_LEAF_WIDTH, 4.5 / len(curves))
    rules = {
        number: wrapped(rule.replace(" >= ", " ≥ "), leaf_width - 0.1, _SMALL)
        for number, rule in nodes["rule"][nodes.index > 1].items()
    }
    level_height = max([1.0, *(0.6 + text_height(rule, _SMALL) for rule in rules.values())])
    title = wrapped(title, leaf_width * len(curves), 10)
    bottom, left = 0.5, 0.55
    foot = bottom + _CURVE_HEIGHT + 0.3
    width = left + leaf_width * len(curves) + 0.1
    height = foot + level_height * depth + 0.45 + text_height(title, 10)
    figure = Figure((width, height))
    figure.set_layout_engine(PlaceHolderLayoutEngine(False, False))  # all is placed by hand
    canvas = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))  # in inches
    canvas.axis("off")

    x = {leaf: left + leaf_width * (at + 0.5) for at, leaf in enumerate(curves)}
    for number in sorted(nodes.index[~nodes["leaf"]], reverse=True):
        x[number] = (x[2 * number] + x[2 * number + 1]) / 2
    group_of = {leaf: at for at, group in enumerate(groups) for leaf in group}
    for number, node in nodes.iterrows():
        level = foot + level_height * (depth + 1 - int(number).bit_length())
        y, colour = level, GREY
        name = f"Node {number}"
        if node["leaf"]:
            y, colour = foot, COLOURS[group_of[number] % len(COLOURS)]
            name = f"Leaf {number}, group {group_of[number] + 1}"
        box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": colour}
        words = f"{name}\nEvents: {node['events']} of {node['n']}"
        canvas.text(x[number], y, words, ha="center", va="center", fontsize=_SMALL, bbox=box)
        if number > 1:
            above = level + level_height
            corners = ([x[number // 2], x[number], x[number]], [above, above, y])
            canvas.plot(*corners, color=GREY, linewidth=0.9)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            place = (x[number], level + level_height / 2)
            canvas.text(
                *place, rules[number], ha="center", va="center", fontsize=_SMALL, bbox=backing
            )

    last = float(tree.y["time"].max()) or 1.0
    for at, (leaf, curve) in enumerate(curves.items()):
        corner = ((x[leaf] - leaf_width / 2 + 0.1) / width, bottom / height)
        axes = figure.add_axes((*corner, (leaf_width - 0.2) / width, _CURVE_HEIGHT / height))
        times = np.concatenate([[0], curve.times, [curve.last_time]])
        colour = COLOURS[group_of[leaf] % len(COLOURS)]
        axes.step(times, curve.survival(times), where="post", color=colour, linewidth=1.3)
        axes.set(xlim=(0, last), ylim=(0, 1.05), xticks=round_times(last, 3), yticks=[0, 0.5, 1])
        axes.tick_params(labelsize=7, labelleft=at == 0, length=2)
        axes.set_ylabel("" if at else "Survival", fontsize=_SMALL)
    canvas.text((left + width) / 2, 0.12, time_label, ha="center", fontsize=_SMALL)
    canvas.text(0.1, height - 0.1, title, va="top", fontsize=10)
    return figure


def pruning_figure(pruning: pd.DataFrame, title: str = "") -> Figure:
    """Draw the deviance of each size of tree, from a tree's ``pruning``, and ring the chosen."""
    figure = Figure((4.8, 3.2))
    axes, leaves, held_out = figure.subplots(), pruning["leaves"], pruning["cv_deviance"]
    axes.plot(leaves, pruning["deviance"], ".--", color=GREY, label="Fitted rows")
    label = "Cross-validated, ± SE"
    axes.errorbar(leaves, held_out, pruning["cv_se"], fmt="o-", ms=4, elinewidth=0.8, label=label)
    ring = leaves[pruning["chosen"]], held_out[pruning["chosen"]]
    axes.plot(*ring, "o", color=COLOURS[1], mfc="none", ms=11, label="Chosen")
    axes.set(xlabel="Leaves", ylabel="Deviance, relative to no split")
    axes.set_title(wrapped(title, 4, 10))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3)
    return figure
