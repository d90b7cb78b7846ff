"""Fitted distributions, drawn over what the data show without them."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survnets.distributions.observations import upper_bounds
from survnets.distributions.results import Fit
from survnets.outcome import Floats, Outcome
from survnets.report.style import COLOURS, GREY, styled
from survnets.stats.survival_curve import SurvivalCurve


def time_grid(y: Outcome, n_points: int = 400) -> Floats:
    """From just above 0 to the last time seen."""
    times = np.append(y["time"], upper_bounds(y))
    return np.linspace(0, times[np.isfinite(times)].max(), n_points + 1)[1:]


@styled()
def fits_figure(
    fits: Mapping[str, Fit], observed: SurvivalCurve | None, time_label: str, title: str = ""
) -> Figure:
    """Densities over the histogram, and survival over Kaplan-Meier."""
    figure = Figure((9, 4))
    density, survival = figure.subplots(1, 2)
    grid = time_grid(next(iter(fits.values())).y)
    densities = np.vstack([fit.curves().density(grid) for fit in fits.values()])
    highest = np.percentile(densities, 97, axis=1).max()
    if observed is not None:
        highest = max(highest, _histogram(density, observed))
        _kaplan_meier(survival, observed)
    for (name, fit), values, colour in zip(fits.items(), densities, cycle(COLOURS)):
        density.plot(grid, values, color=colour, linewidth=1.3)
        label = f"{name} (AIC {fit.aic:.1f})"
        survival.plot(grid, fit.curves().survival(grid)[0], color=colour, lw=1.3, label=label)
    density.set(xlabel=time_label, ylabel="Density", xlim=(0, grid[-1]), ylim=(0, 1.35 * highest))
    _survival_axes(survival, time_label, grid)
    figure.legend(loc="outside lower center", ncols=3)
    figure.suptitle(title, fontsize=10)
    return figure


@styled()
def functions_figure(fit: Fit, time_label: str, title: str = "") -> Figure:
    """One fit's density, distribution function, survival and hazard."""
    figure, grid, curves = Figure((8, 5.6)), time_grid(fit.y), fit.curves()
    bands = fit.bands(grid)
    panels = {
        "Density": (curves.density(grid)[0], None),
        "Distribution function": (1 - bands["survival"], 1 - bands[["lower", "upper"]]),
        "Survival probability": (bands["survival"], bands[["lower", "upper"]]),
        "Hazard": (curves.hazard(grid)[0], None),
    }
    for axes, (label, (values, band)) in zip(
        figure.subplots(2, 2).flat, panels.items(), strict=True
    ):
        axes.plot(grid, values, color=COLOURS[0], linewidth=1.4)
        if band is not None:
            axes.fill_between(grid, *band.to_numpy().T, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set(xlabel=time_label, ylabel=label, xlim=(0, grid[-1]), ylim=(0, None))
    name = f"{fit.distribution.name}, with {100 * fit.confidence:g}% bands"
    figure.suptitle(f"{title}: {name}" if title else name, fontsize=10)
    return figure


@styled()
def components_figure(
    fits: Mapping[str, Fit], observed: SurvivalCurve | None, time_label: str, title: str = ""
) -> Figure:
    """For each mixture, its density and the weighted densities that add up to it."""
    figure = Figure((1 + 4 * len(fits), 3.4))
    for axes, (name, fit) in zip(
        figure.subplots(1, len(fits), squeeze=False)[0], fits.items(), strict=True
    ):
        grid, whole = time_grid(fit.y), fit.curves()
        highest = float(np.percentile(whole.density(grid), 97))
        if observed is not None:
            highest = max(highest, _histogram(axes, observed))
        axes.plot(grid, whole.density(grid)[0], color="black", linewidth=1.4, label="mixture")
        for number, (weight, own) in enumerate(whole.components(), start=1):
            label = f"{number}: {own.distribution.name}, weight {weight[0]:.2f}"
            axes.plot(grid, weight * own.density(grid)[0], "--", linewidth=1.2, label=label)
        axes.set(xlabel=time_label, ylabel="Density", title=name)
        axes.set(xlim=(0, grid[-1]), ylim=(0, 1.35 * highest))
        axes.legend(loc="upper right")
    figure.suptitle(title, fontsize=10)
    return figure


@styled()
def averaged_figure(
    survival: Mapping[str, Floats],
    grid: Floats,
    observed: SurvivalCurve | None,
    time_label: str,
    title: str = "",
) -> Figure:
    """Each model's survival on ``grid``, averaged over the rows, over Kaplan-Meier."""
    figure = Figure((7.6, 3.8))
    axes = figure.subplots()
    if observed is not None:
        _kaplan_meier(axes, observed)
    for (name, values), colour in zip(survival.items(), cycle(COLOURS)):
        axes.plot(grid, values, color=colour, linewidth=1.2, label=name)
    _survival_axes(axes, time_label, grid)
    axes.set_title(title)
    figure.legend(loc="outside right center")
    return figure


@styled()
def profile_figure(fits: Mapping[str, Fit], title: str = "") -> Figure:
    """The profile likelihood of each cured fraction. Its interval lies above the dashed line."""
    figure = Figure((7.6, 3.8))
    axes, limit = figure.subplots(), 0.0
    for (name, fit), colour in zip(fits.items(), cycle(COLOURS)):
        assert fit.cure is not None
        table, limit = fit.cure.table, fit.cure.limit
        axes.plot(table["cured_fraction"], table["loglik"] - fit.loglik, color=colour, label=name)
    axes.axhline(-limit, color=GREY, linewidth=1, linestyle="--", label="limit of the interval")
    axes.set(xlabel="Cured fraction", ylabel="Profile log likelihood, from its maximum")
    axes.set(xlim=(0, 1), ylim=(-3 * limit, 0.1 * limit), title=title)
    figure.legend(loc="outside right center")
    return figure


@styled()
def recovery_figure(estimates: pd.DataFrame, truth: Mapping[str, float], title: str) -> Figure:
    """A histogram of each parameter's estimates, less the outer 2%, and its true value."""
    n_columns = min(len(truth), 3)
    n_rows = -(-len(truth) // n_columns)
    figure = Figure((0.6 + 2.7 * n_columns, 0.5 + 2.1 * n_rows))
    for position, (name, true) in enumerate(truth.items(), start=1):
        axes, values = figure.add_subplot(n_rows, n_columns, position), estimates[name].dropna()
        axes.hist(
            values, 25, range=tuple(values.quantile([0.01, 0.99])), color=COLOURS[0], alpha=0.6
        )
        axes.axvline(true, color=COLOURS[1], linewidth=1.4)
        axes.set(xlabel=f"{name} (true: {true:.4g})", ylabel="Samples")
    figure.suptitle(title, fontsize=10)
    return figure


def _histogram(axes: Axes, observed: SurvivalCurve) -> float:
    """Of Kaplan-Meier's steps, which without censoring is the usual one. Returns its height."""
    mass = -np.diff(observed.survival(observed.times), prepend=1)
    n_bins = int(np.clip(np.sqrt(observed.n_events.sum()) + 2, 5, 30))
    # Once few are at risk, a single event would make a tower of all the censored rows' mass.
    is_firm = observed.n_at_risk >= 0.05 * observed.n_at_risk.max() * (~observed.y["event"]).any()
    held, edges = np.histogram(
        observed.times, n_bins, (0, observed.times[is_firm][-1]), weights=mass
    )
    heights = held / np.diff(edges)
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", color="#dddddd", edgecolor="white")
    return float(heights.max())


def _kaplan_meier(axes: Axes, observed: SurvivalCurve) -> None:
    steps = observed.table(np.concatenate([[0], observed.times, [observed.last_time]]))
    time, label = steps["time"], f"Kaplan-Meier, {100 * observed.confidence:g}% band"
    axes.fill_between(time, steps["lower"], steps["upper"], step="post", color="#e8e8e8", lw=0)
    axes.step(time, steps["survival"], where="post", color="#555555", linewidth=1, label=label)


def _survival_axes(axes: Axes, time_label: str, grid: Floats) -> None:
    """Where few have an event, the axis starts near the lowest curve, to tell the fits apart."""
    lowest = axes.dataLim.y0
    bottom = np.floor(20 * lowest) / 20 if lowest > 0.5 else 0
    axes.set(xlabel=time_label, ylabel="Survival probability", xlim=(0, grid[-1]))
    axes.set_ylim(bottom, 1 + 0.02 * (1 - bottom))
