"""A figure of the report, which lays itself out for a desktop or for a phone."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survnets.report.wrapping import text_height, text_width, wrapped

# In inches, as are all lengths here.
DESKTOP_WIDTH, PHONE_WIDTH = 7.6, 3.7
_LEFT, _RIGHT, _BETWEEN_ROWS_PANELS = 0.72, 0.22, 0.45
_LINE, _KEY_WIDTH, _KEY_GAP = 0.16, 0.5, 0.06
_TITLE_SIZE, _TICK_SIZE = 10, 8  # in points

Legend = Mapping[str, str | Mapping[str, Any]]


class PanelFigure(Figure):
    """Panels of one size, whose margins follow from their labels. ``panels`` makes one.

    matplotlib's own layout takes longer than the drawing, and neither wraps a label nor makes the
    figure taller for it.
    """

    def __init__(
        self,
        count: int,
        height: float,
        across: int,
        legend: Legend,
        rows: Sequence[str],
        max_width: float,
    ) -> None:
        super().__init__()
        self.set_layout_engine("none")
        self._height, self._across, self._legend, self._rows = height, across, legend, rows
        self._max_width, self._locators = max_width, []
        for _ in range(count):
            axes = self.add_axes((0, 0, 1, 1))
            self._locators.append(_round_ticks(5))
            axes.xaxis.set_major_locator(self._locators[-1])
            axes.yaxis.set_major_locator(_round_ticks(int(np.clip(height * 3.6, 5, 7))))
            if rows:
                _stripe(axes, len(rows))
        self._lay_out(DESKTOP_WIDTH, [("", "", "")] * count)

    def arrange(self, width: float) -> None:
        """Fit the finished figure to a width: a phone's has the panels one below the other."""
        self._lay_out(width, self._labels)

    @cached_property
    def _labels(self) -> list[tuple[str, str, str]]:
        """Each panel's title, x label and y label, as they were before any wrapping."""
        return [
            (axes.get_title("left"), axes.get_xlabel(), axes.get_ylabel()) for axes in self.axes
        ]

    def _lay_out(self, width: float, labels: Sequence[tuple[str, str, str]]) -> None:
        across = 1 if width <= PHONE_WIDTH else min(self._across, len(self.axes))
        rows = [wrapped(label, min(0.42 * width, 2.6)) for label in self._rows]
        height = max([self._height, *(len(rows) * (text_height(row) + 0.08) for row in rows)])

        # The first panel's y label stands for those that follow, so each line of panels repeats it.
        y_labels = [
            wrapped(label or (labels[0][2] if position % across == 0 else ""), height + 0.3)
            for position, (_, _, label) in enumerate(labels)
        ]
        left = gap = _LEFT + max(0, max(map(text_height, y_labels)) - _LINE)
        if rows:
            left, gap = max(0.3, max(map(text_width, rows)) + 0.12), _BETWEEN_ROWS_PANELS
        panel_width = (width - left - _RIGHT - gap * (across - 1)) / across
        if panel_width > self._max_width:
            left += across * (panel_width - self._max_width) / 2
            panel_width = self._max_width

        for position, (axes, (title, x_label, _)) in enumerate(zip(self.axes, labels, strict=True)):
            axes.set_title(wrapped(title, panel_width + 0.15, _TITLE_SIZE), loc="left")
            axes.set(xlabel=wrapped(x_label, panel_width + 0.3), ylabel=y_labels[position])
            # Beside rows stand differences, whose numbers are long.
            n_bins = np.clip(panel_width * 1.9, 2, 7) if rows else np.clip(panel_width * 3, 5, 7)
            self._locators[position].set_params(nbins=int(n_bins))
            if rows:
                shown = rows if position % across == 0 else []
                axes.set_yticks(range(len(shown)), shown)

        ticks = [0.15 + _tick_height(axes) for axes in self.axes]
        below = max(ticks) + 0.1 + max(text_height(axes.get_xlabel()) for axes in self.axes)
        titles = [text_height(axes.get_title("left"), _TITLE_SIZE) for axes in self.axes]
        step, down = 0.15 + max(titles) + height + below, ceil(len(self.axes) / across)
        total = self._add_legend(width) + down * step
        self.set_size_inches(width, total)
        for position, axes in enumerate(self.axes):
            row, column = divmod(position, across)
            x, y = left + column * (panel_width + gap), (down - 1 - row) * step + below
            axes.set_position((x / width, y / total, panel_width / width, height / total))
            axes.xaxis.set_label_coords(0.5, -ticks[position] / height)
            axes.yaxis.set_label_coords(-0.5 / panel_width, 0.5)

    def _add_legend(self, width: float) -> float:
        """Put the legend at the top, in place of an earlier one, and return its height."""
        self.legends.clear()
        if not self._legend:
            return 0.05
        labels = [wrapped(label, width - _KEY_WIDTH - 0.1) for label in self._legend]
        widths = [text_width(label) + _KEY_WIDTH for label in labels]
        n_columns = len(labels) if sum(widths) < width else max(1, int(width // max(widths)))
        styles = [{"color": key} if isinstance(key, str) else key for key in self._legend.values()]
        keys = [Line2D([], [], **{"linewidth": 2, **style}) for style in styles]
        self.legend(keys, labels, loc="upper center", ncols=n_columns)
        heights = [text_height(label) + _KEY_GAP for label in labels]
        return 0.05 + max(column.sum() for column in np.array_split(heights, n_columns))


def _round_ticks(n_bins: int) -> MaxNLocator:
    return MaxNLocator(n_bins, steps=[1, 2, 5, 10])


def _stripe(axes: Axes, n_rows: int) -> None:
    """Make the vertical axis a list of rows, of which every other one is shaded."""
    axes.set_ylim(n_rows - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines["left"].set_visible(False)
    for band in range(0, n_rows, 2):
        axes.axhspan(band - 0.5, band + 0.5, color="#f3f5f7", linewidth=0, zorder=0)


def _tick_height(axes: Axes) -> float:
    """The room that the labels of the horizontal ticks take, which may be turned upright."""
    heights = [
        (text_width if label.get_rotation() else text_height)(label.get_text(), _TICK_SIZE)
        for label in axes.get_xticklabels()
    ]
    return max(heights, default=0.0)
