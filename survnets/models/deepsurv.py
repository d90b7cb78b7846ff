from survnets.models.neural import NeuralModel
from survnets.nn.heads.base import Head
from survnets.nn.heads.cox import CoxHead
from survnets.outcome import Outcome, causes_of


class DeepSurv(NeuralModel):
    """A network's log risk in Cox's partial likelihood, with Efron ties and a Breslow baseline.

    With competing risks, it puts out a log risk for each cause's hazard. Where times are coarse,
    the baseline follows Efron's rule too.
    """

    outcome_fields = ("entry", "cause")

    def _head(self, y: Outcome) -> Head:
        return CoxHead.unfitted(len(causes_of(y)))
