"""Figures of single patients: what their risk is made of, and what if they were otherwise."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from survnets.data.derived import LANDMARK
from survnets.data.inputs import Input
from survnets.io.columns import label_of
from survnets.report.panels import in_percent
from survnets.report.style import COLOURS, GREY
from survnets.report.tables import axis_label, moment, time_text
from survnets.study.contributions import AVERAGE, OTHERS
from survnets.study.scenarios import ANY_CAUSE, CAVEAT, Scenarios

MOST_PANELS = 6

_MOST_BARS, _LINE_LENGTH = 10, 32
_LOWERS, _RAISES = COLOURS[:2]
_LINES = ("-", "--", ":", "-.")


def contributions_figure(
    table: pd.DataFrame, X: pd.DataFrame, titles: Sequence[str], unit: str | None
) -> Figure:
    """Draw the steps from the average risk to each of the first patients' own, at the last time.

    Args:
        table: As from ``explain``, whose ``row`` counts those of ``X``.
        X: The patients' features.
        titles: What to call each patient.
        unit: That of the times.
    """
    time = table["time"].max()
    table = table[table["time"] == time]
    n_causes = table["cause"].nunique() if "cause" in table else 1
    table = table[table["row"] <= max(MOST_PANELS // n_causes, 1)]
    panels = table.groupby(["row", "cause"] if "cause" in table else ["row"], sort=False)
    steps = {
        key: _steps(part.set_index("feature")["contribution"], X.iloc[key[0] - 1])
        for key, part in panels
    }
    n_lines = max(_n_lines(label) for step in steps.values() for label in step.index)
    height = 0.9 + (0.11 + 0.14 * n_lines) * (1 + max(map(len, steps.values())))
    figure, all_axes = _grid(len(steps), n_causes, height)
    span = f"within {time_text(time, unit)}" if LANDMARK in X else f"by {moment(time, unit)}"
    for axes, ((row, *cause), step) in zip(all_axes, steps.items(), strict=True):
        _draw_steps(axes, step)
        axes.set_title(_title(titles[row - 1], *cause))
        axes.set_xlabel(f"Risk {span}")
    figure.supxlabel("Steps are in percentage points. They explain the model, not the disease.")
    return figure


def what_if_figure(
    scenarios: Scenarios, table: pd.DataFrame, titles: Sequence[str], unit: str | None
) -> Figure:
    """Draw the first patients' risk over time in each scenario, and the differences at the end.

    Args:
        scenarios, table: The curves, and their ``summary``.
        titles: What to call each patient.
        unit: That of the times.
    """
    causes = {name: cause for name, cause in scenarios.causes.items() if name != ANY_CAUSE}
    rows = range(min(len(titles), max(MOST_PANELS // len(causes), 1)))
    end = table["time"].max()
    times, at_end = np.linspace(0, end, 400), table[table["time"] == end]
    names = {row: [_scenario(cells.iloc[row]) for cells in scenarios.cells] for row in rows}
    n_lines = max(sum(_n_lines(name) + 1 for name in names[row]) for row in rows)
    figure, all_axes = _grid(len(rows) * len(causes), len(causes), 3 + 0.17 * n_lines)
    below_axis = ScaledTranslation(0, -0.4, figure.dpi_scale_trans)
    panels = [(row, name) for row in rows for name in causes]
    for axes, (row, name) in zip(all_axes, panels, strict=True):
        results = at_end[at_end["row"] == row + 1]
        results = results if name is None else results[results["cause"] == name]
        for index, (_, result) in enumerate(results.iterrows()):
            risk = 1 - scenarios.curves[index][row].of_cause(causes[name]).survival(times)[0]
            label = f"{names[row][index]}\n{_describe_result(result, index == 0, unit)}"
            line = _LINES[index // len(COLOURS) % len(_LINES)]
            axes.plot(times, risk, line, label=label)
        axes.set(title=_title(titles[row], name), xlim=(0, end or None), ylim=(0, None))
        axes.set(xlabel=axis_label("Time", unit), ylabel="Risk")
        in_percent(axes.yaxis)
        axes.legend(
            title=f"By {moment(end, unit)}",
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(0, 0),
            bbox_transform=axes.transAxes + below_axis,
        )
    figure.supxlabel(fill(CAVEAT, 80))
    return figure


def _grid(count: int, n_causes: int, height: float) -> tuple[Figure, list[Axes]]:
    """A patient's causes lie side by side."""
    across = min(count, 3 if n_causes % 3 == 0 else 2)
    down = ceil(count / across)
    figure = Figure((5.6 * across, height * down + 0.6))
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def _title(patient: str, cause: Any = None) -> str:
    return fill(patient if cause is None else f"{patient}: cause {cause}", _LINE_LENGTH + 10)


