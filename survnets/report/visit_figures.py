"""How a patient's predicted risk moved from visit to visit."""

import pandas as pd
from matplotlib.figure import Figure

from survnets.report.panels import in_percent, panel_grid
from survnets.report.tables import axis_label, event_text, time_text
from survnets.report.wrapping import wrapped

MOST_PATIENTS = 12


def risk_by_visit_figure(
    table: pd.DataFrame, time: float, unit: str | None, event_name: str | None
) -> Figure:
    """Draw a panel for each of the first patients, and a line for each model or cause.

    Args:
        table: A prediction at each visit, with the columns of ``predictions.csv``.
        time: How far ahead of each visit the risk reaches. The table must have that time.
        unit: That of the times.
        event_name: What the event is called, if it has a name.
    """
    ending = f"_{time:.12g}"
    causes = [name for name in table if name.startswith("incidence_") and name.endswith(ending)]
    risks = {name.removeprefix("incidence_").removesuffix(ending): table[name] for name in causes}
    risks = risks or {"": 1 - table[f"survival{ending}"]}
    patients = table["id"].unique()[:MOST_PATIENTS]
    size = (5.2, 3.0) if len(patients) == 1 else (2.7, 1.9)
    figure, all_axes = panel_grid(len(patients), size, margin=(0.6, 0.8))
    has_several_models = table["model"].nunique() > 1
    highest = max(risk[table["id"].isin(patients)].max() for risk in risks.values())
    top = min(max(1.15 * highest, 0.1), 1.03)
    for axes, patient in zip(all_axes, patients, strict=True):
        for model, rows in table[table["id"] == patient].groupby("model", sort=False):
            for cause, risk in risks.items():
                label = f"{model} {cause}".strip() if has_several_models or not cause else cause
                label = wrapped(label, 1.5)
                axes.plot(rows["landmark"], risk[rows.index], "o-", markersize=3.5, label=label)
        axes.set(title=wrapped(f"Patient {patient}", size[0] - 0.5, 10), ylim=(0, top))
        in_percent(axes.yaxis)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel(axis_label("Time of the visit", unit))
    event = "each cause" if causes else event_text(event_name)
    risk_label = f"Risk of {event} within {time_text(time, unit)} of the visit"
    figure.supylabel(wrapped(risk_label, figure.get_figheight() - 0.5))
    return figure
