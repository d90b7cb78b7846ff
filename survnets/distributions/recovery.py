"""Simulate from known parameters and fit again, with all samples in one batch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from survnets.data.simulation import censoring_times
from survnets.distributions.base import Distribution, Theta
from survnets.distributions.curves import given
from survnets.distributions.likelihood import likelihood_of
from survnets.distributions.observations import Observations
from survnets.distributions.search import in_order, search
from survnets.errors import SurvnetsError
from survnets.outcome import Bools, make_outcome


@dataclass(frozen=True, eq=False)
class Recovery:
    """``estimates`` has a row for each sample, of NaN where it has no regular maximum.

    Like components are in the order of their medians, here and in ``truth``. Unlike ones can trade
    places, each fitting the other's rows: ``is_swapped`` marks those samples.
    """

    truth: pd.Series
    estimates: pd.DataFrame
    is_swapped: Bools
    share_censored: float

    def summary(self, with_swapped: bool = True) -> pd.DataFrame:
        """A row for each parameter, with the bias and the error of its estimates."""
        estimates = self.estimates[~self.is_swapped | with_swapped]
        errors = estimates - self.truth
        columns = {
            "true": self.truth,
            "mean": estimates.mean(),
            "median": estimates.median(),
            "bias": errors.mean(),
            "bias_se": errors.sem(),
            "mse": (errors**2).mean(),
            "rmse": (errors**2).mean() ** 0.5,
        }
        return pd.DataFrame(columns).rename_axis("parameter")


def recover(
    distribution: str | Distribution,
    truth: Mapping[str, float],
    *,
    n_samples: int,
    n_rows: int,
    censoring: float = 0.0,
    n_starts: int | None = None,
    random_state: int = 0,
) -> Recovery:
    """Draw samples from known parameters, and fit each, to show the estimates' bias and error.

    Args:
        distribution: A distribution or its name.
        truth: Each parameter's value.
        n_samples: How many samples to draw.
        n_rows: The size of each.
        censoring: The share of those who would fail that independent exponential times censor.
        n_starts: How many starting values each fit tries.
        random_state: The seed.
    """
    curves = given(distribution, **truth)
    rng = np.random.default_rng(random_state)
    times = curves.sample(n_samples * n_rows, rng).reshape(n_samples, n_rows)
    if (times <= 0).any():
        raise SurvnetsError("These parameters give times of 0 or less. Raise the threshold.")
    if np.isinf(times).any() and not censoring:
        raise SurvnetsError("Some rows never have the event, so set censoring above 0.")
    leaves = censoring_times(times, censoring, rng)
    samples = [make_outcome(np.minimum(t, c), t <= c) for t, c in zip(times, leaves, strict=True)]
    if not all(y["event"].any() for y in samples):
        raise SurvnetsError("A sample has no event. Raise n_rows, or lower censoring.")

    likelihood = likelihood_of(curves.distribution, Observations.of(samples))
    best = search(likelihood, rng, n_starts).best
    true = likelihood.coefficients(torch.tensor(curves.theta).unbind())
    theta = likelihood.theta(in_order(likelihood, np.vstack([true, best.coef])))
    names = [parameter.name for parameter in curves.distribution.parameters]
    values = torch.cat(list(curves.distribution.natural(theta)), 1).numpy()
    values[1:][~(best.is_regular() & np.isfinite(best.loglik))] = np.nan
    estimates = pd.DataFrame(values[1:], columns=names)
    is_swapped = _is_swapped(curves.distribution, theta) & estimates.notna().all(axis=1).to_numpy()
    share_censored = float((leaves < times).mean())
    return Recovery(pd.Series(values[0], names), estimates, is_swapped, share_censored)


def _is_swapped(distribution: Distribution, theta: Theta) -> Bools:
    """For each fit after the first, which is the truth: whether its medians rank otherwise."""
    log_2 = torch.tensor(np.log(2))
    medians = [
        piece.distribution.time_at(log_2, piece.theta) for piece in distribution.pieces(theta)
    ]
    order = torch.cat(medians, 1).argsort(1)
    return (order[1:] != order[0]).any(1).numpy()
