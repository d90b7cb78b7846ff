"""Cumulative incidence curves."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from survnets.report.style import COLOURS, styled
from survnets.report.survival_figures import draw_steps, group_legend, risk_table, span, time_axis
from survnets.stats.incidence_curve import CumulativeIncidence

_COLUMNS = ("incidence", "lower", "upper")


def cause_title(cause: str) -> str:
    return f"Cause {cause}" if cause.isdigit() else cause


@styled()
def incidence_figure(
    curves: Mapping[str, CumulativeIncidence],
    time_label: str,
    legend_title: str,
    remarks: Mapping[str, str],
) -> Figure:
    """A panel for each cause, on its own scale, with the groups' curves and numbers at risk."""
    event_free = {label: curve.event_free for label, curve in curves.items()}
    tables = [curve.table(span(curve.event_free)) for curve in curves.values()]
    causes = next(iter(curves.values())).causes
    n_columns = 2 if len(causes) == 4 else min(len(causes), 3)
    n_rows, table_height = -(-len(causes) // n_columns), 0.2 * len(curves) + 0.05
    width = 0.4 + 4.2 * n_columns + 0.05 * min(max(map(len, curves)), 22) * n_columns
    figure = Figure((width, n_rows * (3.6 + table_height) + 0.4 + 0.15 * (len(curves) // 4)))
    grid = figure.add_gridspec(2 * n_rows, n_columns, height_ratios=[2.7, table_height] * n_rows)
    for position, cause in enumerate(causes):
        row, column = divmod(position, n_columns)
        axes, table = (figure.add_subplot(grid[2 * row + part, column]) for part in (0, 1))
        time_axis(axes, event_free, time_label, most_ticks=6)
        steps = [own[own["cause"] == cause] for own in tables]
        lines = [
            draw_steps(axes, own, _COLUMNS, colour, len(curves))
            for own, colour in zip(steps, cycle(COLOURS))
        ]
        top = np.minimum(axes.dataLim.ymax * 1.05, 1.03) or 1
        axes.set(ylabel="Cumulative incidence", ylim=(0, top))
        axes.set_title(fill(cause_title(cause), 26), loc="left", fontweight="bold")
        axes.set_title(remarks.get(cause, ""), loc="right", fontsize=9)
        risk_table(table, axes, event_free)
    group_legend(figure, lines, event_free, legend_title)
    return figure
