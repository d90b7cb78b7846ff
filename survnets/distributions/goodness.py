"""Tests of fit, with bootstrap p-values that allow for fitted parameters and for censoring."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from survnets.distributions.base import log_survival_from
from survnets.distributions.likelihood import likelihood_of
from survnets.distributions.observations import Observations
from survnets.distributions.results import Fit
from survnets.errors import SurvnetsError
from survnets.newton import maximise
from survnets.outcome import Bools, Floats, Outcome, as_outcome, censoring_product_limit

TESTS = ("ks", "ad", "chi_square")

# Under censoring, Kaplan-Meier is compared only while this many rows, and this share, are at risk.
_FEWEST_AT_RISK, _LEAST_SHARE_AT_RISK = 3, 0.05


@dataclass(frozen=True, eq=False)
class GoodnessOfFit:
    """The tests, in the order of ``TESTS``. ``n_samples`` counts the samples that had a fit."""

    statistics: Floats
    p_values: Floats
    n_samples: int

    def summary(self) -> pd.DataFrame:
        """A row for each test, with its statistic and p-value."""
        columns = {"statistic": self.statistics, "p_value": self.p_values}
        return pd.DataFrame(columns, pd.Index(TESTS, name="test"))


def goodness_of_fit(fit: Fit, n_bootstrap: int = 199, random_state: int = 0) -> GoodnessOfFit:
    """Kolmogorov-Smirnov, Anderson-Darling and Pearson's chi-square, against Kaplan-Meier.

    Each bootstrap sample is drawn from the fit, censored as the data were, and fitted again.

    Args:
        fit: A fit to right-censored times, without covariates or weights.
        n_bootstrap: How many samples give the p-values. With 0 they are NaN.
        random_state: The seed of those samples.
    """
    y = as_outcome(fit.y, "A test of fit")
    if fit.predictors.has_covariates or fit.weights is not None:
        raise SurvnetsError("A test of fit needs a fit without covariates and without weights.")
    curves, rng = fit.curves(), np.random.default_rng(random_state)
    observed = statistics(curves.log_survival(y["time"]), y["event"][None])[0]
    if not n_bootstrap:
        return GoodnessOfFit(observed, np.full(len(TESTS), np.nan), 0)

    draws = curves.sample(n_bootstrap * len(y), rng).reshape(n_bootstrap, -1)
    leaves = _censoring_times(y, n_bootstrap, rng)
    # Somebody who never fails is followed for as long as anybody was.
    leaves[np.isinf(draws) & np.isinf(leaves)] = y["time"].max()
    samples = np.empty(draws.shape, y.dtype)
    samples["time"] = np.minimum(draws, leaves)
    samples["event"] = draws <= leaves

    likelihood = likelihood_of(fit.distribution, Observations.of(list(samples)))
    start = likelihood.coefficients(torch.tensor(curves.theta).expand(-1, n_bootstrap).unbind())
    found = maximise(likelihood, start, tolerance=0.01, max_steps=20)
    time = torch.tensor(samples["time"].copy())
    log_survival = log_survival_from(0.0, fit.distribution, time, likelihood.theta(found.coef))
    has_fit = found.converged & samples["event"].any(axis=1)
    simulated = statistics(log_survival.numpy()[has_fit], samples["event"][has_fit])
    p_values = (1 + (simulated >= observed - 1e-12).sum(axis=0)) / (1 + has_fit.sum())
    is_reliable = has_fit.mean() >= 0.25
    return GoodnessOfFit(observed, np.where(is_reliable, p_values, np.nan), int(has_fit.sum()))


def statistics(log_survival: Floats, event: Bools) -> Floats:
    """Each sample's three statistics. The arguments are (samples, rows), at each row's time.

    Without censoring they are the textbook statistics. With it, Kaplan-Meier stands in for the
    empirical distribution, up to the time when few rows remain at risk.
    """
    n_rows = event.shape[1]
    order = np.lexsort([~event, -log_survival])
    log_survival = np.take_along_axis(log_survival, order, 1).clip(-700, -1e-300)
    event = np.take_along_axis(event, order, 1)
    at_risk = np.arange(n_rows, 0, -1)
    is_complete = np.asarray(event.all(axis=1, keepdims=True))
    fewest = min(max(_FEWEST_AT_RISK, int(_LEAST_SHARE_AT_RISK * n_rows)), n_rows)
    is_compared = is_complete | (at_risk >= fewest)
    log_survival = np.maximum(log_survival, np.where(is_complete, -700, log_survival[:, [-fewest]]))
    after = 1 - np.cumprod(1 - (event & is_compared) / at_risk, axis=1)
    before = np.insert(after[:, :-1], 0, 0, axis=1)
    fitted = -np.expm1(log_survival)

    ks = np.maximum(after - fitted, fitted - before).max(axis=1)
    # The integral of (F - u)^2 / (u (1 - u)) over u, step by step, and beyond the last of all rows.
    early = (before[:, 1:] ** 2 * np.diff(np.log(fitted))).sum(axis=1)
    late = ((1 - before) ** 2 * -np.diff(log_survival, prepend=0)).sum(axis=1)
    end = np.where(is_complete[:, 0], 1, fitted[:, -1])
    ad = n_rows * (early + late - end - is_complete[:, 0] * np.log(fitted[:, -1]))
    return np.stack([ks, ad, _chi_square(fitted, after - before, end, event.sum(axis=1))], axis=1)


def _chi_square(fitted: Floats, mass: Floats, end: Floats, n_events: Floats) -> Floats:
    """Over ``1 + log2(events)`` cells of equal probability, and one for outliving them."""
    n_cells = 1 + np.log2(np.maximum(n_events, 2)).astype(int)[:, None]
    cell = np.minimum((fitted / end[:, None] * n_cells).astype(int), n_cells - 1)
    held = np.zeros((len(mass), n_cells.max(initial=1)))
    np.add.at(held, (np.arange(len(mass))[:, None], cell), mass)
    rest = (1 - mass.sum(axis=1)) ** 2 / np.where(end < 1, 1 - end, np.inf)
    return mass.shape[1] * ((held**2).sum(axis=1) * n_cells[:, 0] / end + rest - 1)


def _censoring_times(y: Outcome, n_samples: int, rng: np.random.Generator) -> Floats:
    """A censored row keeps its time. An event's is drawn from those that it did not outlive."""
    times, uncensored = censoring_product_limit(y)
    reached = np.append(1, uncensored)[np.searchsorted(times, y["time"])]
    levels = rng.random((n_samples, len(y))) * reached
    drawn = np.append(times, np.inf)[np.searchsorted(-uncensored, -levels)]
    return np.where(y["event"], drawn, y["time"])
