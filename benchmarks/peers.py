"""The seven peers of the accuracy benchmarks, whose scores are kept on disk."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from joblib import Memory
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.common import sized
from benchmarks.protocol import N_FOLDS, DataSet, Method, cross_validate, method_of
from benchmarks.tuned_peers import boosted_trees, elastic_net
from survnets.data import Cohort
from survnets.data.examples import import_pycox
from survnets.models.adapter import ProportionalAdapter
from survnets.models.pycox_adapters import PycoxDeepHit, PycoxDeepSurv
from survnets.models.sksurv_adapters import SksurvForest
from survnets.outcome import Floats, make_outcome

UNTUNED = ("cox", "rsf", "deepsurv", "deephit", "logistic hazard")
TUNED = ("elastic net", "XGBoost")

BIG_FOLD, N_TIMES = sized(1000, tiny=200), 200
MAX_EPOCHS = sized(300, tiny=2)

# A tiny run must run the peers, or it would not check them.
CACHE = Memory(sized(Path(__file__).parents[1] / ".benchmark_cache", tiny=None), verbose=0)
_LIBRARIES = ("hazardous", "pycox", "scikit-learn", "scikit-survival", "survnets", "torch")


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


def peer_scores(name: str, data: DataSet) -> pd.DataFrame:
    """Cross-validate a peer, unless it has been run on the same data at the same versions."""
    return _peer_scores(name, data, library_versions())


def library_versions() -> list[str]:
    """List the versions on which the peers' scores depend."""
    return [xgboost.__version__, *map(version, _LIBRARIES)]


@CACHE.cache
def _peer_scores(name: str, data: DataSet, versions: list[str]) -> pd.DataFrame:
    n_training_rows = len(data.y) * (1 - 1 / N_FOLDS)
    return cross_validate(_methods(n_training_rows)[name], data)


def _methods(n_training_rows: float) -> dict[str, Method]:
    training = {
        "batch_size": 256 if n_training_rows > BIG_FOLD else 64,
        "max_epochs": MAX_EPOCHS,
        "accelerator": "cpu",
    }
    return {
        "cox": method_of(PeerCox()),
        "rsf": method_of(PeerForest(n_estimators=sized(200, tiny=5))),
        "deepsurv": method_of(PycoxDeepSurv(**training)),
        "deephit": method_of(PycoxDeepHit(**training)),
        "logistic hazard": method_of(
            PeerLogisticHazard(hidden_layer_sizes=[32] * 3, learning_rate=0.003, **training)
        ),
        "elastic net": elastic_net,
        "XGBoost": boosted_trees,
    }
