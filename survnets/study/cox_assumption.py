"""Whether the hazards of a cohort are proportional, as Cox's model assumes."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survnets.data.cohort import Cohort
from survnets.data.design import Design
from survnets.data.encoding import Encoder
from survnets.data.terms import read_by_formulas
from survnets.errors import SurvnetsError
from survnets.outcome import Outcome, causes_of, one_cause
from survnets.stats.cox_regression import cox
from survnets.stats.proportional_hazards import GLOBAL

_LEVEL = 0.05
_MOST_PARAMETERS, _EVENTS_PER_PARAMETER = 200, 3


@dataclass(frozen=True)
class CoxAssumption:
    """Grambsch and Therneau's test, of a Cox model of all columns or of a formula.

    Attributes:
        p_value: For all coefficients together. Of several causes, the lowest times their number.
        column: The column or term whose hazard ratio changes most clearly with time.
        cause: The name of the competing cause that gave both.
    """

    p_value: float
    column: str
    cause: str | None

    @property
    def fails(self) -> bool:
        """Whether the test rejects proportional hazards, at 5%."""
        return self.p_value < _LEVEL


def check_cox_assumption(cohort: Cohort, formula: str | None = None) -> CoxAssumption | None:
    """Test each cause's hazard. None where the columns are too many for the events to test them.

    It is None for several stacked landmarks too, since the test takes the rows to be independent.
    """
    if cohort.landmarks is not None and np.ptp(cohort.landmarks) > 0:
        return None
    if cohort.features.shape[1] > _MOST_PARAMETERS:
        return None
    columns: dict[str, str] = {}
    if formula is None:
        x, columns = _encoded(cohort.features)
        n_parameters = x.shape[1]
    else:
        table = read_by_formulas(cohort, [formula]).features
        x = Encoder().learn(table).for_formula(table)
        with warnings.catch_warnings(action="ignore"):  # the folds' fits have given them
            n_parameters = len(Design.learn(formula, x, strata=True).parts)
    found = []
    for cause in causes_of(cohort.y):
        p_values = _p_values(x, one_cause(cohort.y, cause), formula, n_parameters)
        if p_values is not None:
            term = p_values.drop(GLOBAL).idxmin()
            found.append((p_values[GLOBAL], columns.get(term, term), cohort.cause_name(cause)))
    if not found:
        return None
    p_value, column, name = min(found, key=lambda test: test[0])
    return CoxAssumption(min(float(p_value) * len(found), 1), column, name)


def _encoded(features: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The features of a model without a formula, and the column that each one comes from."""
    encoding = Encoder().learn(features)
    design = encoding.design
    x = pd.DataFrame(encoding.transform(features)).loc[:, ~design.is_baseline].add_prefix("x")
    columns = {
        f"x{feature}": design.variables[variable].column
        for feature, [(variable, _)] in enumerate(design.parts)
    }
    return x, columns


def _p_values(
    x: pd.DataFrame, y: Outcome, formula: str | None, n_parameters: int
) -> pd.Series | None:
    if not 0 < n_parameters <= min(_MOST_PARAMETERS, y["event"].sum() / _EVENTS_PER_PARAMETER):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # the folds' fits have given them
            tests = cox(x, y, formula).proportional_hazards().tests
    except (SurvnetsError, np.linalg.LinAlgError):  # no coefficient is finite, or time is constant
        return None
    p_values = pd.Series({term: test.p_value for term, test in tests.items()}).dropna()
    return p_values if GLOBAL in p_values and len(p_values) > 1 else None
