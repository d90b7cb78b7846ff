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
from survnets.report.panels import panel_grid
from survnets.report.style import COLOURS, GREY
from survnets.report.wrapping import wrapped
from survnets.stats.survival_curve import SurvivalCurve


def time_grid(y: Outcome, n_points: int = 400) -> Floats:
    """Space ``n_points`` times evenly, from just above 0 to the last time seen."""
    times = np.append(y["time"], upper_bounds(y))
    return np.linspace(0, times[np.isfinite(times)].max(), n_points + 1)[1:]


def fits_figure(
    fits: Mapping[str, Fit], observed: SurvivalCurve | None, time_label: str, title: str = ""
) -> Figure:
    """Draw the fits' densities over a histogram, and their survival over the ``observed`` curve."""
    figure = Figure((9, 4))
    density, survival = figure.subplots(1, 2)
    grid = time_grid(next(iter(fits.values())).y)
    densities = np.vstack([fit.curves().density(grid) for fit in fits.values()])
    _density_axes(density, observed, time_label, grid, densities)
    _kaplan_meier(survival, observed)
    for (name, fit), values, colour in zip(fits.items(), densities, cycle(COLOURS)):
        density.plot(grid, values, color=colour, linewidth=1.3)
        label = f"{name} (AIC {fit.aic:.1f})"
        survival.plot(grid, fit.curves().survival(grid)[0], color=colour, lw=1.3, label=label)
    _survival_axes(survival, time_label, grid)
    figure.legend(loc="outside lower center", ncols=3)
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    return figure


