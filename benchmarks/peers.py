"""The five peer models of the stored scores, run again so that their time can be taken."""

from collections.abc import Mapping

import numpy as np
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survnets.data import Cohort
from survnets.data.examples import import_pycox
from survnets.models.adapter import ProportionalAdapter
from survnets.models.base import Model
from survnets.models.pycox_adapters import PycoxDeepHit, PycoxDeepSurv
from survnets.models.sksurv_adapters import SksurvForest
from survnets.outcome import Floats, make_outcome

BIG_FOLD, N_TIMES = 1000, 200


class PeerCox(ProportionalAdapter):
    def _fit_peer(self, x: Floats, cohort: Cohort) -> None:
        self.peer_ = CoxPHSurvivalAnalysis(alpha=0.1, ties="efron").fit(x, cohort.y)

    def _log_risk(self, x: Floats) -> Floats:
        return self.peer_.predict(x)


class PeerForest(SksurvForest):
    """A large fold's times are rounded to 200 quantiles, without which it takes far longer."""

    def _fit(self, cohort: Cohort) -> None:
        time = cohort.y["time"]
        if len(time) > BIG_FOLD:
            knots = np.unique(np.quantile(time, np.linspace(0, 1, N_TIMES)))
            time = knots[np.searchsorted((knots[1:] + knots[:-1]) / 2, time)]
        super()._fit(Cohort.of(cohort.X, make_outcome(time, cohort.y["event"])))


class PeerLogisticHazard(PycoxDeepHit):
    def _fit(self, cohort: Cohort) -> None:
        peer = import_pycox("models").LogisticHazard
        bins = peer.label_transform(20, scheme="quantiles")
        target = bins.fit_transform(cohort.y["time"].copy(), cohort.y["event"].astype(np.float32))
        x = self._learn_encoding(cohort)
        self._train(peer, bins.out_features, x, target, cohort, duration_index=bins.cuts)


def peer_models(n_training_rows: float) -> Mapping[str, Model]:
    options = {"batch_size": 256 if n_training_rows > BIG_FOLD else 64, "accelerator": "cpu"}
    return {
        "cox": PeerCox(),
        "rsf": PeerForest(),
        "deepsurv": PycoxDeepSurv(**options),
        "deephit": PycoxDeepHit(**options),
        "loghaz": PeerLogisticHazard(hidden_layer_sizes=[32] * 3, learning_rate=0.003, **options),
    }
