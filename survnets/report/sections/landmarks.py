"""With visits: the patients, scores and calibration at each landmark, and what later visits add."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survnets.errors import listing
from survnets.metrics import SCORES, Calibration
from survnets.report.by_landmark import (
    calibration_time,
    counts_at,
    scores_by_landmark,
    shown_landmarks,
    tested_rows,
)
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import draw_intervals, draw_zero_line, panels
from survnets.report.sections.calibration import (
    SLOPE,
    calibration_cells,
    calibration_panels,
    draw_ideal,
    draw_uncertainty,
)
from survnets.report.sections.opening import ENDS, mean_and_causes, score_text
from survnets.report.tables import axis_label, stacked
from survnets.study.held_out import HeldOut
from survnets.study.results import Comparison
from survnets.study.subgroups import FEWEST_SHOWN

Parts = Mapping[float, Comparison]

_METRICS = ("harrell_c", "ibs")
_OVERALL = "mean"
_MOST_LABELLED, _MOST_PANELS = 8, 12


def blocks(subject: Subject) -> Blocks:
    """Show each landmark on its own. Without visits there is no block."""
    study = subject.study
    if not study.landmarks:
        return
    yield Text(
        "At each landmark, the models predict for the patients who are still at risk, from what "
        "was known by then. Times count from the landmark, and the window ends at "
        f"{subject.moment(study.scoring.grid.horizon)}. The patients and their share of events "
        "differ between landmarks, so compare the models within one."
    )
    parts = shown_landmarks(subject.comparison)
    if hidden := [subject.time_text(at) for at in study.landmarks if at not in parts]:
        yield Text(
            f"Fewer than {FEWEST_SHOWN} held-out patients are at risk at {listing(hidden)}. They "
            "count in the means, and are left out here.",
            "note",
        )
    if parts:
        yield _patients(subject, parts)
        yield from _scores(subject, parts)
        yield from _later_visits(subject, parts)
        yield from _calibration(subject, parts)


def _patients(subject: Subject, parts: Parts) -> Table:
    rows, causes = [], subject.comparison.causes
    for landmark, part in parts.items():
        counts, y = counts_at(part), subject.study.cohort.y[tested_rows(part)]
        row = {
            "Landmark": subject.time_text(landmark),
            "Patients at risk": f"{counts['patients']:,}",
            "Events": f"{counts['events']:,}",
        }
        for number, name in enumerate(causes, start=1):
            row[f"Events\n{name}"] = f"{counts_at(part, number)['events']:,}"
        is_within = y["time"] <= part.grid.horizon
        row["Censored"] = f"{np.count_nonzero(is_within & ~y['event']):,}"
        row["Outlasted the window"] = f"{np.count_nonzero(~is_within):,}"
        rows.append(row)
    caption = "The scored patients at each landmark, and what became of them within its window."
    if subject.is_stacked:
        caption += " A patient counts at every landmark at which they are at risk."
    return Table(caption, pd.DataFrame(rows))


def _scores(subject: Subject, parts: Parts) -> Blocks:
    table = subject.scored(scores_by_landmark(parts))
    yield Data("scores_by_landmark", table)
    table = table[table["metric"].isin(_METRICS)]
    for position, cause in enumerate(mean_and_causes(subject)):
        rows = cause.rows(table)
        if position == 0:
            yield _score_picture(subject, cause, rows)
        for metric in _METRICS:
            cells: dict[float, dict[str, str]] = {}
            for row in rows[rows["metric"] == metric].to_dict("records"):
                label = subject.time_text(row["landmark"])
                line = cells.setdefault(row["landmark"], {"Landmark": label})
                line[row["model"]] = score_text(row)
            caption = f"{cause.prefix}{SCORES[metric].label} at each landmark, with 95% intervals."
            yield Table(caption, pd.DataFrame(cells.values()), is_folded=position > 0)


def _score_picture(subject: Subject, cause: Cause, rows: pd.DataFrame) -> Picture:
    colours, landmarks = subject.colours_in(rows), rows["landmark"].unique()
    figure, all_axes = panels(2, 2.2, legend=colours)
    # Each model stands a little aside, so that the intervals do not cover each other.
    gap = np.diff(landmarks).min() if len(landmarks) > 1 else 1.0
    offsets = 0.4 * gap * ((np.arange(len(colours)) + 0.5) / len(colours) - 0.5)
    for axes, metric in zip(all_axes, _METRICS, strict=True):
        for (name, colour), offset in zip(colours.items(), offsets, strict=True):
            scores = rows[(rows["model"] == name) & (rows["metric"] == metric)]
            x = scores["landmark"] + offset
            axes.vlines(x, scores["lower"], scores["upper"], colors=colour, linewidth=1, alpha=0.6)
            axes.plot(x, scores["value"], "o-", color=colour, linewidth=1.3, markersize=3.5)
        if len(landmarks) <= _MOST_LABELLED:
            axes.set_xticks(landmarks, [f"{landmark:g}" for landmark in landmarks])
        better = "higher" if SCORES[metric].higher_is_better else "lower"
        axes.set(
            title=f"{SCORES[metric].label} ({better} is better)",
            xlabel=axis_label("Landmark", subject.study.unit),
            xlim=(landmarks[0] - gap / 2, landmarks[-1] + gap / 2),
        )
    caption = "Each score at each landmark, with its 95% interval."
    return cause.picture("scores_by_landmark", figure, caption)


def _later_visits(subject: Subject, parts: Parts) -> Blocks:
    name, copy = subject.study.first_visit_of, subject.study.first_visit_name
    if name not in subject.colours or copy not in subject.colours:
        return
    overall = {np.nan: subject.comparison} if subject.is_stacked else {}
    differences = {at: part.differences(copy) for at, part in {**overall, **parts}.items()}
    table = pd.concat(rows.assign(landmark=at) for at, rows in differences.items())
    table = table[table["model"] == name]
    table.insert(1, "landmark", table.pop("landmark"))
    yield Text("What the later visits add", "heading")
    yield Data("later_visits", table)
    count = subject.comparison.n_comparisons(copy)
    allowance = f" that allow for {count} models" if count > 1 else ""
    caption = (
        f"{name} minus {copy}, which is the same model without the later visits, with 95% "
        f"intervals{allowance}. A star marks a clear difference."
    )
    table = table[table["metric"].isin(_METRICS)]
    labels = [_OVERALL if pd.isna(at) else subject.time_text(at) for at in table["landmark"]]
    table = table.assign(label=labels)
    causes = [cause for cause in mean_and_causes(subject) if len(cause.rows(table))]
    for position, cause in enumerate(causes):
        cells: dict[str, dict[str, str]] = {}
        for row in cause.rows(table).to_dict("records"):
            line = cells.setdefault(row["label"], {"Landmark": row["label"]})
            line[SCORES[row["metric"]].label] = score_text(row, sign="+")
        if position == 0:
            yield Table(cause.prefix + caption, pd.DataFrame(cells.values()), stressed=_OVERALL)
            yield _gain_picture(subject, cause, cause.rows(table), subject.colours[name])
        else:
            short = f"{cause.prefix}{name} minus {copy}"
            yield Table(short, pd.DataFrame(cells.values()), is_folded=True, stressed=_OVERALL)


def _gain_picture(subject: Subject, cause: Cause, rows: pd.DataFrame, colour: str) -> Picture:
    labels = list(rows["label"].unique())
    figure, all_axes = panels(2, 0.2 + 0.27 * len(labels), rows=labels)
    for axes, metric in zip(all_axes, _METRICS, strict=True):
        ends, score = rows[rows["metric"] == metric][ENDS], SCORES[metric]
        draw_intervals(axes, range(len(ends)), ends, colour)
        draw_zero_line(axes)
        side = "right" if score.higher_is_better else "left"
        axes.set(title=f"Difference in {score.label}", xlabel=f"Later visits help to the {side}")
    caption = (
        f"What the later visits add to {subject.study.first_visit_of}, by landmark. A line that "
        "crosses zero is no clear difference."
    )
    return cause.picture("later_visits", figure, caption)


def _calibration(subject: Subject, parts: Parts) -> Blocks:
    time, summaries = calibration_time(subject.comparison), []
    when = subject.deadline(time)
    yield Text("Calibration at each landmark", "heading")
    if time < subject.comparison.grid.horizon:
        yield Text("To have this at the window's end, name that among the times.", "note")
    for cause in subject.causes:
        name = subject.focus(cause)
        found = {
            landmark: HeldOut.of(part, name).calibration(time, cause.number)
            for landmark, part in parts.items()
        }
        summary = stacked({at: result.summary() for at, result in found.items()}, "landmark")
        counts = pd.DataFrame(counts_at(part, cause.number) for part in parts.values())
        summary = summary.join(counts).assign(model=name, cause=cause.name, time=time)
        if subject.comparison.is_constant(name):
            summary[SLOPE] = np.nan
        elif drawn := {at: result for at, result in found.items() if len(result.curve)}:
            yield _calibration_picture(subject, cause, drawn, when)
        summaries.append(summary.set_index(["model", "landmark", "cause", "time"]).reset_index())
        cells = calibration_cells(subject, summary).drop(columns=["Model", "Time"])
        cells.insert(0, "Landmark", summary["landmark"].map(subject.time_text))
        caption = f"Calibration of {name} {when}, with 95% intervals. A slope needs five events."
        yield Table(cause.prefix + caption, cells)
    yield Data("calibration_by_landmark", pd.concat(summaries))


def _calibration_picture(
    subject: Subject, cause: Cause, found: Mapping[float, Calibration], when: str
) -> Picture:
    name = subject.focus(cause)
    step = int(np.ceil(len(found) / _MOST_PANELS))
    landmarks, colour = list(found)[::step], subject.colours[name]
    figure, all_axes = calibration_panels(len(landmarks))
    points = pd.concat(table for at in landmarks for table in (found[at].curve, found[at].bins))
    for axes, landmark in zip(all_axes, landmarks, strict=True):
        axes.plot("predicted", "observed", data=found[landmark].curve, color=colour, lw=2, zorder=3)
        draw_uncertainty(axes, found[landmark], colour, FEWEST_SHOWN)
        draw_ideal(axes, points)
        axes.set_title(f"Landmark {subject.time_text(landmark)}")
    all_axes[0].set_ylabel("Observed risk")
    caption = (
        f"Observed against predicted risk of {cause.event} {when}, for {name}; the dashed line is "
        "ideal. The band is the 95% interval, and any dot is a group of patients of like risk."
    )
    if step > 1:
        caption += f" One landmark in {step} is drawn."
    return cause.picture("calibration_by_landmark", figure, caption)
