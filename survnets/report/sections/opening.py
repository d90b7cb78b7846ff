"""The verdict, and the scores and differences behind it."""

import pandas as pd

from survnets.metrics import SCORES
from survnets.outcome import events_of, has
from survnets.report.page import Blocks, Cause, Data, Picture, Points, Subject, Table, Text
from survnets.report.panels import draw_intervals, mark_zero, panels
from survnets.report.tables import MARK, in_words, metric_label, moment, with_interval
from survnets.report.verdict import cox_of, describe_evidence, describe_verdict
from survnets.study.plan import FEW_EVENTS
from survnets.study.scoring import metric_key

ENDS = ["value", "lower", "upper"]
_ENOUGH_EVENTS = 100


def blocks(subject: Subject) -> Blocks:
    comparison = subject.comparison
    yield Text(describe_verdict(comparison), "lead")
    if warning := subject.facts.get("Warning"):
        yield Text(warning, "warning")
    for line in comparison.mark_lines():
        yield Text(f"{MARK} {line}", "warning")
    for name in comparison.failures:  # an error may quote cells and paths
        what = "on all rows, so it was not saved" if name in subject.colours else "and is left out"
        yield Text(f"{name} failed {what}. The run's output gives the reason.", "warning")
    yield Points(
        [
            *describe_evidence(comparison),
            *(_performance(subject, cause) for cause in subject.causes),
            *_caveats(subject),
        ]
    )

    intervals = subject.intervals
    yield Data("scores", intervals)
    caption = (
        "Scores on patients that the model had not seen, with 95% intervals. The integrated Brier "
        "score (IBS) is the error of the predicted probabilities: lower is better. C is the chance "
        "of ranking two patients rightly: 0.5 is a coin toss."
    )
    if (baseline := comparison.study.baseline) is not None:
        caption += f" The baseline knows only {baseline.columns[0]}."
    for cause, label in _parts(subject):
        rows = cause.rows(intervals[intervals["time"].isna()])
        yield Table(label + caption, score_cells(subject, rows), stressed=comparison.recommended())
        caption = "Scores, with 95% intervals."
    references = [cox_of(comparison) or comparison.recommended(), comparison.study.baseline_name]
    for position, against in enumerate(references):
        if against in subject.colours and len(subject.colours) > 1:
            yield from _differences(subject, str(against), is_main=position == 0)


def score_cells(subject: Subject, rows: pd.DataFrame, form: str = ".3f") -> pd.DataFrame:
    """A row for each model, and a column for each metric and time. Clear differences get a star."""
    cells: dict[str, dict[str, str]] = {}
    for row in rows.to_dict("records"):
        name = row["model"] + f" {MARK}" * (row["model"] in subject.comparison.marks)
        own = form.replace("3", "4") if row["metric"] == "ibs" else form
        text = "★ " * row.get("is_clear", False) + with_interval([row[end] for end in ENDS], own)
        label = metric_label(metric_key(row["metric"], row["time"], None))
        cells.setdefault(name, {"Model": name})[label] = text
    table = pd.DataFrame(cells.values()).fillna("n/a")
    return table[sorted(table, key=lambda label: label not in ("Model", "IBS"))]


def _parts(subject: Subject) -> list[tuple[Cause, str]]:
    parts = [(cause, cause.titled("")) for cause in subject.causes]
    has_mean = subject.comparison.causes and subject.intervals["cause"].isna().any()
    return [(Cause(), "Mean over the causes. ")] * bool(has_mean) + parts


def _performance(subject: Subject, cause: Cause) -> str:
    name, time = subject.focus(cause), subject.main_time
    if subject.is_constant(name):
        return cause.titled(f"{name} does not tell the patients apart.")
    rows = cause.rows(subject.intervals).set_index(["model", "metric"]).sort_index()
    c = rows.loc[(name, "harrell_c"), ENDS].to_numpy(float).ravel()
    if pd.isna(c[0]):
        return cause.titled("No patient here had it, so its predictions cannot be judged.")
    text = (
        f"Of two patients, {name} picks the one who has {cause.event} sooner in "
        f"{c[0]:.0%} of pairs: C is {in_words(c)}"
        + (", which is not detectably better than chance." if c[1] <= 0.5 else ".")
    )
    own = subject.calibration(name, time, cause)
    if pd.isna(own.ratio.lower):
        return text
    faults = {
        "too low on average": own.ratio.lower > 1,
        "too high on average": own.ratio.upper < 1,
        "too extreme": own.slope.upper < 1,
        "too close to the average": own.slope.lower > 1,
    }
    found = " and ".join(fault for fault, is_found in faults.items() if is_found)
    span = "between their entry and" if has(subject.held_out[name].y, "entry") else "by"
    return (
        f"{text} It expected {own.expected:.1%} to have had it {span} time {moment(time)}, and "
        f"{own.observed:.1%} did. "
        + (f"Its risks are {found}." if found else "No miscalibration is detected at that time.")
    )


