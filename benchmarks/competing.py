"""Competing risks: the blend beside cause-specific Cox, pycox's DeepHit and SurvivalBoost.

All are scored by hazardous's integrated Brier score, on the same folds, as the mean over causes.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from hazardous import SurvivalBoost
from hazardous.metrics import integrated_brier_score_incidence
from sklearn.base import clone
from torchtuples.practical import MLPVanilla

from benchmarks.common import Row, run_parts, sized
from benchmarks.data_sets import COMPETING_SETS, with_causes
from benchmarks.peers import CACHE, MAX_EPOCHS, library_versions
from benchmarks.protocol import DataSet, change_with_interval
from survnets import models
from survnets.curves import Curves, TabulatedCurves
from survnets.data import Cohort
from survnets.data.examples import import_pycox
from survnets.models.adapter import Adapter
from survnets.outcome import Floats, Outcome


class CauseSpecificNet(torch.nn.Module):
    """A shared network, and one for each cause."""

    def __init__(self, d_in: int, n_causes: int, n_bins: int, dropout: float) -> None:
        super().__init__()
        self.shared = MLPVanilla(d_in, [32], 32, dropout=dropout)
        self.causes = torch.nn.ModuleList(
            MLPVanilla(32, [32], n_bins, dropout=dropout) for _ in range(n_causes)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shared = self.shared(x)
        return torch.stack([network(shared) for network in self.causes], dim=1)


class PeerDeepHit(models.PycoxDeepHit):
    outcome_fields = ("cause",)

    def _network(self, d_in: int, d_out: int) -> torch.nn.Module:
        return CauseSpecificNet(d_in, d_out // self.n_bins, self.n_bins, self.dropout)

    def _fit(self, cohort: Cohort) -> None:
        peers, y = import_pycox("models"), cohort.y
        bins = peers.DeepHitSingle.label_transform(self.n_bins)
        index, event = bins.fit_transform(y["time"].copy(), y["event"].astype(np.float32))
        target, d_out = (index, y["cause"] * (event > 0)), len(cohort.causes) * self.n_bins
        options = {"alpha": self.alpha, "sigma": self.sigma, "duration_index": bins.cuts}
        self._train(peers.DeepHit, d_out, self._learn_encoding(cohort), target, cohort, **options)

    def _curves(self, X: pd.DataFrame) -> Curves:
        incidences = self.peer_.predict_cif(self.encoding_.transform(X).astype(np.float32))
        return TabulatedCurves(self.peer_.duration_index, incidences.transpose(2, 0, 1))


class PeerBoost(Adapter):
    random_state: int = 0

    outcome_fields = ("cause",)

    def _fit(self, cohort: Cohort) -> None:
        self.peer_ = SurvivalBoost(
            n_iter=sized(100, tiny=2), show_progressbar=False, random_state=self.random_state
        )
        self.peer_.fit(self._learn_encoding(cohort), as_frame(cohort.y))

    def _curves(self, X: pd.DataFrame) -> Curves:
        times = np.linspace(0, self.follow_up_, 200)
        incidences = self.peer_.predict_cumulative_incidence(self.encoding_.transform(X), times)
        return TabulatedCurves(times, incidences[:, 1:])


OURS = {
    "blend": models.Blend(),
    "cause-specific Cox": models.CoxPH(),
    "Aalen-Johansen": models.KaplanMeier(),
}
PEERS = {
    "pycox DeepHit": PeerDeepHit(accelerator="cpu", max_epochs=MAX_EPOCHS),
    "SurvivalBoost": PeerBoost(),
}


def as_frame(y: Outcome) -> pd.DataFrame:
    return pd.DataFrame({"event": y["cause"], "duration": y["time"]})


def ibs_by_cause(model: models.Model, data: DataSet) -> Floats:
    """Cross-validate a model, and give its IBS as (fold, cause)."""
    scores = []
    for test in data.test_rows():
        curves = clone(model).fit(data.X[~test], data.y[~test]).predict_curves(data.X[test])
        y, incidences = as_frame(data.y[test]), curves.incidence(data.grid).swapaxes(0, 1)
        scores.append(
            [
                integrated_brier_score_incidence(y, y, incidence, data.grid, cause)
                for cause, incidence in enumerate(incidences, start=1)
            ]
        )
    return np.array(scores)


@CACHE.cache
def peer_ibs_by_cause(name: str, data: DataSet, versions: list[str]) -> Floats:
    """The versions are there to be part of the cache's key."""
    return ibs_by_cause(PEERS[name], data)


def competing_risks() -> Iterator[Row]:
    for set_name in sized(COMPETING_SETS, tiny=["pbc"]):
        data = with_causes(set_name)
        scores = {name: ibs_by_cause(model, data) for name, model in OURS.items()}
        scores |= {name: peer_ibs_by_cause(name, data, library_versions()) for name in PEERS}
        for name in sorted(scores, key=lambda name: scores[name].mean()):
            row = {
                "data": set_name,
                "model": name,
                "IBS": f"{scores[name].mean():.4f}",
                "by cause": " / ".join(f"{ibs:.4f}" for ibs in scores[name].mean(axis=0)),
            }
            if name != "blend":
                by_fold = scores["blend"].mean(axis=1), scores[name].mean(axis=1)
                row["blend against it"] = change_with_interval(*by_fold)
            yield row


if __name__ == "__main__":
    run_parts(__doc__, competing_risks)
