"""Figures of a Cox regression."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.polynomial.legendre import legvander

from survnets.normal import normal_quantile
from survnets.outcome import Floats
from survnets.report.panels import panel_grid
from survnets.report.style import COLOURS, GREY
from survnets.report.survival_figures import p_text
from survnets.report.wrapping import text_height, text_width, wrapped
from survnets.stats.proportional_hazards import ProportionalHazards

_WIDEST_RATIO = 100
_MOST_PANELS, _MOST_POINTS = 24, 2000


def forest_figure(
    summary: pd.DataFrame, column: str, confidence: float, title: str = "", label: str = ""
) -> Figure:
    """Draw ratios with their intervals on a log axis. An arrow ends an interval that runs off it.

    Args:
        summary: A row for each term, with ``lower``, ``upper``, ``p_value`` and ``note``.
        column: The column of the ratios, such as ``hazard_ratio``.
        confidence: The level of the intervals.
        title: Above the figure.
        label: Of the axis; by default the kind of ratio.
    """
    kind = " ".join(column.split("_")[-2:]).capitalize()
    summary = summary.rename(columns={column: "ratio"})
    names = [wrapped(name, 2.8) for name in summary.index]
    row_height = max(map(text_height, names)) + 0.11
    title = wrapped(title, 3.2, 10)
    height = 1 + text_height(title, 10) + row_height * len(names)
    figure = Figure((6 + max(map(text_width, names)), height))
    axes, words = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2.6])
    ends = summary[["lower", "upper"]].clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
    low, high = np.nanmin([*ends["lower"], 1]), np.nanmax([*ends["upper"], 1])
    margin = max(high / low, 1.001) ** 0.05
    axes.set(xscale="log", xlim=(low / margin, high * margin), ylim=(len(names) - 0.4, -0.6))
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle="--")
    for row, term in enumerate(summary.itertuples()):
        if term.note:
            words.text(0, row, term.note, va="center", color=GREY)
            continue
        axes.plot(
            np.clip([term.lower, term.upper], low, high), [row, row], color=COLOURS[0], lw=1.2
        )
        for x, marker, is_drawn in (
            (term.ratio, "s", low <= term.ratio <= high),
            (low, "<", term.lower < low),
            (high, ">", term.upper > high),
        ):
            if is_drawn:
                axes.plot(x, row, marker, color=COLOURS[0], markersize=4.5)
        words.text(0, row, _interval_text(term.ratio, term.lower, term.upper), va="center")
        p_value = p_text(term.p_value).removeprefix("p = ").removeprefix("p ")
        words.text(1, row, p_value, va="center", ha="right")

    steps = (1,) if high / low > 300 else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=steps) if high / low > 6 else MaxNLocator(5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(xlabel=wrapped(label or kind, 3.2), title=title)
    words.axis("off")
    words.set_title(f"{kind} ({100 * confidence:g}% CI)", loc="left", fontsize=9)
    words.set_title("p", loc="right", fontsize=9)
    return figure


def _interval_text(*values: float) -> str:
    """With enough decimals to tell the limits apart."""
    width = values[2] - values[1]
    decimals = int(np.clip(1 - np.floor(np.log10(width)), 2, 5)) if 0 < width < np.inf else 2
    ratio, lower, upper = (f"{v:.{decimals}f}" if 0.01 < v < 1e3 else f"{v:.2g}" for v in values)
    return f"{ratio} ({lower} to {upper})"


def residual_figure(
    test: ProportionalHazards,
    captions: Mapping[str, str],
    time_label: str,
    confidence: float,
    title: str = "",
) -> Figure:
    """Draw each coefficient over time. A level trend means proportional hazards.

    Args:
        test: The test of each coefficient, not of each term.
        captions: The words for each coefficient's name.
        time_label: Of the horizontal axis.
        confidence: The level of the trends' bands.
        title: Above the figure.
    """
    p_values = test.summary()["p_value"][:-1]
    shown = p_values.fillna(1).nsmallest(_MOST_PANELS).index
    names = [name for name in p_values.index if name in shown]
    headings = {name: wrapped(captions[name], 2.1) for name in names}
    height = 2 + max(map(text_height, headings.values()))
    figure, all_axes = panel_grid(len(names), size=(2.4, height), margin=(1.2, 0.7))
    ticks = np.interp(np.linspace(0.1, 0.9, 4), (0, 1), test.scaled_times[[0, -1]])
    tick_times = [float(f"{t:.2g}") for t in np.interp(ticks, test.scaled_times, test.times)]
    thinned = slice(None, None, ceil(len(test.times) / _MOST_POINTS))
    for axes, name in zip(all_axes, names, strict=True):
        effects = test.effects[name]
        axes.plot(test.scaled_times[thinned], effects[thinned], ".", color=GREY, ms=3, alpha=0.6)
        axes.axhline(test.coef[name], color=COLOURS[1], linewidth=1, linestyle="--")
        _trend(axes, test.scaled_times, effects.to_numpy(), confidence)
        remark = "" if np.isnan(p_values[name]) else f"\n{p_text(p_values[name])}"
        axes.set_title(headings[name] + remark, fontsize=9)
        places = np.interp(tick_times, test.times, test.scaled_times)
        axes.set_xticks(places, [f"{time:g}" for time in tick_times])
    if len(names) < len(p_values):
        title = f"{title} (the {len(names)} smallest p-values)".strip()
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    figure.supxlabel(time_label)
    figure.supylabel("Log hazard ratio")
    return figure


def _trend(axes: Axes, x: Floats, values: Floats, confidence: float) -> None:
    """A least-squares cubic, or a line through few times, with its pointwise band."""
    if (n_distinct := len(np.unique(x))) < 3:
        return
    degree, grid = 3 if n_distinct > 15 else 1, np.linspace(x[0], x[-1], 80)
    basis = legvander(np.interp(x, x[[0, -1]], (-1, 1)), degree)
    on_grid = legvander(np.linspace(-1, 1, len(grid)), degree)
    inverse = np.linalg.pinv(basis.T @ basis)
    coef = inverse @ basis.T @ values
    variance = np.sum((values - basis @ coef) ** 2) / (len(x) - len(coef))
    margin = normal_quantile(confidence) * np.sqrt(variance * (on_grid @ inverse * on_grid).sum(1))
    trend = on_grid @ coef
    axes.fill_between(grid, trend - margin, trend + margin, color=COLOURS[0], alpha=0.2, lw=0)
    axes.plot(grid, trend, color=COLOURS[0], linewidth=1.4)
