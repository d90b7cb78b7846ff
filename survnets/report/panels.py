"""Figures of several panels, and what is drawn in many of them."""

from collections.abc import Sequence
from math import ceil, inf
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from survnets.report.panel_figure import Legend, PanelFigure
from survnets.report.style import GREY


def grid_shape(count: int) -> tuple[int, int]:
    """Choose the rows and columns for ``count`` panels: three abreast, but four as a square."""
    n_columns = 2 if count == 4 else min(count, 3)
    return ceil(count / n_columns), n_columns


def panel_grid(
    count: int, size: tuple[float, float], margin: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """Make an analysis's figure of ``count`` panels, which matplotlib lays out.

    ``size`` is a panel's width and height in inches, and ``margin`` what the figure adds to them.
    """
    n_rows, n_columns = grid_shape(count)
    figure = Figure((margin[0] + size[0] * n_columns, margin[1] + size[1] * n_rows))
    return figure, [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(count)]


def panels(
    count: int,
    height: float,
    *,
    across: int = 3,
    legend: Legend | None = None,
    rows: Sequence[str] = (),
    max_width: float = inf,
) -> tuple[Figure, list[Axes]]:
    """Make a figure for the report. The page wraps its labels, and stacks its panels on a phone.

    Args:
        count: The number of panels.
        height: Of each panel, in inches.
        across: The most panels abreast.
        legend: A colour, or the options of a line, for each label.
        rows: Labels for the vertical positions 0, 1, ... from the top, which the panels share.
        max_width: Of each panel, in inches. By default the panels fill the page.
    """
    figure = PanelFigure(count, height, across, legend or {}, rows, max_width)
    return figure, figure.axes


def draw_intervals(
    axes: Axes, positions: Any, table: pd.DataFrame, colours: Any, size: float = 1
) -> None:
    """Draw a dot and a line for each row of a table of value, lower end and upper end."""
    value, lower, upper = table.to_numpy(float).T
    axes.hlines(positions, lower, upper, colors=colours, linewidth=1.5 * size)
    axes.scatter(value, positions, s=20 * size**2, color=colours, zorder=3)


def draw_zero_line(axes: Axes) -> None:
    """Draw a vertical line at 0, behind the data."""
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)


def in_percent(axis: Axis) -> None:
    """Label an axis of shares as percentages."""
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
