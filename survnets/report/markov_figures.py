"""Figures of a Markov model."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from survnets.report.style import COLOURS, styled
from survnets.stats.markov_model import MarkovModel


@styled()
def occupancy_figure(model: MarkovModel, time_label: str, title: str = "") -> Figure:
    """The share of subjects in each state: the model over the Aalen-Johansen estimate."""
    states = model.graph.states
    n_columns = len(states) if len(states) <= 3 else 2 if len(states) == 4 else 3
    n_rows = -(-len(states) // n_columns)
    figure = Figure((1 + 2.5 * n_columns, 0.9 + 2.2 * n_rows))
    times, observed = model.histories.aalen_johansen(model.graph)
    grid, fitted = model.occupancy(times[-1])
    for at, state in enumerate(states):
        axes = figure.add_subplot(n_rows, n_columns, at + 1)
        lines = [
            *axes.step(times, observed[:, at], where="post", color="#444444", linewidth=1),
            *axes.plot(grid, fitted[:, at], color=COLOURS[1], linewidth=1.6),
        ]
        name = f"State {state}" if state.isdigit() else state
        axes.set(title=f"{name} ({title})" if title else name, xlabel=time_label)
        axes.set(xlim=(0, times[-1] or 1), ylim=(0, 1.02))
        axes.set_ylabel("" if at % n_columns else "Probability of the state")
    estimate = "Aalen-Johansen" + ("" if model.histories.exact else ", changes dated by visit")
    figure.legend(lines, [estimate, "Markov model"], loc="outside lower center", ncols=2)
    return figure


@styled()
def state_survival_figure(
    model: MarkovModel, last: float, time_label: str, title: str = ""
) -> Figure:
    figure = Figure((5.6, 3.7))
    axes, table = figure.subplots(), model.survival(np.linspace(0, last, 101))
    lines, starts = [], table.groupby("from", sort=False)
    for (_, own), colour in zip(starts, cycle(COLOURS)):
        axes.fill_between(own["time"], own["lower"], own["upper"], color=colour, alpha=0.15, lw=0)
        lines += axes.plot(own["time"], own["survival"], color=colour, linewidth=1.5)
    axes.set(xlabel=time_label, ylabel="Survival probability", title=title)
    axes.set(xlim=(0, last), ylim=(0, 1.02))
    figure.legend(lines, table["from"].unique(), title="From state", loc="outside right upper")
    return figure
