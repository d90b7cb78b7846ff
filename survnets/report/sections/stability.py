"""How far individual risks move when the model is fitted again on bootstrap samples."""

import numpy as np
import pandas as pd

from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import in_percent, panels
from survnets.report.style import GREY
from survnets.study.stability import Stability
from survnets.study.subgroups import FEWEST_SHOWN, may_be_shown

_GROUPS_DRAWN, _GROUPS_LISTED = 20, 5
_MEASURES = ["risk", "lower", "upper", "mean_change"]
_ENOUGH_REFITS = 39  # whose lowest and highest bound the central 95%


def blocks(subject: Subject) -> Blocks:
    """Show the range of the refits' risks, for groups of patients of like risk."""
    stability = subject.comparison.stability
    if stability is None:
        return
    yield Text(
        f"{stability.name} was fitted again on {stability.n_refits} bootstrap samples of the "
        "patients, each time from the start. A patient's range holds the central 95% of the risks "
        "that these refits give. It shows how much the risk depends on who happened to be in the "
        "cohort, and not an error that all refits share, such as that of a missing feature."
    )
    if stability.n_refits < _ENOUGH_REFITS:
        yield Text(
            f"With fewer than {_ENOUGH_REFITS} refits the range runs from the lowest to the "
            "highest, and is too narrow. Use stability=100.",
            "warning",
        )
    tables = []
    for cause in subject.causes:
        rows = cause.rows(stability.rows)
        if len(drawn := _by_risk(rows, _GROUPS_DRAWN)):
            tables.append(drawn.assign(model=stability.name, cause=cause.name, time=stability.time))
            yield Text(
                f"{cause.prefix}On average, a patient's risk {subject.deadline(stability.time)} "
                f"moves {100 * rows['mean_change'].mean():.1f} percentage points in a refit.",
                "lead",
            )
            yield _figure(subject, stability, cause, drawn)
            yield _table(subject, stability, cause, _by_risk(rows, _GROUPS_LISTED))
    if tables:
        yield Data("stability", pd.concat(tables)[["model", "cause", "time", *_MEASURES]])


def _by_risk(rows: pd.DataFrame, most_groups: int) -> pd.DataFrame:
    """Means over equally large groups, none of so few patients that it could point to one."""
    n_groups = min(most_groups, rows["patient"].nunique() // FEWEST_SHOWN)
    ordered = rows.sort_values("risk", kind="stable")
    groups = ordered.groupby(np.arange(len(rows)) * n_groups // max(len(rows), 1))
    is_shown = groups["patient"].agg(lambda patients: may_be_shown(patients.to_numpy()))
    return groups[_MEASURES].mean()[is_shown.astype(bool)]


def _figure(subject: Subject, stability: Stability, cause: Cause, groups: pd.DataFrame) -> Picture:
    figure, (axes,) = panels(1, 2.8)
    colour, top = subject.colours[stability.name], min(1.05 * groups["upper"].max(), 1)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    axes.vlines(groups["risk"], groups["lower"], groups["upper"], color=colour, linewidth=2.5)
    axes.set(
        xlim=(0, top),
        ylim=(0, top),
        xlabel=f"Risk {subject.deadline(stability.time)}, from the fit on all rows",
        ylabel="Range of the refits' risks",
    )
    in_percent(axes.xaxis)
    in_percent(axes.yaxis)
    caption = (
        f"The stability of {stability.name}. Each bar is the mean range of a group of patients of "
        "like risk. Shorter bars are steadier predictions."
    )
    return cause.picture("stability", figure, caption)


def _table(subject: Subject, stability: Stability, cause: Cause, groups: pd.DataFrame) -> Table:
    cells = {
        "Group, by rising risk": [str(number) for number in range(1, len(groups) + 1)],
        "Mean risk": [f"{risk:.1%}" for risk in groups["risk"]],
        "Mean range": [f"{row.lower:.1%} to {row.upper:.1%}" for row in groups.itertuples()],
        "Mean move, in points": [f"{100 * change:.1f}" for change in groups["mean_change"]],
    }
    caption = f"How far the risk of {cause.event} {subject.deadline(stability.time)} moves."
    return Table(cause.prefix + caption, pd.DataFrame(cells))
