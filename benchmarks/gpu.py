"""Check stacked training on a GPU, and print a table to send back with a report of a fault."""

import argparse
import copy
import pickle
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.common import print_table, sized, timed
from benchmarks.steps import watched_steps
from survnets import load_model, simulate
from survnets.data import Cohort
from survnets.models import DeepHit, DeepSurv, HazardNet, ParametricNet
from survnets.models.fits import Siblings
from survnets.nn import CoxHead, DeepHitHead, HazardHead, ParametricHead
from survnets.nn.heads.base import Head
from survnets.nn.stack.batches import Batches, Member
from survnets.nn.stack.module import Stack
from survnets.nn.stack.network import Network
from survnets.nn.stack.passes import CompiledPasses, Passes

# A check takes the device. It gives what it found and whether that is right, or None for a timing.
Finding = tuple[str, bool | None]
Check = Callable[[str], Finding]

DATA = simulate(400, 5)
TIMES = np.quantile(DATA.y["time"], [0.25, 0.5, 0.75])
SETTING = {"learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.2, "alpha": 0.2, "sigma": 0.5}
MODELS: dict[str, tuple[Callable[..., Any], Callable[..., Head]]] = {
    "DeepSurv": (DeepSurv, CoxHead.of),
    "DeepHit": (DeepHit, DeepHitHead.of),
    "HazardNet": (HazardNet, HazardHead.of),
    "gamma": (partial(ParametricNet, family="gamma"), partial(ParametricHead.of, "gamma")),
}
LARGEST_SURVIVAL_GAP, LARGEST_GRADIENT_GAP = 2e-3, 1e-3


def small_stack(head: Head, device: str, targets: Any = None, **network: Any) -> Stack:
    """Two settings of five members, whose epoch has 8 steps. By default it has two SiLU layers."""
    usual = {"d_hidden": [64, 64], "activation": "silu", "batch_norm": False}
    layers = Network(d_in=DATA.X.shape[1], d_out=len(head.start()), **usual | network)
    batches = Batches(
        DATA.X.to_numpy(),
        targets or head.targets(DATA.y),
        [Member(key, np.arange(len(DATA.y)) % 5 == key) for key in range(5)],
        batch_size=40,
        n_units=sum(layers.d_hidden),
        seed=0,
        device=torch.device(device),
    )
    return Stack(layers, head, batches, [SETTING] * 2, patience=1)


def steps_can_be_captured(make_head: Callable[..., Head], device: str) -> Finding:
    """The CPU has kernels of its own, so there a GPU's steps are followed on the meta device."""
    steps = watched_steps(small_stack(make_head(DATA.y), "meta" if device == "cpu" else device))
    faults = steps.faults if steps.are_alike else [*steps.faults, "shapes change"]
    return ", ".join([f"{steps.n_operations:.0f} operations a step", *faults]), not faults


def trains_as_the_cpu_does(make_model: Callable[..., Any], device: str) -> Finding:
    on_cpu, on_device = (_fitted(make_model, place) for place in ("cpu", device))
    gap = np.abs(_survival(on_cpu) - _survival(on_device)).max()
    return f"survival differs by {gap:.1e}", bool(gap < LARGEST_SURVIVAL_GAP)


def leaves_the_device_behind(make_model: Callable[..., Any], device: str) -> Finding:
    """A copy, a pickle and a saved model must predict the same, and need no card."""
    model = _fitted(make_model, device)
    pickled = pickle.dumps(model)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        copies = [copy.deepcopy(model), pickle.loads(pickled), load_model(Path(folder, "model"))]
    gap = max(np.abs(_survival(twin) - _survival(model)).max() for twin in copies)
    if b"torch.storage" in pickled:
        return "the pickle holds a tensor", False
    return f"survival differs by {gap:.1e}", bool(gap == 0)


def normalises_a_large_stack(device: str) -> Finding:
    """More units than the 65,535 of a CUDA grid's second axis, against the CPU's kernels."""
    network, stack = Network(5, [64], 1, "silu", batch_norm=True), (220, 5)
    generator = torch.Generator().manual_seed(0)
    weights = 0.3 * torch.randn(*stack, sum(network.sizes), generator=generator)
    x, noise = torch.randn(5, 5, 32, generator=generator), torch.rand(64, 32, generator=generator)

    def gradient(kind: type[Passes], on: str) -> torch.Tensor:
        moments = torch.zeros(*stack, 2, 64, device=on)
        passes = kind(network, weights.to(on, copy=True).requires_grad_(), moments)
        passes.set_dropout(torch.full((stack[0], 1, 1), 0.2, device=on))
        return passes.backward(passes.forward(x.to(on), noise.to(on))).cpu()

    expected = gradient(CompiledPasses, "cpu")
    gap = ((gradient(Passes, device) - expected).abs().max() / expected.abs().max()).item()
    found = f"{stack[0] * stack[1] * 64:,} units, gradients differ by {gap:.1e}"
    return found, gap < LARGEST_GRADIENT_GAP


def times_a_sweep(make_model: Callable[..., Any], device: str) -> Finding:
    data = simulate(sized(2000, tiny=100), 30)
    cohort = Cohort.of(data.X, data.y)

    def sweep() -> None:
        model = make_model(
            accelerator=_accelerator(device), max_epochs=sized(10, tiny=1), patience=10
        )
        rates = np.geomspace(0.001, 0.01, 12).tolist()
        siblings = Siblings([model.with_settings({"learning_rate": rate}) for rate in rates])
        for each in siblings.models:
            each.fit_held_out(cohort, siblings)

    return f"{timed(sweep, clock=perf_counter).seconds:.2f} s", None


def checks(with_timings: bool = True) -> Iterator[tuple[str, Check]]:
    for name, (make_model, make_head) in MODELS.items():
        yield f"{name}: steps can be captured", partial(steps_can_be_captured, make_head)
        yield f"{name}: trains as on the CPU", partial(trains_as_the_cpu_does, make_model)
        yield f"{name}: copies need no card", partial(leaves_the_device_behind, make_model)
        if with_timings:
            yield f"{name}: 12 settings, 2,000 rows, 10 epochs", partial(times_a_sweep, make_model)
    yield "batch normalisation of a large stack", normalises_a_large_stack


def main(arguments: list[str] | None = None) -> int:
    """The exit status is 1 if a check fails, or if there is no card to check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--no-timings", action="store_true", help="run only the checks")
    options = parser.parse_args(arguments)
    if options.device == "cuda" and not torch.cuda.is_available():
        print(
            f"torch {torch.__version__} finds no CUDA device, so nothing was checked. "
            "--device cpu runs the same checks on the CPU."
        )
        return 1

    hardware = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU, not a GPU"
    print(f"On {hardware}: torch {torch.__version__}, {platform.platform()}\n")
    rows = []
    for name, check in checks(with_timings=not options.no_timings):
        try:
            found, is_right = check(options.device)
        except Exception as error:  # the table is there to show what fails
            found, is_right = " ".join(f"{type(error).__name__}: {error}".split()), False
        result = {True: "passed", False: "FAILED", None: "-"}[is_right]
        rows.append({"check": name, "result": result, "found": found})
    print_table(pd.DataFrame(rows))
    return int(any(row["result"] == "FAILED" for row in rows))


def _accelerator(device: str) -> str:
    return "gpu" if device == "cuda" else "cpu"


def _fitted(make_model: Callable[..., Any], device: str) -> Any:
    model = make_model(accelerator=_accelerator(device), max_epochs=3, batch_norm=True)
    return model.fit(DATA.X, DATA.y)


def _survival(model: Any) -> np.ndarray:
    return model.predict_curves(DATA.X).survival(TIMES)


if __name__ == "__main__":
    sys.exit(main())
