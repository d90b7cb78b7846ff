"""pycox's models in survnets' comparisons: one network, stopped on a fifth of the rows."""

import tempfile
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat, PositiveInt

from survnets.curves import Curves, TabulatedCurves
from survnets.data.cohort import Cohort
from survnets.data.examples import import_pycox
from survnets.data.folds import inner_folds
from survnets.errors import SurvnetsError
from survnets.models.adapter import Adapter, ProportionalAdapter
from survnets.models.sizes import Bins, Layers
from survnets.models.space import Range, Space
from survnets.nn.device import Accelerator, choose_device, torch_threads
from survnets.outcome import Floats
from survnets.settings import Seed, Share

_SHORTEST_BATCH = 16


class PycoxAdapter(Adapter):
    """What pycox's models share: a plain network, trained by Adam until it stops gaining."""

    hidden_layer_sizes: Layers = (32, 32, 32)
    dropout: Share = 0.4
    learning_rate: PositiveFloat = 0.003
    batch_size: PositiveInt = 64
    max_epochs: PositiveInt = 300
    patience: PositiveInt = 15
    accelerator: Accelerator = "auto"
    random_state: Seed | None = 0

    search_grid: ClassVar[Space] = {"dropout": [0.1, 0.4], "learning_rate": [0.001, 0.01]}
    search_space: ClassVar[Space] = {
        "dropout": Range(0, 0.6),
        "learning_rate": Range(0.001, 0.01, log=True),
    }

    def check(self) -> Self:
        import_pycox("models")
        return super().check()

    def _network(self, d_in: int, d_out: int) -> torch.nn.Module:
        from torchtuples.practical import MLPVanilla

        return MLPVanilla(d_in, list(self.hidden_layer_sizes), d_out, dropout=self.dropout)

    def _train(
        self, peer: Any, d_out: int, x: Floats, target: Any, cohort: Cohort, **options: Any
    ) -> None:
        import torchtuples as tt

        held_out = inner_folds(cohort, 5, self.draw_seed())[0]
        training, validation = (
            (x[rows].astype(np.float32), tuple(part[rows] for part in target))
            for rows in (~held_out, held_out)
        )
        batch_size = self.batch_size
        while batch_size < len(training[0]) and 0 < len(training[0]) % batch_size < _SHORTEST_BATCH:
            batch_size += 1  # a very short last batch breaks pycox's batch normalisation
        with torch.random.fork_rng(), torch_threads(1), tempfile.TemporaryDirectory() as folder:
            torch.manual_seed(self.draw_seed())
            net = self._network(x.shape[1], d_out)
            device = choose_device(self.accelerator)
            self.peer_ = peer(net, tt.optim.Adam(self.learning_rate), device=device, **options)
            stop = tt.callbacks.EarlyStopping(patience=self.patience, file_path=f"{folder}/best.pt")
            log = self.peer_.fit(
                *training, batch_size, self.max_epochs, [stop], verbose=False, val_data=validation
            )
        if not np.isfinite(log.to_pandas().to_numpy()).all():
            raise SurvnetsError("pycox's loss was not finite. Lower learning_rate.")


class PycoxDeepSurv(PycoxAdapter, ProportionalAdapter):
    """pycox's ``CoxPH``, for comparison only. It needs the ``pycox`` extra.

    A batch without events, where its loss is NaN, counts as 0. The settings mean what they do in
    ``NeuralModel``.
    """

    def _fit_peer(self, x: Floats, cohort: Cohort) -> None:
        target = [cohort.y[name].astype(np.float32) for name in ("time", "event")]
        self._train(import_pycox("models").CoxPH, 1, x, target, cohort, loss=_cox_loss)

    def _log_risk(self, x: Floats) -> Floats:
        return self.peer_.predict(x.astype(np.float32))[:, 0].astype(float)


def _cox_loss(risk: torch.Tensor, time: torch.Tensor, event: torch.Tensor) -> torch.Tensor:
    loss = import_pycox("models.loss").cox_ph_loss
    return loss(risk, time, event) if event.any() else 0 * risk.sum()


class PycoxDeepHit(PycoxAdapter):
    """pycox's ``DeepHitSingle``, for comparison only. It needs the ``pycox`` extra.

    Its curves join ``n_bins`` equally spaced times by lines. Its other settings are as in
    ``DeepHit``.
    """

    hidden_layer_sizes: Layers = (32, 32, 60)
    learning_rate: PositiveFloat = 0.002
    alpha: Share = 0.1
    sigma: PositiveFloat = 0.3
    n_bins: Bins = 60

    def _fit(self, cohort: Cohort) -> None:
        peer = import_pycox("models").DeepHitSingle
        bins = peer.label_transform(self.n_bins)
        target = bins.fit_transform(cohort.y["time"].copy(), cohort.y["event"].astype(np.float32))
        options = {"alpha": self.alpha, "sigma": self.sigma, "duration_index": bins.cuts}
        self._train(
            peer, bins.out_features, self._learn_encoding(cohort), target, cohort, **options
        )

    def _curves(self, X: pd.DataFrame) -> Curves:
        survival = self.peer_.predict_surv(self.encoding_.transform(X).astype(np.float32))
        return TabulatedCurves(self.peer_.duration_index, 1 - survival[:, None])
