"""Stacked networks beside their rivals, and DeepHit's ranking loss beside pycox's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from time import perf_counter, process_time

import numpy as np
import torch

from benchmarks.common import Row, Timed, ratio_row, sized, timed
from benchmarks.data_sets import available
from benchmarks.rivals import (
    ALPHA,
    HIDDEN,
    N_BINS,
    SIGMA,
    Setting,
    Work,
    bare_loop,
    pycox,
    pycox_loop,
    vmap_ensemble,
)
from survnets import simulate
from survnets.data import Cohort
from survnets.metrics import harrell_c
from survnets.models import DeepHit, DeepSurv
from survnets.models.fits import Siblings
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import ranking_loss
from survnets.outcome import Floats

Side = Callable[[Work, list[Setting]], list[Floats]]

N_EPOCHS = sized(40, tiny=1)
SETTINGS = [
    {"learning_rate": rate, "dropout": dropout, "weight_decay": decay}
    for rate, dropout, decay in product([0.001, 0.003, 0.01], [0.1, 0.2, 0.3, 0.4], [0.0, 0.1])
]
# A loop costs the same for every setting, so it trains only these, one in each turn.
SHARE = sized([SETTINGS[0], SETTINGS[11], SETTINGS[20]], tiny=SETTINGS[:2])


def ours(work: Work, settings: list[Setting]) -> list[Floats]:
    """Each setting's held-out survival."""
    options = {"hidden_layer_sizes": HIDDEN, "activation": "relu", "batch_norm": True}
    options |= {"batch_size": work.batch, "max_epochs": work.n_epochs, "patience": work.n_epochs}
    options["accelerator"] = "gpu" if work.device == "cuda" else "cpu"
    deephit = partial(DeepHit, alpha=ALPHA, sigma=SIGMA, n_bins=N_BINS, spacing="equal")
    model = (DeepSurv if work.model == "DeepSurv" else deephit)(**options)
    siblings = Siblings([model.with_settings(setting) for setting in settings])
    held_out = (each.fit_held_out(work.cohort, siblings) for each in siblings.models)
    return [curves.survival(work.times) for curves in held_out]


def products_of_an_epoch(work: Work, n_settings: int) -> Callable[[], None]:
    """The matrix products that the layers need, forward and back, and nothing else."""
    x, folds = work.features(), work.folds()
    n_training = min((~folds).sum(axis=1))
    n_steps = -(-n_training // work.batch)

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(n_settings * len(folds), *shape, device=work.device)

    in_a_step, in_validation = [], []
    for layer, (d_from, d_to) in enumerate(pairwise([x.shape[1], *HIDDEN, work.d_out])):
        matrix = random(d_to, d_from)
        inputs, upstream = (random(width, n_training // n_steps) for width in (d_from, d_to))
        in_a_step += [(matrix, inputs), (upstream, inputs.mT)]
        if layer > 0:
            in_a_step.append((matrix.mT, upstream))
        in_validation.append((matrix, random(d_from, min(folds.sum(axis=1)))))

    def multiply() -> None:
        for left, right in in_a_step * n_steps + in_validation:
            last = torch.bmm(left, right)
        last[0, 0, 0].item()  # waits for the device

    return multiply


def sweep(title: str, work: Work, settings: list[Setting], share: list[Setting]) -> Iterator[Row]:
    """The sides take turns, so that a machine whose pace drifts slows all alike.

    Seconds are for all the ``settings``, and C is the mean over the ``share``.
    """
    clock = process_time if work.device == "cpu" else perf_counter
    y = work.cohort.y[work.folds().any(axis=0)]
    loops: dict[str, Side] = {"pycox": pycox_loop, "a bare torch loop": bare_loop}
    seconds: dict[str, list[float]] = defaultdict(list)
    concordances: dict[str, list[float]] = defaultdict(list)

    def run(name: str, side: Side, trained: list[Setting]) -> None:
        done = timed(partial(side, work, trained), clock=clock)
        seconds[name].append(done.seconds * len(settings) / len(trained))
        for setting, survival in zip(trained, done.result, strict=True):
            if setting in share:
                concordances[name].append(harrell_c(y, -survival.mean(axis=1)))

    def in_all(name: str) -> Timed:
        accuracy = f"C {np.mean(concordances[name]):.3f}" if name in concordances else "-"
        return Timed(float(np.mean(seconds[name])), accuracy)

    torch.manual_seed(0)
    for side in (ours, *loops.values(), vmap_ensemble):
        side(replace(work, n_epochs=1), settings[:1])  # imports and compilation
    multiply = products_of_an_epoch(work, len(settings))
    for turn, setting in enumerate(share):
        run("survnets", ours, settings)
        for name, loop in loops.items():
            run(name, loop, [setting])
        if turn == 1 and len(settings) > 1:  # an ensemble needs all settings to be at its best
            run("a vmap ensemble", vmap_ensemble, settings)
        seconds["the matrix products alone"].append(
            timed(multiply, 2, clock).seconds * work.n_epochs
        )
    for name in sorted(seconds.keys() - {"survnets"}, key=lambda name: -in_all(name).seconds):
        yield ratio_row(f"{work.model}, {title}", name, in_all("survnets"), in_all(name))


def sweeps(device: str = "cpu") -> Iterator[Row]:
    """In CPU seconds, and on a GPU in those of the clock."""
    small, settings = simulate(338, 30), sized(SETTINGS, tiny=SHARE)
    sweep_of = f"{len(settings)} settings x 5 folds"
    cases = [(f"{sweep_of}, 338 x 30", Cohort.of(small.X, small.y), 64, settings, SHARE)]
    for _, data in available(["metabric"]):
        one = SETTINGS[10:11]
        alone = Cohort.of(data.X, data.y, validation=data.folds == 0)
        cases += [
            (f"{sweep_of}, metabric", Cohort.of(data.X, data.y), 256, settings, SHARE),
            ("one network, metabric", alone, 256, one, one * len(SHARE)),
        ]
    for title, cohort, batch, settings, share in cases:
        for model in ("DeepSurv", "DeepHit"):
            yield from sweep(title, Work(model, cohort, batch, N_EPOCHS, device), settings, share)


def ranking() -> Iterator[Row]:
    """Forward and backward. pycox's pair matrix, which it builds for every batch, is timed too."""
    n_rows, n_bins, sigma, rng = sized(8192, tiny=256), 60, 0.3, np.random.default_rng(0)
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

    sides = (timed(loss, 3) for loss in (our_loss, their_loss))
    yield ratio_row(f"DeepHit's ranking loss, batch {n_rows:,}", "pycox", *sides)