def _caveats(subject: Subject) -> list[str]:
    comparison, caveats = subject.comparison, []
    y = next(iter(subject.held_out.values())).y
    counts = {cause: int(events_of(y, cause.number).sum()) for cause in subject.causes}
    for cause, count in counts.items():
        if 0 < count < _ENOUGH_EVENTS:
            which = f" of {cause.event}" * (cause.name is not None)
            caveats.append(
                f"The scores rest on only {count} events{which}, so the intervals are wide, and a "
                "real difference or miscalibration could be missed."
            )
    events = comparison.study.cohort.y["event"]
    n_thin = sum(events[split.test].sum() < FEW_EVENTS for split in comparison.study.splits)
    if n_thin and comparison.n_folds > 1:
        caveats.append(
            f"The scores of {n_thin} of the {comparison.n_folds} folds are unreliable, with fewer "
            f"than {FEW_EVENTS} events."
        )
    if has(y, "entry"):
        caveats.append(
            "Patients entered late. Prediction error, calibration and decision curves are of those "
            "who had entered, each with their risk from entry on. Predicted curves and partial "
            "dependence count from time 0, so their risks are higher."
        )
    baseline = comparison.study.baseline
    if baseline is not None and (n_gaps := baseline.isna().to_numpy().sum()):
        caveats.append(
            f"{baseline.columns[0]} is empty in {n_gaps:,} rows and was filled in, which weakens "
            "the baseline."
        )
    if "Prediction" in subject.facts:
        caveats.append(f"{subject.facts['Prediction']}.")
    if not comparison.study.is_external:
        caveats.append(
            "This is internal validation. Test the model on patients from elsewhere before it "
            "guides care."
        )
    return caveats


def _differences(subject: Subject, against: str, is_main: bool) -> Blocks:
    comparison = subject.comparison
    table, count = comparison.differences(against), comparison.n_comparisons(against)
    yield Data("differences" if is_main else "differences_from_baseline", table)
    caption = (
        f"Each model less {against}, on the same patients, with 95% intervals"
        + f" that allow for {count} comparisons" * (count > 1)
        + ". A star marks a clear difference. The verdict goes by IBS."
    )
    parts = [
        (cause, label, cause.rows(table[table["time"].isna()])) for cause, label in _parts(subject)
    ]
    parts = [part for part in parts if len(part[2])]
    for position, (cause, label, rows) in enumerate(parts):
        cells = score_cells(subject, rows, "+.3f")
        if is_main and position == 0:
            yield Table(label + caption, cells)
            yield _forest(subject, rows, against, cause, label)
        else:
            yield Table(f"{label}Each model less {against}", cells, is_folded=True)


def _forest(
    subject: Subject, rows: pd.DataFrame, against: str, cause: Cause, label: str
) -> Picture:
    # The yardsticks are so far behind that they would squeeze the others into a corner.
    contenders = rows[rows["model"].isin(subject.comparison.contenders)]
    rows = contenders if len(contenders) else rows
    names = list(rows["model"].unique())
    figure, all_axes = panels(2, 0.2 + 0.27 * len(names), rows=names)
    for axes, metric in zip(all_axes, ("ibs", "harrell_c"), strict=True):
        own, score = rows[rows["metric"] == metric], SCORES[metric]
        draw_intervals(axes, range(len(own)), own[ENDS], [subject.colours[name] for name in names])
        mark_zero(axes)
        side = "right" if score.higher_is_better else "left"
        axes.set(title=f"Difference in {score.label}", xlabel=f"Better to the {side}")
    caption = f"Differences from {against}. A line that crosses zero is no clear difference."
    return Picture(cause.file("differences"), figure, label + caption)
