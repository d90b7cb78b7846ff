"""Whether the predicted probabilities come true."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survnets.errors import listing
from survnets.metrics import Calibration
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panel_figure import Legend
from survnets.report.panels import in_percent, panels
from survnets.report.style import GREY
from survnets.report.tables import interval_column, number, p_value, stacked
from survnets.study.subgroups import FEWEST_SHOWN

SLOPE = ["slope", "slope_lower", "slope_upper", "ici", "chance_ici"]


def blocks(subject: Subject) -> Blocks:
    """Show each cause's calibration at the quoted times, and then test whole curves."""
    yield Text(
        "A model is calibrated if, among patients given a risk of 30%, about 30% have the event. "
        "Observed over expected (O/E) above 1 means that risks are too low on average. A slope "
        "below 1 means that they are too extreme, and above 1 too close to the average. The "
        "integrated calibration index (ICI) is the mean gap between predicted and observed risk. "
        "Even true risks show some gap in a sample, whose size is given as “by chance”."
    )
    if subject.is_stacked:
        yield Text(
            "This section pools the landmarks, and its times count from each. A patient has a "
            "stacked row for every landmark at which they are at risk, and the intervals and tests "
            "allow for that.",
            "note",
        )
    yield from _whom_it_judges(subject)
    summaries, curves = [], []
    for cause in subject.causes:
        found = {
            (name, time): subject.calibration(name, time, cause)
            for time in subject.comparison.grid.quoted
            for name in subject.models(cause)
        }
        summary = _stacked({key: result.summary() for key, result in found.items()}, cause)
        # Such a model's predictions differ only between folds, which is no ground for a slope.
        summary.loc[summary["model"].map(subject.comparison.is_constant), SLOPE] = np.nan
        summaries.append(summary)
        drawn = {
            (name, time): result.curve
            for (name, time), result in found.items()
            if len(result.curve) and not subject.comparison.is_constant(name)
        }
        if drawn:
            curves.append(_stacked(drawn, cause))
            yield _picture(subject, cause, curves[-1])
        else:
            reason = "No curve can be drawn: events are too few, or predictions too alike."
            yield Text(cause.prefix + reason, "note")
        is_main = summary["time"] == subject.main_time
        caption = (
            f"Observed and expected risk of {cause.event} {subject.deadline(subject.main_time)}, "
            "and the measures of calibration with 95% intervals."
        )
        cells = calibration_cells(subject, summary[is_main]).drop(columns="Time")
        yield Table(caption, cells, stressed=subject.focus(cause))
        if not is_main.all():
            caption = f"{cause.prefix}Calibration at the other times"
            yield Table(caption, calibration_cells(subject, summary[~is_main]), is_folded=True)
    yield Data("calibration", pd.concat(summaries))
    if curves:
        yield Data("calibration_curves", pd.concat(curves))
    yield from _d_calibration(subject)


def _whom_it_judges(subject: Subject) -> Blocks:
    """A note, if a model of censoring leaves some rows out at a quoted time."""
    if subject.study.scoring.censoring is None:
        return
    held_out, times = next(iter(subject.held_out.values())), subject.comparison.grid.quoted
    if all(held_out.n_scored(time) == len(held_out.y) for time in times):
        return
    rows = "stacked rows" if subject.is_stacked else "rows"
    counts = [f"{held_out.n_scored(time):,} at {subject.moment(time)}" for time in times]
    yield Text(
        "Censoring depends on the features, so each time is judged on the kinds of patient who "
        f"could be followed that long. Of {len(held_out.y):,} {rows}, that is {listing(counts)}.",
        "note",
    )


def calibration_panels(count: int, legend: Legend | None = None) -> tuple[Figure, list[Axes]]:
    """Make panels that are about square, so that the ideal line rises at about 45 degrees."""
    height = 2.0 if count > 2 else 2.8
    return panels(count, height, legend=legend, max_width=3.0)


def _stacked(tables: dict[tuple[str, float], pd.DataFrame], cause: Cause) -> pd.DataFrame:
    table = stacked(tables, "model", "time")
    table.insert(1, "cause", cause.name)
    return table


