"""Whether the predicted probabilities come true."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survnets.errors import listing
from survnets.metrics import Calibration
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import in_percent, panels
from survnets.report.style import GREY
from survnets.report.tables import interval_column, moment, number, p_value
from survnets.study.subgroups import FEWEST_SHOWN

_SLOPE = ["slope", "slope_lower", "slope_upper", "ici", "chance_ici"]


def blocks(subject: Subject) -> Blocks:
    yield Text(
        "A model is calibrated if, among patients given a risk of 30%, about 30% have the event. "
        "Observed over expected (O/E) above 1 means that risks are too low on average. A slope "
        "below 1 means that they are too extreme, and above 1 too close to the average. The "
        "integrated calibration index (ICI) is the mean gap between predicted and observed risk."
    )
    summaries, curves = [], []
    for cause in subject.causes:
        found = {
            (name, time): subject.calibration(name, time, cause)
            for time in subject.comparison.grid.quoted
            for name in subject.models(cause)
        }
        summary = _stacked({key: own.summary() for key, own in found.items()}, cause)
        # Such a model's predictions differ only between folds, which is no ground for a slope.
        summary.loc[summary["model"].map(subject.is_constant), _SLOPE] = np.nan
        found = {
            key: own
            for key, own in found.items()
            if len(own.curve) and not subject.is_constant(key[0])
        }
        summaries.append(summary)
        if found:
            curves.append(_stacked({key: own.curve for key, own in found.items()}, cause))
            yield _picture(subject, cause, found)
        else:
            yield Text(
                cause.titled(
                    "No curve can be drawn: events are too few, or predictions too alike."
                ),
                "note",
            )
        is_main = summary["time"] == subject.main_time
        caption = f"Calibration at time {moment(subject.main_time)}, with 95% intervals."
        cells = _cells(summary[is_main]).drop(columns="Time")
        yield Table(cause.titled(caption), cells, stressed=subject.focus(cause))
        if not is_main.all():
            caption = cause.titled("Calibration at the other times")
            yield Table(caption, _cells(summary[~is_main]), is_folded=True)
    yield Data("calibration", pd.concat(summaries))
    if curves:
        yield Data("calibration_curves", pd.concat(curves))
    yield from _d_calibration(subject)


def _stacked(tables: dict[tuple[str, float], pd.DataFrame], cause: Cause) -> pd.DataFrame:
    table = pd.concat(tables, names=["model", "time"]).droplevel(-1).reset_index()
    table.insert(1, "cause", cause.name)
    return table


def _cells(summary: pd.DataFrame) -> pd.DataFrame:
    cells = {
        "Model": summary["model"],
        "Time": summary["time"].map(moment),
        "Observed": [number(own, ".1%") for own in summary["observed"]],
        "Expected": [number(own, ".1%") for own in summary["expected"]],
        "O/E": interval_column(summary, "ratio", ".2f"),
        "Slope": interval_column(summary, "slope", ".2f"),
        "ICI": [
            number(own.ici, ".1%") + f"\n{own.chance_ici:.1%} by chance" * bool(pd.notna(own.ici))
            for own in summary.itertuples()
        ],
    }
    return pd.DataFrame(cells)


def _picture(
    subject: Subject, cause: Cause, found: dict[tuple[str, float], Calibration]
) -> Picture:
    focus, times = subject.focus(cause), sorted({time for _, time in found})
    colours = {name: subject.colours[name] for name, _ in found}
    figure, all_axes = panels(len(times), 2.0 if len(times) > 2 else 2.8, legend=colours)
    for axes, time in zip(all_axes, times, strict=True):
        curves = {name: own.curve for (name, at), own in found.items() if at == time}
        for name, curve in curves.items():
            style: dict[str, Any] = (
                {"linewidth": 2, "zorder": 3} if name == focus else {"lw": 0.8, "alpha": 0.8}
            )
            axes.plot(curve["predicted"], curve["observed"], color=colours[name], **style)
        drawn = list(curves.values())
        if focus in curves:
            _draw_uncertainty(axes, found[focus, time], colours[focus])
            drawn.append(found[focus, time].bins)
        top = min(1, 1.1 * pd.concat(drawn)[["predicted", "observed"]].max().max())
        axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=0.8, zorder=1)
        axes.set(xlim=(0, top), ylim=(0, top), title=f"By time {moment(time)}", xlabel="Predicted")
        axes.yaxis.set_major_locator(axes.xaxis.get_major_locator())
        in_percent(axes.xaxis, axes.yaxis)
    all_axes[0].set_ylabel("Observed")
    caption = (
        f"Observed against predicted risk of {cause.event}; the dashed line is ideal. For {focus}, "
        "the band is the 95% interval, and any dot is a group of patients of like risk."
    )
    return Picture(cause.file("calibration"), figure, caption)


def _draw_uncertainty(axes: Axes, own: Calibration, colour: str) -> None:
    curve, bins = own.curve, own.bins[(own.bins["rows"] >= FEWEST_SHOWN) & (len(own.bins) > 1)]
    axes.fill_between(
        curve["predicted"], curve["lower"], curve["upper"], color=colour, alpha=0.16, lw=0
    )
    axes.scatter(
        bins["predicted"], bins["observed"], s=14, color=colour, edgecolors="w", lw=0.5, zorder=4
    )


def _d_calibration(subject: Subject) -> Blocks:
    tests = {name: own.d_calibration() for name, own in subject.held_out.items()}
    yield Text("Whole curves", "heading")
    scope = " With competing risks it tests freedom from all causes together."
    left_out = [name for name, test in tests.items() if test is None]
    yield Text(
        "D-calibration reads each patient's predicted survival at the time of their event. If the "
        "curves are right, each tenth from 0 to 1 holds 10% of the patients. A small p-value says "
        "that they are not. A curve that is the same for everyone can pass, so this says nothing "
        "of discrimination."
        + scope * bool(subject.comparison.causes)
        + f" That leaves out {listing(left_out)}, which predicts one cause only." * bool(left_out)
    )
    if tables := {name: test.summary() for name, test in tests.items() if test is not None}:
        table = pd.concat(tables, names=["model"]).droplevel(-1).reset_index()
        yield Data("d_calibration", table)
        shares = table.filter(like="tenth_").map(lambda share: f"{100 * share:.1f}")
        shares.columns = [f"to {tenth / 10:.1f}" for tenth in range(1, 11)]
        p_values = table["p_value"].map(p_value)
        cells = pd.concat([table["model"].rename("Model"), shares], axis=1).assign(p=p_values)
        yield Table("D-calibration: the percentage of patients in each tenth of survival.", cells)
