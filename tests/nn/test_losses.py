import numpy as np
import pytest
import torch
from pycox.models import loss as pycox
from pycox.models.data import pair_rank_mat

from survnets import make_outcome
from survnets.nn import CoxHead, DeepHitHead, cox_loss
from survnets.nn.losses.bins import Binned
from survnets.nn.losses.deephit import weighted_loss
from survnets.nn.stack.network import Network
from tests.support import hard_input, tied_outcome


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


def columns(y):
    return torch.tensor(y["time"].copy()), torch.tensor(y["event"].copy())


def assert_same_with_gradient(found, expected, inputs, tolerance=1e-9):
    gradients = [torch.autograd.grad(value, inputs)[0] for value in (found, expected)]
    assert found.item() == pytest.approx(expected.item(), rel=tolerance)
    assert gradients[0].numpy() == pytest.approx(gradients[1].numpy(), rel=tolerance, abs=tolerance)


def efron_by_loops(log_risk, time, event, entry=0):
    total = -log_risk[event].sum()
    for at in time[event].unique():
        tied = log_risk[event & (time == at)].exp()
        at_risk = log_risk[(entry < at) & (time >= at)].exp().sum()
        total = total + sum((at_risk - k / len(tied) * tied.sum()).log() for k in range(len(tied)))
    return total / event.sum()


@pytest.mark.parametrize("seed", range(3))
def test_cox_loss_equals_brute_force(seed):
    log_risk, outcome = normal(50, seed=seed), columns(tied_outcome(50, seed))
    found, expected = cox_loss(log_risk, *outcome), efron_by_loops(log_risk, *outcome)
    assert_same_with_gradient(found, expected, log_risk)


@pytest.mark.parametrize(("ties", "expected"), [("efron", 531.067913), ("breslow", 559.000063)])
def test_cox_loss_equals_rs_in_any_row_order(ties, expected):
    X, y = hard_input("heavy_ties")
    orders = np.stack([np.random.default_rng(seed).permutation(len(y)) for seed in range(4)])
    for rows in orders:
        loss = cox_loss(torch.tensor(X["marker"].to_numpy()[rows]), *columns(y[rows]), ties=ties)
        assert loss.item() * y["event"].sum() == pytest.approx(expected, abs=1e-6)


def test_cox_loss_equals_pycoxs_without_ties():
    log_risk, time, event = normal(60), torch.randperm(60).double(), torch.arange(60) % 3 > 0
    expected = pycox.cox_ph_loss(log_risk, time, event.double(), eps=0)
    assert_same_with_gradient(cox_loss(log_risk, time, event), expected, log_risk)


def test_cox_loss_of_spread_scores_on_paper():
    loss = cox_loss(torch.tensor([30.0, 0, 0]), torch.arange(3), torch.ones(3, dtype=bool))
    assert loss.item() == pytest.approx(np.log(2) / 3)


def test_a_batch_without_events_adds_nothing():
    log_risk = normal(9)
    loss = cox_loss(log_risk, torch.arange(9), torch.zeros(9, dtype=bool))
    assert loss == 0
    assert not torch.autograd.grad(loss, log_risk)[0].any()


def deephit_by_loops(logits, y, cuts, alpha, sigma):
    mass, likelihood, ranking = logits.double().softmax(0), 0, 0
    incidence = mass.cumsum(0)
    for i, (event, time) in enumerate(y):
        if not event:
            passed = np.append(np.clip((time - cuts[:-1]) / np.diff(cuts), 0, 1), 0)
            likelihood = likelihood - (mass[:, i] @ torch.tensor(1 - passed)).log()
            continue
        k = next(k for k in range(len(cuts) - 1) if time <= cuts[k + 1])
        likelihood = likelihood - mass[k, i].log()
        for j, (other_event, other_time) in enumerate(y):
            if other_time > cuts[k + 1] or (other_time == cuts[k + 1] and not other_event):
                ranking = ranking + torch.exp(-(incidence[k, i] - incidence[k, j]) / sigma)
    return alpha * likelihood / len(y) + (1 - alpha) * ranking / len(y) ** 2


