from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from survnets.curves import Curves, SingleCauseCurves
from survnets.models.cox import _RESCUING_ALPHA, CoxPH
from survnets.outcome import Floats, Outcome, causes_of
from survnets.stats.partial_likelihood import fit_cox, fit_ridge
from survnets.stats.subdistribution import SubdistributionLikelihood, require_events


class FineGray(CoxPH):
    """Proportional subdistribution hazards: the cumulative incidence of one ``cause``.

    ``cause`` counts from 1, in the order of ``data.causes``. The risk score, ``coef_`` and the
    curves are for it alone. ``alpha`` is the ridge penalty of ``CoxPH``. Without competing risks,
    this is Cox's model with Breslow's rule for ties.
    """

    cause: PositiveInt = 1
    ties: Literal["breslow"] = "breslow"

    outcome_fields: ClassVar[tuple[Any, ...]] = ("cause",)

    def _fit_matrix(self, x: Floats, y: Outcome) -> None:
        require_events(y, self.cause)
        self.n_causes_ = len(causes_of(y))
        self.estimates_, self.weights_ = np.array(self._coefficients(x, y))[:, None]
        likelihood = SubdistributionLikelihood(y, cause=self.cause)
        self.times_ = [likelihood.sets.times]
        self.log_baselines_ = [likelihood.log_baseline(x @ self.weights_[0])]

    def _coefficients(self, x: Floats, y: Outcome) -> tuple[Floats, Floats]:
        likelihood = partial(SubdistributionLikelihood, cause=self.cause)
        if self.alpha > 0:
            return (weights := fit_ridge(x, y, self.ties, self.alpha, likelihood)), weights
        is_estimated, estimates = self._is_estimated(), np.zeros(x.shape[1])
        fit = fit_cox(x[:, is_estimated], y, ties=self.ties, likelihood=likelihood)
        self._warn_of(fit, np.array(self.encoding_.feature_names)[is_estimated])
        estimates[is_estimated] = np.where(fit.unbounded, np.copysign(np.inf, fit.coef), fit.coef)
        if fit.unbounded.any():
            return estimates, fit_ridge(x, y, self.ties, _RESCUING_ALPHA, likelihood)
        return estimates, estimates

    def _matrix_curves(self, x: Floats) -> Curves:
        curves = super()._matrix_curves(x)
        return curves if self.n_causes_ == 1 else SingleCauseCurves(curves, self.cause)
