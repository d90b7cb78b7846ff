"""``distributions.fit``: from a table and an outcome to a ``Fit``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from survnets.alignment import require_same_index
from survnets.data.design import Design, complete_cases
from survnets.data.fit_inputs import case_weights, formula_columns
from survnets.distributions.base import Distribution
from survnets.distributions.cured_fraction import CuredFraction
from survnets.distributions.em import is_mixed
from survnets.distributions.likelihood import Likelihood, likelihood_of
from survnets.distributions.observations import Observations, without_zeros
from survnets.distributions.predictors import Basis, LinearPredictors, formulas_of, stem
from survnets.distributions.results import REDUNDANT, UNDETERMINED, UNIDENTIFIED, Fit
from survnets.distributions.search import in_order, search
from survnets.distributions.threshold import profile
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError, listing, warn
from survnets.newton import FLAT, Maxima
from survnets.normal import normal_quantile
from survnets.outcome import Bools, Floats, Ints, as_outcome, refuse_durations

OUTCOME_FIELDS = ("entry", "upper")


class NoMaximumError(SurvnetsError):
    """The likelihood of this distribution has no maximum on these data."""


def fit(
    distribution: str | Distribution,
    y: Any,
    X: Any = None,
    *,
    formula: str | None = None,
    covariates: Mapping[str, str] | None = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    robust: bool | None = None,
    alpha: float = 0.0,
    confidence: float = 0.95,
    n_starts: int | None = None,
    random_state: int = 0,
) -> Fit:
    """Fit a distribution by maximum likelihood.

    Args:
        distribution: A distribution or its name, such as ``weibull`` or ``cure_lognormal``.
        y: The outcome, with any kind of censoring and delayed entry.
        X: A table of covariates. Rows that lack a value are left out.
        formula: The covariates of the location: by default all columns of X, and "1" for none.
        covariates: Formulas for other parameters, as in ``{"shape": "arm", "cure": "age"}``.
        weights: Each row's weight, such as the inverse of its chance of being sampled.
        groups: Labels that put rows together, such as one patient's, for robust errors.
        robust: Whether standard errors are the sandwich estimate. By default they are with weights
            or groups. False declares that a weight counts identical patients.
        alpha: A ridge penalty on standardised slopes.
        confidence: The level of the intervals.
        n_starts: How many starting values to try; by default the distribution's ``n_starts``.
        random_state: The seed of the starting values.

    Raises:
        NoMaximumError: If the likelihood has no maximum on these data.
    """
    require_same_index(X=X, y=y, weights=weights, groups=groups)
    distribution = named(distribution)
    y = as_outcome(y, "A parametric fit", OUTCOME_FIELDS)
    normal_quantile(confidence)  # it refuses what is no share, before the work
    formulas = formulas_of(distribution, formula, covariates or {})
    table = _table(X, formulas, len(y))
    counts = case_weights(weights, len(y))
    clusters = _clusters(groups, len(y))
    has_one_cure = len(distribution.positions("cure")) == 1
    if robust is None:
        robust = weights is not None or groups is not None
    if robust and has_one_cure:
        raise SurvnetsError(
            "The profile interval of a cured fraction has no robust form. If each weight counts "
            "identical patients, set robust=False; otherwise choose a family without a cure."
        )
    on_all_rows = [Design.learn(text, table) for text in dict.fromkeys(formulas)]
    is_used = complete_cases(on_all_rows, table) & (counts > 0)
    counts, y = counts[is_used], y[is_used]
    if not y["event"].any():
        raise SurvnetsError("No row has an event, so no distribution can be fitted.")
    y, n_zero_times = without_zeros(y)

    designs = [Design.learn(text, table, used=is_used) for text in formulas]
    bases = [Basis.of(design.matrix(table[is_used])) for design in designs]
    likelihood = _likelihood(distribution, Observations.of([y], counts), bases, alpha)
    found = search(likelihood, np.random.default_rng(random_state), n_starts)
    best = found.best
    if not np.isfinite(best.loglik[0]):
        raise NoMaximumError(_why_no_maximum(likelihood))
    is_symmetric = all(stem(name) == name for name in covariates or ())
    if best.converged[0]:
        coef = in_order(likelihood, best.coef) if is_symmetric else best.coef
        best = Maxima(coef, *likelihood.derivatives(coef, np.arange(1)), best.converged)

    units = np.repeat(likelihood.units, likelihood.widths)
    back = block_diag(*(basis.back for basis in bases)) * units
    predictors = LinearPredictors(distribution, designs, back @ best.coef[0])
    covariance, is_flat = _covariance(best.information[0], back)
    if robust:
        covariance = back @ _sandwich(likelihood, best, clusters[is_used]) @ back.T
    cure = CuredFraction(likelihood, best, confidence) if has_one_cure else None
    is_redundant = np.concatenate([basis.is_redundant for basis in bases])
    is_unidentified = np.isin(predictors.owners, distribution.positions("cure"))
    is_unidentified &= cure is not None and not cure.is_identified
    flaws = np.select(
        [is_redundant, is_unidentified, is_flat], [REDUNDANT, UNIDENTIFIED, UNDETERMINED], ""
    )
    result = Fit(
        predictors=predictors,
        covariance=covariance,
        flaws=flaws.tolist(),
        loglik=float(replace(likelihood, penalty=None).value(best.coef, np.arange(1))[0]),
        n_parameters=best.coef.shape[1],
        n_rows=float(counts.sum()),
        n_zero_times=n_zero_times,
        converged=bool(best.converged[0]),
        notes=[],
        y=y,
        is_used=is_used,
        weights=None if weights is None else counts,
        confidence=confidence,
        cure=cure,
        is_robust=robust,
    )
    notes = _notes(result, found.ridge[0])
    for note in notes:
        warn(note)
    return replace(result, notes=notes)


def threshold_profile(distribution: str | Distribution, y: Any, thresholds: ArrayLike) -> Floats:
    """The highest log likelihood with the threshold held at each value.

    Args:
        distribution: One with a threshold, such as ``shifted_lognormal``.
        y: The outcome.
        thresholds: The values to hold it at, each below the first event.
    """
    distribution = named(distribution)
    if len(distribution.positions("threshold")) != 1:
        raise SurvnetsError("A profile needs one threshold, as in Shifted('lognormal').")
    refuse_durations("thresholds", thresholds)
    y = without_zeros(as_outcome(y, "A parametric fit", OUTCOME_FIELDS))[0]
    likelihood = likelihood_of(distribution, Observations.of([y]))
    return profile(likelihood, np.array(thresholds, float, ndmin=2)).loglik


def _table(X: Any, formulas: Sequence[str | None], n_rows: int) -> pd.DataFrame:
    table = pd.DataFrame(index=range(n_rows)) if X is None else formula_columns(X, formulas)
    if len(table) != n_rows:
        raise SurvnetsError(f"X has {len(table)} rows, but y has {n_rows}.")
    return table


def _clusters(groups: ArrayLike | None, n_rows: int) -> Ints:
    codes = np.arange(n_rows) if groups is None else pd.factorize(pd.Series(groups))[0]
    if len(codes) != n_rows or (codes < 0).any():
        raise SurvnetsError(f"groups must hold one label for each of the {n_rows} rows.")
    return codes


def _sandwich(likelihood: Likelihood, best: Maxima, clusters: Ints) -> Floats:
    """The robust covariance of the likelihood's own coefficients."""
    inverse = _covariance(best.information[0], np.eye(best.coef.shape[1]))[0]
    scores = pd.DataFrame(likelihood.term_scores(best.coef))
    influences = scores.groupby(clusters[likelihood.observations.rows]).sum().to_numpy() @ inverse
    return influences.T @ influences


