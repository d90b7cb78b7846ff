"""The figure of a Cox regression's splines."""

from itertools import cycle
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from survnets.report.panels import panel_grid
from survnets.report.style import COLOURS, GREY

_WIDEST_RATIO = 100


def spline_figure(ratios: pd.DataFrame, confidence: float, title: str = "") -> Figure:
    """Draw each spline's hazard ratio against its column, with a pointwise band.

    Args:
        ratios: What ``CoxRegression.spline_ratios`` gives.
        confidence: The level of the bands.
        title: Above the figure.
    """
    splines = ratios.groupby("term", sort=False)
    figure, all_axes = panel_grid(len(splines), size=(3.2, 2.6), margin=(1.2, 0.5))
    for axes, (_, spline) in zip(all_axes, splines, strict=True):
        for (level, curve), colour in zip(spline.groupby("at", sort=False), cycle(COLOURS)):
            band = curve[["lower", "upper"]].clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
            axes.fill_between(curve["value"], *band.to_numpy().T, color=colour, alpha=0.2, lw=0)
            axes.plot(curve["value"], curve["hazard_ratio"], color=colour, label=fill(level, 30))
        axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlabel=fill(spline["column"].iloc[0], 36), yscale="log")
        low, high = axes.get_ylim()
        ticks = LogLocator(subs=(1, 2, 5)) if high / low > 6 else MaxNLocator(5)
        axes.yaxis.set(major_locator=ticks, major_formatter="{x:g}", minor_locator=NullLocator())
        if spline["at"].nunique() > 1:
            axes.legend()
    figure.suptitle(title)
    figure.supylabel(f"Hazard ratio against the\nmedian ({100 * confidence:g}% CI)")
    return figure
