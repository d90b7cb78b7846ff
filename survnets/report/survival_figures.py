"""Kaplan-Meier and Nelson-Aalen curves."""

from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survnets.outcome import Floats, entries
from survnets.report.style import COLOURS
from survnets.report.wrapping import text_height, text_width, wrapped
from survnets.stats.survival_curve import SurvivalCurve

_MOST_BANDS, _MOST_CENSORING_TICKS = 4, 400
_GROUP_WIDTH = 2.2  # in inches


def round_times(last: float, most: int = 7, first: float = 0.0) -> Floats:
    """Choose evenly spaced round numbers from about ``first`` to ``last``, in ``most`` steps."""
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(first, last))
    return ticks[(ticks >= 0) & (ticks <= last)].round(12)


def p_text(p_value: float) -> str:
    """Write a p-value for a figure, as ``p = 0.03``."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def survival_figure(
    curves: Mapping[str, SurvivalCurve], time_label: str, legend_title: str = "", remark: str = ""
) -> Figure:
    """Draw curves with bands and censoring ticks, above a table of the numbers at risk.

    Args:
        curves: By the label of each group.
        time_label: Of the horizontal axis.
        legend_title: What the groups are of.
        remark: A few words in an empty corner, such as a p-value.
    """
    table_width, table_height = risk_table_size(curves)
    figure = Figure((5.9 + table_width, 3.8 + table_height))
    axes, table = figure.subplots(2, height_ratios=[3.1, table_height])
    ticks = time_axis(axes, curves, time_label)
    lines = draw_steps(axes, [curve.table(span(curve)) for curve in curves.values()], "survival")
    for curve, colour in zip(curves.values(), cycle(COLOURS)):
        censored = curve.y["time"][~curve.y["event"]]
        # Ticks that would cover each other are drawn once.
        places = np.round(_MOST_CENSORING_TICKS * censored / (curve.last_time or 1))
        censored = censored[np.unique(places, return_index=True)[1]]
        axes.plot(censored, curve.survival(censored), "|", color=colour, ms=5, mew=0.7)
    axes.set(ylabel="Survival probability", ylim=(0, 1.03))
    if remark:
        is_low = min(curve.survival(np.median(ticks[:2]))[0] for curve in curves.values()) < 0.3
        x, y, side = (0.98, 0.93, "right") if is_low else (0.05, 0.04, "left")
        axes.text(x, y, remark, transform=axes.transAxes, ha=side)
    group_legend(figure, lines, curves, legend_title)
    risk_table(table, axes, curves)
    return figure


def risk_table_size(groups: Collection[str]) -> tuple[float, float]:
    """Give the width of the groups' labels and the height of their numbers at risk, in inches."""
    labels = [wrapped(group, _GROUP_WIDTH) for group in groups]
    row_height = max(map(text_height, labels)) + 0.045
    return max(0.5, *map(text_width, labels)), row_height * len(labels) + 0.05


def risk_table(table: Axes, axes: Axes, curves: Mapping[str, SurvivalCurve]) -> None:
    """Write each group's number at risk in ``table``, under the ticks of ``axes``."""
    ticks = axes.get_xticks()
    for row, (curve, colour) in enumerate(zip(curves.values(), cycle(COLOURS))):
        for time, count in zip(ticks, curve.at_risk(ticks), strict=True):
            table.text(time, row, f"{count:.0f}", ha="center", va="center_baseline", color=colour)
    table.set(xlim=axes.get_xlim(), ylim=(len(curves) - 0.5, -0.5), xticks=[], frame_on=False)
    table.set_yticks(range(len(curves)), [wrapped(label, _GROUP_WIDTH) for label in curves])
    table.tick_params(length=0, pad=16)
    is_weighted = any(curve.weighting.is_weighted for curve in curves.values())
    title = "Number at risk, weighted" if is_weighted else "Number at risk"
    table.set_title(title, loc="left", fontsize=9, pad=3)


def hazard_figure(
    curves: Mapping[str, SurvivalCurve], time_label: str, legend_title: str = ""
) -> Figure:
    """Draw each group's Nelson-Aalen curve. The arguments are those of ``survival_figure``."""
    figure = Figure((6.4, 3.6))
    axes, tables = figure.subplots(), [curve.table(span(curve)) for curve in curves.values()]
    time_axis(axes, curves, time_label)
    lines = draw_steps(axes, tables, "cumulative_hazard", ("hazard_lower", "hazard_upper"))
    highest = max(curve.cumulative_hazard(curve.last_time)[0] for curve in curves.values())
    axes.set(ylabel="Cumulative hazard (Nelson-Aalen)", ylim=(0, 1.4 * highest or 1))
    group_legend(figure, lines, curves, legend_title)
    return figure


def time_axis(
    axes: Axes, curves: Mapping[str, SurvivalCurve], label: str, most_ticks: int = 8
) -> Floats:
    """Make the horizontal axis span the curves' follow-up, and return its ticks."""
    last = max(curve.last_time for curve in curves.values()) or 1.0
    ticks = round_times(last, most_ticks, min(_start(curve) for curve in curves.values()))
    margin = 0.02 * (last - ticks[0])
    axes.set(xlabel=wrapped(label, 3.4), xticks=ticks, xlim=(ticks[0] - margin, last + margin))
    return ticks


def _start(curve: SurvivalCurve) -> float:
    return max(float(entries(curve.y).min()), 0.0)


def span(curve: SurvivalCurve) -> Floats:
    """List the event times, between the start and the end of follow-up."""
    return np.concatenate([[_start(curve)], curve.times, [curve.last_time]])


def draw_steps(
    axes: Axes,
    tables: Sequence[pd.DataFrame],
    column: str,
    limits: tuple[str, str] = ("lower", "upper"),
) -> list[Line2D]:
    """Draw a ``column`` of each table over time; among few curves, with a band of ``limits``."""
    lines = []
    for steps, colour in zip(tables, cycle(COLOURS)):
        # A curve that falls to 0 has no limits there, yet its last step needs a right end.
        time, (lower, upper) = steps["time"], (steps[name].ffill(limit=1) for name in limits)
        if len(tables) <= _MOST_BANDS:
            axes.fill_between(time, lower, upper, step="post", color=colour, alpha=0.13, lw=0)
        lines += axes.step(time, steps[column], where="post", color=colour, linewidth=1.4)
    return lines


def group_legend(
    figure: Figure, lines: list[Line2D], curves: Mapping[str, SurvivalCurve], title: str
) -> None:
    """Name the groups' lines above the figure, if there are several, and make room for that."""
    if len(curves) == 1:
        return
    width, height = figure.get_size_inches()
    names = [wrapped(label, 2.6) for label in curves]
    n_columns = int(np.clip(width // (max(map(text_width, names)) + 0.65), 1, len(names)))
    title = wrapped(title, width - 0.5)
    figure.legend(lines, names, title=title, loc="outside upper center", ncols=n_columns)
    row_height = max(map(text_height, names)) + 0.05
    figure.set_figheight(height + text_height(title) + row_height * ceil(len(names) / n_columns))
