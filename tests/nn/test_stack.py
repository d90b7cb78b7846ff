import numpy as np
import pytest
import torch
from torch import nn

from survnets import simulate
from survnets.nn.heads.cox import CoxHead
from survnets.nn.heads.deephit import DeepHitHead
from survnets.nn.heads.hazard import HazardHead
from survnets.nn.stack import capacity
from survnets.nn.stack.batches import Batches, Member
from survnets.nn.stack.module import Stack
from survnets.nn.stack.network import Network
from survnets.nn.stack.optimizer import StackedAdamW
from survnets.nn.stack.training import Training

DATA = simulate(120, 5)
MEMBERS = [Member(key, np.arange(120) % 3 == key) for key in range(3)]
SETTING = {"learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.2, "alpha": 0.5, "sigma": 0.3}
heads = pytest.mark.parametrize(
    "head",
    [CoxHead(), DeepHitHead.of(DATA.y, 6, "quantile"), HazardHead.of(DATA.y, 6, 2, 1)],
)


def parts(head, members=MEMBERS, on="cpu", x=DATA.X.to_numpy(), y=DATA.y):  # noqa: B008
    options = {"batch_size": 32, "n_units": 14, "seed": 3, "device": torch.device(on)}
    network = Network(5, [8, 6], len(head.start()), "relu", batch_norm=True)
    return network, head, Batches(x, head.targets(y), members, **options)


def trained(*arguments, n_epochs=1):
    return Training(*arguments, [SETTING], max_epochs=n_epochs, patience=99).finish(SETTING)


@heads
def test_a_member_trains_the_same_alone(head):
    together, alone = (trained(*parts(head, members)) for members in (MEMBERS, MEMBERS[1:2]))
    x = torch.tensor(DATA.X.to_numpy(np.float32).T)
    outputs = [
        parts(head)[0](stack.weights[None], stack.moments[None], x) for stack in (together, alone)
    ]
    assert outputs[0][0, 1].std() > 0.01
    torch.testing.assert_close(outputs[0][0, 1], outputs[1][0, 0])


@heads
def test_a_member_never_sees_its_held_out_rows(head):
    x, y, rows = DATA.X.to_numpy().copy(), DATA.y.copy(), MEMBERS[0].held_out
    x[rows], y[rows] = 5 * x[rows], y[rows][::-1]
    before, after = trained(*parts(head)), trained(*parts(head, x=x, y=y))
    assert torch.equal(before.weights[0], after.weights[0])
    assert torch.equal(before.moments[0], after.moments[0])
    assert not torch.equal(before.weights[1], after.weights[1])


def test_the_network_equals_torchs_layers():
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.BatchNorm1d(8), nn.Linear(8, 2))
    nn.init.normal_(layers[2].weight), nn.init.normal_(layers[2].bias)
    network, x = Network(5, [8], 2, "relu", batch_norm=True), torch.randn(30, 5)
    weights = nn.utils.parameters_to_vector(layers.parameters()).detach()
    weights[48:56] -= 1  # a scale is stored as its difference from 1
    state = weights[None, None], torch.tensor(network.initial_moments())[None, None]
    torch.testing.assert_close(network(*state, x.T, torch.ones(1, 1, 8, 30))[0, 0].T, layers(x))
    torch.testing.assert_close(network(*state, x.T)[0, 0].T, layers.eval()(x))


def test_the_optimiser_equals_torchs_adamw_with_clipping():
    torch.manual_seed(0)
    rates, decays = torch.tensor([0.1, 0.003]), torch.tensor([0.0, 2.0])
    stacked = nn.Parameter(torch.randn(2, 1, 7))
    singles = [nn.Parameter(member.detach().clone()) for member in stacked]
    ours = StackedAdamW(stacked, rates.view(2, 1, 1), decays.view(2, 1, 1))
    theirs = [
        torch.optim.AdamW([member], lr=rate.item(), weight_decay=decay.item())
        for member, rate, decay in zip(singles, rates, decays, strict=True)
    ]
    for size in (1, 50, 0.01, 3):
        gradients = size * torch.randn(2, 1, 7)
        for member, gradient, optimizer in zip(singles, gradients, theirs, strict=True):
            member.grad = gradient.clone()
            nn.utils.clip_grad_norm_([member], 10)
            optimizer.step()
        ours.step(stacked, gradients)
    torch.testing.assert_close(stacked, torch.stack(singles))


@heads
def test_an_epoch_stays_on_its_device(head):
    """Meta tensors have no values, so a stray CPU tensor or a read of a value raises."""
    stack = Stack(*parts(head, on="meta"), [SETTING] * 3, patience=1)
    for kept in ([0, 2], [1]):
        stack.training_step(None)
        assert stack.epoch_losses().is_meta
        stack.narrow(kept)
    assert stack.weights.is_meta
    assert stack.weights.shape[:2] == (1, 3)


def test_a_stack_is_sized_to_the_gpus_free_memory(monkeypatch):
    network, _, batches = parts(CoxHead())
    batches.device, sizes = torch.device("cuda"), []
    for free in (0, 2**30, 2**33):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=free: (free, 2**36))
        sizes.append(capacity.settings_per_stack(network, batches))
    assert sizes[0] == 1
    assert sizes[2] == pytest.approx(8 * sizes[1], rel=0.01)


@heads
def test_a_setting_trains_the_same_in_any_stack(head):
    other = SETTING | {"dropout": 0.5, "learning_rate": 0.1, "sigma": 1.0}
    together = Training(*parts(head), [other, SETTING], max_epochs=3, patience=99).finish(SETTING)
    alone = trained(*parts(head), n_epochs=3)
    torch.testing.assert_close(together.weights, alone.weights)
    np.testing.assert_allclose(together.losses, alone.losses, rtol=1e-6)
