"""The verdict, and the scores and differences behind it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from survnets.metrics import SCORES
from survnets.outcome import has
from survnets.report.calibration_verdict import describe_calibration
from survnets.report.page import Blocks, Cause, Data, Picture, Points, Subject, Table, Text
from survnets.report.panels import draw_intervals, draw_zero_line, panels
from survnets.report.scope import describe_baseline_rows, describe_censoring
from survnets.report.tables import (
    MARK,
    describe_grid,
    describe_risk,
    in_words,
    metric_label,
    with_interval,
)
from survnets.report.verdict import describe_evidence, describe_verdict
from survnets.study.counting import count_events
from survnets.study.plan import FEW_EVENTS
from survnets.study.scoring import metric_key

ENDS = ["value", "lower", "upper"]
_ENOUGH_EVENTS = 100


def blocks(subject: Subject) -> Blocks:
    """Give the verdict and its caveats, the scores, and the differences from Cox and a baseline."""
    comparison = subject.comparison
    yield Text(describe_verdict(comparison), "lead")
    if subject.warning:
        yield Text(subject.warning, "warning")
    for line in comparison.mark_lines():
        yield Text(f"{MARK} {line}", "warning")
    for name in comparison.failures:  # an error may quote cells and paths
        is_scored = name in comparison.summary().index
        what = "on all rows, so it was not saved" if is_scored else "and is left out"
        yield Text(f"{name} failed {what}. The run's output gives the reason.", "warning")
    performance = [_performance(subject, cause) for cause in subject.causes]
    calibration = [
        cause.prefix + describe_calibration(comparison, subject.focus(cause), cause.number)
        for cause in subject.causes
    ]
    yield Points([*describe_evidence(comparison), *performance, *calibration, *_caveats(subject)])
    yield Text(_meaning_of_risk(subject), "note")

    yield Data("scores", intervals := subject.intervals)
    seen = "was trained on" if comparison.study.is_apparent else "had not seen"
    scored = f"on patients that the model {seen}"
    if comparison.study.is_given:
        scored = "of the given predictions"
    if subject.is_stacked:
        scored += ", as means over the landmarks"
    caption = (
        f"Scores {scored}, with 95% intervals. The integrated Brier score (IBS) is the error of "
        f"the predicted probabilities up to {subject.moment(comparison.grid.horizon)}: lower is "
        "better. C is the chance of ranking two patients rightly: 0.5 is a coin toss. Uno's C "
        "corrects for censoring, and Antolini's lets the ranking change with time."
    )
    if (baseline := comparison.study.baseline) is not None and not comparison.study.gapped_baseline:
        caption += f" The baseline knows only {baseline.columns[0]}."
    if (copy := comparison.study.first_visit_name) is not None:
        caption += f" {copy} is {comparison.study.first_visit_of} without the later visits."
    for cause in mean_and_causes(subject):
        cells = score_cells(subject, cause.rows(intervals[intervals["time"].isna()]))
        yield Table(cause.prefix + caption, cells, stressed=comparison.recommended())
        caption = "Scores, with 95% intervals."
    references = [comparison.cox or comparison.recommended(), comparison.study.baseline_name]
    for position, against in enumerate(references):
        if against in subject.colours and len(subject.colours) > 1:
            yield from _differences(subject, str(against), is_main=position == 0)
    if comparison.study.gapped_baseline in comparison.summary().index:
        yield from _beside_baseline(subject)


def score_cells(subject: Subject, rows: pd.DataFrame, sign: str = "") -> pd.DataFrame:
    """Lay out scores with a row for each model, and a column for each metric and time.

    ``rows`` are some of a comparison's intervals or differences, of which the clear ones get a
    star. A ``sign`` of "+" writes that before positive numbers.
    """
    cells: dict[str, dict[str, str]] = {}
    for row in rows.to_dict("records"):
        name = row["model"]
        if name in subject.comparison.marks:
            name += f" {MARK}"
        label = metric_label(metric_key(row["metric"], row["time"], None), subject.study.unit)
        cells.setdefault(name, {"Model": name})[label] = score_text(row, sign)
    table = pd.DataFrame(cells.values()).fillna("n/a")
    return table[sorted(table, key=lambda label: label not in ("Model", "IBS"))]


def score_text(row: Mapping[str, Any], sign: str = "") -> str:
    """Make the cell of one row of intervals or differences, as in ``score_cells``."""
    decimals = 4 if row["metric"] == "ibs" else 3
    text = with_interval([row[end] for end in ENDS], f"{sign}.{decimals}f")
    return f"★ {text}" if row.get("is_clear") else text


def mean_and_causes(subject: Subject) -> list[Cause]:
    """List the causes, after their mean if they compete and any model predicts them all."""
    if subject.comparison.causes and subject.intervals["cause"].isna().any():
        return [Cause(prefix="Mean over the causes. "), *subject.causes]
    return subject.causes


def _meaning_of_risk(subject: Subject) -> str:
    study, has_causes = subject.study, bool(subject.comparison.causes)
    event = "one cause" if has_causes else subject.causes[0].event
    text = f"A patient's risk by a time is their probability of having had {event} by then"
    if has_causes:
        text += ", before any other: its cumulative incidence"
    if study.landmarks:
        text += ", counted from the landmark"
    column = describe_risk(study.scoring.grid, study.unit, has_causes)
    return f"{text}. In a table of predictions, the column {column}"


def _performance(subject: Subject, cause: Cause) -> str:
    name, time = subject.focus(cause), subject.main_time
    if subject.comparison.is_constant(name):
        return f"{cause.prefix}{name} does not tell the patients apart."
    rows = cause.rows(subject.intervals).set_index(["model", "metric"]).sort_index()
    c = rows.loc[(name, "harrell_c"), ENDS].to_numpy(float).ravel()
    if pd.isna(c[0]):
        return f"{cause.prefix}No patient here had it, so its predictions cannot be judged."
    pair = (
        "two patients at risk at the same landmark" if subject.study.landmarks else "two patients"
    )
    text = (
        f"Of {pair}, {name} picks the one who has {cause.event} sooner in "
        f"{c[0]:.0%} of pairs: C is {in_words(c)}"
        + (", which is not detectably better than chance." if c[1] <= 0.5 else ".")
    )
    calibration = subject.calibration(name, time, cause)
    if pd.isna(calibration.ratio.lower):
        return text
    held_out = subject.held_out[name]
    span = "between their entry and" if has(held_out.y, "entry") else "by"
    who, rows = ("Over all landmarks, it", "stacked rows") if subject.is_stacked else ("It", "rows")
    if held_out.censoring is not None and held_out.n_scored(time) < len(held_out.y):
        who = f"Of the {held_out.n_scored(time):,} {rows} that could be followed that long, it"
    origin = " from the landmark" if subject.study.landmarks else ""
    return (
        f"{text} {who} expected {calibration.expected:.1%} to have had it {span} "
        f"{subject.moment(time)}{origin}, and {calibration.observed:.1%} did."
    )


def _caveats(subject: Subject) -> Iterator[str]:
    study, tested = subject.study, next(iter(subject.held_out.values())).rows
    for cause in subject.causes:
        if 0 < (count := count_events(study.cohort, tested, cause.number)) < _ENOUGH_EVENTS:
            which = "" if cause.name is None else f" of {cause.event}"
            yield (
                f"The scores rest on only {count} events{which}, so the intervals are wide, and a "
                "real difference or miscalibration could be missed."
            )
    n_thin = sum(count_events(study.cohort, split.test) < FEW_EVENTS for split in study.splits)
    if n_thin and len(study.splits) > 1:
        yield (
            f"The scores of {n_thin} of the {len(study.splits)} folds are unreliable, with fewer "
            f"than {FEW_EVENTS} events."
        )
    if has(study.cohort.y, "entry"):
        yield (
            "Patients entered late. Prediction error, calibration and decision curves are of those "
            "who had entered, each with their risk from entry on. Predicted curves and partial "
            "dependence count from time 0, so their risks are higher."
        )
    yield from filter(None, [describe_censoring(study), describe_baseline_rows(study)])
    if study.is_given:
        yield f"The scores are taken at {describe_grid(study.scoring.grid, study.unit)}."
    if subject.caveat:
        yield f"{subject.caveat}."
    if not study.is_external:
        yield (
            "This is internal validation. Test the model on patients from elsewhere before it "
            "guides care."
        )


def _beside_baseline(subject: Subject) -> Blocks:
    """All models on the rows that have a baseline with gaps."""
    study, intervals = subject.study, subject.comparison.intervals(beside_baseline=True)
    yield Data("scores_beside_baseline", intervals)
    for cause in mean_and_causes(subject):
        cells = score_cells(subject, cause.rows(intervals[intervals["time"].isna()]))
        caption = f"{cause.prefix}{describe_baseline_rows(study)} These are the scores on them."
        yield Table(caption, cells, stressed=subject.comparison.recommended())
    yield from _differences(subject, str(study.gapped_baseline), is_main=False)


def _differences(subject: Subject, against: str, is_main: bool) -> Blocks:
    comparison = subject.comparison
    table, count = comparison.differences(against), comparison.n_comparisons(against)
    if against != subject.study.gapped_baseline:
        table = subject.scored(table)
    yield Data("differences" if is_main else "differences_from_baseline", table)
    allowance = f" that allow for {count} comparisons" if count > 1 else ""
    caption = (
        f"Each model minus {against}, on the same patients, with 95% intervals{allowance}. A star "
        "marks a clear difference. The verdict goes by IBS."
    )
    table = table[table["time"].isna()]
    causes = [cause for cause in mean_and_causes(subject) if len(cause.rows(table))]
    for cause in causes:
        cells = score_cells(subject, cause.rows(table), sign="+")
        if is_main and cause == causes[0]:
            yield Table(cause.prefix + caption, cells)
            yield _forest(subject, cause.rows(table), against, cause)
        else:
            yield Table(f"{cause.prefix}Each model minus {against}", cells, is_folded=True)


def _forest(subject: Subject, rows: pd.DataFrame, against: str, cause: Cause) -> Picture:
    # The yardsticks are so far behind that they would squeeze the others into a corner.
    contenders = rows[rows["model"].isin(subject.comparison.contenders)]
    rows = contenders if len(contenders) else rows
    names = list(rows["model"].unique())
    figure, all_axes = panels(2, 0.2 + 0.27 * len(names), rows=names)
    for axes, metric in zip(all_axes, ("ibs", "harrell_c"), strict=True):
        ends, score = rows[rows["metric"] == metric][ENDS], SCORES[metric]
        draw_intervals(axes, range(len(ends)), ends, [subject.colours[name] for name in names])
        draw_zero_line(axes)
        side = "right" if score.higher_is_better else "left"
        axes.set(title=f"Difference in {score.label}", xlabel=f"Better to the {side}")
    caption = f"Differences from {against}. A line that crosses zero is no clear difference."
    return cause.picture("differences", figure, caption)
