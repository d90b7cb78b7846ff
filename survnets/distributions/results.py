"""A classical fit, and the inference that it allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import special
from torch import Tensor
from torch.autograd.functional import jacobian

from survnets.alignment import require_same_index
from survnets.distributions.bands import survival_band
from survnets.distributions.base import LOG, LOGIT, Distribution
from survnets.distributions.cured_fraction import CuredFraction
from survnets.distributions.curves import ParametricCurves
from survnets.distributions.em import log_joint
from survnets.distributions.observations import Observations, without_zeros
from survnets.distributions.predictors import LinearPredictors
from survnets.distributions.wrappers import Mixture
from survnets.errors import SurvnetsError
from survnets.normal import normal_quantile, two_sided_p
from survnets.outcome import Bools, Floats, Outcome, as_outcome, refuse_durations, without

REDUNDANT = "redundant"
UNDETERMINED = "no finite estimate"
UNIDENTIFIED = "not identified"


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted distribution. ``covariance`` is that of ``coef``, from the observed information.

    If ``is_robust``, it is the sandwich estimate.

    ``y`` holds the rows that were fitted, which ``is_used`` marks among those given. ``flaws`` says
    for each coefficient why it is no estimate, if so; ``notes`` says it in sentences.
    """

    predictors: LinearPredictors
    covariance: Floats
    flaws: list[str]
    loglik: float
    n_parameters: int
    n_rows: float
    n_zero_times: int
    converged: bool
    notes: list[str]
    y: Outcome
    is_used: Bools
    weights: Floats | None
    confidence: float
    cure: CuredFraction | None
    is_robust: bool = False

    def __repr__(self) -> str:
        return f"Fit({self.distribution.name}, loglik={self.loglik:.6g}, aic={self.aic:.6g})"

    @property
    def distribution(self) -> Distribution:
        """The distribution that was fitted."""
        return self.predictors.distribution

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, which counts rows and not events."""
        return float(np.log(self.n_rows) * self.n_parameters - 2 * self.loglik)

    @property
    def coef(self) -> pd.Series:
        """Intercepts and slopes, on the scale of each parameter's link."""
        is_void = np.isin(self.flaws, [REDUNDANT, UNIDENTIFIED])
        return pd.Series(np.where(is_void, np.nan, self.predictors.coef), self.predictors.names)

    @property
    def se(self) -> pd.Series:
        """The standard errors of ``coef``."""
        variance = np.where(np.array(self.flaws) == "", self.covariance.diagonal(), np.nan)
        return pd.Series(np.sqrt(variance), self.predictors.names)

    @property
    def params(self) -> pd.Series:
        """Each parameter's usual value where all covariates are 0, and the slopes."""
        return self.summary()["estimate"].rename(None)

    def summary(self) -> pd.DataFrame:
        """``params`` with Wald intervals, taken on the link's scale, and tests of the slopes.

        ``ratio`` is a time ratio for the location, an odds ratio for a cured fraction or a weight,
        and otherwise the factor on the parameter. The parts of a spline have none.
        """
        coef = self.coef.to_numpy()
        se = self.se.to_numpy()
        z = normal_quantile(self.confidence)
        owners = np.array(self.predictors.owners)
        parameters = self.distribution.parameters
        is_slope = np.diff(owners, prepend=-1) == 0
        numbers = np.stack([coef, se, coef - z * se, coef + z * se], axis=1)
        has_ratio = [
            parameter.role == "location" or parameter.link in (LOG, LOGIT)
            for parameter in parameters
        ]
        with np.errstate(over="ignore"):
            ratios = np.exp(numbers[:, [0, 2, 3]])
        ratios[~(is_slope & np.array(has_ratio)[owners] & np.isfinite(se))] = np.nan
        ratios[self.predictors.is_spline] = np.nan
        is_void = np.isnan(numbers[~is_slope])
        numbers[~is_slope] = np.where(is_void, np.nan, self._natural(~is_slope))

        names = pd.Index(self.predictors.names, name="term")
        table = pd.DataFrame(numbers, names, ["estimate", "se", "lower", "upper"])
        if is_slope.any():
            table["p_value"] = np.where(is_slope, two_sided_p(coef / se), np.nan)
            table[["ratio", "ratio_lower", "ratio_upper"]] = ratios
        return table.assign(note=self.flaws)

    def curves(self, X: Any = None) -> ParametricCurves:
        """A curve for each row of X; without covariates, one."""
        return self.predictors.curves(X)

    def bands(self, times: ArrayLike, X: Any = None) -> pd.DataFrame:
        """Survival for each row and time, with limits by the delta method on ``log(-log S)``."""
        refuse_durations("times", times)
        grid, curves = np.array(times, float, ndmin=1), self.curves(X)
        lower, upper = survival_band(self.predictors, self.covariance, X, grid, self.confidence)
        return pd.DataFrame(
            {
                "row": np.repeat(np.arange(len(curves)), len(grid)),
                "time": np.tile(grid, len(curves)),
                "survival": np.exp(curves.log_survival(grid)).ravel(),
                "lower": lower.ravel(),
                "upper": upper.ravel(),
            }
        )

    def memberships(self, y: Any = None, X: Any = None) -> Floats:
        """The probability that each row belongs to each component of a mixture.

        Args:
            y: The rows' outcomes; by default those that were fitted.
            X: Their covariates, if the fit has any.
        """
        if not isinstance(self.distribution, Mixture):
            raise SurvnetsError(f"{self.distribution.name} is no mixture, so it has no members.")
        require_same_index(y=y, X=X)
        y = self.y if y is None else without_zeros(as_outcome(y, "A fit", ("entry", "upper")))[0]
        observed = Observations.of([without(y, "entry")])
        theta = torch.tensor(self.curves(X).theta)
        if theta.shape[1] not in (1, len(y)):
            raise SurvnetsError(f"X has {theta.shape[1]} rows, but y has {len(y)}.")
        by_term = theta.expand(-1, len(y))[:, None, observed.rows].unbind()
        shares = log_joint(self.distribution, observed, by_term)[:, 0].softmax(0)
        return shares.T[observed.rows.argsort()].numpy()

    def _natural(self, is_intercept: Bools) -> Floats:
        """A row for each parameter: its value, standard error and two limits."""
        parameters = self.distribution.parameters
        is_weight = torch.tensor([parameter.role == "weight" for parameter in parameters])

        def separate(theta: Tensor) -> Tensor:
            """Weights depend on one another, so each takes its log odds against all the rest."""
            weights = torch.stack(list(self.distribution.natural((theta * is_weight).unbind())))
            return torch.where(is_weight, torch.where(is_weight, weights, 0.5).logit(1e-15), theta)

        theta = torch.tensor(self.predictors.coef[is_intercept])
        slopes = jacobian(separate, theta).numpy()
        variances = (slopes @ self.covariance[np.ix_(is_intercept, is_intercept)] * slopes).sum(1)
        rows, z = [], normal_quantile(self.confidence)
        for parameter, at, se in zip(parameters, separate(theta), np.sqrt(variances), strict=True):
            invert = parameter.link.invert
            value, *limits = invert(at + z * se * at.new_tensor([0, -1, 1])).tolist()
            rows.append([value, float(jacobian(invert, at).abs() * se), *sorted(limits)])
        return np.array(rows)


