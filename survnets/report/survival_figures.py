"""Kaplan-Meier and Nelson-Aalen curves."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survnets.outcome import Floats, entries
from survnets.report.style import COLOURS, styled
from survnets.stats.survival_curve import SurvivalCurve

_MOST_BANDS, _MOST_MARKS = 4, 400


def round_times(last: float, most: int = 7, first: float = 0.0) -> Floats:
    """Evenly spaced round numbers from about ``first`` up to ``last``."""
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(first, last))
    return ticks[(ticks >= 0) & (ticks <= last)].round(12)


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


@styled()
def survival_figure(
    curves: Mapping[str, SurvivalCurve], time_label: str, legend_title: str = "", remark: str = ""
) -> Figure:
    """Curves with bands and censoring marks, above a table of the numbers at risk."""
    table_height = 0.2 * len(curves) + 0.05
    figure = Figure((6.4, 4.1 + table_height + 0.15 * (len(curves) // 4)))
    axes, table = figure.subplots(2, height_ratios=[3.1, table_height])
    ticks = time_axis(axes, curves, time_label)
    lines, columns = [], ("survival", "lower", "upper")
    for curve, colour in zip(curves.values(), cycle(COLOURS)):
        lines.append(draw_steps(axes, curve.table(span(curve)), columns, colour, len(curves)))
        censored = curve.y["time"][~curve.y["event"]]
        # Marks that would cover each other are drawn once.
        places = np.round(_MOST_MARKS * censored / (curve.last_time or 1))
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


def risk_table(table: Axes, axes: Axes, curves: Mapping[str, SurvivalCurve]) -> None:
    """Each group's number at risk, under the ticks of ``axes``."""
    ticks = axes.get_xticks()
    for row, (curve, colour) in enumerate(zip(curves.values(), cycle(COLOURS))):
        for time, count in zip(ticks, curve.at_risk(ticks), strict=True):
            table.text(time, row, str(count), ha="center", va="center_baseline", color=colour)
    table.set(xlim=axes.get_xlim(), ylim=(len(curves) - 0.5, -0.5), xticks=[], frame_on=False)
    table.set_yticks(range(len(curves)), [_short(label) for label in curves])
    table.tick_params(length=0, pad=16)
    table.set_title("Number at risk", loc="left", fontsize=9, pad=3)


@styled()
def hazard_figure(
    curves: Mapping[str, SurvivalCurve], time_label: str, legend_title: str = ""
) -> Figure:
    figure = Figure((6.4, 3.9))
    axes, columns = figure.subplots(), ("cumulative_hazard", "hazard_lower", "hazard_upper")
    time_axis(axes, curves, time_label)
    lines = [
        draw_steps(axes, curve.table(span(curve)), columns, colour, len(curves))
        for curve, colour in zip(curves.values(), cycle(COLOURS))
    ]
    highest = max(curve.cumulative_hazard(curve.last_time)[0] for curve in curves.values())
    axes.set(ylabel="Cumulative hazard (Nelson-Aalen)", ylim=(0, 1.4 * highest or 1))
    group_legend(figure, lines, curves, legend_title)
    return figure


def time_axis(
    axes: Axes, curves: Mapping[str, SurvivalCurve], label: str, most_ticks: int = 8
) -> Floats:
    last = max(curve.last_time for curve in curves.values()) or 1.0
    ticks = round_times(last, most_ticks, min(_start(curve) for curve in curves.values()))
    margin = 0.02 * (last - ticks[0])
    axes.set(xlabel=label, xticks=ticks, xlim=(ticks[0] - margin, last + margin))
    return ticks


def _start(curve: SurvivalCurve) -> float:
    return max(float(entries(curve.y).min()), 0.0)


def span(curve: SurvivalCurve) -> Floats:
    """The event times, between the start and the end of follow-up."""
    return np.concatenate([[_start(curve)], curve.times, [curve.last_time]])


def draw_steps(
    axes: Axes, steps: pd.DataFrame, columns: tuple[str, str, str], colour: str, n_curves: int
) -> Line2D:
    """``columns`` name the value and its limits, which are drawn only among few curves."""
    value, lower, upper = (steps[name] for name in columns)
    if n_curves <= _MOST_BANDS:
        axes.fill_between(steps["time"], lower, upper, step="post", color=colour, alpha=0.13, lw=0)
    return axes.step(steps["time"], value, where="post", color=colour, linewidth=1.4)[0]


def group_legend(
    figure: Figure, lines: list[Line2D], curves: Mapping[str, SurvivalCurve], title: str
) -> None:
    if len(curves) > 1:
        names = [fill(label, 44) for label in curves]
        n_columns = min(len(names), max(1, 84 // (min(max(map(len, curves)), 44) + 8)))
        figure.legend(lines, names, title=title, loc="outside upper center", ncols=n_columns)


def _short(label: str) -> str:
    return label if len(label) <= 22 else f"{label[:21]}…"
