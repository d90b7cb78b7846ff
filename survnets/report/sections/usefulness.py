"""Decision curves, and what became of the patients in each risk group."""

import numpy as np
import pandas as pd

from survnets.metrics import net_benefit
from survnets.report.by_landmark import shown_landmarks
from survnets.report.page import Blocks, Cause, Data, Picture, Subject, Table, Text
from survnets.report.panels import in_percent, panels
from survnets.report.style import COLOURS, GREY
from survnets.report.survival_figures import round_times
from survnets.report.tables import time_text, with_interval
from survnets.study.held_out import HeldOut
from survnets.study.subgroups import FEWEST_SHOWN

_EVERYONE, _NO_ONE = "act on everyone", "act on no one"
_ENDS = ["incidence", "lower", "upper"]
_GROUP_COLOURS = [COLOURS[0], COLOURS[4], COLOURS[1]]


def blocks(subject: Subject) -> Blocks:
    """Show each cause's decision curves, and the curves of its risk groups."""
    yield Text(
        "Suppose that you act, by treating or by watching more closely, when a patient's risk "
        "reaches a threshold. Net benefit counts the patients rightly acted on, less those "
        "needlessly acted on at the price that the threshold implies. A model is useful at your "
        "threshold if its curve lies above those of acting on everyone and on no one."
    )
    if subject.is_stacked:
        yield Text(
            "The decision curves pool the landmarks: there is a decision for each patient at each "
            "landmark at which they are at risk.",
            "note",
        )
    benefits, groups = [], []
    for cause in subject.causes:
        benefits.append(_benefits(subject, cause))
        yield _decision_curves(subject, cause, benefits[-1])
        name = subject.focus(cause)
        if subject.comparison.is_constant(name):
            continue
        if len(table := _risk_group_table(subject, cause, name)):
            # At the figure's many times, the table would tell when single patients left.
            listed = table[table["time"].isin([*_ticks(subject), *subject.comparison.grid.quoted])]
            listed = listed[listed["at_risk"] >= FEWEST_SHOWN]
            groups.append(listed.assign(model=name, cause=cause.name))
            yield from _risk_groups(subject, cause, name, table)
    yield Data("net_benefit", pd.concat(benefits))
    if groups:
        yield Data("risk_groups", pd.concat(groups).rename(columns={"rows": subject.counted}))


def _risk_group_table(subject: Subject, cause: Cause, name: str) -> pd.DataFrame:
    """With visits it is of the first landmark, where each patient is in one group."""
    grid = subject.comparison.grid
    times = np.union1d(np.linspace(0, grid.horizon, 121), [*_ticks(subject), *grid.quoted]).tolist()
    if not subject.study.landmarks:
        return subject.held_out[name].risk_groups(times, cause.number)
    if not (landmarks := shown_landmarks(subject.comparison)):
        return pd.DataFrame()
    first = min(landmarks)
    table = HeldOut.of(landmarks[first], name).risk_groups(times, cause.number)
    return table.assign(landmark=first)


def _benefits(subject: Subject, cause: Cause) -> pd.DataFrame:
    focus, tables = subject.held_out[subject.focus(cause)], []
    for time in subject.comparison.grid.quoted:
        highest = np.clip(1.25 * np.quantile(focus.risk(time, cause.number), 0.95), 0.02, 0.9)
        thresholds = np.linspace(0, np.ceil(100 * highest) / 100, 51)
        curves = {
            name: subject.held_out[name].net_benefit(time, thresholds, cause.number)
            for name in subject.models(cause)
        }
        ones = np.ones(len(focus.y))
        curves[_EVERYONE] = net_benefit(
            focus.y, ones, time, thresholds, cause=cause.number, censoring_from=focus.censoring
        )
        table = pd.DataFrame(curves, pd.Index(thresholds, name="threshold"))
        table = table.melt(var_name="model", value_name="net_benefit", ignore_index=False)
        tables.append(table.reset_index().assign(cause=cause.name, time=time))
    return pd.concat(tables)[["model", "cause", "time", "threshold", "net_benefit"]]


