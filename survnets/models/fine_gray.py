from functools import partial
from typing import Literal

from pydantic import PositiveInt

from survnets.curves import Curves, SingleCauseCurves
from survnets.models.cox import CoxPH
from survnets.outcome import Floats, Outcome, causes_of
from survnets.stats.partial_likelihood import Likelihood
from survnets.stats.subdistribution import SubdistributionLikelihood, require_events


class FineGray(CoxPH):
    """Proportional subdistribution hazards: the cumulative incidence of one ``cause``.

    ``cause`` counts from 1, in the order of ``data.causes``. The risk score, ``coef_`` and the
    curves are for it alone. ``alpha`` is the ridge penalty of ``CoxPH``. Without competing risks,
    this is Cox's model with Breslow's rule for ties.
    """

    cause: PositiveInt = 1
    ties: Literal["breslow"] = "breslow"

    title = "Fine-Gray"
    outcome_fields = ("cause",)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        require_events(y, self.cause)
        self.n_causes_ = len(causes_of(y))
        return [(y, partial(SubdistributionLikelihood, cause=self.cause))]

    def _matrix_curves(self, x: Floats) -> Curves:
        curves = super()._matrix_curves(x)
        return curves if self.n_causes_ == 1 else SingleCauseCurves(curves, self.cause)
