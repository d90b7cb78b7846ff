"""What a GPU needs of a stack, checked on the meta device, whose tensors have no values."""

import copy
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import gpu
from benchmarks.gpu import DATA, TIMES, small_stack
from benchmarks.steps import watched_steps
from survnets import load_model, make_outcome, simulate
from survnets.models import HazardNet, ParametricNet
from survnets.nn import (
    CoxHead,
    DeepHitHead,
    HazardHead,
    LogisticHazardHead,
    MTLRHead,
    ParametricHead,
)
from survnets.nn.stack import module
from survnets.nn.stack.objectives.base import Objective

Y, TWO = DATA.y, simulate(400, 5, n_causes=2).y
LATE = make_outcome(Y["time"], Y["event"], entry=Y["time"] / 4)
FAMILIES = [
    "gamma",
    "gengamma",
    "genf",
    "exponential",
    "gompertz",
    "cure_weibull",
    "gamma+lognormal",
]
HEADS = [CoxHead, DeepHitHead, HazardHead, LogisticHazardHead, MTLRHead]
CASES = [(kind.of, y) for kind in HEADS for y in (Y, TWO)] + [(CoxHead.of, LATE)]
CASES += [(partial(ParametricHead.of, family), Y) for family in FAMILIES]


def meta_stack(head, y=Y):
    stack = small_stack(head, "meta", head.targets(y), d_hidden=[4], batch_norm=True)
    stack.batches.n_steps = 2  # the meta device is slow
    return stack


@pytest.mark.parametrize(("make_head", "y"), CASES)
def test_steps_are_alike_and_leave_the_host_alone(make_head, y):
    steps = watched_steps(meta_stack(make_head(y), y))
    assert (steps.faults, steps.are_alike) == ([], True)


@pytest.mark.parametrize(
    "copied", [lambda like: like.new_tensor([1.0]), lambda like: torch.ones(1).to(like.device)]
)
def test_a_copy_from_the_host_is_noticed(copied):
    class Copying(CoxHead):
        def loss(self, output, targets, settings):
            return super().loss(output * copied(output), targets, settings)

    [fault] = watched_steps(meta_stack(Copying())).faults
    assert "from the host" in fault


@pytest.mark.parametrize("name", gpu.MODELS)
def test_a_closed_form_spares_a_third_of_a_steps_operations(name, monkeypatch):
    head = gpu.MODELS[name][1](Y)
    closed = watched_steps(small_stack(head, "meta")).n_operations
    monkeypatch.setattr(module, "objective_of", lambda head, _, settings: Objective(head, settings))
    assert closed < 2 / 3 * watched_steps(small_stack(head, "meta")).n_operations


def test_normalisation_avoids_the_kernel_whose_grid_is_limited():
    """CUDA's group normalisation takes at most 65,535 groups on the way back."""
    names = set()

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            names.add(func.overloadpacket.__name__)
            return func(*args, **kwargs or {})

    with Noting():
        meta_stack(CoxHead()).training_step(None)
    normalising = {name for name in names if "_norm" in name} - {"linalg_vector_norm"}
    assert normalising == {"native_batch_norm", "native_batch_norm_backward"}


@pytest.mark.parametrize("kind", [HazardNet, ParametricNet])
def test_what_a_head_put_on_a_device_stays_out_of_copies_and_predictions(kind, tmp_path):
    model = kind(max_epochs=1, inner_folds=2).fit(DATA.X, Y)
    expected = model.predict_curves(DATA.X).survival(TIMES)
    head = replace(model.ensemble_.heads[0])
    meta_stack(head).training_step(None)
    assert all(tensor.is_meta for tensors in head._copies.values() for tensor in tensors)
    model.ensemble_.heads[0] = head

    model.save(tmp_path / "m")
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), load_model(tmp_path / "m")]
    assert not any(hasattr(fitted.ensemble_.heads[0], "_copies") for fitted in copies)
    for fitted in (model, *copies):
        np.testing.assert_array_equal(fitted.predict_curves(DATA.X).survival(TIMES), expected)


def test_the_gpu_checks_say_that_there_is_no_card(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu.main([]) == 1
    assert "no CUDA device" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_gpu_checks_pass(device, capsys):
    status = gpu.main(["--device", device, "--no-timings"])
    table = capsys.readouterr().out
    assert (status, table.count("| passed |")) == (0, 13), table


def test_a_check_that_raises_is_a_row_of_the_table(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "checks", lambda with_timings: [("dividing", lambda _: 1 / 0)])
    assert gpu.main(["--device", "cpu"]) == 1
    assert "| dividing | FAILED | ZeroDivisionError" in capsys.readouterr().out
