"""Stacked networks beside a pycox loop, and DeepHit's ranking loss beside pycox's."""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
import torchtuples as tt

from benchmarks import protocol
from benchmarks.common import Timed, ratio_row, timed
from survnets import simulate
from survnets.data import Cohort, Encoder
from survnets.data.examples import import_pycox
from survnets.data.folds import inner_folds
from survnets.metrics import harrell_c
from survnets.models import DeepHit, DeepSurv
from survnets.models.base import Siblings
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import ranking_loss
from survnets.outcome import Bools, Floats

pycox = import_pycox("models")

N_EPOCHS, N_BINS, HIDDEN, N_TURNS = 40, 30, [32, 32, 32], 4
SETTINGS = [
    {"learning_rate": rate, "dropout": dropout, "weight_decay": decay}
    for rate, dropout, decay in product([0.001, 0.003, 0.01], [0.1, 0.2, 0.3, 0.4], [0.0, 0.1])
]


class KeepBest(tt.callbacks.Callback):
    """The weights of the best epoch, as survnets keeps them: in memory, not in a file."""

    lowest = np.inf

    def on_epoch_end(self) -> None:
        if (loss := self.model.val_metrics.scores["loss"]["score"][-1]) < self.lowest:
            self.lowest, self.weights = loss, copy.deepcopy(self.model.net.state_dict())


def ours(
    name: str, cohort: Cohort, settings: list[dict[str, float]], batch: int, times: Floats, on: str
) -> list[Floats]:
    """Each setting's held-out survival."""
    options = {"hidden_layer_sizes": HIDDEN, "activation": "relu", "batch_norm": True}
    options |= {"batch_size": batch, "max_epochs": N_EPOCHS, "patience": N_EPOCHS}
    options["accelerator"] = "gpu" if on == "cuda" else "cpu"
    deephit = partial(DeepHit, alpha=0.2, sigma=0.3, n_bins=N_BINS, spacing="equal")
    model = (DeepSurv if name == "DeepSurv" else deephit)(**options)
    siblings = Siblings([model.with_settings(setting) for setting in settings])
    return [each.fit_held_out(cohort, siblings).survival(times) for each in siblings.models]


def theirs(
    name: str, cohort: Cohort, settings: list[dict[str, float]], batch: int, times: Floats, on: str
) -> list[Floats]:
    x = Encoder().learn(cohort.X).transform(cohort.X).astype(np.float32, order="C")
    target = tuple(cohort.y[part].astype(np.float32) for part in ("time", "event"))
    peer, d_out = pycox.CoxPH, 1
    if name == "DeepHit":
        bins = pycox.DeepHitSingle.label_transform(N_BINS)
        target, d_out = bins.fit_transform(*target), N_BINS
        peer = partial(pycox.DeepHitSingle, alpha=0.2, sigma=0.3, duration_index=bins.cuts)
    held_out, results = inner_folds(cohort, 5, seed=0), []
    for setting in settings:
        survival = np.empty((len(x), len(times)))
        for rows in held_out:
            net = tt.practical.MLPVanilla(x.shape[1], HIDDEN, d_out, dropout=setting["dropout"])
            adam = torch.optim.AdamW(
                net.parameters(), setting["learning_rate"], weight_decay=setting["weight_decay"]
            )
            curves = fit_peer(peer(net, adam, device=on), x, target, rows, batch)
            survival[rows] = [
                np.interp(times, curves.index, curve) for curve in curves.to_numpy().T
            ]
        results.append(survival[held_out.any(axis=0)])
    return results


def fit_peer(model: Any, x: Floats, target: Any, held_out: Bools, batch: int) -> pd.DataFrame:
    training, validation = (
        (x[rows], tuple(t[rows] for t in target)) for rows in (~held_out, held_out)
    )
    model.fit(*training, batch, N_EPOCHS, [best := KeepBest()], verbose=False, val_data=validation)
    model.net.load_state_dict(best.weights)
    if isinstance(model, pycox.CoxPH):
        model.compute_baseline_hazards()
    return model.predict_surv_df(validation[0])


def sweep(
    work: str, name: str, cohort: Cohort, settings: list[dict[str, float]], batch: int, on: str
) -> dict[str, str]:
    """The sides take turns, so that a machine whose pace drifts slows both alike."""
    y = cohort.y if cohort.validation is None else cohort.y[cohort.validation]
    times = np.linspace(*np.percentile(y["time"], [5, 90]), 20)

    def run(side: Any, own: list[dict[str, float]]) -> Timed:
        return timed(partial(side, name, cohort, own, batch, times, on))

    def in_all(turns: list[Timed]) -> Timed:
        results = [survival for turn in turns for survival in turn.result]
        c = np.mean([harrell_c(y, -survival.mean(axis=1)) for survival in results])
        return Timed(
            sum(turn.seconds for turn in turns) * len(settings) / len(results), f"C {c:.3f}"
        )

    torch.manual_seed(0)
    run(ours, settings[:1]), run(theirs, settings[:1])  # imports and compilation
    shares = [settings[turn::N_TURNS] or settings for turn in range(N_TURNS)]
    turns = [(run(ours, settings), run(theirs, share)) for share in shares]
    return ratio_row(f"{name}, {work}", "pycox", *map(in_all, map(list, zip(*turns, strict=True))))


def sweeps(on: str = "cpu") -> Iterator[dict[str, str]]:
    small = simulate(338, 30)
    for name in ("DeepSurv", "DeepHit"):
        yield sweep(
            "24 settings x 5 folds, 338 x 30", name, Cohort.of(small.X, small.y), SETTINGS, 64, on
        )
    if not protocol.has_data():
        return
    data = protocol.load("metabric")
    for name in ("DeepSurv", "DeepHit"):
        yield sweep(
            "24 settings x 5 folds, metabric", name, Cohort.of(data.X, data.y), SETTINGS, 256, on
        )
    alone = Cohort.of(data.X, data.y, validation=data.folds == 0)
    for name in ("DeepSurv", "DeepHit"):
        yield sweep("one network, metabric", name, alone, SETTINGS[10:11], 256, on)


def ranking() -> Iterator[dict[str, str]]:
    """Forward and backward. pycox's pair matrix, which it builds for every batch, is timed too."""
    n_rows, n_bins, sigma, rng = 8192, 60, 0.3, np.random.default_rng(0)
    bins, event = rng.integers(n_bins, size=n_rows), rng.integers(2, size=n_rows)
    logits = torch.tensor(
        rng.normal(size=(n_bins, n_rows)), dtype=torch.float32, requires_grad=True
    )
    by_row = logits.detach().T.contiguous().requires_grad_()

    def our_loss() -> str:
        incidence = torch.cat([logits, torch.zeros(1, n_rows)]).softmax(0)[:-1].cumsum(0)
        rows = Binned(torch.tensor(bins + 1 - event), torch.tensor(event), torch.zeros(n_rows))
        (loss := ranking_loss(incidence[None], rows, torch.tensor([sigma]))).backward()
        return f"loss {loss.item():.5f}"

    def their_loss() -> str:
        pairs = torch.tensor(pycox.data.pair_rank_mat(bins, event))
        arguments = (by_row, torch.tensor(bins), torch.tensor(event), pairs, sigma)
        (loss := pycox.loss.rank_loss_deephit_single(*arguments)).backward()
        return f"loss {loss.item():.5f}"

    yield ratio_row(
        "DeepHit's ranking loss, batch 8,192", "pycox", timed(our_loss, 3), timed(their_loss, 3)
    )
