"""Figures of tumour doubling times."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from survnets.curves import Curves
from survnets.report.style import COLOURS
from survnets.report.wrapping import wrapped
from survnets.stats.growth import GROWTHS, VOLUMES


def assumptions_figure(times: pd.DataFrame, unit: str, title: str = "") -> Figure:
    """Draw a box of the finite ``times`` of each volume and growth. Whiskers span 5% to 95%."""
    figure = Figure((6.4, 4.4))
    axes, boxes = figure.subplots(), {}
    for (volume, growth), column in times.items():
        if len(grown := column[np.isfinite(column)]):
            offset = list(GROWTHS).index(growth)
            row, colour = 4 * list(VOLUMES).index(volume) + offset, COLOURS[offset]
            low, first, median, third, high = np.percentile(grown, [5, 25, 50, 75, 95])
            axes.plot([low, high], [row, row], color=colour, linewidth=1)
            boxes[growth] = axes.barh(row, third - first, 0.7, first, color=colour, zorder=2)[0]
            axes.plot([median] * 2, [row - 0.35, row + 0.35], color="black", linewidth=1.3)
    counts = [
        f"{volume.replace('_', ' ')}\n{np.isfinite(column).sum()} of {column.count()} grew"
        for volume, column in times.xs("exponential", axis=1, level="growth").items()
    ]
    axes.set_yticks(4 * np.arange(len(VOLUMES)) + 1, counts)
    axes.use_sticky_edges = False
    axes.set(ylim=(4 * len(VOLUMES) - 1, -1), title=wrapped(title, 4.5, 10))
    axes.set_xlabel(f"Doubling time ({unit}): median, quartiles, 5% and 95%")
    _log_time([axes], 1000)
    figure.legend(boxes.values(), list(boxes), title="Growth", loc="outside upper center", ncols=3)
    return figure


def best_fits_figure(
    times: pd.DataFrame,
    best: Mapping[tuple[str, str], tuple[str, Curves]],
    unit: str,
    title: str = "",
) -> Figure:
    """Draw the distribution of each column of ``times``, under its ``best`` family's curve."""
    figure = Figure((7.6, 7.8))
    grid = figure.subplots(len(VOLUMES), len(GROWTHS), sharex=True, sharey=True)
    for axes, ((volume, growth), column) in zip(grid.flat, times.items(), strict=True):
        name = "too few to rank"
        if (volume, growth) in best:
            (name, curves), grown = best[volume, growth], column[np.isfinite(column)]
            span = np.geomspace(grown.min(), grown.max(), 200)
            axes.ecdf(grown, color="#444444", linewidth=1)
            axes.plot(span, 1 - curves.survival(span)[0], color=COLOURS[1], linewidth=1.4)
        axes.set_title(f"{volume}, {growth}:\n{name}".replace("_", " "), fontsize=9)
    _log_time(list(grid.flat), 60)
    grid[0, 0].set_ylim(0, 1.03)
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    figure.supxlabel(f"Doubling time ({unit})")
    figure.supylabel("Share of the tumours that grew")
    return figure


def _log_time(sharing: list[Axes], dense_span: float) -> None:
    """A logarithmic axis, unless the times span too little for its ticks.

    Up to the ratio ``dense_span`` between its ends, it has three ticks a decade.
    """
    axes, limits = sharing[0], [panel.dataLim for panel in sharing]
    low, high = min(box.x0 for box in limits), max(box.x1 for box in limits)
    if high > 15 * low > 0:
        axes.set_xscale("log")
        if high < dense_span * low:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