def _decision_curves(subject: Subject, cause: Cause, table: pd.DataFrame) -> Picture:
    focus, by_time = subject.focus(cause), table.groupby("time")
    styles: dict[str, dict] = {
        name: {"color": subject.colours[name], "linewidth": 2 if name == focus else 0.9}
        for name in subject.models(cause)
    }
    styles[_EVERYONE] = {"color": GREY, "linestyle": "--", "linewidth": 1.2}
    styles[_NO_ONE] = {"color": GREY, "linestyle": ":", "linewidth": 1.2}
    figure, all_axes = panels(len(by_time), 2.0, legend=styles)
    for axes, (time, curves) in zip(all_axes, by_time, strict=True):
        for name, curve in curves.groupby("model", sort=False):
            axes.plot(curve["threshold"], 100 * curve["net_benefit"], **styles[name])
        axes.axhline(0, **styles[_NO_ONE])
        top = max(1, 105 * curves["net_benefit"].max())
        axes.set(xlim=(0, curves["threshold"].max()), ylim=(-0.15 * top, top))
        axes.set(title=f"By {subject.moment(time)}", xlabel="Risk threshold")
        in_percent(axes.xaxis)
    counted = "decisions" if subject.is_stacked else "patients"
    all_axes[0].set_ylabel(f"Net benefit per 100 {counted}")
    caption = f"Decision curves, for acting on the risk of {cause.event} by each time."
    return Picture(cause.file("decision_curves"), figure, caption)


def _count_text(count: int) -> str:
    return f"<{FEWEST_SHOWN}" if 0 < count < FEWEST_SHOWN else f"{count:,}"


def _ticks(subject: Subject) -> list[float]:
    return round_times(subject.comparison.grid.horizon, 6).tolist()


def _risk_groups(subject: Subject, cause: Cause, name: str, table: pd.DataFrame) -> Blocks:
    groups = {group: rows.set_index("time") for group, rows in table.groupby("group", sort=False)}
    palette = _GROUP_COLOURS if len(groups) == 3 else _GROUP_COLOURS[::2]
    colours = dict(zip(groups, palette, strict=False))
    legend = {f"{group} risk": colour for group, colour in colours.items()}
    figure, (axes,) = panels(1, 2.4, legend=legend)
    for group, curve in groups.items():
        middle, low, high = subject.as_drawn(curve[_ENDS]).to_numpy(float).T
        colour = colours[group]
        axes.step(curve.index, middle, where="post", color=colour)
        axes.fill_between(curve.index, low, high, step="post", color=colour, alpha=0.14, lw=0)
    subject.label_curves(axes, cause)
    ticks, since, among = _ticks(subject), table["since"].iloc[0], ""
    axes.set_xticks(ticks)
    axes.set_xlim(left=since)
    if since:
        ticks = [tick for tick in ticks if tick >= since] or ticks
        when = subject.moment(float(f"{since:.3g}"))
        among = f" Of those free of events at {when}, when enough had entered."
    if "landmark" in table:
        landmark = subject.time_text(table["landmark"].iloc[0])
        among = f" Of those at risk at the landmark of {landmark}."
    method = "Kaplan-Meier" if cause.name is None else "Aalen-Johansen"
    when_given = "" if subject.study.is_given else " while they were held out"
    caption = (
        f"What happened to the patients, grouped by the risk that {name} gave them{when_given}: "
        f"{method} curves with 95% bands, as far as ten remain at risk. The groups go by the "
        f"predicted risk of {cause.event}, averaged over the scored times."
    )
    yield cause.picture("risk_groups", figure, caption + among)

    rows = []
    for group, curve in groups.items():
        row = {"Risk group": group, subject.counted.capitalize(): f"{curve['rows'].iloc[0]:,}"}
        for time in subject.comparison.grid.quoted:
            row[f"By {subject.moment(time)}"] = with_interval(curve.loc[time, _ENDS], ".0%")
        at_risk = " / ".join(map(_count_text, curve.loc[ticks, "at_risk"]))
        times = " / ".join([*map(time_text, ticks[:-1]), subject.time_text(ticks[-1])])
        rows.append(row | {f"Still at risk\nat {times}": at_risk})
    caption = f"The share of each group that had {cause.event}, with 95% intervals.{among}"
    if table["incidence"][table["time"].isin(subject.comparison.grid.quoted)].isna().any():
        caption += " It is n/a where too few were at risk."
    yield Table(caption, pd.DataFrame(rows))
