"""Predicted curves, and performance in subgroups and centres."""

import pandas as pd
from matplotlib.axes import Axes

from survnets.report.page import Blocks, Cause, Data, Subject, Table, Text
from survnets.report.panels import panels
from survnets.report.style import COLOURS
from survnets.report.tables import interval_column, stacked
from survnets.study.counting import count
from survnets.study.mean_explanations import ALL_PATIENTS, curve_spreads, mean_curves
from survnets.study.subgroups import FEWEST_SHOWN

_INK = "#1b2430"


def blocks(subject: Subject) -> Blocks:
    """Show predicted curves, and the scores in the groups of ``by`` and in any given folds."""
    study = subject.study
    if reason := subject.why_unexplained():
        yield Text(reason, "note")
    else:
        means, spreads = mean_curves(subject.comparison), curve_spreads(subject.comparison)
        if study.landmarks:
            means, spreads = _with_patients(subject, means), _with_patients(subject, spreads)
        yield Data("mean_curves", subject.with_cause_names(means))
        yield Data("curve_spreads", subject.with_cause_names(spreads))
        for cause in subject.causes:
            yield from _curves(subject, cause, cause.rows(means), cause.rows(spreads))
    if study.scoring.subgroups is None:
        yield Text("For curves and performance by group, name a column as by=COLUMN.", "note")
    else:
        yield Text(f"Performance by {study.by}", "heading")
        yield from _performance(subject, "subgroups", str(study.by), study.scoring.subgroups)
    if (centres := study.centres) is not None:
        column = subject.folds_from or "fold"
        yield Text(f"Performance by {column}", "heading")
        yield Text(
            "Each of these was predicted by models fitted on the others. The intervals elsewhere "
            "describe these patients; how far the rows below differ shows what to expect in a new "
            "centre."
        )
        yield from _performance(subject, "centres", column, centres)


def _with_patients(subject: Subject, table: pd.DataFrame) -> pd.DataFrame:
    """Count each subgroup's held-out patients in place of its stacked rows, and hide the small."""
    cohort, subgroups = subject.study.cohort, subject.study.scoring.subgroups
    tested = next(iter(subject.held_out.values())).rows
    sizes = {ALL_PATIENTS: count(cohort, tested)}
    if subgroups is not None:
        for name in subgroups.categories:
            sizes[name] = count(cohort, tested[subgroups[tested] == name])
    table = table.assign(rows=table["subgroup"].map(sizes)).rename(columns={"rows": "patients"})
    return table[table["patients"] >= FEWEST_SHOWN]


def _curves(subject: Subject, cause: Cause, means: pd.DataFrame, spreads: pd.DataFrame) -> Blocks:
    name, by = subject.focus(cause), subject.study.by
    groups = dict(iter(means[means["model"] == name].groupby("subgroup", sort=False)))
    if ALL_PATIENTS not in groups:
        return
    everyone = groups.pop(ALL_PATIENTS)
    colours = dict(zip(groups, COLOURS, strict=False))
    figure, all_axes = panels(2 if groups else 1, 2.5, legend=colours)

    left, right = all_axes[0], all_axes[-1]
    _draw_mean(subject, left, everyone, _INK, opacity=0.15)
    left.set_title("All patients")
    subject.label_curves(left, cause)
    caption = (
        f"The mean of the curves that {name} predicted for held-out patients. The band is one "
        "standard deviation between patients to either side, and no confidence interval."
    )
    if subject.is_stacked:
        caption += " A patient has a curve from each landmark at which they are at risk."
    for group, curve in groups.items():
        _draw_mean(subject, right, curve, colours[group], opacity=0.35 / len(groups))
    if groups:
        subject.label_curves(right)
        limits = 0, max(left.get_ylim()[1], right.get_ylim()[1])
        left.set_ylim(limits)
        right.set(title=f"By {by}", ylabel="", ylim=limits)
        caption += " The second panel shows the same for each group."
    yield cause.picture("curves", figure, caption)

    names = ["All patients" if group == ALL_PATIENTS else group for group in spreads["subgroup"]]
    sizes = zip(names, spreads[subject.counted], strict=True)
    headings = [f"{group}\n{size:,} {subject.counted}" for group, size in sizes]
    cells = spreads.assign(group=headings).pivot_table("spread", "model", "group", sort=False)
    within = f" within that group of {by}" if groups else ""
    caption = (
        f"{cause.prefix}Spread: the standard deviation of the predicted curves, averaged over "
        f"time. The larger it is, the more a model tells patients apart{within}."
    )
    yield Table(caption, cells.map("{:.1%}".format).rename_axis("Model").reset_index())


def _draw_mean(
    subject: Subject, axes: Axes, curve: pd.DataFrame, colour: str, opacity: float
) -> None:
    middle = subject.as_drawn(curve["incidence"])
    low, high = (middle - curve["sd"]).clip(0, 1), (middle + curve["sd"]).clip(0, 1)
    axes.fill_between(curve["time"], low, high, color=colour, alpha=opacity, lw=0)
    axes.plot(curve["time"], middle, color=colour, linewidth=2)


def _performance(subject: Subject, file: str, column: str, subgroups: pd.Categorical) -> Blocks:
    time, tables = subject.main_time, []
    for cause in subject.causes:
        focus = subject.focus(cause)
        by_model = {
            name: subject.held_out[name].subgroup_scores(subgroups, time, cause.number)
            for name in subject.models(cause)
        }
        if by_model[focus].empty:
            yield Text("No group has ten held-out patients.", "note")
            return
        table = stacked(by_model, "model")
        tables.append(table.assign(cause=cause.name, time=time))
        cells, is_focus = _cells(subject, table, column), table["model"] == focus
        caption = (
            f"Scores of {focus} by {column}, with 95% intervals. A group needs five events to be "
            "scored."
        )
        if subject.is_stacked:
            caption += " C is the mean over the landmarks; Brier and O/E pool them."
            if file == "subgroups":
                caption += " A patient whose group changes between landmarks counts in each."
        if subject.study.scoring.censoring is not None:
            caption += " Brier and O/E are of those who could be followed that long."
        yield Table(cause.prefix + caption, cells[is_focus].drop(columns="Model"))
        if not is_focus.all():
            caption = f"{cause.prefix}The other models by {column}"
            yield Table(caption, cells[~is_focus], n_text=2, is_folded=True)
    yield Data(file, pd.concat(tables).set_index(["model", "cause", "time"]).reset_index())


def _cells(subject: Subject, table: pd.DataFrame, column: str) -> pd.DataFrame:
    time = subject.time_text(subject.main_time)
    cells = {
        "Model": table["model"],
        f"Group of {column}": table["subgroup"],
        subject.counted.capitalize(): table[subject.counted].map("{:,}".format),
        "Events": table["events"].map("{:,}".format),
        "Harrell's C": interval_column(table, "harrell_c"),
        f"Brier at {time}": interval_column(table, "brier"),
        f"O/E at {time}": interval_column(table, "ratio", ".2f"),
    }
    return pd.DataFrame(cells)