def _likelihood(
    distribution: Distribution, observations: Observations, bases: Sequence[Basis], alpha: float
) -> Likelihood:
    designs = [
        torch.tensor(basis.columns) if basis.columns.shape[1] > 1 else None for basis in bases
    ]
    standardised = block_diag(*(basis.sd[:, None] * basis.back for basis in bases))
    penalty = alpha * standardised.T @ standardised if alpha else None
    return likelihood_of(distribution, observations, designs, penalty)


def _covariance(information: Floats, back: Floats) -> tuple[Floats, Bools]:
    """Over the directions that the data determine; and which coefficients move along another."""
    curvatures, axes = np.linalg.eigh(np.nan_to_num(information, posinf=0, neginf=0))
    loadings, is_firm = back @ axes, curvatures > FLAT
    is_flat = (loadings[:, ~is_firm] ** 2).sum(1) > 1e-6 * (loadings**2).sum(1)
    return loadings[:, is_firm] / curvatures[is_firm] @ loadings[:, is_firm].T, is_flat


def _why_no_maximum(likelihood: Likelihood) -> str:
    name = likelihood.distribution.name
    if is_mixed(likelihood.distribution):
        return (
            f"{name} has no regular maximum here: from every start, a component collapsed onto a "
            "few event times. Use fewer components, or raise n_starts."
        )
    if likelihood.distribution.positions("threshold"):
        first = float(likelihood.observations.first_event()[0])
        return (
            f"{name} has no estimate here: the profile likelihood of its threshold has no interior "
            f"maximum below the first event, at {first:.6g}. Fit the family without a threshold."
        )
    return f"{name} gives these times no finite likelihood. Try another family."


def _notes(result: Fit, ridge: float) -> list[str]:
    name, notes = result.distribution.name, []

    def flawed(flaw: str) -> str:
        return listing(np.array(result.predictors.names)[np.array(result.flaws) == flaw])

    if not result.converged:
        notes.append(
            f"{name} did not converge, so its figures are no estimates. The likelihood may have no "
            "maximum on these data. Try a family with fewer parameters, or fewer covariates."
        )
    if redundant := flawed(REDUNDANT):
        notes.append(f"Columns that are constant or repeat others are set aside: {redundant}.")
    if result.converged and (undetermined := flawed(UNDETERMINED)):
        notes.append(
            f"{name} has no finite estimate for {undetermined}: the likelihood is highest at a "
            "boundary or along a ridge."
        )
    if result.cure is not None and not result.cure.is_identified:
        notes.append(
            f"The data do not identify the cured fraction of {name}: any value from 0 to "
            f"{result.cure.interval[1]:.2g} fits. The other parameters depend on that value."
        )
    if np.isfinite(ridge):
        notes.append(
            f"{name} also has a ridge, at a log likelihood of {ridge:.2f}, where a component is "
            "undetermined. If that one holds no events, the ridge is a cure model."
        )
    return notes
