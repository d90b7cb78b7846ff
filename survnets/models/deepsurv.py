from survnets.models.neural import NeuralModel
from survnets.nn.heads.base import Head
from survnets.nn.heads.cox import CoxHead
from survnets.outcome import Outcome


class DeepSurv(NeuralModel):
    """A network's log risk in Cox's partial likelihood, with Efron ties and a Breslow baseline."""

    def _head(self, y: Outcome) -> Head:
        return CoxHead.unfitted()
