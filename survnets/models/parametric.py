"""Parametric models with linear predictors, as estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import pandas as pd
from pydantic import InstanceOf, NonNegativeFloat

from survnets.curves import Curves
from survnets.data.bulk import is_wide
from survnets.data.cohort import Cohort
from survnets.data.formula import named_columns
from survnets.data.terms import read_by_formulas
from survnets.distributions.bands import survival_band
from survnets.distributions.base import Distribution
from survnets.distributions.fitting import OUTCOME_FIELDS, fit
from survnets.distributions.observations import first_event
from survnets.distributions.results import REDUNDANT, Fit
from survnets.distributions.wrappers import named
from survnets.errors import SurvnetsError
from survnets.models.encoded import EncodedModel
from survnets.models.intervals import PENALISED, CovarianceModel, common_obstacle
from survnets.models.space import RIDGE_SPACE
from survnets.outcome import Floats, Outcome
from survnets.settings import Seed

FamilySetting = str | InstanceOf[Distribution]


def predicting(family: str | Distribution, y: Outcome, positive_threshold: bool) -> Distribution:
    """A threshold stays below 0, or on request below the first event, and T is above 0."""
    return named(family).for_prediction(first_event(y) if positive_threshold else 0.0)


class Parametric(EncodedModel, CovarianceModel, saved_as="parametric"):
    """A distribution with linear predictors: an AFT model, or a mixture or cure model of them.

    Args:
        family: A distribution or its name, such as ``weibull``, ``cure_weibull`` or
            ``weibull+lognormal``.
        formula: The covariates of the location; by default all. Gaps are filled first.
        covariates: Those of other parameters, as in ``{"cure": "age + sex"}``; "." is all.
        alpha: A ridge penalty on standardised slopes.
        positive_threshold: Whether a threshold may lie above 0, which rules out any earlier event.
        random_state: The seed of the starting values.
        encoder: How gaps are filled.
    """

    family: FamilySetting = "weibull"
    formula: str | None = None
    covariates: Mapping[str, str] | None = None
    alpha: NonNegativeFloat = 0.0
    positive_threshold: bool = False
    random_state: Seed | None = 0

    outcome_fields = OUTCOME_FIELDS
    search_grid = search_space = RIDGE_SPACE

    @property
    def coef_(self) -> pd.Series:
        """On the scale of each parameter's link, for one unit of each column as it was given."""
        return pd.Series(self.predictors_.coef, self.predictors_.names)

    def require_ready(self, X: pd.DataFrame) -> None:
        super().require_ready(X)
        for formula in (self.formula, *(self.covariates or {}).values()):
            named_columns(formula, list(X.columns))  # it refuses a column that is not there

    @property
    def extrapolates(self) -> bool:
        return True

    def check(self) -> Self:
        super().check()
        named(self.family)  # refuses an unknown name
        return self

    def _used_part(self, cohort: Cohort) -> Cohort:
        formulas = [self.formula, *(self.covariates or {}).values()]
        # A summary of past visits that a formula names must not be screened out.
        for formula in formulas:
            if names := named_columns(formula, list(cohort.X.columns)):
                cohort = replace(cohort, named_columns=cohort.named_columns.union(names))
        used = super()._used_part(cohort)
        if self.formula is None:
            return used
        return read_by_formulas(used, formulas, self._encoder.group_by)

    def _fit(self, cohort: Cohort) -> None:
        self.encoding_ = self._encoder.learn(cohort.X)
        if self.alpha == 0 and self.formula is None:
            self._require_enough_events(cohort)
        result = fit(
            predicting(self.family, cohort.y, self.positive_threshold),
            cohort.y,
            self._filled(cohort.X),
            formula=self.formula,
            covariates=self.covariates,
            alpha=self.alpha,
            random_state=self.draw_seed(),
        )
        self.predictors_, self.loglik_ = result.predictors, result.loglik
        self.why_no_intervals_ = self._obstacle(result) or common_obstacle(cohort, len(result.coef))
        if self.why_no_intervals_ is None:
            self.covariance_ = result.covariance

    def _obstacle(self, result: Fit) -> str | None:
        """What about the fit rules out intervals, if anything does."""
        if self.alpha > 0:
            return PENALISED
        if not result.converged or set(result.flaws) - {"", REDUNDANT}:
            return "the data do not determine all of its parameters"
        return None

    def _require_enough_events(self, cohort: Cohort) -> None:
        n_columns = len(self.encoding_.design.columns)
        n_events = cohort.y["event"].sum()
        if n_columns > n_events and is_wide(cohort.X, cohort.y):
            raise SurvnetsError(
                f"Parametric cannot estimate the effects of {n_columns:,} columns from "
                f"{n_events:,} events. Choose a few with columns or formula, or give it a ridge "
                "as alpha. coxnet and parametric_net take wide tables."
            )

    def _filled(self, X: pd.DataFrame) -> pd.DataFrame:
        """The table without gaps or new levels, in the columns and units that a formula names."""
        if self.formula or self.covariates:
            return self.encoding_.for_formula(X, flags=self.formula is None)
        return self.encoding_.filled(X, flags=True)

    def _curves(self, X: pd.DataFrame) -> Curves:
        return self.predictors_.curves(self._filled(X))

    def _survival_interval(
        self, X: pd.DataFrame, times: Floats, since: Floats, level: float
    ) -> tuple[Floats, Floats]:
        filled = self._filled(X)
        return survival_band(self.predictors_, self.covariance_, filled, times, level, since)
