"""Figures of a Markov model."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from survnets.report.panels import grid_shape, panel_grid
from survnets.report.style import COLOURS
from survnets.report.wrapping import wrapped
from survnets.stats.markov_model import MarkovModel


def occupancy_figure(model: MarkovModel, time_label: str, title: str = "") -> Figure:
    """Draw the share of subjects in each state: the model over the Aalen-Johansen estimate."""
    states = model.graph.states
    figure, all_axes = panel_grid(len(states), size=(2.5, 2.2), margin=(1, 0.9))
    times, observed = model.histories.aalen_johansen(model.graph)
    grid, fitted = model.occupancy(times[-1])
    for position, (axes, state) in enumerate(zip(all_axes, states, strict=True)):
        lines = axes.step(times, observed[:, position], where="post", color="#444444", linewidth=1)
        lines += axes.plot(grid, fitted[:, position], color=COLOURS[1], linewidth=1.6)
        name = f"State {state}" if state.isdigit() else state
        axes.set(title=wrapped(name, 2.2, 10), xlabel=wrapped(time_label, 2.2))
        axes.set(xlim=(0, times[-1] or 1), ylim=(0, 1.02))
    _, n_columns = grid_shape(len(states))
    for axes in all_axes[::n_columns]:
        axes.set_ylabel("Probability of the state")
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    estimate = "Aalen-Johansen" + ("" if model.histories.exact else ", changes dated by visit")
    figure.legend(lines, [estimate, "Markov model"], loc="outside lower center", ncols=2)
    return figure


def state_survival_figure(
    model: MarkovModel, last: float, time_label: str, title: str = ""
) -> Figure:
    """Draw survival from each state with its band, up to the time ``last``."""
    figure = Figure((5.6, 3.7))
    axes, table = figure.subplots(), model.survival(np.linspace(0, last, 101))
    lines, starts = [], table.groupby("from", sort=False)
    for (_, rows), colour in zip(starts, cycle(COLOURS)):
        axes.fill_between("time", "lower", "upper", data=rows, color=colour, alpha=0.15, lw=0)
        lines += axes.plot("time", "survival", data=rows, color=colour, linewidth=1.5)
    axes.set(xlabel=wrapped(time_label, 3.4), ylabel="Survival probability")
    axes.set_title(wrapped(title, 3.4, 10))
    axes.set(xlim=(0, last), ylim=(0, 1.02))
    states = [wrapped(state, 1.3) for state in table["from"].unique()]
    figure.legend(lines, states, title="From state", loc="outside right upper")
    return figure
