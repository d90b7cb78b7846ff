"""Figures of several panels, and what is drawn in many of them."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survnets.report.style import GREY
from survnets.report.wrapping import wrapped

# In inches.
_WIDTH, _LETTER = 7.6, 0.078
_LEFT, _RIGHT, _BELOW, _ABOVE, _LEGEND_ROW = 0.72, 0.18, 0.55, 0.3, 0.22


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
    legend: Mapping[str, str | Mapping[str, Any]] | None = None,
    rows: Sequence[str] = (),
) -> tuple[Figure, list[Axes]]:
    """Make a figure for the report. Its margins are fixed: finding them is slower than drawing.

    Args:
        count: The number of panels.
        height: Of each panel, in inches.
        across: The most panels abreast.
        legend: A colour, or the options of a line, for each label.
        rows: Labels for the vertical positions 0, 1, ... from the top, which the panels share.
    """
    legend, across = legend or {}, min(count, across)
    key_widths = [len(wrapped(label)) * _LETTER + 0.5 for label in legend] or [1]
    keys_across = len(key_widths) if sum(key_widths) < _WIDTH else int(_WIDTH // max(key_widths))
    down, step = ceil(count / across), height + _ABOVE + _BELOW
    total = _LEGEND_ROW * ceil(len(legend) / keys_across) + 0.05 + down * step
    left = max(len(wrapped(label)) for label in rows) * _LETTER + 0.3 if rows else _LEFT
    gap = 0.35 if rows else _LEFT
    width = (_WIDTH - left - _RIGHT - gap * (across - 1)) / across
    figure = Figure((_WIDTH, total))
    for position in range(count):
        row, column = divmod(position, across)
        x, y = left + column * (width + gap), (down - 1 - row) * step + _BELOW
        axes = figure.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
        for axis, length in ((axes.xaxis, width), (axes.yaxis, height * 1.2)):
            axis.set_major_locator(MaxNLocator(int(np.clip(length * 3, 5, 7)), steps=[1, 2, 5, 10]))
        axes.xaxis.set_label_coords(0.5, -0.28 / height)
        axes.yaxis.set_label_coords(-0.5 / width, 0.5)
        if rows:
            labels = [wrapped(label) for label in rows] if column == 0 else []
            axes.set_yticks(range(len(labels)), labels)
            axes.set_ylim(len(rows) - 0.5, -0.5)
            axes.tick_params(axis="y", length=0, labelsize=9)
            axes.spines["left"].set_visible(False)
            for band in range(0, len(rows), 2):
                axes.axhspan(band - 0.5, band + 0.5, color="#f3f5f7", linewidth=0, zorder=0)
    if legend:
        styles = [{"color": key} if isinstance(key, str) else key for key in legend.values()]
        keys = [Line2D([], [], **{"linewidth": 2, **style}) for style in styles]
        figure.legend(keys, map(wrapped, legend), loc="upper center", ncols=keys_across)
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
