"""Predicted curves, and performance in subgroups and centres."""

import numpy as np
import pandas as pd

from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import panels, short
from survnets.report.style import COLOURS, GREY
from survnets.report.tables import interval_column, moment
from survnets.study.explanations import ALL_PATIENTS, curve_spreads, mean_curves, sampled_curves
from survnets.study.subgroups import subgroups_of

_MOST_CURVES, _MOST_CENTRES = 40, 60


def blocks(subject: Subject) -> Blocks:
    study = subject.comparison.study
    if reason := subject.why_unexplained():
        yield Text(reason, "note")
    else:
        means, spreads = mean_curves(subject.comparison), curve_spreads(subject.comparison)
        yield Data("mean_curves", subject.named(means))
        yield Data("curve_spreads", subject.named(spreads))
        for cause in subject.causes:
            yield from _curves(subject, cause, cause.rows(means), cause.rows(spreads))
    if study.scoring.subgroups is None:
        yield Text("For curves and performance by group, name a column as by=COLUMN.", "note")
    else:
        yield from _performance(subject, "subgroups", str(study.by), study.scoring.subgroups)
    if study.scheme is None and not study.is_external:
        folds = np.empty(len(study.cohort), object)
        for split in study.splits:
            folds[split.test] = split.name
        centres = subgroups_of(pd.Series(folds), _MOST_CENTRES)
        yield from _performance(subject, "centres", subject.folds_from or "fold", centres)


def _curves(subject: Subject, cause: Cause, means: pd.DataFrame, spreads: pd.DataFrame) -> Blocks:
    name, by = subject.focus(cause), subject.comparison.study.by
    groups = dict(iter(means[means["model"] == name].groupby("subgroup", sort=False)))
    if ALL_PATIENTS not in groups:
        return
    everyone = groups.pop(ALL_PATIENTS)
    colours = dict(zip(groups, COLOURS, strict=False))
    legend = {"mean of all": "#1b2430"} | colours
    figure, all_axes = panels(1 + bool(groups), 2.5, legend=legend)

    sample = cause.rows(sampled_curves(subject.comparison)).query("model == @name")
    lines = sample.pivot(index="time", columns=["fold", "curve"], values="incidence")
    lines = lines.iloc[:, :_MOST_CURVES]
    all_axes[0].plot(lines.index, subject.shown(lines), color=GREY, linewidth=0.6, alpha=0.6)
    all_axes[0].plot(
        everyone["time"], subject.shown(everyone["incidence"]), color="#1b2430", lw=2.2
    )
    all_axes[0].set_title(f"{lines.shape[1]} patients at random")
    for group, own in groups.items():
        middle, colour = subject.shown(own["incidence"]), colours[group]
        band = ((middle + side * own["sd"]).clip(0, 1) for side in (-1, 1))
        all_axes[1].fill_between(own["time"], *band, color=colour, alpha=0.35 / len(groups), lw=0)
        all_axes[1].plot(own["time"], middle, color=colour, linewidth=2)
        all_axes[1].set_title(f"By {short(by)}")
    for axes in all_axes:
        subject.label_curves(axes)
    for axes in all_axes[1:]:
        axes.set(ylabel="", ylim=all_axes[0].get_ylim())
    caption = f"Curves that {name} predicted for held-out patients." + (
        " On the right, each group's mean, in a band of one standard deviation." * bool(groups)
    )
    yield Picture(cause.file("curves"), figure, cause.titled(caption))

    cells = spreads.assign(
        group=[f"{own.subgroup}\n{own.rows:,} rows" for own in spreads.itertuples()]
    )
    cells = cells.pivot_table("spread", "model", "group", sort=False).map("{:.1%}".format)
    caption = (
        "Spread: the standard deviation of the predicted curves, averaged over time. The larger it "
        "is, the more a model tells patients apart" + f" within that group of {by}" * bool(groups)
    )
    yield Table(cause.titled(f"{caption}."), cells.rename_axis("Model").reset_index())


def _performance(subject: Subject, kind: str, column: str, subgroups: pd.Categorical) -> Blocks:
    yield Text(f"Performance by {column}", "heading")
    if kind == "centres":
        yield Text(
            "Each of these was predicted by models fitted on the others. The intervals elsewhere "
            "describe these patients; how far the rows below differ shows what to expect in a new "
            "centre."
        )
    time, tables = subject.main_time, []
    for cause in subject.causes:
        focus, held_out = subject.focus(cause), subject.held_out
        by_model = {
            name: held_out[name].subgroup_scores(subgroups, time, cause.number)
            for name in subject.models(cause)
        }
        if by_model[focus].empty:
            yield Text("No group has ten held-out rows.", "note")
            return
        table = pd.concat(by_model, names=["model"]).droplevel(-1).reset_index()
        tables.append(table.assign(cause=cause.name, time=time))
        caption = f"Scores of {focus} by {column}, with 95% intervals. They need five events."
        yield Table(cause.titled(caption), _cells(by_model[focus], column, time))
        if len(others := table[table["model"] != focus]):
            cells = _cells(others, column, time)
            cells.insert(0, "Model", list(others["model"]))
            yield Table(cause.titled(f"The other models by {column}"), cells, 2, is_folded=True)
    yield Data(kind, pd.concat(tables).set_index(["model", "cause", "time"]).reset_index())


def _cells(table: pd.DataFrame, column: str, time: float) -> pd.DataFrame:
    cells = {
        f"Group of {column}": list(table["subgroup"]),
        "Rows": [f"{count:,}" for count in table["rows"]],
        "Events": [f"{count:,}" for count in table["events"]],
        "Harrell's C": interval_column(table, "harrell_c"),
        f"Brier at {moment(time)}": interval_column(table, "brier"),
        f"O/E at {moment(time)}": interval_column(table, "ratio", ".2f"),
    }
    return pd.DataFrame(cells)
