"""Fine-Gray regression: the effect of predictors on the cumulative incidence of one cause."""

from functools import partial
from typing import Any, cast

import numpy as np

from survnets.data.cohort import Cohort
from survnets.data.fit_inputs import formula_columns
from survnets.outcome import Floats
from survnets.stats.cox_residuals import Stratum
from survnets.stats.regression import Regression
from survnets.stats.subdistribution import SubdistributionLikelihood, require_events


class FineGrayRegression(Regression):
    """A fitted Fine-Gray model. Its sandwich standard errors allow for the estimated weights."""

    ratio_name = "subdistribution_hazard_ratio"

    def _scores(self, stratum: Stratum) -> Floats:
        terms = cast(SubdistributionLikelihood, stratum.terms)
        censoring = terms.censoring_scores(stratum.risk, stratum.x, stratum.hazard, stratum.means)
        return stratum.score_residuals() + censoring


def fine_gray(
    X: Any,
    y: Any,
    formula: str | None = None,
    *,
    cause: int = 1,
    groups: Any = None,
    confidence: float = 0.95,
) -> FineGrayRegression:
    """Fit the subdistribution hazard of one cause, on the rows that have every value it needs.

    Ties follow Breslow's rule. Each stratum has a baseline and a curve of censoring to itself.

    Args:
        X: The table.
        y: The outcome, with competing causes.
        formula: The predictors, as in ``age + log(size) + strata(site)``; by default all columns.
        cause: The number of the cause to model, from 1.
        groups: Labels that put rows together, such as one patient's, for the standard errors.
        confidence: The level of the intervals.
    """
    X = formula_columns(X, [formula])
    cohort = Cohort.of(X, y, groups, user="Fine-Gray regression", supports=("cause",))
    require_events(cohort.y, cause)
    likelihood = partial(SubdistributionLikelihood, cause=cause)
    weights = np.ones(len(cohort))
    return FineGrayRegression.of(cohort, formula, weights, "breslow", True, confidence, likelihood)