def functions_figure(fit: Fit, time_label: str, title: str = "") -> Figure:
    """Draw one fit's density, distribution function, survival and hazard."""
    figure, grid, curves = Figure((8, 5.6)), time_grid(fit.y), fit.curves()
    survival, limits = curves.survival(grid)[0], fit.bands(grid)[["lower", "upper"]].to_numpy().T
    name = f"{fit.distribution.name}, with {100 * fit.confidence:g}% bands"
    functions = [
        ("Density", curves.density(grid)[0], None),
        ("Distribution function", 1 - survival, 1 - limits),
        ("Survival probability", survival, limits),
        ("Hazard", curves.hazard(grid)[0], None),
    ]
    for axes, (label, values, band) in zip(figure.subplots(2, 2).flat, functions, strict=True):
        axes.plot(grid, values, color=COLOURS[0], linewidth=1.4)
        if band is not None:
            axes.fill_between(grid, *band, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set(xlabel=wrapped(time_label, 3.4), ylabel=label, xlim=(0, grid[-1]), ylim=(0, None))
    figure.suptitle(wrapped(f"{title}: {name}" if title else name, 7.5, 10))
    return figure


def components_figure(
    fits: Mapping[str, Fit], observed: SurvivalCurve | None, time_label: str, title: str = ""
) -> Figure:
    """Draw each mixture's density, and the weighted densities that add up to it."""
    figure, all_axes = panel_grid(len(fits), size=(4, 3.4), margin=(1, 0))
    for axes, (name, fit) in zip(all_axes, fits.items(), strict=True):
        grid, mixture = time_grid(fit.y), fit.curves()
        _density_axes(axes, observed, time_label, grid, mixture.density(grid))
        axes.plot(grid, mixture.density(grid)[0], color="black", linewidth=1.4, label="mixture")
        for number, (weight, component) in enumerate(mixture.components(), start=1):
            label = f"{number}: {component.distribution.name}, weight {weight[0]:.2f}"
            axes.plot(grid, weight * component.density(grid)[0], "--", linewidth=1.2, label=label)
        axes.set_title(name)
        axes.legend(loc="upper right")
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    return figure


def averaged_figure(
    survival: Mapping[str, Floats],
    grid: Floats,
    observed: SurvivalCurve | None,
    time_label: str,
    title: str = "",
) -> Figure:
    """Draw each model's mean ``survival`` at the times ``grid``, over the ``observed`` curve."""
    figure = Figure((7.6, 3.8))
    axes = figure.subplots()
    _kaplan_meier(axes, observed)
    for (name, values), colour in zip(survival.items(), cycle(COLOURS)):
        axes.plot(grid, values, color=colour, linewidth=1.2, label=name)
    _survival_axes(axes, time_label, grid)
    axes.set_title(wrapped(title, 4.5, 10))
    figure.legend(loc="outside right center")
    return figure


def profile_figure(fits: Mapping[str, Fit], title: str = "") -> Figure:
    """Draw each cured fraction's profile likelihood. Its interval lies above the dashed line."""
    figure = Figure((7.6, 3.8))
    axes, limit = figure.subplots(), 0.0
    for (name, fit), colour in zip(fits.items(), cycle(COLOURS)):
        assert fit.cure is not None
        table, limit = fit.cure.table, fit.cure.limit
        axes.plot(table["cured_fraction"], table["loglik"] - fit.loglik, color=colour, label=name)
    axes.axhline(-limit, color=GREY, linewidth=1, linestyle="--", label="limit of the interval")
    axes.set(xlabel="Cured fraction", ylabel="Profile log likelihood, from its maximum")
    axes.set(xlim=(0, 1), ylim=(-3 * limit, 0.1 * limit), title=wrapped(title, 4.5, 10))
    figure.legend(loc="outside right center")
    return figure


def recovery_figure(estimates: pd.DataFrame, truth: Mapping[str, float], title: str) -> Figure:
    """Draw a histogram of each parameter's estimates, less the outer 2%, and its true value."""
    figure, all_axes = panel_grid(len(truth), size=(2.7, 2.1), margin=(0.6, 0.5))
    for axes, (name, true) in zip(all_axes, truth.items(), strict=True):
        values = estimates[name].dropna()
        low, high = values.quantile([0.01, 0.99])
        axes.hist(values, 25, range=(low, high), color=COLOURS[0], alpha=0.6)
        axes.axvline(true, color=COLOURS[1], linewidth=1.4)
        axes.set(xlabel=f"{name} (true: {true:.4g})", ylabel="Samples")
    figure.suptitle(wrapped(title, figure.get_figwidth(), 10))
    return figure


def _density_axes(
    axes: Axes, observed: SurvivalCurve | None, time_label: str, grid: Floats, densities: Floats
) -> None:
    """Draw any histogram, and leave room for all but the peaks of ``densities`` (fit, time)."""
    highest = np.percentile(densities, 97, axis=1).max()
    if observed is not None:
        highest = max(highest, _histogram(axes, observed))
    axes.set(
        xlabel=wrapped(time_label, 3.4),
        ylabel="Density",
        xlim=(0, grid[-1]),
        ylim=(0, 1.35 * highest),
    )


def _histogram(axes: Axes, observed: SurvivalCurve) -> float:
    """Draw Kaplan-Meier's steps as a histogram, and return its height."""
    mass = -np.diff(observed.survival(observed.times), prepend=1)
    n_bins = int(np.clip(np.sqrt(observed.n_events.sum()) + 2, 5, 30))
    # Once few are at risk, a single event would make a tower of all the censored rows' mass.
    fewest = 0 if observed.y["event"].all() else 0.05 * observed.n_at_risk.max()
    last = observed.times[observed.n_at_risk >= fewest][-1]
    held, edges = np.histogram(observed.times, n_bins, (0, last), weights=mass)
    heights = held / np.diff(edges)
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", color="#dddddd", edgecolor="white")
    return float(heights.max())


def _kaplan_meier(axes: Axes, observed: SurvivalCurve | None) -> None:
    if observed is None:
        return
    steps = observed.table(np.concatenate([[0], observed.times, [observed.last_time]]))
    time, label = steps["time"], f"Kaplan-Meier, {100 * observed.confidence:g}% band"
    axes.fill_between(time, steps["lower"], steps["upper"], step="post", color="#e8e8e8", lw=0)
    axes.step(time, steps["survival"], where="post", color="#555555", linewidth=1, label=label)


def _survival_axes(axes: Axes, time_label: str, grid: Floats) -> None:
    """Where few have an event, the axis starts near the lowest curve, to tell the fits apart."""
    lowest = axes.dataLim.y0
    bottom = np.floor(20 * lowest) / 20 if lowest > 0.5 else 0
    axes.set(xlabel=wrapped(time_label, 3.4), ylabel="Survival probability", xlim=(0, grid[-1]))
    axes.set_ylim(bottom, 1 + 0.02 * (1 - bottom))
