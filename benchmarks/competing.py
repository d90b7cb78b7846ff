"""Competing risks: the blend beside cause-specific Cox, pycox's DeepHit and SurvivalBoost.

All are scored by hazardous's integrated Brier score, on the same folds, as the mean over causes.
"""

import warnings
from time import process_time

import numpy as np
import pandas as pd
import torch
from hazardous import SurvivalBoost
from hazardous.metrics import integrated_brier_score_incidence
from scipy.special import stdtrit
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from torchtuples.practical import MLPVanilla

from benchmarks import protocol
from benchmarks.common import print_table
from survnets import models, read_table
from survnets.curves import Curves, TabulatedCurves
from survnets.data import Cohort, KFold
from survnets.data.examples import import_pycox
from survnets.data.folds import Split
from survnets.models.adapter import Adapter
from survnets.outcome import Floats, Outcome

N_SEEDS = 3
DATA_SETS = {
    "mgus2": {"features": ["age", "sex", "hemoglobin", "creatinine", "m_spike"]},
    "pbc": {"drop": ["fold"]},
}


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
        return torch.stack([own(shared) for own in self.causes], dim=1)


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
        self.peer_ = SurvivalBoost(show_progressbar=False, random_state=self.random_state)
        self.peer_.fit(self._learn_encoding(cohort), as_frame(cohort.y))

    def _curves(self, X: pd.DataFrame) -> Curves:
        times = np.linspace(0, self.follow_up_, 200)
        incidences = self.peer_.predict_cumulative_incidence(self.encoding_.transform(X), times)
        return TabulatedCurves(times, incidences[:, 1:])


MODELS = {
    "blend": models.Blend(),
    "cause-specific Cox": models.CoxPH(),
    "pycox DeepHit": PeerDeepHit(accelerator="cpu"),
    "SurvivalBoost": PeerBoost(),
    "Aalen-Johansen": models.KaplanMeier(),
}


def as_frame(y: Outcome) -> pd.DataFrame:
    return pd.DataFrame({"event": y["cause"], "duration": y["time"]})


def ibs_by_cause(model: models.Model, cohort: Cohort, split: Split, times: Floats) -> list[float]:
    train, test = cohort.take(split.train), cohort.take(split.test)
    incidence = clone(model).fit(train.X, train.y).predict_curves(test.X).incidence(times)
    y = as_frame(test.y)
    return [
        integrated_brier_score_incidence(y, y, own, times, event_of_interest=cause)
        for cause, own in enumerate(incidence.swapaxes(0, 1), start=1)
    ]


def paired_interval(differences: Floats, test_share: float) -> tuple[float, float]:
    """The 95% interval of a mean difference over folds that each test that share of the rows.

    The folds share training rows, for which Nadeau and Bengio's factor widens it.
    """
    n_folds = len(differences)
    if n_folds < 2:
        return -np.inf, np.inf
    error = differences.std(ddof=1) * np.sqrt(1 / n_folds + test_share / (1 - test_share))
    margin = stdtrit(n_folds - 1, 0.975) * error
    return float(differences.mean() - margin), float(differences.mean() + margin)


def with_interval(differences: Floats, form: str) -> str:
    low, high = paired_interval(differences, test_share=1 / len(differences))
    return f"{differences.mean():{form}} ({low:{form}} to {high:{form}})"


def compare_on(name: str) -> list[dict[str, str]]:
    path = protocol.SHARED / "data" / f"{name}.csv"
    X, y = read_table(path, event="status", causes=[1, 2], **DATA_SETS[name])
    cohort = Cohort.of(X, y, supports=["cause"])
    splits, times = KFold().split(cohort, seed=0), protocol.DataSet(X, y, np.empty(0)).grid
    rows, by_fold = [], {}
    for label, model in MODELS.items():
        seeds = range(N_SEEDS if "random_state" in model.defaults() else 1)
        copies, start = [model.with_shared({"random_state": s}) for s in seeds], process_time()
        scores = np.mean([[ibs_by_cause(m, cohort, s, times) for s in splits] for m in copies], 0)
        own = by_fold[label] = scores.mean(axis=1)
        gain = with_interval((by_fold["blend"] - own) / own.mean(), "+.1%")
        rows.append(
            {"data": name, "model": label, "IBS": f"{own.mean():.4f}"}
            | {"by cause": " / ".join(f"{value:.4f}" for value in scores.mean(axis=0))}
            | {"blend against it": gain * (label != "blend")}
            | {"CPU s": f"{(process_time() - start) / len(seeds):.0f}"}
        )
    return rows


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    if protocol.has_data():
        with threadpool_limits(1):
            print_table(pd.DataFrame([row for name in DATA_SETS for row in compare_on(name)]))


if __name__ == "__main__":
    main()
