"""A quick proportional hazards fit, against which many further columns are tested at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from survnets.outcome import Floats, Ints, Outcome, RiskSets

_RIDGE = 3.0
_MOST_STEPS, _LONGEST_STEP, _SETTLED = 12, 3.0, 0.01  # the last two in log risk


@dataclass(frozen=True)
class BaseFit:
    """Cox's model of some base columns with a light ridge, by Breslow's rule.

    Attributes:
        design: A column of ones, and the base columns.
        coef: One for each base column.
        expected, residuals: Each row's expected events, and its events less those.
        by_patient: What sums the rows of each patient.
    """

    design: Floats
    coef: Floats
    expected: Floats
    residuals: Floats
    by_patient: sparse.csr_array

    @classmethod
    def of(cls, base: Floats, y: Outcome, groups: Ints) -> Self:
        """Fit standardised columns to an outcome that has one kind of event."""
        sets = RiskSets.of(y)
        design = np.column_stack([np.ones(len(y)), base])
        coef = np.zeros(design.shape[1])
        penalty = _RIDGE * np.eye(design.shape[1])
        for _ in range(_MOST_STEPS):
            risk = np.exp(design @ coef)
            expected = risk * sets.accumulate(sets.events() / sets.at_risk(risk))
            information = design.T @ (expected[:, None] * design) + penalty
            step = np.linalg.solve(information, (y["event"] - expected) @ design - _RIDGE * coef)
            step[0] = 0  # the baseline hazard takes its place
            if (length := np.abs(design @ step).max()) < _SETTLED:
                break
            coef += step * min(1, _LONGEST_STEP / length)
        by_patient = sparse.csr_array((np.ones(len(y)), (groups, np.arange(len(y)))))
        return cls(design, coef[1:], expected, y["event"] - expected, by_patient)

    def unexplained(self, terms: Floats) -> Floats:
        """What is left of some columns (rows, terms) beside the base."""
        weighted = self.design.T * self.expected
        projection = np.linalg.pinv(weighted @ self.design, 1e-9, hermitian=True) @ weighted
        return terms - self.design.astype(terms.dtype) @ (projection.astype(terms.dtype) @ terms)

    def variances(self, terms: Floats) -> Floats:
        """Of the score ``residuals @ terms`` of each ``unexplained`` term.

        It is the larger of two. The model's is too small where a patient has several rows or few
        rows carry the term, and the robust one where none of the carriers has an event.
        """
        modelled = np.einsum("r,rt,rt->t", self.expected.astype(terms.dtype), terms, terms)
        scores = self.by_patient.multiply(self.residuals).astype(terms.dtype) @ terms
        return np.maximum(modelled, np.einsum("pt,pt->t", scores, scores)) + 1e-9
