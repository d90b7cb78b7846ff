"""DeepSurv (Katzman et al. 2018)."""

from survnets.models.neural import NeuralModel
from survnets.nn.heads.base import Head
from survnets.nn.heads.cox import CoxHead
from survnets.outcome import Outcome


class DeepSurv(NeuralModel, saved_as="deepsurv"):
    """A network's log risk in Cox's partial likelihood, with Efron ties and a Breslow baseline.

    With competing risks, it puts out a log risk for each cause's hazard. Where times are coarse,
    the baseline follows Efron's rule too. The settings are those of ``NeuralModel``.
    """

    outcome_fields = ("entry", "cause")

    def _head(self, y: Outcome) -> Head:
        return CoxHead.of(y)

    def _head_for_coarse_times(self, y: Outcome) -> Head:
        return CoxHead.of(y, pools_ties=True)