@dataclass(frozen=True)
class LikelihoodRatio:
    """A likelihood-ratio test, with ``df`` degrees of freedom."""

    statistic: float
    df: int
    p_value: float

    def summary(self) -> pd.DataFrame:
        """The test as a table of one row."""
        return pd.DataFrame([vars(self)])


def likelihood_ratio(smaller: Fit, *larger: Fit) -> LikelihoodRatio:
    """Test a fit against a larger one of the same rows, or against fits of their separate groups.

    The chi-square reference holds where ``smaller`` lies inside the larger model, off its boundary.

    Args:
        smaller: The fit with fewer parameters.
        *larger: One fit of the same rows, or one for each group of them.
    """
    if any(fit.is_robust for fit in (smaller, *larger)):
        raise SurvnetsError(
            "A likelihood-ratio test would take the weights for counts. Use the Wald tests of "
            "summary(), or fit with robust=False if each weight counts identical patients."
        )
    df = sum(fit.n_parameters for fit in larger) - smaller.n_parameters
    n_rows = sum(fit.n_rows for fit in larger)
    if not np.isclose(n_rows, smaller.n_rows):
        raise SurvnetsError(
            f"The fits are of {smaller.n_rows:g} and {n_rows:g} rows. Fit both to the same rows, "
            "those without a missing covariate."
        )
    if df < 1:
        raise SurvnetsError("The first fit must have fewer parameters than the others together.")
    statistic = max(2 * (sum(fit.loglik for fit in larger) - smaller.loglik), 0.0)
    return LikelihoodRatio(statistic, df, float(special.chdtrc(df, statistic)))