def _steps(contributions: pd.Series, cells: pd.Series) -> pd.Series:
    """The average, the largest contributions and the sum of the rest, by their labels."""
    named = contributions.drop([AVERAGE, OTHERS], errors="ignore")
    named = named.sort_values(key=np.abs, ascending=False, kind="stable")
    rest = contributions.drop([AVERAGE, *named.index[:_MOST_BARS]])
    steps = [("Average risk", contributions[AVERAGE])]
    for name, contribution in named.head(_MOST_BARS).items():
        label = _with_value(name, cells[name]) if name in cells else name
        steps.append((fill(label, _LINE_LENGTH), contribution))
    if len(rest):
        steps.append(("All other columns", rest.sum()))
    return pd.Series([step for _, step in steps], [label for label, _ in steps])


def _with_value(column: str, cell: Any) -> str:
    if isinstance(cell, Input):
        return column
    if column == LANDMARK:  # the panel's title gives its value
        return "time of the prediction"
    if pd.isna(cell):
        return f"{column} (empty)"
    value = f"{cell:.5g}" if isinstance(cell, float) and cell % 1 else label_of(cell)
    return f"{column} = {value}"


def _draw_steps(axes: Axes, steps: pd.Series) -> None:
    ends, last = steps.cumsum().to_numpy(), len(steps)
    moves, places = steps.to_numpy()[1:], np.arange(1, last)
    colours = [_RAISES if move > 0 else _LOWERS for move in moves]
    axes.barh(places, moves, 0.62, left=ends[:-1], color=colours)
    axes.vlines(ends, np.arange(last), np.arange(last) + 1, GREY, linewidth=0.7, zorder=0)
    axes.scatter(ends[[0, -1]], [0, last], color="black", s=22, zorder=3)
    texts = [f"{ends[0]:.1%}", *(_signed(100 * move, ".1f") for move in moves), f"{ends[-1]:.1%}"]
    rights = [ends[0], *np.maximum(ends[:-1], ends[1:]), ends[-1]]
    for place, (text, right) in enumerate(zip(texts, rights, strict=True)):
        axes.annotate(text, (right, place), (5, 0), textcoords="offset points", va="center")
    span = max(np.ptp(ends), 0.02)
    axes.set(xlim=(ends.min() - 0.06 * span, ends.max() + 0.2 * span), ylim=(last + 0.6, -0.6))
    axes.set_yticks(range(last + 1), [*steps.index, "This patient's risk"])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    in_percent(axes.xaxis)


def _n_lines(text: str) -> int:
    return text.count("\n") + 1


def _scenario(cells: pd.Series) -> str:
    return fill(", ".join(_with_value(column, cell) for column, cell in cells.items()), 52)


def _describe_result(result: pd.Series, is_first: bool, unit: str | None) -> str:
    risk, mean = f"{result['risk']:.1%}", f"{result['rmst']:.4g}" + (f" {unit}" if unit else "")
    if not is_first:
        risk += f" ({_signed(100 * result['risk_difference'], '.1f')})"
        mean += f" ({_signed(result['rmst_difference'], '.3g')})"
    return f"risk {risk}, restricted mean {mean}"


def _signed(number: float, form: str) -> str:
    return f"{number:+z{form}}".replace("-", "\N{MINUS SIGN}")