def calibration_cells(subject: Subject, summary: pd.DataFrame) -> pd.DataFrame:
    """Lay out summaries of calibration, which have a ``model`` and a ``time``."""
    cells = {
        "Model": summary["model"],
        "Time": summary["time"].map(subject.time_text),
        "Observed": summary["observed"].apply(number, form=".1%"),
        "Expected": summary["expected"].apply(number, form=".1%"),
        "O/E": interval_column(summary, "ratio", ".2f"),
        "Slope": interval_column(summary, "slope", ".2f"),
        "ICI": [
            "n/a" if pd.isna(row.ici) else f"{row.ici:.1%}\n{row.chance_ici:.1%} by chance"
            for row in summary.itertuples()
        ],
    }
    return pd.DataFrame(cells)


def _picture(subject: Subject, cause: Cause, table: pd.DataFrame) -> Picture:
    focus, by_time, colours = subject.focus(cause), table.groupby("time"), subject.colours_in(table)
    figure, all_axes = calibration_panels(len(by_time), colours)
    for axes, (time, curves) in zip(all_axes, by_time, strict=True):
        for name, curve in curves.groupby("model", sort=False):
            (line,) = axes.plot(curve["predicted"], curve["observed"], color=colours[name])
            if name == focus:
                line.set(linewidth=2, zorder=3)
            else:
                line.set(linewidth=0.8, alpha=0.8)
        if focus in set(curves["model"]):
            calibration = subject.calibration(focus, time, cause)
            # So many rows are of ten patients or more, however many landmarks each has.
            fewest = FEWEST_SHOWN * max(len(subject.study.landmarks), 1)
            draw_uncertainty(axes, calibration, colours[focus], fewest)
            curves = pd.concat([curves, calibration.bins])
        draw_ideal(axes, curves)
        axes.set_title(f"By {subject.moment(time)}")
    all_axes[0].set_ylabel("Observed risk")
    caption = (
        f"Observed against predicted risk of {cause.event}; the dashed line is ideal. For {focus}, "
        "the band is the 95% interval, and any dot is a group of patients of like risk."
    )
    return Picture(cause.file("calibration"), figure, caption)


def draw_ideal(axes: Axes, points: pd.DataFrame) -> None:
    """Draw the diagonal, on equal axes that hold all the ``predicted`` and ``observed`` risks."""
    top = min(1, 1.1 * points[["predicted", "observed"]].max(axis=None))
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=0.8, zorder=1)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk")
    axes.yaxis.set_major_locator(axes.xaxis.get_major_locator())
    in_percent(axes.xaxis)
    in_percent(axes.yaxis)


def draw_uncertainty(axes: Axes, calibration: Calibration, colour: str, fewest: int) -> None:
    """Draw a curve's band, and a dot for each group of at least the ``fewest`` rows."""
    curve, bins = calibration.curve, calibration.bins
    bins = bins[(bins["rows"] >= fewest) & (len(bins) > 1)]
    axes.fill_between("predicted", "lower", "upper", data=curve, color=colour, alpha=0.16, lw=0)
    axes.scatter("predicted", "observed", 14, data=bins, color=colour, ec="w", lw=0.5, zorder=4)


def _d_calibration(subject: Subject) -> Blocks:
    tests = {name: held_out.d_calibration() for name, held_out in subject.held_out.items()}
    yield Text("Calibration of whole curves", "heading")
    if not subject.study.scoring.has_whole_curves:
        yield Text("D-calibration needs the models' curves over all of follow-up.", "note")
        return
    text = (
        "D-calibration reads each patient's predicted survival at the time of their event. If the "
        "curves are right, each tenth from 0 to 1 holds 10% of the patients. A small p-value says "
        "that they are not. A curve that is the same for everyone can pass, so this says nothing "
        "of discrimination."
    )
    if subject.study.landmarks:
        text += " The window censors all who outlast it, which weakens the test."
    if subject.comparison.causes:
        text += " With competing risks it tests freedom from all causes together."
    if left_out := [name for name, test in tests.items() if test is None]:
        text += f" That leaves out {listing(left_out)}, which predicts one cause only."
    yield Text(text)
    if tables := {name: test.summary() for name, test in tests.items() if test is not None}:
        yield Data("d_calibration", table := stacked(tables, "model"))
        shares = table.filter(like="tenth_").map(lambda share: f"{100 * share:.1f}")
        shares.columns = [f"to {tenth / 10:.1f}" for tenth in range(1, 11)]
        p_values = table["p_value"].map(p_value)
        cells = pd.concat([table["model"].rename("Model"), shares], axis=1).assign(p=p_values)
        whose = "stacked rows" if subject.is_stacked else "patients"
        yield Table(f"D-calibration: the percentage of {whose} in each tenth of survival.", cells)
