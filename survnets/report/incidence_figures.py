"""Cumulative incidence curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from survnets.report.panels import grid_shape
from survnets.report.survival_figures import (
    draw_steps,
    group_legend,
    risk_table,
    risk_table_size,
    span,
    time_axis,
)
from survnets.report.wrapping import wrapped
from survnets.stats.incidence_curve import CumulativeIncidence


def cause_title(cause: str) -> str:
    """Name a cause in a title or a note. A bare number would not read as one."""
    return f"Cause {cause}" if cause.isdigit() else cause


def incidence_figure(
    curves: Mapping[str, CumulativeIncidence],
    time_label: str,
    legend_title: str,
    remarks: Mapping[str, str],
) -> Figure:
    """Draw a panel for each cause, on its own scale, with the groups' curves and numbers at risk.

    Args:
        curves: By the label of each group.
        time_label: Of the horizontal axes.
        legend_title: What the groups are of.
        remarks: A few words above a cause's panel, such as a p-value.
    """
    event_free = {label: curve.event_free for label, curve in curves.items()}
    tables = [curve.table(span(curve.event_free)) for curve in curves.values()]
    causes = next(iter(curves.values())).causes
    n_rows, n_columns = grid_shape(len(causes))
    table_width, table_height = risk_table_size(curves)
    figure = Figure((0.4 + (3.9 + table_width) * n_columns, n_rows * (3.6 + table_height) + 0.1))
    grid = figure.add_gridspec(2 * n_rows, n_columns, height_ratios=[2.7, table_height] * n_rows)
    for position, cause in enumerate(causes):
        row, column = divmod(position, n_columns)
        axes, table = (figure.add_subplot(grid[2 * row + part, column]) for part in (0, 1))
        time_axis(axes, event_free, time_label, most_ticks=6)
        lines = draw_steps(axes, [steps[steps["cause"] == cause] for steps in tables], "incidence")
        top = np.minimum(axes.dataLim.ymax * 1.05, 1.03) or 1
        axes.set(ylabel="Cumulative incidence", ylim=(0, top))
        axes.set_title(wrapped(cause_title(cause), 1.9, 10), loc="left", fontweight="bold")
        axes.set_title(remarks.get(cause, ""), loc="right", fontsize=9)
        risk_table(table, axes, event_free)
    group_legend(figure, lines, event_free, legend_title)
    return figure