@pytest.mark.parametrize("spacing", ["quantile", "equal"])
@pytest.mark.parametrize(("alpha", "sigma", "spread"), [(0.3, 0.2, 1), (0.1, 0.005, 8)])
def test_deephit_loss_equals_brute_force(spacing, alpha, sigma, spread):
    y = np.append(tied_outcome(40, 0, n_times=12), make_outcome([0, 0, 20], [1, 0, 0]))
    head = DeepHitHead.of(y, 4, spacing)
    logits = (spread * normal(len(head.start()), len(y))).detach().requires_grad_()
    rows = Binned(*map(torch.tensor, head.targets(y)))
    found = weighted_loss(logits, rows, *torch.tensor([[alpha], [sigma]], dtype=torch.float64))
    expected = deephit_by_loops(logits, y, head.cuts, alpha, sigma)
    assert_same_with_gradient(found / expected.item(), expected / expected.item(), logits, 1e-7)


@pytest.mark.parametrize("n_causes", [1, 2])
def test_deephit_loss_equals_pycoxs(n_causes):
    rng, phi = np.random.default_rng(0), normal(70, n_causes, 6).float()
    bins, cause = (torch.tensor(rng.integers(n, size=70)) for n in (6, n_causes + 1))
    pairs = torch.tensor(pair_rank_mat(bins.numpy(), cause.numpy())).float()
    if n_causes == 1:
        expected = pycox.DeepHitSingleLoss(0.2, 0.3)(phi[:, 0], bins, cause.float(), pairs)
    else:
        expected = pycox.DeepHitLoss(0.2, 0.3)(phi, bins, cause, pairs)
    # pycox fixes the last logit at 0, and a row censored in a bin has outlived that bin.
    logits = torch.cat([phi.flatten(1).T, torch.zeros(1, 70)])
    rows = Binned(bins + (cause == 0), cause, torch.zeros(70))
    found = weighted_loss(logits, rows, torch.tensor([0.2]), torch.tensor([0.3]), n_causes)
    assert_same_with_gradient(found, expected, phi, tolerance=1e-5)  # it adds 1e-7 inside its logs


def test_bins_on_paper():
    y = make_outcome([1, 1, 1, 2, 8, 9], [1, 1, 1, 1, 1, 0])
    assert DeepHitHead.of(y, 4, "equal").cuts.tolist() == [0, 2, 4, 6, 8]
    head = DeepHitHead.of(y, 4, "quantile")
    assert head.cuts.tolist() == [0, 1, 2, 8]
    survival = head.curves(np.log([[0.5], [0.2], [0.2], [0.1]])).survival([0.5, 5, 8, 99])
    assert survival[0] == pytest.approx([0.75, 0.2, 0.1, 0.1])


def test_cox_head_with_causes_and_entry_equals_brute_force():
    rng, output = np.random.default_rng(0), normal(1, 1, 2, 60)
    time, cause = rng.integers(1, 9, 60), rng.integers(3, size=60)
    y = make_outcome(time, cause > 0, entry=rng.integers(time), cause=cause)
    head = CoxHead.of(y)
    found = head.loss(output, [torch.tensor(target.copy())[None] for target in head.targets(y)], {})
    expected = sum(
        efron_by_loops(
            output[0, 0, k - 1], *map(torch.tensor, (time, cause == k, y["entry"].copy()))
        )
        * (cause == k).sum()
        for k in (1, 2)
    )
    assert_same_with_gradient(found.squeeze(), expected / (cause > 0).sum(), output)


def test_each_cause_has_its_own_sub_network():
    network = Network(3, [4, 6], 8, "silu", False, n_branches=2)
    weights = normal(1, 1, sum(network.sizes))
    output = network(weights, torch.zeros(1, 1, 2, 0), normal(1, 3, 5, seed=1))
    first, second = (
        torch.autograd.grad(part.sum(), weights, retain_graph=True)[0].flatten() != 0
        for part in output.split(4, dim=2)
    )
    n_shared = 4 * 3 + 4
    assert (first & second).sum() == n_shared
    assert first.sum() == second.sum() == n_shared + (3 * 4 + 3) + (4 * 3 + 4)
