"""The report's figures have fixed margins: finding them would take longer than the drawing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survnets.report.style import GREY

_WIDTH, _LETTER, _LONGEST_LABEL = 7.6, 0.078, 26  # inches, inches, letters
_LEFT, _RIGHT, _BELOW, _ABOVE, _LEGEND_ROW = 0.72, 0.18, 0.55, 0.3, 0.22


def short(label: Any, most: int = _LONGEST_LABEL) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most - 9]}…{text[-8:]}"


def panels(
    count: int,
    height: float,
    *,
    across: int = 3,
    legend: Mapping[str, str | Mapping[str, Any]] | None = None,
    rows: Sequence[str] = (),
) -> tuple[Figure, list[Axes]]:
    """``count`` axes of that height in inches. ``legend`` gives each label a colour or line style.

    ``rows`` label the vertical positions 0, 1, ... from the top, which the axes then share.
    """
    legend, across = legend or {}, min(count, across)
    widths = [len(short(label)) * _LETTER + 0.5 for label in legend] or [1]
    n_keys = len(widths) if sum(widths) < _WIDTH else max(1, int(_WIDTH // max(widths)))
    down = -(-count // across)
    top = _LEGEND_ROW * -(-len(legend) // n_keys) + 0.05
    left = max(len(short(label)) for label in rows) * _LETTER + 0.3 if len(rows) else _LEFT
    gap = 0.35 if len(rows) else _LEFT
    width = (_WIDTH - left - _RIGHT - gap * (across - 1)) / across
    step = height + _ABOVE + _BELOW
    total = top + down * step
    figure, all_axes = Figure((_WIDTH, total)), []
    for position in range(count):
        row, column = divmod(position, across)
        x, y = left + column * (width + gap), (down - 1 - row) * step + _BELOW
        axes = figure.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
        for axis, length in ((axes.xaxis, width), (axes.yaxis, height * 1.2)):
            axis.set_major_locator(MaxNLocator(int(np.clip(length * 3, 5, 7)), steps=[1, 2, 5, 10]))
        axes.xaxis.set_label_coords(0.5, -0.28 / height)
        axes.yaxis.set_label_coords(-0.5 / width, 0.5)
        if len(rows):
            axes.set_yticks(*((range(len(rows)), map(short, rows)) if column == 0 else ([], [])))
            axes.set_ylim(len(rows) - 0.5, -0.5)
            axes.tick_params(axis="y", length=0, labelsize=9)
            axes.spines["left"].set_visible(False)
            for band in range(0, len(rows), 2):
                axes.axhspan(band - 0.5, band + 0.5, color="#f3f5f7", linewidth=0, zorder=0)
        all_axes.append(axes)
    if legend:
        styles = [{"color": own} if isinstance(own, str) else own for own in legend.values()]
        keys = [Line2D([], [], **{"linewidth": 2, **style}) for style in styles]
        texts = [short(label) for label in legend]
        spacing: Any = {"borderaxespad": 0.1, "columnspacing": 1.3, "handlelength": 1.6}
        figure.legend(keys, texts, loc="upper center", ncols=n_keys, **spacing)
    return figure, all_axes


def draw_intervals(
    axes: Axes, positions: Any, table: pd.DataFrame, colours: Any, size: float = 1
) -> None:
    """A dot and a line for each row of a table whose columns are value, lower end and upper end."""
    value, lower, upper = table.to_numpy(float).T
    axes.hlines(positions, lower, upper, colors=colours, linewidth=1.5 * size)
    axes.scatter(value, positions, s=20 * size**2, color=colours, zorder=3)


def mark_zero(axes: Axes, at: float = 0) -> None:
    axes.axvline(at, color=GREY, linewidth=0.8, zorder=1)


def in_percent(*all_axes: Any) -> None:
    for axis in all_axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
