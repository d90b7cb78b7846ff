"""Fine and Gray's model as an estimator."""

from functools import partial
from typing import Literal

from pydantic import PositiveInt

from survnets.curves import Curves, SingleCauseCurves
from survnets.models.cox import CoxPH
from survnets.outcome import Floats, Outcome
from survnets.stats.partial_likelihood import Likelihood
from survnets.stats.subdistribution import SubdistributionLikelihood, require_events


class FineGray(CoxPH, saved_as="fine_gray"):
    """Proportional subdistribution hazards: the cumulative incidence of one cause.

    The risk score, ``coef_`` and the curves are for that cause alone. Without competing risks,
    this is Cox's model with Breslow's rule for ties.

    Args:
        cause: Its number, from 1, in the order of ``data.causes``.
        formula, alpha, encoder: As for ``CoxPH``.
        ties: Always Breslow's rule.
    """

    cause: PositiveInt = 1
    ties: Literal["breslow"] = "breslow"

    title = "Fine-Gray"
    outcome_fields = ("cause",)

    def _problems(self, y: Outcome) -> list[tuple[Outcome, Likelihood]]:
        require_events(y, self.cause)
        return [(y, partial(SubdistributionLikelihood, cause=self.cause))]

    def _risk_curves(self, log_risks: Floats, stratum: int = 0) -> Curves:
        curves = super()._risk_curves(log_risks, stratum)
        return curves if self.n_causes_ == 1 else SingleCauseCurves(curves, self.cause)
